"""Open canvases, under a denoiser that knows the exact distribution of the hole's text."""

import math
import random
from dataclasses import replace

import pytest
import torch
from harness import ADD_ALL

from diffusion.api import Request
from diffusion.decoding.beam_search import LEAST_END
from diffusion.decoding.sampler import Policy
from diffusion.decoding.token_healing import Hole
from diffusion.engine import Engine
from diffusion.ranking.ranker import ranker as ranking
from diffusion.runtime.line_cache import LineCache
from diffusion.tasks.complete import search_for


@pytest.fixture
def grow(tiny_open_engine):
    model = tiny_open_engine.model
    vocabulary, spare = model.vocabulary, model.conventions.spare

    def run(text, chances, steps=None, short_sighted=False, **options):
        """Each key of `chances` is the text of whole tokens, from the start of the hole's head."""
        prefix, suffix = text.split("▮")
        request = Request(prefix=prefix, suffix=suffix, language="python", **options)
        search = search_for(model, request)
        words = [(vocabulary.encode(key) + [spare] * 200, each) for key, each in chances.items()]

        def denoise(canvases):
            rows = []
            for slots in canvases:
                slots = slots[: len(slots) - len(search.hole.tail) - 1]
                fits = [
                    w
                    for w in words
                    if all(s in (None, t) for s, t in zip(slots, w[0], strict=False))
                ]
                for position in (index for index, slot in enumerate(slots) if slot is None):
                    row = torch.full((len(vocabulary.pieces),), 1e-12)
                    for ids, chance in () if short_sighted and None in slots[:position] else fits:
                        row[ids[position]] += chance
                    rows.append((row / row.sum()).log())
            return torch.stack(rows)

        search.passes = len(list(search.run(denoise, Policy(steps=steps))))
        signals = ranking.gather(search, search.finalists(), None)
        search.said = search.lead(ranking.rank(signals, {"support": 1}, search.place))
        return search

    return run


def test_forks_find_each_fill_with_its_probability(grow):
    chances = {"x = f(a, b)": 0.42, "x = f(a)": 0.38, "y = 2\nz = 3": 0.2}
    search = grow("▮\n", chances)
    assert search.votes == pytest.approx({**chances, "y = 2": 0.2 * LEAST_END}, abs=0.02)
    assert search.said == "x = f(a"


def test_a_head_that_no_token_can_spell_allows_none(tiny_open_engine):
    model = tiny_open_engine.model
    [canvas] = search_for(model, Request(prefix="x = ", suffix="\n")).canvases
    canvas.hole = replace(canvas.hole, head=model.vocabulary.encode("\f"))
    assert not canvas.held()[1].any()


def test_a_lead_stops_before_a_doubtful_sign(grow):
    chances = {"response.status(1)": 0.6, "response.status = 2": 0.4}
    assert grow("▮\n", chances, automatic=True).said == "response.status"


def test_text_that_is_certain_takes_few_passes_whatever_its_length(grow):
    fill = "values = [first, second, third, fourth, fifth, sixth, seventh]"
    search = grow("▮\n", {fill: 1})
    assert search.said == fill
    assert search.passes <= math.ceil(len(search.hole.tokenise(fill)) / 5) + 1


def test_the_typed_start_of_a_word_is_not_held_against_it(grow):
    search = grow("x = 1\nret▮\n", {"return x": 0.009, "retry()": 0.001, "print(x)": 0.99})
    assert search.votes == pytest.approx({"urn x": 0.9, "ry()": 0.1}, abs=0.02)


@pytest.mark.parametrize(
    ("text", "tokens", "fill"),
    [
        ("x = 1\n▮lt = 2\n", "y = result", "y = resu"),
        ("x = 1\n▮)\n", 'print("hi")', 'print("hi"'),
        ("x = 1\n▮ + 2\n", "y = 1", "y = 1"),
    ],
)
def test_the_last_token_may_reach_into_the_suffix(grow, text, tokens, fill):
    assert grow(text, {tokens: 1}).said == fill


def test_an_automatic_request_stops_at_the_doubt_and_at_the_lines_end(grow):
    split = {f"total = {name} + 1": 0.25 for name in "abcd"}
    search = grow("▮\n", split, automatic=True)
    assert (search.said, search.passes) == ("total =", 2)
    assert grow("▮\n", {"a = 1\nb = 2": 1}, automatic=True).said == "a = 1"
    assert grow("▮\n", {f"{name} = 1": 0.25 for name in "abcd"}, automatic=True).said == ""


def test_a_budget_of_passes_or_an_endless_text_ends_the_search(grow):
    endless = {"\n".join(f"x{n} = {n}" for n in range(40)): 1}
    assert grow("▮\n", endless, steps=2).passes == 2
    search = grow("▮\n", endless, lines="several")
    assert search.unfinished and search.unfinished <= set(search.votes)
    assert all(next(iter(endless)).startswith(fill + "\n") for fill in search.votes)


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
def test_kept_passes_never_change_a_prediction(tiny_open_engine, seed):
    """Wherever on the line the earlier requests began, and so wherever its start was frozen."""
    model, rng = tiny_open_engine.model, random.Random(seed)
    above, line = model.vocabulary.encode("x = 1\n"), model.vocabulary.encode("a + b" * 9)
    lines, passes = LineCache(model), {"kept": 0, "fresh": 0}
    for start in rng.choices(range(10, 20), k=10):
        hole = Hole(model.vocabulary, above + line[:start], [], [], [])
        kept, fresh = (each.context(hole, 100, None) for each in (lines, LineCache(model)))
        for end in range(start, start + 4):
            canvas = [*line[start:end], None, None, model.conventions.spare]
            assert torch.equal(kept([canvas]), fresh([canvas]))
        passes["kept"] += kept.passes
        passes["fresh"] += fresh.passes - 1
    assert passes["kept"] < passes["fresh"]


def test_the_letters_of_a_word_need_no_new_pass(engine):
    text = ADD_ALL.replace("▮", "total = 0").replace("return total\n", "return ")
    replies = [
        engine.answer(Request(prefix=text + typed, suffix="\n", automatic=True))
        for typed in ("", "t", "to")
    ]
    assert [reply.fill for reply in replies] == ["total", "otal", "tal"]
    assert replies[0].passes > 1 and replies[1].passes == replies[2].passes == 0


def test_the_row_budget_never_drops_the_likeliest_canvas(grow):
    """The model knows only the next token, so that the budget runs out before the fill does."""
    fill = "\n".join(f"value_{name} = compute(first, {name})" for name in "abcde")
    search = grow("▮\n", {fill: 0.96, "pass": 0.04}, effort="low", short_sighted=True)
    assert max(search.votes, key=search.votes.get) == fill
    assert fill in search.finalists() and not search.unfinished


def test_a_fill_that_the_passes_cut_short_is_marked(grow):
    search = grow("▮\n", {"\n".join(f"x{n} = {n}" for n in range(40)): 1}, steps=1)
    assert max(search.votes, key=search.votes.get) in search.unfinished
