"""The likeliest tokens for each mask, chosen on the device and fetched in one transfer."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

TOKENS_CONSIDERED = 64
"""Real distributions have almost all their mass in a few tokens, and the rest are slow to sum."""
RUNNERS_UP = 4


class Draw(NamedTuple):
    token: int
    log_probability: float
    """Among all the tokens, allowed or not."""
    entropy: float
    runners_up: Sequence[tuple[int, float]]
    """The likeliest of the other tokens, with their log-probabilities."""
    log_allowed: float
    """If the mask was constrained to some tokens, the log-probability of them all."""


class TopK:
    """`allowed` and `constraints`, by row, are boolean masks over the vocabulary, on the CPU."""

    def __init__(
        self,
        rows: Tensor,
        allowed: Tensor | None,
        constraints: Mapping[int, Tensor],
        temperature: float,
        generator: torch.Generator,
    ) -> None:
        self._rows, self._temperature, self._generator = rows, temperature, generator
        rows = rows.clone() if allowed is None else _only(allowed, rows)
        for row, tokens in constraints.items():
            rows[row] = _only(tokens, self._rows[row])
        self._log_probabilities, self._ids, entropies = _top_k(rows)
        self.draws = self._draw(self._log_probabilities, self._ids, entropies, constraints)

    def constrained(self, row: int, tokens: Tensor) -> Draw:
        """Draw again for a mask that a commit in this very pass has come to constrain."""
        log_probabilities, ids = self._log_probabilities[row][None], self._ids[row][None]
        log_probabilities = _only(tokens[ids], log_probabilities)
        if log_probabilities.isfinite().any():
            entropies = _entropies(log_probabilities)
        else:
            log_probabilities, ids, entropies = _top_k(_only(tokens, self._rows[row])[None])
        return self._draw(log_probabilities, ids, entropies, {0: tokens})[0]

    def _draw(
        self,
        log_probabilities: Tensor,
        ids: Tensor,
        entropies: Tensor,
        constraints: Mapping[int, Tensor],
    ) -> list[Draw]:
        keys = log_probabilities
        if self._temperature > 0:
            # The noise is drawn on the CPU, so that a seed means the same on every device.
            noise = torch.empty(ids.shape).exponential_(generator=self._generator)
            keys = log_probabilities - self._temperature * noise.clamp_(min=1e-30).log_()
        order = keys.argsort(descending=True, stable=True)[:, : RUNNERS_UP + 1]
        columns = (
            ids.gather(-1, order),
            log_probabilities.gather(-1, order),
            entropies,
            log_probabilities.logsumexp(-1),
        )
        return [
            Draw(
                best[0],
                each[0],
                entropy,
                [*zip(best, each, strict=True)][1:],
                mass if row in constraints else 0.0,
            )
            for row, (best, each, entropy, mass) in enumerate(
                zip(*(column.tolist() for column in columns), strict=True)
            )
        ]


def _only(tokens: Tensor, rows: Tensor) -> Tensor:
    return torch.where(tokens.to(rows.device, non_blocking=rows.is_cuda), rows, -torch.inf)


def _top_k(rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return log-probabilities, ids and entropies, on the CPU. Every id is exact as a float."""
    log_probabilities, ids = rows.topk(min(TOKENS_CONSIDERED, rows.shape[-1]))
    fetched = torch.cat(
        [log_probabilities, ids.float(), _entropies(log_probabilities)[:, None]], dim=-1
    ).cpu()
    log_probabilities, ids, entropies = fetched.split(ids.shape[-1], dim=-1)
    return log_probabilities, ids.long(), entropies[:, 0]


def _entropies(log_probabilities: Tensor) -> Tensor:
    entropies: Tensor = torch.special.entr(log_probabilities.softmax(dim=-1)).sum(dim=-1)
    return entropies
