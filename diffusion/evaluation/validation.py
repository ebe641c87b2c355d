"""Refitting a calibration on some records, and keeping only what does better on the others."""

from collections.abc import Sequence
from enum import Enum
from typing import Generic, NamedTuple, TypeVar

from msgspec import structs

from diffusion.evaluation import fitting
from diffusion.evaluation.fitting import Tally
from diffusion.evaluation.recording import GhostText, Ranking, Repairs
from diffusion.models.calibration import DecoderCalibration, RepairCalibration

HELD_OUT = 3
"""One record in so many. It shares no factor with the number of kinds of hole, which take turns."""

Record = TypeVar("Record")


class Split(NamedTuple, Generic[Record]):
    fitting: list[Record]
    held_out: list[Record]


class Verdict(Enum):
    BETTER = "refitted"
    UNCHANGED = "carried over, as the fit found nothing better"
    NO_BETTER = "carried over, as the fit is no better on the held-out part"
    UNREACHED = "carried over, as no setting clearly reaches the target on this sample"
    HARMFUL = "carried over, as the fit makes ghost text worse"


class Comparison(NamedTuple):
    """The tallies are of the held-out records."""

    verdict: Verdict
    before: Tally
    after: Tally | None

    def misses(self, precision: float) -> bool:
        """Tell whether the setting that is kept falls short of the target."""
        kept = self.after if self.after and self.verdict is Verdict.BETTER else self.before
        return kept.merit(precision)[0] < precision


def split(records: Sequence[Record], groups: Sequence[int] | None = None) -> Split[Record]:
    """Records with the same number in `groups` are too alike to be parted."""
    parts = Split[Record]([], [])
    for record, group in zip(records, groups or range(len(records)), strict=True):
        (parts.fitting if group % HELD_OUT else parts.held_out).append(record)
    return parts


def refit_decoder(
    rankings: Split[Ranking],
    ghost_texts: Split[GhostText],
    current: DecoderCalibration,
    precision: float,
) -> tuple[DecoderCalibration, Comparison, Comparison]:
    """Return the calibration to use, and the comparisons for its weights and for its thresholds."""
    weights = fitting.fit_weights(rankings.fitting, current.weights)
    old, new = (fitting.tally_rankings(rankings.held_out, w) for w in (current.weights, weights))
    ranking = _compare(old, new, weights != current.weights, precision)
    before = fitting.tally_display(ghost_texts.held_out, current)
    if ranking.verdict is Verdict.BETTER:
        reweighted = structs.replace(current, weights=weights)
        chosen, display = _refit_display(ghost_texts, reweighted, before, precision)
        # The weights decide which fill is shown, and how much of a quorum it has.
        after = fitting.tally_display(ghost_texts.held_out, chosen)
        if after.merit(precision) >= before.merit(precision):
            return chosen, ranking, display
        ranking = ranking._replace(verdict=Verdict.HARMFUL)
    chosen, display = _refit_display(ghost_texts, current, before, precision)
    return chosen, ranking, display


def refit_repair(
    repairs: Split[Repairs], current: RepairCalibration, precision: float
) -> tuple[RepairCalibration, Comparison]:
    before = fitting.tally_repairs(repairs.held_out, current)
    if not (fitted := fitting.fit_repair(repairs.fitting, current, precision)):
        return current, Comparison(Verdict.UNREACHED, before, None)
    after = fitting.tally_repairs(repairs.held_out, fitted)
    comparison = _compare(before, after, fitted != current, precision)
    return fitted if comparison.verdict is Verdict.BETTER else current, comparison


def _refit_display(
    records: Split[GhostText], current: DecoderCalibration, before: Tally, precision: float
) -> tuple[DecoderCalibration, Comparison]:
    if not (fitted := fitting.fit_display(records.fitting, current, precision)):
        return current, Comparison(Verdict.UNREACHED, before, None)
    after = fitting.tally_display(records.held_out, fitted)
    comparison = _compare(before, after, fitted != current, precision)
    return fitted if comparison.verdict is Verdict.BETTER else current, comparison


def _compare(before: Tally, after: Tally, changed: bool, precision: float) -> Comparison:
    """To do nothing at all is precise, and still no better."""
    if not changed:
        return Comparison(Verdict.UNCHANGED, before, None)
    better = after.worth and after.merit(precision) > before.merit(precision)
    return Comparison(Verdict.BETTER if better else Verdict.NO_BETTER, before, after)
