"""Source files to learn from or to measure on."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from diffusion.text.syntax import code_lines


@dataclass(frozen=True)
class Source:
    path: Path
    text: str
    """With LF line ends."""

    @cached_property
    def code_lines(self) -> list[tuple[int, int]]:
        return code_lines(self.path.name, self.text)


def draw_source(sources: Sequence[Source], rng: random.Random) -> Source:
    """Draw files by their size, up to a point: a huge one, such as a lock file, is seldom typed."""
    return rng.choices(sources, [min(len(source.text), 40_000) for source in sources])[0]
