"""Fit the weights of the signals that rank fills.

    python benchmarks/ranker.py gather HUMANEVAL CODE... > signals.jsonl
    python benchmarks/ranker.py fit signals.jsonl

`gather` runs the search on HumanEval's tuning split and on holes in the CODE folders, and writes
each fill's signals and whether it is right. `fit` runs a softmax regression that starts from the
weights in use and is drawn toward them, as there are only a few hundred tasks.
"""

import argparse
import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import torch

from diffusion.api import Request
from diffusion.decoding.sampler import Policy
from diffusion.evaluation import holes, humaneval
from diffusion.ranking.ranker import ranker as ranking
from diffusion.runtime.kv_cache import read
from diffusion.settings.settings import Settings
from diffusion.tasks.complete import search_for
from mezzo import corpus, engines

SETS = ("single-line", "few-lines", "random-span")
PULL = 2.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=("gather", "fit"))
    parser.add_argument("paths", nargs="+")
    parser.add_argument("--sample", type=int, default=60, help="tasks from each set")
    parser.add_argument("--model", default=Settings().model)
    parser.add_argument("--adapter", default="auto")
    arguments = parser.parse_args()
    if arguments.command == "gather":
        gather(Settings(model=arguments.model, adapter=arguments.adapter), arguments)
    else:
        lines = [line for path in arguments.paths for line in Path(path).read_text().splitlines()]
        fit(list(map(json.loads, lines)))


def tasks(paths: list[str], sample: int) -> Iterator[tuple[str, Request, Callable[[str], bool]]]:
    for name in SETS:
        for task in humaneval.load(Path(paths[0]), name, "tune", sample, 0):
            request = Request(prefix=task.prompt, suffix=task.after_cursor, language="python")
            yield name, request, task.accepts
    for cut in holes.cut(corpus.gather(paths[1:], Settings()), sample, 0) if paths[1:] else ():
        request = Request(prefix=cut.prefix, suffix=cut.suffix, language=cut.source.path.name)
        yield "holes", request, cut.answer.__eq__


def gather(settings: Settings, arguments: argparse.Namespace) -> None:
    model = engines.load(settings.spec()).model
    for name, request, accepts in tasks(arguments.paths, arguments.sample):
        search = search_for(model, request)
        context = read(model, search.hole.prefix, search.hole.suffix, search.placeholder)
        list(search.run(context, Policy()))
        signals = ranking.gather(search, search.finalists(), context)
        fills = [{"text": fill, "right": accepts(fill), **each} for fill, each in signals.items()]
        print(json.dumps({"set": name, "weights": search.weights, "fills": fills}), flush=True)


def fit(records: list[dict]) -> None:
    names = list(records[0]["weights"])
    start = torch.tensor([records[0]["weights"][name] for name in names])
    tables = [
        (
            record["set"],
            torch.tensor([[float(fill[name]) for name in names] for fill in record["fills"]]),
            torch.tensor([fill["right"] for fill in record["fills"]]),
        )
        for record in records
    ]
    weights = start.clone().requires_grad_()
    optimiser = torch.optim.LBFGS([weights], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        total = PULL * ((weights - start) ** 2).sum() / 2
        for _, signals, right in tables:
            if right.any():
                total = total - (signals @ weights).log_softmax(0)[right].logsumexp(0)
        total.backward()
        return total

    optimiser.step(loss)
    json.dump(dict(zip(names, (round(w, 2) for w in weights.tolist()), strict=True)), sys.stdout)
    print(f"\n{'':12}tasks  before  fitted  any right")
    for name in dict.fromkeys(name for name, _, _ in tables):
        chosen = [(signals, right) for each, signals, right in tables if each == name]
        counts = [sum(int(r[(s @ w).argmax()]) for s, r in chosen) for w in (start, weights)]
        possible = sum(int(right.any()) for _, right in chosen)
        print(f"{name:12}{len(chosen):5}{counts[0]:8}{counts[1]:8}{possible:11}")


if __name__ == "__main__":
    main()
