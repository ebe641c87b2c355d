"""Between a selection's own bytes and the clean text that the model works on.

Text is compared in units: words, runs of space, line ends and single signs. A unit that the model
leaves as it was is never written, so it keeps its line end and the spelling of its accents.
"""

import re
import unicodedata
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import accumulate, pairwise

from diffusion.api import Edit

_UNIT = re.compile(r"\r\n|[ \t]+|[\w\x80-\U0010ffff]+|.", re.DOTALL)


def clean(text: str) -> str:
    """Return the text with LF line ends and composed accents."""
    return "".join(map(_clean_unit, _UNIT.findall(text)))


def between(original: str, revised: str, line_end: str, offset: int = 0) -> list[Edit]:
    """List the edits that turn the original, at this offset, into a revision of its clean text."""
    units = _UNIT.findall(original)
    offsets = list(accumulate(map(len, units), initial=offset))
    old, new = [_clean_unit(unit) for unit in units], _UNIT.findall(revised)
    return [
        Edit(offsets[start], offsets[end], "".join(new[first:last]).replace("\n", line_end))
        for start, end, first, last in _differences(old, new)
    ]


def apply(text: str, edits: Sequence[Edit]) -> str:
    for edit in reversed(edits):
        text = text[: edit.start] + edit.text + text[edit.end :]
    return text


def line_end_of(*texts: str) -> str:
    found = next(filter(None, (re.search(r"\r\n|\r|\n", text) for text in texts)), None)
    return found[0] if found else "\n"


def _differences(old: list[str], new: list[str]) -> list[tuple[int, int, int, int]]:
    """Match whole lines first: matching units across a long selection takes quadratic time."""
    old_starts, new_starts = _line_starts(old), _line_starts(new)
    old_lines, new_lines = (
        ["".join(units[start:end]) for start, end in pairwise(starts)]
        for units, starts in ((old, old_starts), (new, new_starts))
    )
    found = []
    for a, b, c, d in _unequal(old_lines, new_lines):
        blocks = [(a + n, a + n + 1, c + n, c + n + 1) for n in range(b - a)]
        for above, below, top, bottom in blocks if b - a == d - c else [(a, b, c, d)]:
            start, first = old_starts[above], new_starts[top]
            inner = _unequal(old[start : old_starts[below]], new[first : new_starts[bottom]])
            found += [(start + i, start + j, first + k, first + m) for i, j, k, m in inner]
    return found


def _unequal(old: list[str], new: list[str]) -> list[tuple[int, int, int, int]]:
    opcodes = SequenceMatcher(None, old, new, autojunk=len(old) > 1000).get_opcodes()
    return [(a, b, c, d) for kind, a, b, c, d in opcodes if kind != "equal"]


def _line_starts(units: list[str]) -> list[int]:
    return [0, *(index + 1 for index, unit in enumerate(units) if unit == "\n"), len(units)]


def _clean_unit(unit: str) -> str:
    return "\n" if unit in ("\r", "\r\n") else unicodedata.normalize("NFC", unit)
