"""Refit the weights by which a repeated edit is offered, and write them into the package.

    python benchmarks/next_edits.py FOLDER

FOLDER has a folder for each project, with `old` and `new` in it, as `releases.py fetch` makes them.
Give it the tuning projects alone.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

from diffusion.evaluation import fitting, next_edits
from diffusion.next_edit import search
from diffusion.next_edit.files import NextEdit
from diffusion.settings.settings import Settings
from mezzo import engines, versions

PULL = 1.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    with patch.object(search, "LEAST_PRIOR", 0.02):
        found = [e for project in parser.parse_args().folder.iterdir() for e in repeats(project)]
    rows = [(each.features or {}, right) for each, right in found]
    weights = {"prior": fit(rows, {name: 0 for features, _ in rows for name in features})}
    search.WEIGHTS_FILE.write_text(json.dumps(weights, indent=2) + "\n")
    search.weights.cache_clear()

    engine = engines.load(Settings().spec())
    rows = [
        ((each.features or {}) | {"gain": search.gain(engine.answer(search.scoring(each)))}, right)
        for each, right in found
        if search.prior(each) >= search.LEAST_PRIOR
    ]
    weights["judged"] = fit(rows, weights["prior"] | {"gain": 0})
    search.WEIGHTS_FILE.write_text(json.dumps(weights, indent=2) + "\n")


def repeats(project: Path) -> Iterator[tuple[NextEdit, bool]]:
    """Yield each repeat that is considered along a replay, and whether the author made it."""
    old, new = versions.read(str(project / "new"), str(project / "old"), Settings())
    for name in sorted(old.keys() & new.keys()):
        buffer, seen = next_edits.Buffer(name, old[name].split("\n"), [], lambda _: None), set()
        for step in next_edits.walk(buffer, final := new[name].split("\n")):
            for each in buffer.candidates(step.row):
                key = each.old, each.new, each.rows.start - step.shift, len(each.causes)
                if each.features is None:
                    buffer.history.decline(each.old, each.new)
                elif key not in seen:
                    seen.add(key)
                    yield each, next_edits.is_made(each, step, final)


def fit(rows: list[tuple[dict[str, float], bool]], start: dict[str, float]) -> dict[str, float]:
    tables = [[(features, right), ({}, not right)] for features, right in rows]
    with patch.object(fitting, "PULL", PULL):
        return fitting.softmax_regression(tables, dict(sorted(start.items())))


if __name__ == "__main__":
    main()
