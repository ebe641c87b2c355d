"""Selections of real code in any language, each as its author wrote it and with a bug put in."""

import random
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from diffusion.evaluation.holes import Cut
from diffusion.text.lexer import prose_spans
from diffusion.text.source import Source

LINES = 15
_VARIABLE = r"(?<![\w.])[^\W\d]\w*(?=[,).[])"
"""A keyword is seldom followed by one of these signs."""
_PAIRS = ["== !=", "=== !==", "< >", "<= >=", "+ -", "+= -=", "&& ||", "and or"]
_OPPOSITE = {pair[side]: pair[1 - side] for pair in map(str.split, _PAIRS) for side in (0, 1)}
_OPERATOR = f"(?<= )(?:{'|'.join(map(re.escape, _OPPOSITE))})(?= )"


class Selection(NamedTuple):
    cut: Cut
    broken: str
    """The cut's text with one bug. No test says that it is one: it is only not what was written."""


def select(sources: Sequence[Source], sample: int, seed: int) -> list[Selection]:
    """Draw runs of lines that do not overlap."""
    rng = random.Random(seed)
    cuts = [each for source in sources for each in _runs(source)]
    rng.shuffle(cuts)
    chosen: list[Selection] = []
    for cut in cuts:
        if len(chosen) < sample and (broken := _with_a_bug(cut, rng)):
            chosen.append(Selection(cut, broken))
    return chosen


def _runs(source: Source) -> Iterator[Cut]:
    lines = source.code_lines
    for first in range(0, len(lines) - LINES + 1, LINES):
        start, end = lines[first][0], lines[first + LINES - 1][1]
        # Lines of code that lie far apart have mostly comments between them.
        if source.text.count("\n", start, end) < 2 * LINES:
            yield Cut(source, "selection", start, end)


def _with_a_bug(cut: Cut, rng: random.Random) -> str | None:
    """Put in a wrong name, a wrong operator or a missing sign, each kind as likely as another."""
    text = cut.answer
    prose = {at for span in prose_spans(cut.source.path.name, text) for at in range(*span)}

    def in_code(pattern: str) -> list[re.Match[str]]:
        return [found for found in re.finditer(pattern, text) if found.start() not in prose]

    variables = in_code(_VARIABLE)
    names = sorted({found[0] for found in variables})
    kinds = [
        [(found, name) for found in variables for name in names if name != found[0]],
        [(found, _OPPOSITE[found[0]]) for found in in_code(_OPERATOR)],
        [(found, "") for found in in_code(r"[(),\]]")],
    ]
    if not any(kinds):
        return None
    found, new = rng.choice(rng.choice([kind for kind in kinds if kind]))
    return text[: found.start()] + new + text[found.end() :]
