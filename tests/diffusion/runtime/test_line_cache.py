"""What is kept between keystrokes saves passes, and changes no answer."""

import random

import pytest
import torch
from harness import ADD_ALL

from diffusion.api import Request
from diffusion.engine import Engine
from diffusion.runtime.line_cache import LineCache


@pytest.mark.parametrize("indent", ["    ", "\t"])
def test_typing_on_a_line_reads_the_others_once_and_answers_as_if_afresh(
    tiny_open_engine, monkeypatch, indent
):
    model = tiny_open_engine.model
    rows, encode = [], model.network.encode
    monkeypatch.setattr(
        model.network, "encode", lambda x, how: rows.append(len(x)) or encode(x, how)
    )
    lines = "".join(f"{indent}value{number} = f({number})\n" for number in range(900))
    typed = indent + "total = add(first, 2"
    engine, replies = Engine(model), []
    for count in [*range(len(indent), len(typed)), 9]:
        request = Request(prefix=lines + typed[:count], suffix=")\n" + lines, automatic=True)
        replies.append(engine.answer(request))
    assert sum(size > 100 for size in rows) == 1
    assert Engine(model).answer(request).candidates == replies[-1].candidates
    engine.answer(Request(prefix=lines + "x\n", suffix="\n" + lines, automatic=True))
    assert sum(size > 100 for size in rows) == 3


@pytest.mark.parametrize("seed", range(3))
def test_cached_passes_never_change_a_prediction(tiny_open_engine, seed):
    """Wherever on the line the earlier requests began, and so wherever its start was frozen."""
    model, rng = tiny_open_engine.model, random.Random(seed)
    above, line = model.vocabulary.encode("x = 1\n"), model.vocabulary.encode("a + b" * 9)
    lines, passes = LineCache(model), {"kept": 0, "fresh": 0}
    for start in rng.choices(range(10, 20), k=10):
        kept, fresh = (
            each.context(above + line[:start], [], [], 100, None)
            for each in (lines, LineCache(model))
        )
        for end in range(start, start + 4):
            canvas = [*line[start:end], None, None, model.conventions.open_mask]
            assert torch.equal(kept([canvas]), fresh([canvas]))
        passes["kept"] += kept.passes
        passes["fresh"] += fresh.passes - 1
    assert passes["kept"] < passes["fresh"]


@pytest.mark.real
@pytest.mark.parametrize("fixture", ["engine", "large_engine"])
def test_the_letters_of_a_word_need_no_new_pass(request, fixture):
    engine = request.getfixturevalue(fixture)
    text = ADD_ALL.replace("▮", "total = 0").replace("return total\n", "return ")
    replies = [
        engine.answer(Request(prefix=text + typed, suffix="\n", automatic=True))
        for typed in ("", "t", "to")
    ]
    assert [reply.fill for reply in replies] == ["total", "otal", "tal"]
    assert replies[0].passes > 1 and replies[1].passes == replies[2].passes == 0
