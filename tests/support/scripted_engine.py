"""The real service and the real post-processing, with the model's words read from a script."""

import json
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import msgspec

from diffusion.api import Reply, Request, Revised
from diffusion.events import Failure, Partial, Progress, Result
from diffusion.service.process import serve
from diffusion.settings.settings import Settings
from diffusion.text import edits
from diffusion.text.offer import Fill, Offer
from diffusion.text.place import Place
from diffusion.text.words import agreed_prefix

folder = Path(sys.argv[1])


class ScriptedEngine:
    model = SimpleNamespace(
        hardware=SimpleNamespace(device="cpu", precision="none", notes=list),
        conventions=SimpleNamespace(causal=True),
        vocabulary=SimpleNamespace(encode=str.encode, spell=bytes),
    )

    def warm_up(self):
        pass

    def run(self, task, stop):
        value = yield from (complete if isinstance(task, Request) else revise)(task)
        yield Failure("the script says no") if "decline" in task.prefix else Result(value)


def complete(request):
    script = json.loads((folder / "script.json").read_text())
    place = Place(request.prefix, request.suffix, request.language)
    yield from work(request, Partial(""), read=[place.prefix, place.suffix])
    lines = "one" if request.lines == "one" else "several"
    fills = [Fill(place.fit(text, lines), *rest) for text, *rest in script]
    prefix = agreed_prefix([(each.text, each.share) for each in fills], 0.94)
    return Reply("scripted", *Offer.of(request, place, fills, prefix), 0, 1, 0.0)


def revise(revision):
    texts, preferred = json.loads((folder / "revisions.json").read_text())
    yield from work(revision, Progress(0.5))
    line_end = edits.line_end_of(revision.selection, revision.suffix)
    alternatives = [edits.between(revision.selection, text, line_end) for text in texts]
    return Revised("scripted", alternatives, preferred, 0.0)


def work(request, step, **notes):
    with (folder / "requests.jsonl").open("a") as log:
        print(json.dumps(msgspec.to_builtins(request) | notes), file=log)
    while "slow" in request.prefix and not (folder / "release").exists():
        time.sleep(0.02)
        yield step
    if "explode" in request.prefix:
        raise ValueError(request.prefix)


def load(_):
    while (folder / "hold").exists():
        time.sleep(0.02)
    return ScriptedEngine()


serve(Settings().spec(), None, None, load)
