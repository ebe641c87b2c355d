"""What rewrite, repair and fill work with, and what they give back."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, replace
from threading import Event
from typing import TypeVar

from diffusion.api import Effort
from diffusion.models.model import Model
from diffusion.runtime.runtime import Context, Runtime
from diffusion.runtime.slots import Slots
from diffusion.text.syntax import Syntax

Returned = TypeVar("Returned")
Work = Generator[float, None, Returned]
"""It yields, after each pass of the network, the share of the work that is done."""


@dataclass(frozen=True)
class Outcome:
    texts: Sequence[str]
    """What could replace the selection, best first."""
    preferred: bool = True
    refused: Sequence[str] = ()
    """The checks that other texts failed."""
    reasons: Sequence[list[str]] = ()
    """For each text, what each change is and why it is made."""


@dataclass
class Job:
    """A selection and its surroundings, in clean text."""

    runtime: Runtime
    prefix: str
    text: str
    suffix: str
    language: str | None
    effort: Effort
    stop: Event | None
    syntax: Syntax = field(init=False)

    def __post_init__(self) -> None:
        self.syntax = Syntax(self.language, self.prefix, self.suffix)

    @property
    def model(self) -> Model:
        return self.runtime.model

    def prefill(
        self,
        before: Sequence[int],
        after: Sequence[int],
        slots: Slots,
        front: Sequence[int] | None = None,
    ) -> Context:
        return self.runtime.prefill(before, after, slots, self.stop, front)

    def part(self, start: int, end: int) -> "Job":
        """Return the job for a span of the selection."""
        prefix, suffix = self.prefix + self.text[:start], self.text[end:] + self.suffix
        return replace(self, prefix=prefix, text=self.text[start:end], suffix=suffix)


def within(work: Work[Returned], start: float, share: float) -> Work[Returned]:
    """Do one piece of a larger work, and report its progress as a part of that."""
    while True:
        try:
            yield start + share * next(work)
        except StopIteration as finished:
            result: Returned = finished.value
            return result


def finished(work: Work[Returned]) -> Returned:
    """Do all of a work at once."""
    while True:
        try:
            next(work)
        except StopIteration as stopped:
            result: Returned = stopped.value
            return result
