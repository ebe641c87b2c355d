"""The KV cache against exact recomputation."""

import random

import pytest
import tiny
import torch

from diffusion.ranking.scoring import score_tokens
from diffusion.runtime import kv_cache
from diffusion.runtime.kv_cache import ExactContext, FrozenContext


def random_slots(rng, length):
    return [None] + [rng.choice([None, rng.randrange(tiny.WORDS)]) for _ in range(length - 1)]


@pytest.mark.parametrize("seed", range(10))
def test_frozen_is_exact_for_the_placeholder_whatever_it_is_packed_with(tiny_engine, seed):
    rng = random.Random(seed)
    prefix, suffix = (rng.sample(range(tiny.WORDS), rng.randrange(40)) for _ in range(2))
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
    prefix, suffix = (rng.sample(range(tiny.WORDS), rng.randrange(40)) for _ in range(2))
    canvases = [random_slots(rng, length) for length in (1, 3, 8, 30)]
    torch.testing.assert_close(
        FrozenContext(model, prefix, suffix, [None] * 8)(canvases),
        ExactContext(model, prefix, suffix)(canvases),
        atol=1e-3,
        rtol=0,
    )


@pytest.mark.parametrize("layer", [0, 1], ids=["global", "local"])
def test_a_growing_beam_and_a_part_of_the_placeholder_keep_their_positions(
    tiny_engine, monkeypatch, layer
):
    network = tiny_engine.model.network
    monkeypatch.setattr(network, "layers", [network.layers[layer]])
    monkeypatch.setattr(network, "reaches", [network.reaches[layer]])
    model, rng = tiny_engine.model, random.Random(0)
    prefix, suffix, written, other = (rng.sample(range(tiny.WORDS), 60) for _ in range(4))
    ahead = [None, None, model.conventions.open_mask]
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


def test_batches_give_what_one_pass_gives(tiny_engine, largest, monkeypatch):
    rng = random.Random(0)
    sequences = [rng.choices(range(tiny.WORDS), k=size) for size in (40, 7, 31, 1)]
    canvases = [[None, *ids] for ids in sequences]
    denoise = tiny_engine.runtime.prefill([400] * 9, [500] * 9, [None] * 4)
    rows, scores = denoise(canvases), score_tokens(denoise, sequences)
    monkeypatch.setattr(kv_cache, "PACKED_ROWS", 45)
    largest.clear()
    torch.testing.assert_close(denoise(canvases), rows, atol=1e-3, rtol=0)
    assert score_tokens(denoise, sequences) == pytest.approx(scores, abs=1e-2)
    assert largest["rows"] <= 45
