"""Fixtures that the tests of several folders of the engine share."""

from collections import Counter

import pytest
import qwen
import tiny
import torch
from asking import request

from diffusion.decoding.beam_search import BlockBeamSearch
from diffusion.decoding.query import Query
from diffusion.decoding.sampler import Policy
from diffusion.models.checkpoint_files import Files
from diffusion.models.loading import load_model
from diffusion.models.model import Model
from diffusion.ranking.confidence import confident_prefix
from diffusion.ranking.ranker import rank
from diffusion.text.syntax import Syntax


@pytest.fixture(scope="session")
def real_vocabulary(base_folder):
    return Files(str(base_folder)).vocabulary(50368)


@pytest.fixture(scope="session", params=qwen.CONTROLS)
def untrained(request, tmp_path_factory):
    checkpoint = qwen.Checkpoint(request.param, spread=0.2)
    checkpoint.folder = checkpoint.save(tmp_path_factory.mktemp(request.param))
    checkpoint.model = load_model(tiny.spec(checkpoint.folder))[0]
    return checkpoint


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    return {
        family: qwen.Checkpoint(family).learn_the_fill().save(tmp_path_factory.mktemp(family))
        for family in qwen.CONTROLS
    }


@pytest.fixture
def largest(monkeypatch):
    """Note the most rows and predictions of any pass, and count the parses."""
    most, encode, predict, errors = Counter(), Model.encode, Model.predict, Syntax.errors
    parsed = set()

    def note(name, rows):
        most[name] = max(most[name], len(rows))
        assert len(rows) <= 2500, "this pass would take gigabytes"
        return rows

    def count(syntax, fill, *rest):
        parsed.add(hash(fill))
        most["parses"] = len(parsed)
        return errors(syntax, fill, *rest)

    monkeypatch.setattr(Model, "encode", lambda m, ids, how: encode(m, note("rows", ids), how))
    monkeypatch.setattr(Model, "predict", lambda m, x, ids: predict(m, note("masks", x), ids))
    monkeypatch.setattr(Syntax, "errors", count)
    return most


@pytest.fixture
def beam_search(tiny_open_engine):
    """Return a function that searches under a denoiser that knows the text's distribution."""
    model = tiny_open_engine.model
    vocabulary, end = model.vocabulary, model.conventions.end_token

    def run(text, probabilities, steps=None, short_sighted=False, **options):
        """Each key of `probabilities` is the text of whole tokens, from the left edge on."""
        query = Query.of(model, request(text, **options))
        search = BlockBeamSearch(query, model)
        texts = [(vocabulary.encode(key) + [end] * 200, p) for key, p in probabilities.items()]

        def denoise(canvases):
            rows = []
            for slots in canvases:
                slots = slots[: len(slots) - len(query.hole.right_edge) - 1]
                fits = [
                    (ids, p)
                    for ids, p in texts
                    if all(s in (None, t) for s, t in zip(slots, ids, strict=False))
                ]
                for position in (index for index, slot in enumerate(slots) if slot is None):
                    row = torch.full((len(vocabulary.pieces),), 1e-12)
                    for ids, p in () if short_sighted and None in slots[:position] else fits:
                        row[ids[position]] += p
                    rows.append((row / row.sum()).log())
            return torch.stack(rows)

        search.passes = len(list(search.run(denoise, Policy(steps=steps))))
        ranked = rank(search.hypotheses(), {"support": 1})
        calibration = model.calibration.decoders[search.name]
        search.confident_prefix = confident_prefix(query, ranked, calibration)
        return search

    return run
