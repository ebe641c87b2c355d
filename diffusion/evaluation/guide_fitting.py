"""Fitting the guide's weights to a model's recorded predictions, by maximum likelihood."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from diffusion.decoding.guide import LINE_FEED
from diffusion.models.calibration import GUIDE_WEIGHTS
from diffusion.models.vocabulary import Vocabulary

PULL = 2.0
"""How strongly the weights are drawn toward 0."""


class Observation(NamedTuple):
    """One prediction, as the few outcomes that the guide can tell apart. The last is all others."""

    log_probabilities: Tensor
    features: Tensor
    truth: int
    within: float
    """The true token's log-probability within its outcome."""


def observe(
    vocabulary: Vocabulary,
    row: Tensor,
    features: Mapping[int, Mapping[str, float]],
    token: int,
    typed: str,
) -> Observation:
    """`row` has the model's log-probabilities, and `token` is the one that came."""
    allowed = vocabulary.writable
    if typed:
        allowed = vocabulary.select([token, *vocabulary.forward.matching(typed.encode())])
    shares = row.where(allowed, -torch.inf).softmax(dim=-1).double()
    outcomes = torch.full((len(row),), len(features))
    for number, each in enumerate(features):
        outcomes[vocabulary.line_feeds if each == LINE_FEED else each] = number
    totals = torch.bincount(outcomes, shares, len(features) + 1).clamp(min=1e-30).log().float()
    table = [[each.get(name, 0.0) for name in GUIDE_WEIGHTS] for each in (*features.values(), {})]
    truth = int(outcomes[token])
    within = shares[token].clamp(min=1e-30).log() - totals[truth]
    return Observation(totals, torch.tensor(table, dtype=torch.float32), truth, within.item())


def fit(observations: Sequence[Observation], names: Sequence[str]) -> dict[str, float]:
    """Fit the named weights. The others are 0."""
    batch, chosen = _Batch(observations), torch.tensor([each in names for each in GUIDE_WEIGHTS])
    weights = torch.zeros(len(GUIDE_WEIGHTS), requires_grad=True)
    optimiser = torch.optim.LBFGS([weights], max_iter=60, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        total = batch.losses(weights * chosen).sum() + PULL * (weights**2).sum() / 2
        total.backward()
        return total

    optimiser.step(loss)
    fitted = zip(GUIDE_WEIGHTS, weights.tolist(), strict=True)
    return {name: round(weight, 2) for name, weight in fitted if name in names}


def losses(observations: Sequence[Observation], weights: Mapping[str, float]) -> list[float]:
    """Return each true token's negative log-likelihood under the guided model."""
    vector = torch.tensor([weights.get(name, 0.0) for name in GUIDE_WEIGHTS])
    found: list[float] = _Batch(observations).losses(vector).tolist()
    return found


class _Batch:
    def __init__(self, observations: Sequence[Observation]) -> None:
        rows, features, truths, within = zip(*observations, strict=True)
        self._rows = pad_sequence(list(rows), batch_first=True, padding_value=-1e4)
        self._features = pad_sequence(list(features), batch_first=True)
        self._truths, self._within = torch.tensor(truths), torch.tensor(within)

    def losses(self, weights: Tensor) -> Tensor:
        shifted = (self._rows + self._features @ weights).log_softmax(dim=-1)
        return -shifted[range(len(shifted)), self._truths] - self._within
