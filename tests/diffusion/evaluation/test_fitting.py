"""Records that are made up, so that their best calibration is known."""

import math

import pytest
from msgspec import structs

from diffusion.api import Edit
from diffusion.decoding.decoder import Hypothesis
from diffusion.evaluation import fitting
from diffusion.evaluation.fitting import Tally
from diffusion.evaluation.recording import Choice, GhostText, Ranking, Repairs
from diffusion.evaluation.validation import Split, Verdict, refit_decoder, refit_repair, split
from diffusion.models.calibration import DecoderCalibration, RepairCalibration, Thresholds
from diffusion.tasks.reading import Splice
from diffusion.tasks.repair import Proposal
from diffusion.text.evidence import Correction

STRICT = DecoderCalibration({"support": 1.0}, Thresholds(0, 0, 0.9))
REPAIR = RepairCalibration({}, {"near gain": 0.5, "number": 0}, 0.6, 0.9)
NO_RANKINGS = Split([], [])


def ghost_text(probability, right, text="abc"):
    fill = Hypothesis(text, {"support": 0})
    steps = [(text, math.log(probability))]
    return GhostText([fill], text if right else "?", lambda *_: steps, str)


def rivals(share, right):
    shares = {"abc": share, "xyz": 1 - share}
    fills = [Hypothesis(text, {"support": math.log(each)}) for text, each in shares.items()]
    return GhostText(fills, "abc" if right else "xyz", lambda *_: [], str)


def stub_or_code(right):
    features = {"pass": {"support": 0.5, "stub": 1}, "code": {"support": 0, "stub": 0}}
    return Ranking([Hypothesis(*each) for each in features.items()], frozenset([right]))


def choice(gain, right, **features):
    change = Correction(Edit(0, 1, "b"), "a", "b")
    return Choice(
        [Proposal(change, Splice(0, 1, [0]), {"near gain": gain, **features}, 0)], [right]
    )


@pytest.mark.parametrize(
    ("precision", "lowest", "tally"), [(0.8, 0.6, (36, 12, 12)), (0.5, 0.4, (42, 18, 14))]
)
def test_thresholds_go_as_low_as_the_precision_allows(precision, lowest, tally):
    records = [ghost_text(0.62, True)] * 12 + [ghost_text(0.42, n < 2) for n in range(6)]
    fitted = fitting.fit_display([*records, ghost_text(0.2, False)], STRICT, precision)
    assert fitted.thresholds == Thresholds(0, 0, lowest)
    assert fitting.tally_display(records, fitted) == tally


def test_a_cost_lets_long_text_through_where_short_text_is_wrong():
    records = [ghost_text(0.52, True, "a" * 20), ghost_text(0.72, False)] * 10
    assert fitting.tally_display(records, fitting.fit_display(records, STRICT, 0.8)) == (
        200,
        10,
        10,
    )


def test_a_decoder_with_a_quorum_gets_that_fitted():
    records = [rivals(0.77, True), rivals(0.72, False)] * 10
    current = DecoderCalibration({"support": 1.0}, quorum=0.94)
    assert fitting.fit_display(records, current, 0.8) == structs.replace(current, quorum=0.75)


def test_a_precision_that_is_only_just_met_or_met_by_few_is_not_trusted():
    assert not Tally(0, 100, 83).clears(0.8) and Tally(0, 100, 85).clears(0.8)
    assert not Tally(0, 9, 9).clears(0.5)


def test_weights_follow_the_evidence_and_stay_where_there_is_none():
    current = {"support": 1.0, "stub": 0.0}
    few, many = (fitting.fit_weights([stub_or_code("code")] * n, current) for n in (1, 50))
    assert many["stub"] < -1 < few["stub"] < 0
    assert (
        fitting.fit_weights([stub_or_code("neither"), Ranking([], frozenset())], current) == current
    )


@pytest.mark.parametrize(
    ("held_out", "verdict"),
    [
        ([ghost_text(0.62, True)], Verdict.BETTER),
        ([ghost_text(0.62, True), ghost_text(0.62, False)], Verdict.NO_BETTER),
        ([ghost_text(0.95, True)], Verdict.NO_BETTER),
    ],
)
def test_a_fit_is_kept_only_if_it_is_better_on_the_held_out_part(held_out, verdict):
    records = Split([ghost_text(0.62, True)] * 10, held_out)
    chosen, _, display = refit_decoder(NO_RANKINGS, records, STRICT, 0.8)
    assert display.verdict is verdict and (chosen != STRICT) == (verdict is Verdict.BETTER)


def test_a_model_that_is_never_right_keeps_its_thresholds():
    records = split([ghost_text(0.99, False)] * 15)
    chosen, _, display = refit_decoder(NO_RANKINGS, records, STRICT, 0.8)
    assert (chosen, display.verdict) == (STRICT, Verdict.UNREACHED) and display.misses(0.8)


@pytest.mark.parametrize(
    ("held_out", "shown", "verdict"),
    [
        ("code", "code", Verdict.BETTER),
        ("pass", "code", Verdict.NO_BETTER),
        ("code", "pass", Verdict.HARMFUL),
    ],
)
def test_weights_must_rank_better_and_spoil_no_ghost_text(held_out, shown, verdict):
    current = DecoderCalibration({"support": 1.0, "stub": 0.0}, quorum=0.5)
    rankings = Split([stub_or_code("code")] * 20, [stub_or_code(held_out)])
    records = split([GhostText(stub_or_code(shown).hypotheses, shown, lambda *_: [], str)] * 15)
    chosen, ranking, _ = refit_decoder(rankings, records, current, 0.8)
    assert ranking.verdict is verdict
    assert (chosen.weights != current.weights) == (verdict is Verdict.BETTER)


def test_repair_learns_which_changes_harm_correct_code():
    records = [Repairs(choice(3, False, number=1), [choice(3, True)])] * 30
    fitted, found = refit_repair(split(records), REPAIR, 0.9)
    assert fitted.weights["number"] < -2 and fitted.weights["near gain"] > 0
    assert found == (Verdict.BETTER, (10, 10, 0), (10, 10, 10)) and not found.misses(0.9)


def test_a_group_stays_on_one_side_of_the_split():
    assert split("abcde", [4, 12, 4, 8, 12]) == (["a", "c", "d"], ["b", "e"])
