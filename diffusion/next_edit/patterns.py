"""A change to one line as a pattern, which can be found in another line and adapted to it."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from keyword import iskeyword

from diffusion.api import Edit
from diffusion.next_edit.history import Change
from diffusion.text import predefined
from diffusion.text.units import Unit, shared_ends, units

LONGEST_LINE, LONGEST_PATTERN = 240, 16
REACH = 6
"""How many units on each side of a change are compared."""
_KEYWORDS = frozenset(predefined.KEYWORDS.split())


class Pattern:
    """The units that a change took away. The names that it kept may be others elsewhere."""

    def __init__(self, old: str, new: str) -> None:
        read, written = units(old), units(new)
        self._old, texts = ([each.text for each in row] for row in (read, written))
        self._start, tail = shared_ends(self._old, texts)
        self._stop, stop = len(read) - tail, len(written) - tail
        self.gone, self.added = self._old[self._start : self._stop], texts[self._start : stop]
        self._was = old[slice(*_between(read, self._start, self._stop))]
        self._text = new[slice(*_between(written, self._start, stop))]
        self._free = {each for each in self.gone if is_name(each) and each in self.added}
        self.key = tuple(
            tuple("" if each in self._free else each for each in row)
            for row in (self.gone, self.added)
        )
        """What is alike in all repeats of it."""

    @classmethod
    def of(cls, change: Change) -> "Pattern | None":
        lines = change.old + change.new
        is_one_line = len(change.old) == len(change.new) == 1
        if not is_one_line or not all(e.strip() and len(e) <= LONGEST_LINE for e in lines):
            return None
        pattern = cls(*lines)
        size = max(len(pattern.gone), len(pattern.added))
        return pattern if 0 < size <= LONGEST_PATTERN else None

    def places(self, line: str) -> Iterator[tuple[Edit, dict[str, float]]]:
        """Yield each way to make the change in a line, with how alike the two places are."""
        found = units(line)
        row, size = [each.text for each in found], len(self.gone)
        literal = sum(map(bool, self.key[0]))
        for at in range(len(row) - size + 1) if row else ():
            if (names := self._names(row[at : at + size])) is None:
                continue
            left = _alike(["", *self._old[: self._start]][::-1], ["", *row[:at]][::-1], names)
            right = _alike([*self._old[self._stop :], ""], [*row[at + size :], ""], names)
            if min(left[1], right[1]) + literal < 1 or left[1] + right[1] + 2 * literal < 3:
                continue
            start, end = _between(found, at, at + size)
            text = "".join(names.get(each, each) for each in re.split(r"(\W)", self._text))
            shared = (Counter(self._old) & Counter(row)).total()
            yield (
                Edit(start, end, self._spaced(text, line, start, end)),
                {
                    "same units": math.log1p(left[0] + right[0]),
                    "same shape before": math.log1p(left[1]),
                    "same shape after": math.log1p(right[1]),
                    "same names beside": min(2, left[2] + right[2]),
                    "same keyword": _kind(self._old[0]) == _kind(row[0]),
                    "same shape": list(map(_kind, self._old)) == list(map(_kind, row)),
                    "adapted": text != self._text,
                    "line likeness": 2 * shared / (len(self._old) + len(row)),
                },
            )

    def _names(self, row: Sequence[str]) -> dict[str, str] | None:
        """Return which name stands for which, if the units fit the pattern."""
        names: dict[str, str] = {}
        for old, new in zip(self.gone, row, strict=True):
            if old in self._free and is_name(new):
                names.setdefault(old, new)
            if names.get(old, old) != new:
                return None
        return names

    def _spaced(self, text: str, line: str, start: int, end: int) -> str:
        """Where the change left the space beside it as it was, the place keeps its own."""
        was, new, own = (_margins(each) for each in (self._was, text, line[start:end]))
        if not self.added:
            text = own[1] if was[1] == text else own[0] if was[0] == text else text
        elif self.gone:
            left, right = (own[side] if was[side] == new[side] else new[side] for side in (0, 1))
            text = left + text.strip() + right
        before, after = line[start - 1 : start], line[end : end + 1]
        if re.fullmatch(r"\w\w", before + (text + after)[:1]):
            text = f" {text}"
        return text + " " * bool(re.fullmatch(r"\w\w", text[-1:] + after))


def is_name(unit: str) -> bool:
    return unit.isidentifier() and unit not in _KEYWORDS and not iskeyword(unit)


def _kind(unit: str) -> str:
    return "name" if is_name(unit) else "number" if unit.isdigit() else unit


def _alike(old: Sequence[str], new: Sequence[str], names: dict[str, str]) -> tuple[int, int, int]:
    """Count the first units that are the same, those of one kind, and the same names among those.

    Note which names stand for which.
    """
    same, shaped, words = shared_ends(old[:REACH], new[:REACH])[0], 0, 0
    for one, other in zip(old[:REACH], new, strict=False):
        if _kind(one) != _kind(other):
            break
        if is_name(one):
            names.setdefault(one, other)
        shaped, words = shaped + 1, words + (is_name(one) and one == other)
    return same, shaped, words


def _between(found: Sequence[Unit], start: int, stop: int) -> tuple[int, int]:
    """Return the span between the units on each side, or to the ends of the line's text."""
    first = found[start - 1].end if start else found[0].start
    return first, found[stop].start if stop < len(found) else found[-1].end


def _margins(text: str) -> tuple[str, str]:
    return text.removesuffix(text.lstrip()), text.removeprefix(text.rstrip())
