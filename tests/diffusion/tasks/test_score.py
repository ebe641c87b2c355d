"""Scoring given texts for a place."""

import unicodedata
from dataclasses import replace

import msgspec
import pytest
from harness import ADD_ALL

from diffusion.api import LONGEST_CANVAS, Scoring
from diffusion.engine import Engine
from diffusion.errors import MezzoError

TEXTS = ["total = 0", "", "x", "if items:\n        total = naïve('🦊')", "total = 0"]


def scoring(texts, text=ADD_ALL):
    prefix, suffix = text.split("▮")
    return Scoring(prefix=prefix, suffix=suffix, texts=texts)


@pytest.mark.parametrize("frozen", [True, False])
def test_a_score_depends_on_neither_the_order_nor_the_other_texts(tiny_open_engine, frozen):
    engine = Engine(replace(tiny_open_engine.model, frozen=frozen))
    forward, backward = (engine.answer(scoring(texts)) for texts in (TEXTS, TEXTS[::-1]))
    assert (forward.scores, forward.tokens) == (backward.scores[::-1], backward.tokens[::-1])
    assert forward.scores == [engine.answer(scoring([text])).scores[0] for text in TEXTS]
    assert len(set(forward.scores)) == len(set(TEXTS)) and max(forward.scores) < 0


@pytest.mark.parametrize("other", [ADD_ALL.replace("add_all", "f"), ADD_ALL.replace("+=", "*=")])
def test_a_score_depends_on_both_sides(tiny_engine, other):
    one, another = (tiny_engine.answer(scoring(["x"], text)).scores for text in (ADD_ALL, other))
    assert one != another


def test_a_file_and_texts_as_windows_saves_them_get_the_same_scores(tiny_engine):
    def windows(text):
        return unicodedata.normalize("NFD", text).replace("\n", "\r\n")

    clean = tiny_engine.answer(scoring(TEXTS))
    saved = tiny_engine.answer(scoring([*map(windows, TEXTS)], "\ufeff" + windows(ADD_ALL)))
    assert (saved.scores, saved.tokens) == (clean.scores, clean.tokens)


def test_an_empty_text_in_an_empty_file_has_no_tokens_to_lose_by(tiny_engine):
    scores = tiny_engine.answer(scoring([""], "▮"))
    assert (scores.scores, scores.tokens) == ([0], [0])


def test_a_text_may_be_as_long_as_a_canvas_and_no_longer(tiny_engine, largest):
    longest = "~" * LONGEST_CANVAS
    with pytest.raises(MezzoError, match=f"{LONGEST_CANVAS} tokens; give a shorter"):
        tiny_engine.answer(scoring(["x", longest + "~"], "▮"))
    assert not largest
    assert tiny_engine.answer(scoring([longest], "▮")).tokens == [LONGEST_CANVAS]


@pytest.mark.parametrize(
    ("count", "length", "valid"),
    [(0, 1, False), (33, 1, False), (1, 4097, False), (32, 4096, True)],
)
def test_the_count_and_the_length_of_the_texts_are_checked_on_arrival(count, length, valid):
    body = {"prefix": "", "suffix": "", "texts": ["x" * length] * count}
    if valid:
        assert msgspec.convert(body, Scoring).texts == body["texts"]
    else:
        with pytest.raises(msgspec.ValidationError, match="texts"):
            msgspec.convert(body, Scoring)


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        (ADD_ALL, "total = 0", ["count = 0", "0 = total", "total = )"]),
        ("def mean(values):\n    return sum(values) / len(▮)\n", "values", ["self", "items"]),
        ("def show(xs):\n    for i, x in enumera▮(xs):\n        print(i, x)\n", "te", ["tor", "l"]),
    ],
)
def test_the_right_text_wins(engine, text, right, wrong):
    *others, best = engine.answer(scoring([*wrong, right], text)).scores
    assert best > max(others)
