"""What every decoder does: it runs canvases through the sampler, and proposes fills."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from diffusion.decoding.query import Query
from diffusion.decoding.sampler import Denoiser, Policy
from diffusion.decoding.token_healing import HealingCanvas


@dataclass(frozen=True)
class Hypothesis:
    """A proposed fill, with what its decoder knows about it."""

    text: str
    features: dict[str, float]
    """Numbers for the ranker to weigh, by name."""
    truncated: bool = False
    """Whether a limit ended it before the model did."""
    tokens: Sequence[int] = ()
    """As they were drawn, the left edge included. A decoder may leave them out."""
    log_probabilities: Sequence[float] = ()
    """Of each token, given the ones before it."""


class Decoder(ABC):
    name: ClassVar[str]
    """Its key in a model's calibration."""
    canvases: Sequence[HealingCanvas]
    placeholder: Sequence[int | None]
    """What stands in the hole while the context is prefilled."""

    def __init__(self, query: Query) -> None:
        self.query = query
        self.support: dict[str, float] = defaultdict(float)
        """For each finished fill, the summed weight of the canvases that gave it."""
        self.truncated: set[str] = set()

    @abstractmethod
    def run(self, denoise: Denoiser, policy: Policy) -> Iterator[None]:
        """Decode, and yield after each forward pass."""

    @abstractmethod
    def hypotheses(self) -> list[Hypothesis]:
        """Return the fills that are worth ranking."""

    def best_so_far(self) -> str:
        if self.support:
            return max(self.support, key=self.support.__getitem__)
        return self.canvases[0].decoded.decode(errors="ignore") if self.canvases else ""

    def _well_formed(self) -> list[str]:
        """Return the new fills that parse as well as any. Only these may rule others out."""
        errors = self.query.syntax_errors
        fewest = min(map(errors, ["", *self.support]))
        return [
            fill
            for fill in self.support
            if fill.strip() not in ("", self.query.original) and errors(fill) == fewest
        ]
