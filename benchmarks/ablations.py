"""What each part of a converted model's design adds.

    python benchmarks/ablations.py sources releases/tune --records FOLDER
    python benchmarks/ablations.py passes releases/report
    python benchmarks/ablations.py suffix HUMANEVAL

`sources` scores added lines with each source of context, and fits the guide's weights. It keeps the
model's hidden states in FOLDER, so it resumes, and a changed guide needs no pass.
`passes` counts the passes behind right ghost text, where left to right takes one for each token.
`suffix` runs single-line infilling as the base model alone would: greedily, from the prefix.
"""

import argparse
import json
import random
import statistics
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch
from msgspec import structs
from safetensors.torch import load_file, save_file

from diffusion.api import Request
from diffusion.decoding.causal_search import CausalBeamSearch
from diffusion.decoding.guide import Guide
from diffusion.decoding.query import Query
from diffusion.engine import Engine
from diffusion.evaluation import added_lines, guide_fitting, humaneval
from diffusion.evaluation.guide_fitting import Observation
from diffusion.models.calibration import GUIDE_WEIGHTS, DecoderCalibration, Thresholds
from diffusion.models.model import Model
from diffusion.project.files import Entry, kind_of
from diffusion.project.lookup import Neighbourhood
from diffusion.runtime.causal import CausalContext
from diffusion.runtime.prefix_cache import PrefixCache
from diffusion.settings.settings import Settings
from mezzo import engines, versions

RUN = 3
"""So many added lines in a row share one context, as they do while someone types on."""
# For each row: whether the model reads the suffix and the passages, and the guide's scopes.
ROWS = {
    "the code above alone": (False, False, ()),
    "and the code below": (True, False, ()),
    "and n-grams of the file": (True, False, ("read", "file")),
    "and n-grams of the project": (True, False, ("read", "file", "project")),
    "passages, without n-grams": (True, True, ()),
    "all": (True, True, ("read", "file", "project")),
}


class Place(NamedTuple):
    project: str
    lines: list[added_lines.AddedLine]
    neighbourhood: Neighbourhood

    def request(self, typed: str = "", passages: bool = True) -> Request:
        line, found = self.lines[0], self.neighbourhood
        prefix = line.above + line.indent + typed
        return Request(
            prefix=prefix,
            suffix=line.below,
            language=line.name,
            automatic=True,
            passages=tuple(found.passages()) if passages else (),
            matches=tuple(found.matches(prefix)),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ablation", choices=("sources", "passes", "suffix"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sample", type=int, default=66)
    parser.add_argument("--records", type=Path, default=Path("records"))
    parser.add_argument("--model", default="smol")
    arguments = parser.parse_args()
    engine = engines.load(Settings(model=arguments.model).spec())
    if arguments.ablation == "suffix":
        without_suffix(engine, arguments.folder, arguments.sample)
    elif arguments.ablation == "passes":
        passes(engine, places(arguments.folder, arguments.sample))
    else:
        sources(engine.model, places(arguments.folder, arguments.sample), arguments.records)


def places(role: Path, count: int) -> list[Place]:
    """Take the projects in turn."""
    projects = [places_in(each.parent) for each in sorted(role.glob("*/new"))]
    return [place for turn in zip(*projects, strict=False) for place in turn][:count]


def places_in(project: Path) -> Iterator[Place]:
    old, new = versions.read(str(project / "new"), str(project / "old"), Settings())
    entries, found = [Entry.of(*each) for each in old.items()], added_lines.find(old, new)
    unused = {(line.name, line.number): line for line in found}
    random.Random(5).shuffle(found)
    for first in found:
        lines = []
        while len(lines) < RUN and (key := (first.name, first.number + len(lines))) in unused:
            lines.append(unused.pop(key))
        if lines:
            kin = [entry for entry in entries if kind_of(entry.name) == kind_of(first.name)]
            yield Place(
                project.name, lines, Neighbourhood(kin, first.name, first.above, first.below)
            )


def sources(model: Model, sample: list[Place], records: Path) -> None:
    """Each project is scored with weights that were fitted on the others."""
    records.mkdir(parents=True, exist_ok=True)
    observed: dict[tuple[bool, bool], list[tuple[str, bool, Observation]]] = {}
    print("Nats a token:                 before it  after its first letters")
    for title, (suffix, passages, scopes) in ROWS.items():
        if (context := (suffix, passages)) not in observed:
            observed[context] = [
                (place.project, typed, observation)
                for number, place in enumerate(sample)
                for typed, observation in observe(model, place, number, context, records)
            ]
        names = [name for name in GUIDE_WEIGHTS if name.partition(":")[0] in scopes]
        losses = {False: [], True: []}
        for project in {place.project for place in sample}:
            others = [each for name, _, each in observed[context] if name != project]
            weights = guide_fitting.fit(others, names) if names else {}
            for typed, found in losses.items():
                own = [each for *key, each in observed[context] if key == [project, typed]]
                found += guide_fitting.losses(own, weights)
        print(f"{title:30}", *(f"{statistics.fmean(each):8.3f}" for each in losses.values()))
    everything = [each for *_, each in observed[True, True]]
    print(json.dumps({"guide": guide_fitting.fit(everything, GUIDE_WEIGHTS)}, indent=2))


@torch.inference_mode()
def predictions(model: Model, query: Query, ids: list[int], suffix: bool, file: Path):
    if not file.exists():
        below = query.hole.suffix if suffix else []
        context = [*query.passages, *model.suffix_first(query.hole.prefix, below)]
        cache = PrefixCache(model)
        [path] = cache.forward([context + ids[:-1]], [], None).paths
        save_file({"hidden": cache.hidden[path[len(context) - 1 :]]}, file)
    return model.predict_next(load_file(file)["hidden"])


def observe(
    model: Model, place: Place, number: int, context: tuple[bool, bool], records: Path
) -> Iterator[tuple[bool, Observation]]:
    """Observe each token twice: from a cursor a few tokens back, and with some of it typed."""
    (suffix, passages), vocabulary, rng = context, model.vocabulary, random.Random(number)
    request = place.request(passages=passages)
    query, written = Query.of(model, request), "\n".join(line.text for line in place.lines)
    edge = vocabulary.spell(query.hole.left_edge).decode()
    head = request.prefix.removesuffix(edge)
    ids = vocabulary.encode(f"{edge}{written[len(place.lines[0].indent) :]}\n")
    file = records / f"{number}-{suffix}-{passages}.safetensors"
    rows = predictions(model, query, ids, suffix, file)

    def upto(index: int) -> str:
        return head + vocabulary.spell(ids[: max(0, index)]).decode(errors="ignore")

    for index, token in enumerate(ids):
        piece = vocabulary.pieces[token].decode(errors="ignore")
        if not piece.strip() and not (index and piece.startswith("\n")):
            continue
        cursors = {"": max(request.prefix, upto(index - rng.choice((0, 0, 1, 2, 3))), key=len)}
        if len(piece.strip()) > 1:
            space = len(piece) - len(piece.lstrip())
            typed = piece[: rng.randrange(max(1, space), min(len(piece), space + 4))]
            cursors[typed] = upto(index) + typed
        for typed, cursor in cursors.items():
            asked = structs.replace(request, matches=tuple(place.neighbourhood.matches(cursor)))
            guide = Guide.of(replace(query, request=asked), {})
            features = guide.features(rows[index], upto(index), typed)
            yield (
                bool(typed),
                guide_fitting.observe(vocabulary, rows[index], features, token, typed),
            )


def passes(engine: Engine, sample: list[Place]) -> None:
    """Each step is counted as a pass, as if no earlier request had left anything cached."""
    CausalContext.has_read = lambda *_: False
    tokens = count = offers = 0
    for place in sample:
        line, typed = place.lines[0], ""
        wanted = line.text[len(line.indent) :]
        while len(typed) < len(wanted):
            commits: list[int] = []
            request = structs.replace(place.request(typed), trace=True)
            reply = engine.answer(request, lambda event, seen=commits: seen.append(most(event)))
            shown = reply.suggestions[0].typed if reply.suggestions else ""
            if shown and line.future[len(line.indent + typed) :].startswith(shown):
                tokens, count, offers = tokens + commits[-1], count + len(commits) - 1, offers + 1
                typed += shown
            typed = wanted[: len(typed) + 2]
    print(f"{offers} right offers: {tokens} tokens in {count} passes, {tokens / count:.2f} a pass")


def most(partial) -> int:
    return max(sum(map(bool, canvas.tokens)) for canvas in partial.canvases)


def without_suffix(engine: Engine, folder: Path, sample: int) -> None:
    tasks = humaneval.load(folder, "single-line", "report", sample, 0)
    calibration = engine.model.calibration
    ungated = DecoderCalibration({}, Thresholds(0, 0, 1e-30))
    bare = structs.replace(calibration, decoders={CausalBeamSearch.name: ungated})
    base = Engine(replace(engine.model, calibration=bare))
    # An automatic request decodes greedily, and at high effort reads what an explicit one does.
    greedy = {"suffix": "\n", "language": "python", "lines": "one", "automatic": True}
    replies = (base.answer(Request(prefix=t.prompt, effort="high", **greedy)) for t in tasks)
    fills = [reply.candidates[0].text for reply in replies]
    print(f"{sum(map(humaneval.Task.accepts, tasks, fills))} of {len(tasks)} pass")


if __name__ == "__main__":
    main()
