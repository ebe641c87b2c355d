"""Which model is used when the settings name none."""

import huggingface_hub.constants
import pytest

from diffusion.errors import MezzoError
from diffusion.models import adapter, adapter_notes, catalogue, checkpoint
from diffusion.settings.settings import Settings


@pytest.fixture
def put_on_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))

    def put(short_name):
        name = checkpoint.resolve(short_name)
        repository = tmp_path / f"models--{name.replace('/', '--')}"
        folder = repository / "snapshots" / catalogue.HUB_MODELS[name].revision
        folder.mkdir(parents=True)
        for file in (checkpoint.CONFIG, checkpoint.TOKENIZER, checkpoint.WEIGHTS):
            (folder / file).touch()

    return put


@pytest.mark.parametrize(
    ("on_disk", "stated", "chosen"),
    [
        ([], {}, "smol"),
        (["base"], {}, "base"),
        (["base", "large"], {}, "large"),
        (["large", "smol"], {}, "smol"),
        (["smol"], {"model": "large"}, "large"),
        (["large"], {"model": "smol"}, "smol"),
        (["smol"], {"adapter": "none"}, "large"),
        (["smol"], {"family": "modernbert"}, "large"),
    ],
)
def test_the_best_model_on_disk_stands_in(put_on_disk, on_disk, stated, chosen):
    for name in on_disk:
        put_on_disk(name)
    assert Settings(**stated).spec().model == checkpoint.resolve(chosen)


def test_an_adapter_brings_its_own_base(put_on_disk, tiny_folder, tmp_path):
    def model_for(name, fingerprint):
        adapter.write(tmp_path / "own", adapter_notes.Base(name, fingerprint), {})
        return Settings(adapter=str(tmp_path / "own")).spec().model

    put_on_disk("smol")
    large = adapter_notes.notes(adapter_notes.SHIPPED / "ModernBERT-large.safetensors")
    assert model_for("/a/copy/that/is/gone", large["fingerprint"]) == checkpoint.resolve("large")
    assert model_for(str(tiny_folder), "0" * 16) == str(tiny_folder.resolve())
    with pytest.raises(MezzoError, match="name the model"):
        model_for("/gone", "0" * 16)
