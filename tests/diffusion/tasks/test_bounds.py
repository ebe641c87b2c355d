"""Awkward text at the stated limits: the rows of a pass, and the work between two events."""

import random

import pytest

from diffusion.api import Revised, Revision
from diffusion.errors import MezzoError
from diffusion.runtime import kv_cache
from diffusion.tasks.job import Job
from diffusion.tasks.passage import WORD_TOKENS, Passage
from diffusion.text.evidence import Evidence, Hints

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


@pytest.mark.parametrize("kind", KINDS)
def test_repair_takes_small_steps_on_any_text(tiny_engine, largest, kind):
    selection = awkward(kind, 29_900 if kind in ("hex", "script") else 1400)
    revision = Revision(
        action="repair", prefix="", selection=selection, suffix="\n", language="python"
    )
    for event in tiny_engine.run(revision):
        assert largest["parses"] <= largest["parses before"] + 2
        largest["parses before"] = largest["parses"]
        last = event
    assert isinstance(last.value, Revised) and largest["parses"] < 1500
    assert largest["rows"] <= 1024 and largest["masks"] <= 400


def test_repair_leaves_data_alone_and_a_rewrite_takes_it_in_pieces(tiny_engine):
    text = awkward("hex", 6000) + " + y"
    job = Job(tiny_engine.runtime, "", text, "\n", "python", "low", None)
    code, everything = Evidence("python", "", text, "\n", Hints()), Passage(job)
    assert [unit.text for unit in code.units] == ["x", "=", "0", "+", "y"]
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
    assert largest["rows"] <= kv_cache.PACKED_ROWS
