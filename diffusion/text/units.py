"""Code as a row of units, which are names, numbers and operators, and how two units are alike."""

import re
from collections.abc import Sequence
from itertools import takewhile
from operator import eq
from string import ascii_letters
from typing import NamedTuple

NAME = re.compile(r"[^\W\d]\w*")
UNIT = re.compile(
    rf"{NAME.pattern}|\d+|[=!]==|(?:<<|>>|//|[-+*/%&|^<>=!~:])=|&&|\|\||\+\+|--|->|=>|::|//|\*\*|\S"
)


class Unit(NamedTuple):
    text: str
    start: int
    end: int


def units(code: str, start: int = 0, end: int | None = None) -> list[Unit]:
    found = UNIT.finditer(code, start, len(code) if end is None else end)
    return [Unit(each[0], *each.span()) for each in found]


def shared_ends(one: Sequence[object], other: Sequence[object]) -> tuple[int, int]:
    """Count the items that two sequences start with alike, and then those they end with alike."""
    start = sum(1 for _ in takewhile(bool, map(eq, one, other)))
    ends = map(eq, reversed(one[start:]), reversed(other[start:]))
    return start, sum(1 for _ in takewhile(bool, ends))


def one_letter_apart(one: str, other: str) -> bool:
    """Tell whether one letter was added, lost or changed, or two neighbours changed places."""
    if one == other or abs(len(one) - len(other)) > 1:
        return False
    start, end = shared_ends(one, other)
    one, other = one[start : len(one) - end], other[start : len(other) - end]
    return max(len(one), len(other)) == 1 or (len(one) == 2 and one == other[::-1])


def one_letter_from(word: str) -> set[str]:
    """Return the words that are one letter apart from this one, if that letter is ASCII."""
    cuts = [(word[:at], word[at:]) for at in range(len(word) + 1)]
    letters = ["", *ascii_letters, "_"]
    found = {a + letter + b[skip:] for a, b in cuts for letter in letters for skip in (0, 1)}
    return (found | {a + b[1::-1] + b[2:] for a, b in cuts}) - {word}
