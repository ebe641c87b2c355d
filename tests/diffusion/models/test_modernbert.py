"""Our ModernBERT against transformers', and each precision against float32."""

import shutil

import pytest
import tiny
import torch
from tokenizers import Tokenizer

from diffusion.api import EngineSpec
from diffusion.models.hardware import available_devices
from diffusion.models.loading import load_model
from diffusion.runtime.kv_cache import ExactContext, FrozenContext


def load(folder, device="cpu", precision="float32"):
    return load_model(EngineSpec(str(folder), device, precision, adapter="none"))[0]


def example(model):
    """Return code, far longer than the local window, with scattered masks in it."""
    ids = model.vocabulary.encode(tiny.TEXT)[:300]
    return [None if index % 11 == 5 else id_ for index, id_ in enumerate(ids)]


def load_reference(folder):
    from transformers import AutoModelForMaskedLM

    return AutoModelForMaskedLM.from_pretrained(folder, dtype=torch.float32)


def assert_matches_transformers(folder):
    model = load(folder)
    slots = example(model)
    stock = Tokenizer.from_file(str(folder / "tokenizer.json"))
    first, mask, last = map(stock.token_to_id, ("[CLS]", "[MASK]", "[SEP]"))
    ids = torch.tensor([first, *(mask if slot is None else slot for slot in slots), last])
    with torch.no_grad():
        logits = load_reference(folder)(ids[None]).logits[0][ids == mask]
    ours = ExactContext(model, [], [])([slots])
    torch.testing.assert_close(ours, logits.log_softmax(-1), atol=2e-3, rtol=0)


def test_logits_match_transformers_on_the_base_weights(base_folder):
    assert_matches_transformers(base_folder)


def test_logits_match_transformers_on_the_large_weights(large_folder):
    assert_matches_transformers(large_folder)


def test_logits_match_transformers_from_our_folder_and_from_one_that_it_saved(
    tiny_folder, tmp_path
):
    """The two spell their configuration as transformers 4 and 5 do."""
    assert_matches_transformers(tiny_folder)
    load_reference(tiny_folder).save_pretrained(tmp_path)
    shutil.copy(tiny_folder / "tokenizer.json", tmp_path)
    assert_matches_transformers(tmp_path)


@pytest.fixture(scope="module")
def reference(base_folder):
    model = load(base_folder)
    return ExactContext(model, [], [])([example(model)])


@pytest.mark.parametrize("precision", ["float16", "bfloat16", "auto"])
@pytest.mark.parametrize("device", ["cpu", "cuda", "mps"])
def test_other_hardware_agrees_with_float32_on_the_cpu(base_folder, reference, device, precision):
    if device not in available_devices():
        pytest.skip(f"no {device} device")
    model = load(base_folder, device, precision)
    slots = example(model)
    ours = FrozenContext(model, [], [], slots)([slots, slots[:1]]).cpu()
    distances = (ours.exp() - reference.exp()).abs().sum(-1) / 2
    assert distances.mean() < (0.04 if model.hardware.precision == "int8" else 0.02)
