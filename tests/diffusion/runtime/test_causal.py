"""A converted causal model: its cache against transformers, and its blocks against the cache."""

import random
from types import SimpleNamespace

import llama
import pytest
import tiny
import torch
from harness import ADD_ALL

from diffusion.api import Request, Revision, Scoring
from diffusion.engine import Engine
from diffusion.errors import MezzoError
from diffusion.runtime.causal import never_ending, predict_blocks
from diffusion.runtime.prefix_cache import Block, PrefixCache
from diffusion.runtime.runtime import Runtime
from diffusion.runtime.slots import Draft

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["Llama", "Qwen2"])
def converted(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("causal")
    reference = llama.save_model(folder, request.param)
    file = llama.save_adapter(folder, folder / "block.safetensors")
    model = Engine.load(tiny.spec(folder, adapter=str(file))).model
    return SimpleNamespace(folder=folder, reference=reference, model=model)


def branches(rng):
    sequences = [rng.choices(range(200), k=9)]
    for _ in range(12):
        start = rng.choice(sequences)
        sequences.append(start[: rng.randint(0, len(start))] + rng.choices(range(200), k=30))
    return sequences


@torch.inference_mode()
def test_every_branch_of_the_cache_predicts_as_transformers_does(converted):
    model, rng = converted.model, random.Random(0)
    cache, sequences = PrefixCache(model), branches(rng)
    for start in range(0, len(sequences), 3):
        # The adapted rows of a block share the pass, and must leave no trace in the cache.
        cache.forward(sequences[start : start + 3], [Block(sequences[0], [None, 5])], None)
    for tokens in sequences:
        expected = converted.reference(torch.tensor([tokens])).logits[0].log_softmax(dim=-1)
        for each in (cache, cache.pruned(tokens)):
            found = model.predict_next(each.hidden[each.path(tokens)])
            torch.testing.assert_close(found, expected, atol=2e-4, rtol=0)


@torch.inference_mode()
def test_a_block_sees_its_own_sequence_and_both_sides_of_itself_alone(converted):
    model, sequences = converted.model, branches(random.Random(1))

    def alone(tokens, slots):
        return predict_blocks(model, PrefixCache(model), [Block(tokens, slots)])

    slots = [None, 7, None, None, 8, 9]
    together = predict_blocks(model, PrefixCache(model), [Block(each, slots) for each in sequences])
    torch.testing.assert_close(
        together, torch.cat([alone(each, slots) for each in sequences]), atol=2e-4, rtol=0
    )
    assert together.exp().sum(dim=-1).tolist() == pytest.approx([1] * len(together), abs=2e-2)
    for other in ([None, 6, None, None, 8, 9], [None, 7, None, None, 8, 10]):
        assert (alone(sequences[0], other)[0] - together[0]).abs().max() > 1e-3


@torch.inference_mode()
def test_drafts_and_lone_masks_are_predicted_as_transformers_does(converted):
    model, prefix = converted.model, list(range(20, 50))
    context, end = Runtime(model).prefill(prefix, [], []), model.conventions.end_token
    drafted = [7, Draft(8), Draft(9), *[None] * 4, end]
    rows = context([drafted, [7, 3, None, end]])
    assert len(rows) == 2 + 4 + 1
    for row, tokens in [(0, [7]), (1, [7, 8]), (2, [7, 8, 9]), (6, [7, 3])]:
        ids = torch.tensor([[*model.suffix_first(prefix, []), *tokens]])
        expected = never_ending(converted.reference(ids).logits[:, -1], end)
        torch.testing.assert_close(never_ending(rows[[row]], end), expected, atol=2e-4, rtol=0)


def test_typing_on_across_lines_prefills_seldom_and_answers_as_if_afresh(converted, monkeypatch):
    model, rows = converted.model, []
    encode = model.network.encode
    monkeypatch.setattr(model.network, "encode", lambda x, *a: rows.append(len(x)) or encode(x, *a))
    lines = "".join(f"v{number} = f({number})\n" for number in range(400))
    typed, engine, prefills = "total = 0\nfirst = total\nlast = 1\n", Engine(model), 0
    for count in range(len(typed)):
        request = Request(prefix=lines + typed[:count], suffix="\n" + lines, automatic=True)
        rows.clear()
        reply = engine.answer(request)
        prefills += sum(rows) > 100
    assert prefills <= 2
    assert Engine(model).answer(request).candidates == reply.candidates


def test_a_score_is_the_exact_likelihood_with_the_suffix(converted):
    model, texts = converted.model, ["total = 0", "x"]
    scored = Engine(model).answer(
        Scoring(prefix="import os\n", suffix="\nprint(total)", texts=texts)
    )
    encode = model.vocabulary.encode
    suffix, prefix = encode("\nprint(total)"), encode("import os\n")
    for text, score in zip(texts, scored.scores, strict=True):
        context, rest = [*suffix, *encode("\n\n"), *prefix], encode(text) + suffix
        logits = converted.reference(torch.tensor([context + rest])).logits[0].log_softmax(dim=-1)
        expected = logits[len(context) - 1 : -1][range(len(rest)), rest].sum().item()
        assert score == pytest.approx(expected, abs=1e-2)


@pytest.mark.parametrize("options", [{}, {"steps": 2}, {"length": 6}, {"temperature": 1.0}])
def test_every_option_gives_a_fill(converted, options, monkeypatch):
    # Random weights would mostly write broken characters.
    vocabulary = converted.model.vocabulary
    plain = vocabulary.select(id_ for id_, piece in enumerate(vocabulary.pieces) if piece.isascii())
    monkeypatch.setattr(vocabulary, "writable", vocabulary.writable & plain)
    prefix, suffix = ADD_ALL.split("▮")
    request = Request(prefix=prefix, suffix=suffix, lines="one", effort="low", **options)
    reply = Engine(converted.model).answer(request)
    assert sum(each.score for each in reply.candidates) == pytest.approx(1, abs=1e-3)
    assert reply.passes <= options.get("steps", 200) + 2


def test_text_that_the_tokenizer_cannot_spell_is_never_revised(converted, monkeypatch):
    vocabulary = converted.model.vocabulary
    encode = vocabulary.encode
    monkeypatch.setattr(vocabulary, "encode", lambda t, **k: encode(t.replace("\x04", ""), **k))
    with pytest.raises(MezzoError, match="cannot spell"):
        Engine(converted.model).answer(
            Revision(action="repair", prefix="", selection="x = '\x04' + y", suffix="")
        )


def test_a_causal_model_without_an_adapter_says_how_to_convert_it(converted):
    with pytest.raises(MezzoError, match=r"left-to-right.*mezzo train"):
        Engine.load(tiny.spec(converted.folder))
