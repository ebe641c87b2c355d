"""Edits that turn a user's own bytes into a revised text."""

import random

import pytest

from diffusion.text import edits

PIECES = [
    "e\u0301",
    "é",
    "naïve",
    "ж",
    "🦊",
    " ",
    "  ",
    "\t",
    "\n",
    "\r\n",
    "\r",
    "x",
    "(",
    "=",
    "1",
]


@pytest.mark.parametrize("seed", range(5))
def test_units_that_stay_keep_their_bytes(seed):
    rng = random.Random(seed)
    for _ in range(40):
        left, right = ("".join(rng.choices(PIECES, k=rng.randrange(25))) for _ in range(2))
        original = f"{left};old;{right}"
        assert edits.between(original, edits.clean(original), "\n") == []
        revised = edits.clean(original).replace("old", "new\nline")
        made = edits.between(original, revised, "\r\n")
        assert edits.apply(original, made) == f"{left};new\r\nline;{right}"


@pytest.mark.parametrize("seed", range(5))
def test_edits_give_any_revision(seed):
    rng = random.Random(seed)
    for _ in range(40):
        pieces = [piece for piece in PIECES if piece != "\r"]
        original, other = ("".join(rng.choices(pieces, k=rng.randrange(30))) for _ in range(2))
        made = edits.between(original, edits.clean(other), "\r\n")
        assert edits.clean(edits.apply(original, made)) == edits.clean(other)
        offsets = [offset for edit in made for offset in (edit.start, edit.end)]
        assert offsets == sorted(offsets) and all(0 <= each <= len(original) for each in offsets)
