"""The real service and the real fitting, with the model's words read from a script."""

import json
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import msgspec

from diffusion import catalogue
from diffusion.agreement import agreed_lead
from diffusion.api import Candidate, EngineSpec, Reply, Revised
from diffusion.fitting import Place
from diffusion.offer import Offer
from diffusion.revision import edits
from diffusion.service.process import serve

folder = Path(sys.argv[1])


class ScriptedEngine:
    model = SimpleNamespace(hardware=SimpleNamespace(device="cpu", precision="none", notes=list))

    def warm_up(self):
        pass

    def steps(self, request, stop):
        script = json.loads((folder / "script.json").read_text())
        place = Place(request.prefix, request.suffix, request.language)
        yield from work(request, [], read=[place.prefix, place.suffix])
        lines = "one" if request.lines == "one" else "several"
        candidates = [Candidate(place.fit(text, lines), share, False) for text, share in script]
        offer = Offer.of(request, place, candidates, agreed_lead(candidates), ())
        yield Reply("scripted", *offer, 0, 1, 0.0)

    def revision_steps(self, revision, stop):
        texts, preferred = json.loads((folder / "revisions.json").read_text())
        yield from work(revision, 0.5)
        line_end = edits.line_end_of(revision.selection, revision.suffix)
        alternatives = [edits.between(revision.selection, text, line_end) for text in texts]
        yield Revised("scripted", alternatives, preferred, 0.0)


def work(request, step, **notes):
    with (folder / "requests.jsonl").open("a") as log:
        print(json.dumps(msgspec.to_builtins(request) | notes), file=log)
    if "explode" in request.prefix:
        raise ValueError(request.prefix)
    while "slow" in request.prefix and not (folder / "release").exists():
        time.sleep(0.02)
        yield step


def load(_):
    while (folder / "hold").exists():
        time.sleep(0.02)
    return ScriptedEngine()


serve(EngineSpec(catalogue.DEFAULT_MODEL), None, None, load)
