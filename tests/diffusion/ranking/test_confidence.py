"""How much of the best fill is shown unasked."""

import math

import pytest

from diffusion.models.calibration import Thresholds
from diffusion.ranking.confidence import worthiest


def test_the_confident_prefix_stops_before_a_doubtful_sign(beam_search):
    probabilities = {"response.status(1)": 0.6, "response.status = 2": 0.4}
    assert beam_search("▮\n", probabilities, automatic=True).confident_prefix == "response.status"


def test_an_automatic_request_stops_at_the_doubt_and_at_the_lines_end(beam_search):
    split = {f"total = {name} + 1": 0.25 for name in "abcd"}
    search = beam_search("▮\n", split, automatic=True)
    assert (search.confident_prefix, search.passes) == ("total =", 2)
    assert beam_search("▮\n", {"a = 1\nb = 2": 1}, automatic=True).confident_prefix == "a = 1"
    assert (
        beam_search(
            "▮\n", {f"{name} = 1": 0.25 for name in "abcd"}, automatic=True
        ).confident_prefix
        == ""
    )


@pytest.mark.parametrize(
    ("probabilities", "shown"),
    [
        ({"ab": 1}, ""),
        ({"abc": 0.81}, "abc"),
        ({"abc": 0.78}, ""),
        ({"abc": 0.6, "abc = second": 0.55}, "abc = second"),
        ({"a_name_of_any_length_at_all": 0.44}, ""),
        ({"total_count ": 0.99, "total_count (": 0.55}, "total_count"),
    ],
)
def test_a_longer_prefix_needs_less_probability_down_to_a_floor(probabilities, shown):
    prefixes = [(text, math.log(each)) for text, each in probabilities.items()]
    assert worthiest(prefixes, Thresholds(wrong=0.5, reading=0.9, lowest=0.45)) == shown
