"""Completion with real weights."""

from dataclasses import replace

import pytest
from asking import request
from harness import ADD_ALL

from diffusion.api import Reply
from diffusion.decoding.query import Query
from diffusion.engine import Engine
from diffusion.errors import MezzoError


@pytest.mark.parametrize("name", ["total", "acc", "result", "running_sum", "zq"])
def test_the_suffix_tells_the_name(engine, name):
    assert engine.answer(request(ADD_ALL.replace("total", name))).fill == f"{name} = 0"


@pytest.mark.parametrize(
    ("text", "fill"),
    [
        ("def show(xs):\n    for i, x in enumera▮\n        print(i, x)\n", "te(xs):"),
        ("def add(a, b):\n    total = a + b\n    re▮rn total\n", "tu"),
        ("def area(width, height):\n    return width * height\n\narea(wid▮, height)\n", "th"),
        ("def mean(values):\n    return sum(values) / len(▮)\n", "values"),
        ("import os▮\nimport sys\n\nprint(os.getcwd(), sys.argv)\n", ""),
        ("def double(x):\n    return x * 2\n\nprint(double(3)▮)\n", ""),
        (ADD_ALL.replace("    ", "\t"), "total = 0"),
        (ADD_ALL.replace("    ▮", "▮"), "    total = 0"),
        ('MASK = "[MASK] [SEP] |||IP_ADDRESS|||"\n\n' + ADD_ALL, "total = 0"),
    ],
)
def test_fills(engine, text, fill):
    assert engine.answer(request(text)).fill == fill


def test_several_lines_come_where_the_syntax_needs_them(engine):
    text = (
        "def first(xs):\n    if not xs:\n        return None\n    return xs[0]\n\n\n"
        "def last(xs):\n    ▮\n    return xs[-1]\n"
    )
    assert engine.answer(request(text)).fill == "if not xs:\n        return None"
    assert "\n" not in engine.answer(request(text, lines="one")).fill


def test_a_file_as_windows_saves_it_gives_the_same_candidates(engine):
    saved = "\ufeff" + ADD_ALL.replace("\n", "\r\n")
    clean = engine.answer(request(ADD_ALL, effort="low"))
    assert engine.answer(request(saved, effort="low")).candidates == clean.candidates
    assert sum(candidate.score for candidate in clean.candidates) == pytest.approx(1, abs=1e-4)
    assert clean.fill.startswith(clean.confident_prefix)


def test_exact_recomputation_gives_the_same_fill(large_engine):
    exact = Engine(replace(large_engine.model, frozen=False))
    assert exact.answer(request(ADD_ALL, effort="low")).fill == "total = 0"


def test_an_automatic_request_keeps_quiet_where_anything_could_follow(engine):
    reply = engine.answer(request("import ▮\n", automatic=True))
    assert reply.fill == "" != reply.candidates[0].text
    sure = engine.answer(request(ADD_ALL, automatic=True)).fill
    assert sure in ("total", "total =", "total = 0")


def test_steps_and_seconds_bound_the_passes(engine):
    # Prefill and ranking take up to four more, and ranking is left out once the time is up.
    assert 2 <= Engine(engine.model).answer(request(ADD_ALL, steps=2)).passes <= 6
    hurried = Engine(engine.model).answer(request(ADD_ALL, seconds=1e-6))
    assert hurried.passes <= 2 and hurried.fill


def test_a_forced_length_counts_the_edge_tokens(engine):
    assert len(Query.of(engine.model, request(ADD_ALL)).hole.tokenise("total = 0")) == 5
    partials = []
    reply = engine.answer(request(ADD_ALL, length=5, trace=True), partials.append)
    assert {len(canvas.tokens) for each in partials for canvas in each.canvases} == {5}
    assert isinstance(reply, Reply)
    assert [candidate.text for candidate in reply.candidates] == ["total = 0"]
    with pytest.raises(MezzoError, match="length of 1"):
        engine.answer(request("x = enumera▮(y)\n", length=1))


def test_large_still_fills_from_both_sides(large_engine):
    assert large_engine.answer(request(ADD_ALL.replace("total", "zq"))).fill == "zq = 0"


def test_it_writes_through_closers_that_the_editor_added(engine):
    text = 'const fs = require("fs");\nconst os = require("os");\nconst path = require("p▮")\n'
    reply = engine.answer(request(text, language="javascript", automatic=True))
    assert [(each.text, each.replaces) for each in reply.suggestions] == [('ath");', 2)]


def test_an_empty_function_gets_whole_bodies_that_differ(engine):
    text = 'def count_vowels(text):\n    """Return how many vowels the text has."""\n    ▮\n'
    bodies = [each.text for each in engine.answer(request(text)).suggestions]
    assert len({body.partition("\n")[0] for body in bodies}) == len(bodies) >= 3
    assert all("return" in body for body in bodies)
    assert any(body.count("\n") >= 3 for body in bodies)


def test_a_repetitive_line_does_not_loop_until_the_limit(engine):
    reply = engine.answer(request("ones = [" + "1, " * 30 + "▮\n", automatic=True))
    assert len(reply.candidates[0].text) < 40 and reply.passes < 20


def test_sure_text_comes_several_tokens_a_pass(engine):
    reply = engine.answer(request("import os\nimport sys\n\nif __name▮\n", automatic=True))
    assert reply.fill.startswith("__ ==") and reply.passes <= 4
