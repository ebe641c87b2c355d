"""Block beam search, under a denoiser that knows the exact distribution of the hole's text."""

import math
from dataclasses import replace

import pytest
from asking import request

from diffusion.decoding.beam import LEAST_END
from diffusion.decoding.choice import decoder_for
from diffusion.decoding.query import Query


def test_forks_find_each_fill_with_its_probability(beam_search):
    probabilities = {"x = f(a, b)": 0.42, "x = f(a)": 0.38, "y = 2\nz = 3": 0.2}
    search = beam_search("▮\n", probabilities)
    assert search.support == pytest.approx({**probabilities, "y = 2": 0.2 * LEAST_END}, abs=0.02)
    assert search.confident_prefix == "x = f(a"


def test_a_left_edge_that_no_token_can_spell_allows_none(tiny_open_engine):
    model = tiny_open_engine.model
    [beam] = decoder_for(model, Query.of(model, request("x = ▮\n"))).canvases
    beam.hole = replace(beam.hole, left_edge=model.vocabulary.encode("\f"))
    assert not beam.constraint()[1].any()


def test_text_that_is_certain_takes_few_passes_whatever_its_length(beam_search):
    fill = "values = [first, second, third, fourth, fifth, sixth, seventh]"
    search = beam_search("▮\n", {fill: 1})
    assert search.confident_prefix == fill
    assert search.passes <= math.ceil(len(search.query.hole.tokenise(fill)) / 5) + 1


def test_the_typed_start_of_a_word_is_not_held_against_it(beam_search):
    search = beam_search("x = 1\nret▮\n", {"return x": 0.009, "retry()": 0.001, "print(x)": 0.99})
    assert search.support == pytest.approx({"urn x": 0.9, "ry()": 0.1}, abs=0.02)


@pytest.mark.parametrize(
    ("text", "tokens", "fill"),
    [
        ("x = 1\n▮lt = 2\n", "y = result", "y = resu"),
        ("x = 1\n▮)\n", 'print("hi")', 'print("hi"'),
        ("x = 1\n▮ + 2\n", "y = 1", "y = 1"),
    ],
)
def test_the_last_token_may_reach_into_the_suffix(beam_search, text, tokens, fill):
    assert beam_search(text, {tokens: 1}).confident_prefix == fill


def test_a_budget_of_passes_or_an_endless_text_ends_the_search(beam_search):
    endless = {"\n".join(f"x{n} = {n}" for n in range(40)): 1}
    assert beam_search("▮\n", endless, steps=2).passes == 2
    search = beam_search("▮\n", endless, lines="several")
    assert search.truncated and search.truncated <= set(search.support)
    assert all(next(iter(endless)).startswith(fill + "\n") for fill in search.support)


def test_the_row_budget_never_drops_the_likeliest_beam(beam_search):
    """The model knows only the next token, so that the budget runs out before the fill does."""
    fill = "\n".join(f"value_{name} = compute(first, {name})" for name in "abcde")
    search = beam_search("▮\n", {fill: 0.96, "pass": 0.04}, effort="low", short_sighted=True)
    assert max(search.support, key=search.support.get) == fill
    assert fill in [each.text for each in search.hypotheses()] and not search.truncated


def test_a_fill_that_the_passes_cut_short_is_marked(beam_search):
    search = beam_search("▮\n", {"\n".join(f"x{n} = {n}" for n in range(40)): 1}, steps=1)
    assert max(search.support, key=search.support.get) in search.truncated
