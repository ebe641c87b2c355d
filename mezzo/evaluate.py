"""`mezzo eval`."""

import json
import math
import statistics
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from diffusion.errors import MezzoError
from diffusion.evaluation import execution, holes, humaneval, instructed, selections, typist_scores
from diffusion.evaluation.names import REVISIONS
from diffusion.project.files import Entry, kind_of
from diffusion.settings.settings import Settings
from mezzo import corpus, engines, options


class _InProject(NamedTuple):
    selection: selections.Selection
    project: list[Entry]


Task = holes.Cut | humaneval.Task | instructed.Case | _InProject
Rows = dict[str, dict[str, float | None]]


def run(arguments: Namespace) -> int:
    settings, benchmark = options.settings(arguments), arguments.benchmark
    if arguments.folder is None and benchmark != "instructions":
        raise MezzoError("give a folder; see `mezzo eval --help`")
    if benchmark == "typist":
        from mezzo import typist

        heading, results = typist.measure(arguments, settings)
        return report(heading, typist_scores.rows(results), results, arguments.json)
    if benchmark == "next-edit":
        from mezzo import next_edit

        heading, results = next_edit.measure(arguments, settings)
        return report(heading, _rows(results), results, arguments.json)
    if arguments.since is not None:
        raise MezzoError("--since is for the typist and next-edit; add --benchmark typist")
    automatic = benchmark == "holes" and not arguments.explicit
    template = options.request(
        arguments, settings, prefix="", suffix="", language="python", seed=0, automatic=automatic
    )
    tasks = _tasks(arguments, settings)
    engine = engines.load(settings.spec())

    from diffusion.engine import Engine
    from diffusion.evaluation.trials import Trials

    contexts = arguments.contexts or ["frozen" if engine.model.frozen else "exact"]
    results = []
    for context in contexts:
        trials = Trials(Engine(replace(engine.model, frozen=context == "frozen")), template)
        for number, task in enumerate(tqdm(tasks, unit="task")):
            if isinstance(task, holes.Cut):
                found = trials.hole(task)
            elif isinstance(task, instructed.Case):
                found = trials.instructions(task)
            elif isinstance(task, _InProject):
                found = trials.slips(*task)
            elif benchmark in REVISIONS:
                found = getattr(trials, benchmark)(task, number)
            else:
                found = trials.infill(task, benchmark, arguments.lengths)
            label = f", {context}" if len(contexts) > 1 else ""
            results += [each | {"rows": [row + label for row in each["rows"]]} for each in found]

    heading = {
        "model": engine.model.name,
        "adapter": engine.model.adapter or "none",
        "benchmark": benchmark,
        "context": " and ".join(contexts),
    }
    return report(heading, _rows(results), results, arguments.json)


def report(
    heading: dict[str, str], rows: Rows, results: Sequence[dict[str, Any]], as_json: bool
) -> int:
    """Print the scores and the causes of any failures, and return the exit status."""
    if as_json:
        print(json.dumps({**heading, "rows": rows, "results": results}, indent=2))
    else:
        print("\n".join(f"{name:10}{value}" for name, value in heading.items()))
        _print_table(rows)
    failures = Counter(each["failure"] for each in results if "failure" in each)
    for message, count in failures.most_common():
        print(f"mezzo: {count} failed, and left out of the scores: {message}", file=sys.stderr)
    return 1 if failures else 0


def _tasks(arguments: Namespace, settings: Settings) -> Sequence[Task]:
    if arguments.benchmark == "holes":
        sources = corpus.gather([arguments.folder], settings)
        return holes.cut(sources, arguments.sample, arguments.seed)
    if arguments.benchmark == "slips":
        sources = corpus.gather([arguments.folder], settings)
        if not (chosen := selections.select(sources, arguments.sample, arguments.seed)):
            raise MezzoError("the folder has no function of 5 to 25 lines; give a larger one")
        kinds: dict[str, list[Entry]] = {}
        for path, text in ((each.path, each.text) for each in sources):
            kinds.setdefault(kind_of(path.name), []).append(Entry.of(path.as_posix(), text))
        return [_InProject(each, kinds[kind_of(each.cut.source.path.name)]) for each in chosen]
    tasks: Sequence[Task]
    if arguments.benchmark == "instructions":
        tasks = instructed.load(arguments.split)[: arguments.sample]
    else:
        folder, name = Path(arguments.folder), arguments.benchmark
        tasks = humaneval.load(folder, name, arguments.split, arguments.sample, arguments.seed)
    print(
        f"This executes generated code, in subprocesses limited to {execution.SECONDS:g} s and "
        f"{execution.MEMORY_BYTES >> 20} MB. They can reach your files and network.",
        file=sys.stderr,
    )
    return tasks


def _rows(results: Sequence[dict[str, Any]]) -> Rows:
    names = list(dict.fromkeys(row for result in results for row in result["rows"]))
    names.sort(key=lambda name: (name.startswith(("all", "of ")), name[0] == ".", name[0] == " "))
    return {name: _summary([each for each in results if name in each["rows"]]) for name in names}


def _summary(results: Sequence[dict[str, Any]]) -> dict[str, float | None]:
    """Score the requests that were answered, and count the others."""
    answered = [each for each in results if "failure" not in each]
    median = round(statistics.median(each["seconds"] for each in answered), 2) if answered else None
    shared = {"median seconds": median, "failed": len(results) - len(answered)}
    if "answer" in results[0]:
        return holes.score([(each["answer"], each["fill"]) for each in answered]) | shared
    if not answered:
        return {"tasks": 0, "pass@1": None, "standard error": None, **shared}
    rate = statistics.fmean(each["passed"] for each in answered)
    return {
        "tasks": len(answered),
        "pass@1": round(100 * rate, 1),
        "standard error": round(100 * math.sqrt(rate * (1 - rate) / len(answered)), 1),
        **shared,
    }


def _print_table(rows: Rows) -> None:
    width = max(26, *(len(name) + 2 for name in rows))
    for number, (name, row) in enumerate(rows.items()):
        if not number:
            print(f"\n{'':{width}}" + "  ".join(row))
        cells = (f"{'-' if value is None else value:>{len(key)}}" for key, value in row.items())
        print(f"{name:{width}}" + "  ".join(cells))
