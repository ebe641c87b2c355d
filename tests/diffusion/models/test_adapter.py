"""The adapter file."""

import hashlib
import shutil
from dataclasses import replace

import pytest
import tiny
import torch
from safetensors.torch import load_file, save_file

from diffusion.api import EngineSpec
from diffusion.errors import MezzoError
from diffusion.models import adapter, adapter_notes
from diffusion.models.loading import load_model
from diffusion.runtime.kv_cache import ExactContext

LINEARS = [
    "head.dense",
    *(
        f"model.layers.{layer}.{name}"
        for layer in range(tiny.LAYERS)
        for name in ("attn.Wqkv", "attn.Wo", "mlp.Wi", "mlp.Wo")
    ),
]


def test_an_adapter_in_the_first_format_loads_whole(tiny_folder, tmp_path):
    """Users keep such files, so this one is written without the code under test."""
    torch.manual_seed(0)
    weights = load_file(tiny_folder / "model.safetensors")
    row = weights["model.layers.2.mlp.Wo.weight"][0].bfloat16().float().numpy()
    metadata = {"format": "mezzo-adapter", "version": "1", "base": "tiny", "steps": "30"}
    metadata["fingerprint"] = hashlib.sha256(row.tobytes()).hexdigest()[:16]
    shapes = {"spare.embedding": [tiny.WIDTH], "spare.weight": [tiny.WIDTH], "spare.bias": []}
    for name in LINEARS:
        outputs, inputs = weights[f"{name}.weight"].shape
        shapes |= {f"{name}.up": [outputs, 8], f"{name}.down": [8, inputs]}
    tensors = {name: (0.1 * torch.randn(shape)).half() for name, shape in shapes.items()}
    save_file(tensors, tmp_path / "old.safetensors", metadata)
    loaded = load_model(tiny.spec(tiny_folder, adapter=str(tmp_path / "old.safetensors")))[0]

    for name in ("embedding", "weight", "bias"):
        assert torch.equal(getattr(loaded.end_predictor, name), tensors[f"spare.{name}"].float())
    for name in LINEARS:
        weights[f"{name}.weight"] += tensors[f"{name}.up"].float() @ tensors[f"{name}.down"].float()
    folder = shutil.copytree(tiny_folder, tmp_path / "merged")
    save_file(weights, folder / "model.safetensors")
    merged = replace(load_model(tiny.spec(folder))[0], end_predictor=loaded.end_predictor)
    canvases = [[None, None, loaded.conventions.open_mask], [None]]
    ours, expected = (ExactContext(model, [5, 6], [7])(canvases) for model in (loaded, merged))
    torch.testing.assert_close(ours, expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    "name", ["ModernBERT-base", "ModernBERT-large", "SmolLM2-135M", "SmolLM2-360M"]
)
def test_a_shipped_adapter_is_chosen_by_the_weights_and_not_by_the_name(name):
    file = adapter_notes.SHIPPED / f"{name}.safetensors"
    base = adapter_notes.Base("renamed", adapter_notes.notes(file)["fingerprint"])
    assert adapter_notes.choose("auto", base) == file and "spare.bias" in adapter.read(file, base)
    assert adapter_notes.choose("none", base) is None
    assert adapter_notes.choose("auto", adapter_notes.Base(f"answerdotai/{name}", "0" * 16)) is None


def test_an_adapter_follows_its_weights_and_refuses_others(tiny_adapter, tiny_folder, tmp_path):
    moved = shutil.copytree(tiny_folder, tmp_path / "moved")
    spec = tiny.spec(moved, adapter=str(tiny_adapter.file))
    assert load_model(spec)[0].adapter == "tiny.safetensors"
    file = moved / "model.safetensors"
    save_file({name: 2 * tensor for name, tensor in load_file(file).items()}, file)
    with pytest.raises(MezzoError, match=f"adapts {tiny_folder}, and .*moved has other weights"):
        load_model(spec)


def test_a_bad_adapter_is_named(tiny_adapter, tiny_folder, tmp_path):
    whole = tiny_adapter.file.read_bytes()
    for content, words in [
        (whole[:-9], "damaged"),
        (whole.replace(b'"version":"1"', b'"version":"2"'), "later Mezzo"),
        ((tiny_folder / "model.safetensors").read_bytes(), "not an adapter"),
    ]:
        (tmp_path / "bad").write_bytes(content)
        with pytest.raises(MezzoError, match=words):
            load_model(EngineSpec(str(tiny_folder), adapter=str(tmp_path / "bad")))
