"""The int8 weights on disk: they save time, and never change a result."""

import os
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from diffusion.api import EngineSpec
from diffusion.models.hardware import Hardware
from diffusion.models.loading import load_model
from diffusion.models.quantisation import Int8Weight
from diffusion.models.weight_cache import WeightCache
from diffusion.runtime.kv_cache import ExactContext

pytestmark = pytest.mark.skipif(
    not Hardware.choose("cpu", "int8").uses_int8_kernels, reason="this CPU has no AVX2"
)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MEZZO_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def predictions(folder, adapter="none"):
    model = load_model(EngineSpec(str(folder), "cpu", "int8", str(adapter)))[0]
    return ExactContext(model, [100, 200], [300])([[None, None]])


def test_a_second_load_converts_nothing_and_predicts_the_same(tiny_folder, monkeypatch):
    first = predictions(tiny_folder)
    monkeypatch.delattr(Int8Weight, "of")
    assert torch.equal(predictions(tiny_folder), first)


def test_other_weights_in_the_same_place_are_converted_anew(tiny_folder, tiny_adapter, tmp_path):
    folder = shutil.copytree(tiny_folder, tmp_path / "model")
    seen = [predictions(folder), predictions(folder, tiny_adapter.file)]
    tensors = load_file(tiny_folder / "model.safetensors")
    tensors["model.layers.0.mlp.Wo.weight"] *= 2
    save_file(tensors, folder / "model.safetensors")
    seen.append(predictions(folder))
    assert not any(torch.equal(seen[0], other) for other in seen[1:])
    shutil.rmtree(tmp_path / "cache")
    assert torch.equal(predictions(folder), seen[2])


@pytest.mark.parametrize(
    "damage",
    [lambda old: b"", lambda old: old[:-9], lambda old: old[:-64] + bytes(64)],
    ids=["empty", "cut", "zeroed"],
)
def test_damaged_files_are_replaced(tiny_folder, cache, damage):
    first = predictions(tiny_folder)
    whole = {file: file.read_bytes() for file in cache.glob("*/*")}
    for file, content in whole.items():
        file.write_bytes(damage(content))
    assert torch.equal(predictions(tiny_folder), first)
    assert whole and {file: file.read_bytes() for file in cache.glob("*/*")} == whole


def test_a_cache_that_cannot_be_written_is_done_without(tiny_folder, cache):
    first = predictions(tiny_folder)
    shutil.rmtree(cache)
    cache.write_text("a file")
    assert torch.equal(predictions(tiny_folder), first)


def test_the_least_recently_used_go_and_nothing_else(cache, tmp_path):
    (cache / "int8-notes").mkdir(parents=True)
    for name in "abcd":
        (tmp_path / name).touch()
    made = []
    for name in "abcadab":
        for folder in cache.iterdir():
            os.utime(folder, (0, folder.stat().st_mtime - 10))
        WeightCache([tmp_path / name]).get(
            "w", lambda name=name: made.append(name) or Int8Weight.of(torch.ones(2, 2))
        )
    assert "".join(made) == "abcdb"
    assert len(list(cache.iterdir())) == 4 and (cache / "int8-notes").exists()
