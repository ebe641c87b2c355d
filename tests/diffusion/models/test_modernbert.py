"""Our network against transformers', and the frozen context against exact recomputation."""

import inspect
import os
import random

import pytest
import torch
from transformers import AutoModelForMaskedLM

from diffusion.api import EngineSpec
from diffusion.decoding import sampler
from diffusion.errors import MezzoError
from diffusion.models import catalogue, checkpoint
from diffusion.models.hardware import Hardware, available_devices, leave_a_core
from diffusion.models.loading import load_model
from diffusion.runtime.kv_cache import ExactContext, FrozenContext
from mezzo.engines import fetch

BASE = checkpoint.resolve("base")


def load(name, device="cpu", precision="float32"):
    return load_model(EngineSpec(name, device, precision, adapter="none"))[0]


def example(model):
    """Return real code, far longer than the local window, with scattered masks in it."""
    ids = model.vocabulary.encode(inspect.getsource(sampler))[:300]
    return [None if index % 11 == 5 else id_ for index, id_ in enumerate(ids)]


def assert_matches_transformers(name):
    model = load(name)
    slots = example(model)
    ids = [50281, *(50284 if slot is None else slot for slot in slots), 50282]
    reference = AutoModelForMaskedLM.from_pretrained(checkpoint.locate(name), dtype=torch.float32)
    with torch.no_grad():
        logits = reference(torch.tensor([ids])).logits[0][torch.tensor(ids) == 50284]
    ours = ExactContext(model, [], [])([slots])
    torch.testing.assert_close(ours, logits.log_softmax(-1), atol=2e-3, rtol=0)


@pytest.mark.parametrize("name", [BASE, catalogue.DEFAULT_MODEL])
def test_logits_match_transformers_on_real_weights(name):
    fetch(name)
    assert_matches_transformers(name)


def test_logits_match_transformers_from_a_folder_that_it_saved(tiny_folder):
    assert_matches_transformers(str(tiny_folder))


@pytest.fixture(scope="module")
def reference():
    fetch(BASE)
    model = load(BASE)
    return ExactContext(model, [], [])([example(model)])


@pytest.mark.parametrize("precision", ["float16", "bfloat16", "auto"])
@pytest.mark.parametrize("device", ["cpu", "cuda", "mps"])
def test_other_hardware_agrees_with_float32_on_the_cpu(reference, device, precision):
    if device not in available_devices():
        pytest.skip(f"no {device} device")
    model = load(BASE, device, precision)
    slots = example(model)
    ours = FrozenContext(model, [], [], slots)([slots, slots[:1]]).cpu()
    distances = (ours.exp() - reference.exp()).abs().sum(-1) / 2
    assert distances.mean() < (0.04 if model.hardware.precision == "int8" else 0.02)


@pytest.mark.parametrize("width", [1, 24, 192])
def test_bytes_survive_outliers_and_rows_do_not_disturb_each_other(width):
    torch.manual_seed(width)
    weight, rows = torch.randn(300, width), torch.randn(6, width)
    rows[:, 0] *= 30
    rows *= torch.tensor([[0], [1e-9], [1], [1], [1e3], [1e9]])
    weight[1], weight[2] = 0, rows[2]
    project = Hardware.choose("cpu", "int8").linear(weight)
    ours, exact = project(rows), rows @ weight.T
    assert ((ours - exact).norm(dim=1) <= 0.03 * exact.norm(dim=1)).all()
    torch.testing.assert_close(project(rows[2:3]), ours[2:3], atol=1e-3, rtol=1e-3)


def test_a_missing_device_is_named():
    with pytest.raises(MezzoError, match=r"cuda:99.*cpu"):
        Hardware.choose("cuda:99")


def random_slots(rng, length):
    return [None] + [rng.choice([None, rng.randrange(2, 50000)]) for _ in range(length - 1)]


@pytest.mark.parametrize("seed", range(10))
def test_frozen_is_exact_for_the_placeholder_whatever_it_is_packed_with(tiny_engine, seed):
    rng = random.Random(seed)
    prefix, suffix = (rng.sample(range(2, 50000), rng.randrange(40)) for _ in range(2))
    first, placeholder, last = (random_slots(rng, rng.randint(1, 24)) for _ in range(3))
    packed = FrozenContext(tiny_engine.model, prefix, suffix, placeholder)(
        [first, placeholder, last]
    )
    exact = ExactContext(tiny_engine.model, prefix, suffix)([placeholder])
    torch.testing.assert_close(packed[first.count(None) :][: len(exact)], exact, atol=1e-3, rtol=0)


@pytest.mark.parametrize("layer", [0, 1], ids=["global", "local"])
@pytest.mark.parametrize("seed", range(10))
def test_frozen_is_exact_for_every_length_in_one_layer(tiny_engine, monkeypatch, layer, seed):
    """In one layer the context's keys cannot depend on the canvas, so only positions can differ."""
    network = tiny_engine.model.network
    monkeypatch.setattr(network, "layers", [network.layers[layer]])
    monkeypatch.setattr(network, "reaches", [network.reaches[layer]])
    model, rng = tiny_engine.model, random.Random(seed)
    prefix, suffix = (rng.sample(range(2, 50000), rng.randrange(40)) for _ in range(2))
    canvases = [random_slots(rng, length) for length in (1, 3, 8, 30)]
    torch.testing.assert_close(
        FrozenContext(model, prefix, suffix, [None] * 8)(canvases),
        ExactContext(model, prefix, suffix)(canvases),
        atol=1e-3,
        rtol=0,
    )


@pytest.mark.parametrize("layer", [0, 1], ids=["global", "local"])
def test_a_growing_canvas_and_a_part_of_the_placeholder_keep_their_positions(
    tiny_engine, monkeypatch, layer
):
    network = tiny_engine.model.network
    monkeypatch.setattr(network, "layers", [network.layers[layer]])
    monkeypatch.setattr(network, "reaches", [network.reaches[layer]])
    model, rng = tiny_engine.model, random.Random(0)
    prefix, suffix, written, other = (rng.sample(range(2, 50000), 60) for _ in range(4))
    ahead = [None, None, model.conventions.spare]
    frozen, exact = FrozenContext(model, prefix, suffix, ahead), ExactContext(model, prefix, suffix)
    rows, encode = [], network.encode
    monkeypatch.setattr(
        network, "encode", lambda x, attend: rows.append(len(x)) or encode(x, attend)
    )
    for start in [*(written[:size] for size in range(1, 60, 3)), other[:9]]:
        canvases = [start + ahead, [*start, 7, *ahead]]
        ours = frozen(canvases)
        assert rows[-1] < 50
        torch.testing.assert_close(ours, exact(canvases), atol=1e-3, rtol=0)

    part = FrozenContext(model, prefix, suffix, written).within(20, 23, None)
    around = ExactContext(model, prefix + written[:20], written[23:] + suffix)
    torch.testing.assert_close(part([[None] * 5]), around([[None] * 5]), atol=1e-3, rtol=0)


@pytest.mark.parametrize(("cores", "asked", "used"), [(2, None, 2), (8, None, 7), (8, "8", 8)])
def test_a_larger_machine_keeps_a_core_for_the_editor(monkeypatch, cores, asked, used):
    counts = [cores]
    monkeypatch.setattr(torch, "get_num_threads", lambda: counts[-1])
    monkeypatch.setattr(torch, "set_num_threads", counts.append)
    monkeypatch.setattr(os, "environ", {"OMP_NUM_THREADS": asked} if asked else {})
    leave_a_core()
    assert counts[-1] == used
