"""How the project's n-grams shift a prediction, and what they draft."""

import math

import pytest
import torch

from diffusion.decoding.guide import LINE_FEED, Guide
from diffusion.evaluation import guide_fitting

OTHER = "if ready:\r\n\r\n\tsend(a + b, timeout)\r\nsend(x)\r\nsend(x)\r\n"


@pytest.fixture
def vocabulary(tiny_engine):
    return tiny_engine.model.vocabulary


def guide(vocabulary, **weights):
    named = {f"project: {name}": weight for name, weight in weights.items()}
    return Guide(vocabulary, {"read": [], "file": [], "project": [OTHER]}, named)


def test_what_follows_a_match_gains_and_the_whole_stays_a_distribution(vocabulary):
    size = len(vocabulary.pieces)
    row = torch.zeros(size).log_softmax(dim=-1)
    guide(vocabulary, share=3).shift(row, "then: send(", "")
    [once], [twice] = (vocabulary.encode(text)[:1] for text in ("a + b", "x)"))
    assert row.exp().sum().item() == pytest.approx(1, abs=1e-4)
    assert (row[[once, twice]] - row.min()).tolist() == pytest.approx([1, 2], abs=1e-4)


def test_a_line_that_ends_elsewhere_favours_every_line_feed(vocabulary):
    assert list(guide(vocabulary).features(torch.zeros(1), "while ready:", "")) == [LINE_FEED]


def test_only_a_long_match_is_a_draft(vocabulary):
    draft = guide(vocabulary).draft("x = 1\nif ready:\n        send(", "")
    assert draft and b"a + b, timeout)".startswith(vocabulary.spell(draft))
    assert guide(vocabulary).draft("then: send(", "") == []


def test_the_fit_finds_how_often_a_match_is_right(vocabulary):
    row, features = torch.zeros(len(vocabulary.pieces)), {"project: occurs": 1.0}
    match, other = (vocabulary.encode(text)[0] for text in "ab")
    observations = [
        guide_fitting.observe(vocabulary, row, {match: features}, token, "")
        for token in [match, match, match, other] * 200
    ]
    weights = guide_fitting.fit(observations, list(features))
    [loss] = guide_fitting.losses(observations[:1], weights)
    assert math.exp(-loss) == pytest.approx(0.75, abs=0.03)
