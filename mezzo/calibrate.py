"""`mezzo calibrate`."""

import sys
from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from msgspec import structs
from tqdm import tqdm

from diffusion.errors import MezzoError
from diffusion.evaluation import holes, humaneval, selections
from diffusion.evaluation.fitting import Tally
from diffusion.evaluation.recording import Recorder
from diffusion.evaluation.validation import Comparison, refit_decoder, refit_repair, split
from diffusion.models.calibration import DecoderCalibration
from diffusion.models.hardware import memory_errors
from diffusion.text.source import Source
from mezzo import corpus, engines, options
from mezzo.calibration_output import Destination

LEAST_HOLES, LEAST_SELECTIONS = 60, 30
HUMANEVAL_SETS = ("single-line", "few-lines", "random-span")

Example = TypeVar("Example")
Record = TypeVar("Record")


def run(arguments: Namespace) -> int:
    settings = options.settings(arguments)
    spec = settings.spec()
    # A copy of a file would put the same hole on both sides of the split.
    sources = {each.text: each for each in corpus.gather(arguments.folders, settings)}
    cuts, selected = _examples(arguments, list(sources.values()))
    tasks = _humaneval_tasks(arguments)
    model = engines.load(spec).model
    destination = Destination.choose(spec, model.base, arguments.output, bool(arguments.adapter))

    recorder, current = Recorder(model, settings.effort), model.calibration
    with memory_errors():
        ghost_texts = _record("ghost text", recorder.ghost_text, cuts)
        rankings = _record("ranking", recorder.ranking, cuts)
        rankings += _record("HumanEval", recorder.humaneval_ranking, tasks)
        repairs = _record("repair", recorder.repairs, selected)

    right, kept = arguments.right / 100, (100 - arguments.changed) / 100
    print(f"{model.name}, adapter {model.adapter or 'none'}, decoder {recorder.decoder}")
    # One problem's tasks share their code, so they stay on one side.
    parts = split(rankings, [*range(len(cuts)), *(task.problem for task in tasks)])
    shown, old = split(ghost_texts), current.decoders[recorder.decoder]
    decoder, ranking, display = refit_decoder(parts, shown, old, right)
    _report("Ranker's weights", ranking, f"{len(parts.held_out)} holes", _first_fills)
    _report_values(old.weights, decoder.weights)
    title = f"Ghost text, at least {arguments.right}% right"
    _report(title, display, f"{len(shown.held_out)} holes", _ghost_text, right)
    _report_values(_display_values(old), _display_values(decoder))

    repair = current.repair
    if repairs:
        tried = split(repairs)
        repair, mending = refit_repair(tried, repair, kept)
        title = f"Repair, at most {arguments.changed}% of correct functions changed"
        _report(title, mending, f"{len(tried.held_out)} functions", _repairs, kept)
        _report_values(*({**e.weights, "shown": e.shown} for e in (current.repair, repair)))

    decoders = {**current.decoders, recorder.decoder: decoder}
    refitted = structs.replace(current, decoders=decoders, repair=repair)
    if refitted == current:
        print("Nothing did better than the calibration in use, so nothing was written.")
        return 0
    destination.write(refitted)
    if destination.copy:
        print(f"To use it, give --adapter or the setting adapter this path: {destination.copy}")
    else:
        print(f"Wrote {destination.file}. A running engine takes it up after `mezzo stop`.")
    return 0


def _examples(
    arguments: Namespace, sources: Sequence[Source]
) -> tuple[list[holes.Cut], list[selections.Selection]]:
    if arguments.sample < LEAST_HOLES:
        raise MezzoError(f"too few holes to fit on; give a --sample of at least {LEAST_HOLES}")
    if arguments.selections and arguments.selections < LEAST_SELECTIONS:
        raise MezzoError(f"too few --selections; give at least {LEAST_SELECTIONS}, or 0 for none")
    cuts = holes.cut(sources, arguments.sample, arguments.seed)
    if len(cuts) < LEAST_HOLES:
        raise MezzoError(
            f"there is too little code: it has {len(cuts)} holes, and calibrating takes "
            f"{LEAST_HOLES}; give a larger folder"
        )
    selected = selections.select(sources, arguments.selections, arguments.seed)
    if arguments.selections and len(selected) < LEAST_SELECTIONS:
        raise MezzoError(
            f"there is too little code for repair: it has {len(selected)} functions of "
            f"{selections.LINES[0]} to {selections.LINES[-1]} lines, and calibrating takes "
            f"{LEAST_SELECTIONS}; give a larger folder, or --selections 0"
        )
    return cuts, selected


def _humaneval_tasks(arguments: Namespace) -> list[humaneval.Task]:
    """Take half as many as there are holes, and none from the split on which Mezzo reports."""
    if arguments.humaneval is None:
        return []
    folder, sample = Path(arguments.humaneval), arguments.sample // (2 * len(HUMANEVAL_SETS))
    sets = [humaneval.load(folder, name, "tune", sample, arguments.seed) for name in HUMANEVAL_SETS]
    print("This executes generated code, which can reach your files and network.", file=sys.stderr)
    return [task for tasks in sets for task in tasks]


def _record(
    title: str, record: Callable[[Example], Record], examples: Sequence[Example]
) -> list[Record]:
    return [record(example) for example in tqdm(examples, title, disable=not examples)]


def _report(
    title: str,
    found: Comparison,
    held_out: str,
    describe: Callable[[Tally], str],
    target: float = 0,
) -> None:
    print(f"\n{title}: {found.verdict.value}. On {held_out} held out:")
    print(f"  before  {describe(found.before)}")
    if found.after:
        print(f"  fitted  {describe(found.after)}")
    if found.misses(target):
        print("  What is kept misses the target here. A larger sample gives a surer fit.")


def _first_fills(tally: Tally) -> str:
    return f"the first fill is right in {tally.worth}"


def _ghost_text(tally: Tally) -> str:
    if not tally.trials:
        return "none shown"
    share = tally.right / tally.trials
    return f"{tally.trials} shown, {share:.0%} of them right, {tally.worth} right characters"


def _repairs(tally: Tally) -> str:
    return f"{tally.trials - tally.right} changed when correct, {tally.worth} mended when broken"


def _display_values(calibration: DecoderCalibration) -> dict[str, Any]:
    thresholds = structs.asdict(calibration.thresholds) if calibration.thresholds else {}
    return {**thresholds, "quorum": calibration.quorum}


def _report_values(old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
    for name, value in new.items():
        if value != old[name]:
            print(f"    {name}: {old[name]:g} -> {value:g}")
