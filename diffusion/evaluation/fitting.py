"""Fitting weights and thresholds to recorded predictions, and replaying them for a tally."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple, TypeVar

import numpy
import torch
from msgspec import structs
from numpy.typing import NDArray

from diffusion.evaluation.recording import (
    LEAST_SHOWN,
    Choice,
    GhostText,
    Ranking,
    Repairs,
)
from diffusion.models.calibration import DecoderCalibration, RepairCalibration, Thresholds
from diffusion.ranking.confidence import worthiest
from diffusion.ranking.ranker import rank
from diffusion.tasks.repair import likeliest
from diffusion.text.words import agreed_prefix

PULL = 2.0
"""How strongly the weights are drawn toward the current ones, as there are few examples."""
LEAST_TRIALS = 10
PROBABILITIES = (*(step / 20 for step in range(1, 20)), 0.97, 0.99)
WRONG_COSTS, READING_COSTS = (0, 0.5, 1, 2, 3, 5, 8), (0, 0.5, 0.75, 1, 1.25)

Setting = TypeVar("Setting")
Table = Sequence[tuple[Mapping[str, float], bool]]
"""Some rivals, each with its features and whether it is right."""


class Tally(NamedTuple):
    """What a setting is worth, and how often it does no harm."""

    worth: int
    """Right first fills, right characters of ghost text, or bugs mended."""
    trials: int = 0
    """Ghost texts shown, or correct selections given to repair."""
    right: int = 0
    """Those of them that were right, or were left alone."""

    def merit(self, precision: float) -> tuple[float, int]:
        """Order tallies by their precision up to the one that is wanted, and then by worth."""
        return min(precision, self.right / self.trials if self.trials else 1), self.worth

    def clears(self, precision: float) -> bool:
        """The best of many settings is partly lucky, so it needs a standard error to spare."""
        margin = math.sqrt(self.trials * precision * (1 - precision))
        return self.trials >= LEAST_TRIALS and self.right >= self.trials * precision + margin


def fit_weights(records: Sequence[Ranking], current: Mapping[str, float]) -> dict[str, float]:
    return softmax_regression(
        [[(h.features, h.text in right) for h in hypotheses] for hypotheses, right in records],
        current,
    )


def softmax_regression(records: Sequence[Table], current: Mapping[str, float]) -> dict[str, float]:
    """Find the weights that make the right rows of each table likely."""
    tables = [
        (
            torch.tensor([[float(row.get(name, 0)) for name in current] for row, _ in table]),
            torch.tensor([right for _, right in table]),
        )
        for table in records
        if len({right for _, right in table}) == 2
    ]
    if not tables or not current:
        return dict(current)
    start = torch.tensor([float(weight) for weight in current.values()])
    weights = start.clone().requires_grad_()
    optimiser = torch.optim.LBFGS([weights], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        total = PULL * ((weights - start) ** 2).sum() / 2
        for features, right in tables:
            total = total - (features @ weights).log_softmax(0)[right].logsumexp(0)
        total.backward()
        return total

    optimiser.step(loss)
    return {name: round(weight, 2) for name, weight in zip(current, weights.tolist(), strict=True)}


def tally_rankings(records: Sequence[Ranking], weights: Mapping[str, float]) -> Tally:
    return Tally(
        sum(rank(fills, weights)[0].hypothesis.text in right for fills, right in records if fills)
    )


def fit_display(
    records: Sequence[GhostText], current: DecoderCalibration, precision: float
) -> DecoderCalibration | None:
    """Find the thresholds and quorum, of those that it has, that show the most right characters."""
    quorums = sorted({*PROBABILITIES, current.quorum}) if current.quorum else [None]
    thresholds = [current.thresholds, *(_all_thresholds() if current.thresholds else ())]
    counts = _replay(records, current.weights, quorums, thresholds).reshape(-1, 3).tolist()
    settings = [
        structs.replace(current, quorum=quorum, thresholds=each)
        for quorum, each in product(quorums, thresholds)
    ]

    def distance(setting: DecoderCalibration) -> float:
        new, old = (
            [each.quorum or 0, *(structs.astuple(each.thresholds) if each.thresholds else ())]
            for each in (setting, current)
        )
        return math.dist(new, old)

    tallied = [(each, Tally(*count)) for each, count in zip(settings, counts, strict=True)]
    return _best(sorted(tallied, key=lambda pair: distance(pair[0])), precision)


def tally_display(records: Sequence[GhostText], calibration: DecoderCalibration) -> Tally:
    counts = _replay(records, calibration.weights, [calibration.quorum], [calibration.thresholds])
    return Tally(*counts[0, 0].tolist())


def fit_repair(
    records: Sequence[Repairs], current: RepairCalibration, precision: float
) -> RepairCalibration | None:
    """Fit the weights, and the threshold that mends most and leaves so much correct code alone."""

    def table(choice: Choice) -> Table:
        return [(each.features, right) for each, right in zip(*choice, strict=True)]

    weighed = [choice for each in records for choice in (each.correct, *each.broken)]
    # To leave the code alone has no features, and is right where no change is.
    tables = [[*table(each), ({}, not any(each.right))] for each in weighed]
    proposed = [table(choice) for each in records for choice in each.proposed]
    fitted = structs.replace(
        current,
        shortlist=softmax_regression(proposed, current.shortlist),
        weights=softmax_regression(tables, current.weights),
    )
    thresholds = sorted({current.shown, *PROBABILITIES}, key=lambda p: abs(p - current.shown))
    settings = [
        structs.replace(fitted, shown=each, applied=max(each, current.applied))
        for each in thresholds
    ]
    return _best([(each, tally_repairs(records, each)) for each in settings], precision)


def tally_repairs(records: Sequence[Repairs], calibration: RepairCalibration) -> Tally:
    """Only the first change to a function is replayed, since any further one needs the model."""

    def offered(choice: Choice) -> list[bool]:
        """Return, for the change that is offered if there is one, whether it is right."""
        if not choice.proposals:
            return []
        best, probability = likeliest(choice.proposals, calibration.weights)
        return [choice.right[choice.proposals.index(best)]] * (probability >= calibration.shown)

    mended = sum(sum(offered(choice)) for each in records for choice in each.broken)
    return Tally(mended, len(records), sum(not offered(each.correct) for each in records))


def _best(tallied: Sequence[tuple[Setting, Tally]], precision: float) -> Setting | None:
    """Of settings that are worth the same, take the more precise, and then the earlier."""
    passing = [pair for pair in tallied if pair[1].clears(precision)]
    if not passing:
        return None
    return max(passing, key=lambda pair: (pair[1].worth, pair[1].merit(1)))[0]


def _all_thresholds() -> list[Thresholds]:
    steps = [each for each in PROBABILITIES if each >= LEAST_SHOWN]
    return [Thresholds(*each) for each in product(WRONG_COSTS, READING_COSTS, steps)]


def _replay(
    records: Sequence[GhostText],
    weights: Mapping[str, float],
    quorums: Sequence[float | None],
    thresholds: Sequence[Thresholds | None],
) -> NDArray[numpy.int64]:
    """Count as a tally does, for each quorum and thresholds: [quorums, thresholds, 3].

    These are the steps of `confident_prefix`, each taken only once for all that share it.
    """
    counts = numpy.zeros((len(quorums), len(thresholds), 3), numpy.int64)
    for record in (each for each in records if each.hypotheses):
        ranked = rank(record.hypotheses, weights)
        best, shares = ranked[0].hypothesis, [(each.text, share) for each, share in ranked]
        agreed = [agreed_prefix(shares, quorum) if quorum else best.text for quorum in quorums]
        for text in set(agreed):
            candidates = list(record.prefixes(best, text))
            chosen = [worthiest(candidates, each) if each else text for each in thresholds]
            tallies = {each: _judge(record.shown(each), record.answer) for each in set(chosen)}
            rows = [row for row, each in enumerate(agreed) if each == text]
            counts[rows] += numpy.array([tallies[each] for each in chosen])
    return counts


def _judge(shown: str, answer: str) -> Tally:
    right = bool(shown) and answer.startswith(shown)
    return Tally(len(shown) * right, int(bool(shown)), int(right))
