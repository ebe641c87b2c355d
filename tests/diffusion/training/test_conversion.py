"""Converting a small causal checkpoint."""

import random
from pathlib import Path

import llama
import pytest
import tiny
from asking import run_here

from diffusion.api import Request
from diffusion.engine import Engine
from diffusion.models.block_adapter import BLOCK_MASKS, PINNED_TOKENS
from diffusion.models.loading import load_model
from diffusion.text.source import Source
from diffusion.training import causal
from diffusion.training.lora import TrainableBlockWeights
from diffusion.training.run import Split


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    llama.save_model(made := tmp_path_factory.mktemp("llama"))
    return made


@pytest.mark.slow
def test_a_conversion_lowers_the_bound_and_gives_an_adapter_that_fills(
    folder, code_folder, tmp_path, capsys
):
    file = tmp_path / "block.safetensors"
    arguments = ["--model", folder, "--precision=float32", "--steps=20", "--output", file]
    assert run_here("train", code_folder, *arguments) == 0
    assert "To use it" in capsys.readouterr().out
    engine = Engine.load(tiny.spec(folder, adapter=str(file)))
    assert engine.answer(Request(prefix="x = ", suffix="\n", steps=3)).candidates


@pytest.mark.slow
def test_a_block_follows_only_the_text_before_it_and_its_targets_are_what_comes_next(folder):
    model = load_model(tiny.spec(folder), causal_kind=TrainableBlockWeights)[0]
    end, rng, ends = model.conventions.end_token, random.Random(0), 0
    for text in (tiny.TEXT, "x = 1\n", "é = '🦊'\n" * 90):
        example = causal.draw(model, [Source(Path("a.py"), text)], rng, unbiased=True)
        for block, targets in zip(example.blocks, example.targets, strict=True):
            assert example.ids[: len(block.after)] == block.after
            assert block.slots[0] is None and len(block.slots) <= BLOCK_MASKS + PINNED_TOKENS
            masks = [index for index, slot in enumerate(block.slots) if slot is None]
            for index, target in zip(masks, targets, strict=True):
                assert target.position == len(block.after) + index
                assert not target.weight or target.token in (
                    end,
                    *example.ids[target.position :][:1],
                )
                ends += target.token == end
    assert ends > 20


def test_editing_a_file_moves_none_between_training_and_held_out():
    sources = [Source(Path(f"/project/{n}.py"), f"x = {n}\n") for n in range(30)]
    edited = [Source(each.path, each.text + "y = 1\n") for each in sources]
    assert Split.of(sources) == Split.of(edited) and len(Split.of(sources).held_out) == 3
