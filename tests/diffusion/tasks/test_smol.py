"""The converted model that comes with Mezzo, with its real weights."""

import pytest
from harness import ADD_ALL

from diffusion.api import EngineSpec, Request, Revision
from diffusion.engine import Engine
from diffusion.text import edits


@pytest.fixture(scope="module")
def smol(smol_folder):
    return Engine.load(EngineSpec("HuggingFaceTB/SmolLM2-360M"))


def ask(smol, text, language="python", **options):
    prefix, suffix = text.split("▮")
    return smol.answer(Request(prefix=prefix, suffix=suffix, language=language, **options))


@pytest.mark.parametrize("text", [ADD_ALL, ADD_ALL.replace("\n", "\r\n").replace("    ", "\t")])
def test_the_suffix_tells_the_name(smol, text):
    assert ask(smol, text.replace("total", "acc"), effort="low").fill == "acc = 0"


def test_it_writes_through_closers_that_the_editor_added(smol):
    above = 'const fs = require("fs");\nconst os = require("os");\n'
    reply = ask(smol, above + 'const path = require("p▮")\n', "javascript", automatic=True)
    assert [(each.text, each.replaces) for each in reply.suggestions] == [('ath");', 2)]


def test_it_repairs_a_typo(smol):
    right = ADD_ALL.replace("▮", "total = 0")
    wrong = right.replace("return total", "return totl")
    revision = Revision(action="repair", prefix="", selection=wrong, suffix="", language="python")
    assert [edits.apply(wrong, each) for each in smol.answer(revision).alternatives] == [right]
