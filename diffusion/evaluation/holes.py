"""Holes cut from real code, and how the offers for them compare with what the author wrote."""

import itertools
import random
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from diffusion.api import WINDOW_CHARACTERS
from diffusion.errors import MezzoError
from diffusion.text.source import Source

KINDS = {
    "line start": r"^\s*(\S.*)",
    "between words": r"(?<=\S[ .(])(?=(\S.*))",
    "inside a word": r"(?<=\w)(?=(\w.*))",
    "in parentheses": r"\(([^()]+)\)",
}
"""All but the last run to the line's end."""
SHORTEST_LINE = 6
"""A closing brace alone would be an easy win."""


@dataclass(frozen=True)
class Cut:
    source: Source
    kind: str
    start: int
    end: int

    @property
    def prefix(self) -> str:
        return self.source.text[max(0, self.start - WINDOW_CHARACTERS) : self.start]

    @property
    def answer(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def suffix(self) -> str:
        return self.source.text[self.end : self.end + WINDOW_CHARACTERS]


def cut(sources: Sequence[Source], sample: int, seed: int) -> list[Cut]:
    """Draw lines of code, all equally likely and none twice, and cut each kind in turn."""
    rng = random.Random(seed)
    lines = [(source, *span) for source in sources for span in source.code_lines]
    rng.shuffle(lines)
    cuts: list[Cut] = []
    kinds = itertools.cycle(KINDS)
    kind = next(kinds)
    for source, start, end in lines:
        line = source.text[start:end]
        places = list(re.finditer(KINDS[kind], line))
        if places and len(line.strip()) >= SHORTEST_LINE and len(cuts) < sample:
            first, last = rng.choice(places).span(1)
            cuts.append(Cut(source, kind, start + first, start + last))
            kind = next(kinds)
    if not cuts:
        raise MezzoError("there is too little code to cut holes in; give a larger folder")
    return cuts


def score(offers: Sequence[tuple[str, str]]) -> dict[str, float | None]:
    """An offer is right if the author's text starts with it, and whole if it is all of that."""
    shown = [(answer, fill) for answer, fill in offers if fill]

    def mean(values: list[int]) -> float | None:
        return round(statistics.fmean(values), 1) if values else None

    return {
        "holes": len(offers),
        "shown %": mean([100 * bool(fill) for _, fill in offers]),
        "right %": mean([100 * answer.startswith(fill) for answer, fill in shown]),
        "whole %": mean([100 * (answer == fill) for answer, fill in shown]),
        "characters": mean([len(fill) for _, fill in shown]),
    }
