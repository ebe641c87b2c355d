"""Awkward text at the stated limits: the rows of a pass, and the work between two yields."""

import random
from collections import Counter

import pytest
import torch

from diffusion.api import Revised, Revision
from diffusion.errors import MezzoError
from diffusion.models.model import Model
from diffusion.ranking.scoring import coherence
from diffusion.runtime import kv_cache as context
from diffusion.tasks.job import Job
from diffusion.tasks.passage import WORD_TOKENS, Passage
from diffusion.text.syntax import Syntax

KINDS = ("hex", "brackets", "signs", "script", "long names", "strings")


def awkward(kind, size):
    rng = random.Random(0)
    digits = "".join(rng.choices("0123456789abcdef", k=size))
    return {
        "hex": "x = 0x" + digits,
        "brackets": "(" * size,
        "signs": "".join(rng.choices("()[]{}<>,.:;a =", k=size)),
        "script": "".join(chr(rng.randrange(0x20000, 0x21000)) for _ in range(size)),
        "long names": " + x".join(digits[start : start + 45] for start in range(0, size, 45)),
        "strings": "'a', " * size,
    }[kind][:size]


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


@pytest.mark.parametrize("kind", KINDS)
def test_repair_takes_small_steps_on_any_text(tiny_engine, largest, kind):
    selection = awkward(kind, 29_900 if kind in ("hex", "script") else 2000)
    revision = Revision(
        action="repair", prefix="", selection=selection, suffix="\n", language="python"
    )
    for step in tiny_engine.revision_steps(revision):
        assert largest["parses"] <= largest["parses before"] + 2
        largest["parses before"] = largest["parses"]
        last = step
    assert isinstance(last, Revised) and largest["parses"] < 1500
    assert largest["rows"] <= 1024 and largest["masks"] <= 400


def test_repair_leaves_data_alone_and_a_rewrite_takes_it_in_pieces(tiny_engine):
    text = awkward("hex", 6000) + " + y"
    job = Job(tiny_engine.model, "", text, "\n", "python", "low", None)
    code, everything = Passage(job, prose=False), Passage(job, prose=True)
    assert b"".join(code.spelled(word.start, word.stop) for word in code.words) == b"x = + y"
    assert [index for word in everything.words for index in word] == list(everything.tokens)
    assert max(map(len, everything.words)) == WORD_TOKENS


@pytest.mark.parametrize("strength", [0.9, 1])
def test_a_rewrite_is_bounded_in_tokens(tiny_engine, largest, strength):
    def rewrite(size):
        where = {"prefix": "", "selection": awkward("hex", size), "suffix": "\n"}
        return tiny_engine.answer(Revision(action="rewrite", strength=strength, **where))

    with pytest.raises(MezzoError, match="tokens"):
        rewrite(4000)
    assert not largest
    rewrite(600 if strength < 1 else 100)
    assert largest["rows"] <= context.PACKED_ROWS


def test_batches_give_what_one_pass_gives(tiny_engine, largest, monkeypatch):
    rng = random.Random(0)
    sequences = [rng.choices(range(1000, 2000), k=size) for size in (40, 7, 31, 1)]
    canvases = [[None, *ids] for ids in sequences]
    denoise = context.read(tiny_engine.model, [500] * 9, [600] * 9, [None] * 4)
    rows, scores = denoise(canvases), coherence(denoise, sequences)
    monkeypatch.setattr(context, "PACKED_ROWS", 45)
    largest.clear()
    torch.testing.assert_close(denoise(canvases), rows, atol=1e-3, rtol=0)
    assert coherence(denoise, sequences) == pytest.approx(scores, abs=1e-2)
    assert largest["rows"] <= 45
