"""What each action works with, and what it gives back."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from threading import Event
from typing import TypeVar

from diffusion.api import Effort
from diffusion.context import ExactContext, Slots, read
from diffusion.model import Model
from diffusion.syntax import Syntax

Result = TypeVar("Result")
Work = Generator[float, None, Result]
"""It yields, after each pass of the network, the share of the work that is done."""


@dataclass(frozen=True)
class Outcome:
    texts: Sequence[str]
    """What could replace the selection, best first."""
    preferred: bool = True
    refused: Sequence[str] = ()
    """The checks that other texts failed."""


@dataclass
class Job:
    """A selection and its surroundings, in clean text."""

    model: Model
    prefix: str
    text: str
    suffix: str
    language: str | None
    effort: Effort
    stop: Event | None
    syntax: Syntax = field(init=False)

    def __post_init__(self) -> None:
        self.syntax = Syntax(self.language, self.prefix, self.suffix)

    def read(self, before: Sequence[int], after: Sequence[int], slots: Slots) -> ExactContext:
        return read(self.model, before, after, slots, self.stop)


def within(work: Work[Result], start: float, share: float) -> Work[Result]:
    """Do one piece of a larger work, and report its progress as a part of that."""
    while True:
        try:
            yield start + share * next(work)
        except StopIteration as finished:
            result: Result = finished.value
            return result
