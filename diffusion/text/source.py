"""Source files to learn from or to measure on."""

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
