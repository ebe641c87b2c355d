"""The masked-diffusion bound on a block of tokens, estimated from one noise level.

At time t in (0, 1), position i is masked with probability t ** rate[i], and its cross-entropy has
the schedule's weight, rate[i] / t. The integral over t bounds the block's negative log-likelihood.
That weight has infinite variance, so t is integrated out: as time runs backward, masks are revealed
one by one, each next with a chance proportional to its rate, and the bound is the sum, over those
states, of the masks' cross-entropies averaged by rate.
"""

import random
from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

RATE_DECAY = 0.65
"""An open hole is anchored on its left, so each slot is revealed this much slower than the last."""


class Loss(NamedTuple):
    """One forward pass's part of an example's loss, in nats."""

    objective: Tensor
    """What is minimised."""
    bound: float


def corrupt(
    tokens: Sequence[int],
    rates: Sequence[float],
    end: int | None,
    rng: random.Random,
    fully: bool = False,
) -> tuple[list[int], dict[int, float]]:
    """Draw the positions to mask, and the weight of the cross-entropy at each.

    Whatever follows a revealed `end` token is one too. That is certain, so it has no weight.
    With `fully`, the draw is the state in which all is masked.
    """
    order = sorted(range(len(tokens)), key=lambda position: rng.expovariate(rates[position]))
    states = []
    for step in range(len(order)):
        limit = min((each for each in order[:step] if tokens[each] == end), default=len(tokens))
        if uncertain := [position for position in order[step:] if position < limit]:
            states.append((order[step:], uncertain))
    masked, uncertain = states[0] if fully else rng.choice(states)
    total = sum(rates[position] for position in masked)
    return masked, {position: len(states) * rates[position] / total for position in uncertain}
