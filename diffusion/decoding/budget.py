"""What each effort may spend on a request."""

from collections.abc import Sequence
from dataclasses import dataclass

from diffusion.api import Request


@dataclass(frozen=True)
class Budget:
    context: int
    """Tokens read around the hole."""
    pruning: float
    """A canvas or a fill is dropped below this share of the best fill's support."""
    hypotheses: int
    """How many fills at most get the pass that scores them."""
    beams: int
    """How many beams are extended in one pass."""
    rows: int
    """How many positions they may compute in all, before only the best beam goes on."""
    inside: Sequence[int]
    """The lengths that a model without an end predictor tries, for a hole inside a line."""
    line: Sequence[int]
    """Likewise for the rest of a line."""
    block: Sequence[int]
    """Likewise for several lines."""


def _upto(dense: int, *sparse: int) -> tuple[int, ...]:
    return (*range(1, dense + 1), *sparse)


_BUDGETS = (
    Budget(192, 0.1, 4, 1, 150, _upto(7), _upto(10), _upto(8, 12, 16)),
    Budget(320, 0.05, 5, 2, 240, _upto(9), _upto(12), _upto(10, 12, 15, 18, 22)),
    Budget(512, 0.03, 6, 3, 420, _upto(12), _upto(16, 18, 20), _upto(12, *range(14, 30, 3))),
    Budget(1024, 0.005, 10, 6, 1600, _upto(18), _upto(28), _upto(24, *range(26, 65, 4))),
)


def budget_for(request: Request) -> Budget:
    """Ghost text must be quick, so an automatic request gets the next lower budget."""
    return _BUDGETS[("low", "medium", "high").index(request.effort) + (not request.automatic)]
