"""A replay must give what the engine itself does with the same calibration."""

from dataclasses import replace
from pathlib import Path

import pytest
import tiny
from msgspec import structs

from diffusion.api import Request, Revision
from diffusion.decoding.decoder import Hypothesis
from diffusion.engine import Engine
from diffusion.evaluation import fitting, holes, humaneval, selections
from diffusion.evaluation.recording import Recorder
from diffusion.evaluation.trials import Trials
from diffusion.models.calibration import Thresholds
from diffusion.tasks.repair import likeliest
from diffusion.text.source import Source

SOURCE = Source(Path("basket.py"), tiny.TEXT.partition("function")[0])


def confident(model):
    """Random weights are never sure, unless their logits are scaled up."""

    class Sharpened:
        def __getattr__(self, name):
            return getattr(model.network, name)

        def logits(self, states):
            return 25 * model.network.logits(states)

    return replace(model, network=Sharpened())


def engine_with(model, **changes):
    return Engine(replace(model, calibration=structs.replace(model.calibration, **changes)))


@pytest.mark.parametrize(
    ("fixture", "rule"),
    [
        ("tiny_open_engine", {"thresholds": Thresholds(0, 0.1, 0.15)}),
        ("tiny_engine", {"quorum": 0.5}),
    ],
)
def test_replayed_ghost_text_is_what_the_engine_shows(request, fixture, rule):
    model = confident(request.getfixturevalue(fixture).model)
    recorder, decoders = Recorder(model, "low"), model.calibration.decoders
    lenient = structs.replace(decoders[recorder.decoder], **rule)
    engine = engine_with(model, decoders={**decoders, recorder.decoder: lenient})
    trials = Trials(engine, Request(prefix="", suffix="", automatic=True, effort="low"))
    records = []
    for cut in holes.cut([SOURCE], 6, 0):
        shown = trials.hole(cut)[0]["fill"]
        records.append(recorder.ghost_text(cut)._replace(answer=shown))
        assert fitting.tally_display(records[-1:], lenient) == (len(shown), *[bool(shown)] * 2)
    # The comparison says something only if the new rule shows what the old one would not.
    old = fitting.tally_display(records, decoders[recorder.decoder])
    assert fitting.tally_display(records, lenient).worth > old.worth


def test_replayed_repair_changes_what_the_engine_changes(tiny_open_engine):
    model = tiny_open_engine.model
    # Random weights propose nothing that is safe, but the parser does.
    source = Source(Path("a.py"), "while True\n    pass\n")
    cut = holes.Cut(source, "selection", 0, len(source.text))
    record = Recorder(model, "low").repairs(selections.Selection(cut, {}))
    revision = Revision(
        action="repair",
        prefix=cut.prefix,
        selection=cut.answer,
        suffix=cut.suffix,
        language="python",
        effort="low",
    )
    _, probability = likeliest(record.correct.proposals, model.calibration.repair.weights)
    for factor, kept in [(0.999, False), (1.001, True)]:
        thresholds = structs.replace(model.calibration.repair, shown=probability * factor)
        revised = engine_with(model, repair=thresholds).answer(revision)
        assert (
            fitting.tally_repairs([record], thresholds).right == (not revised.alternatives) == kept
        )


def test_a_humaneval_fill_is_right_if_the_tests_pass(tiny_open_engine):
    recorder = Recorder(tiny_open_engine.model, "low")
    fills = [Hypothesis(text, {}) for text in ("2", "3")]
    recorder._propose = lambda _: (None, fills)
    test = "def check(f):\n    assert f() == 2"
    task = humaneval.Task("Span/HumanEval/0/0", "f", "def f():\n    return ", "\n", "1 + 1", test)
    assert recorder.humaneval_ranking(task) == (fills, {"2"})


def test_a_function_gets_one_bug_of_each_kind_in_its_code():
    line = "    if not max(left, right) > 3:  # f(a, b) + c\n        print('(a, b) + c')\n"
    text = "".join(f"def f{n}(left, right):\n{line * 3}\n" for n in range(20))
    found = selections.select([Source(Path("a.py"), text)], 100, 0)
    assert len({each.cut.start for each in found}) == 20
    for cut, broken in found:
        assert len(broken) == 6
        for each in broken.values():
            pairs = zip(cut.answer.split("\n"), each.split("\n"), strict=True)
            assert sum(old != new for old, new in pairs) == 1
            assert each.count("# f(a, b) + c") == each.count("'(a, b) + c'") == 3
