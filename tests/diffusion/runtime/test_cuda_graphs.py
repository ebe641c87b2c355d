"""The pass in fixed shapes that a CUDA graph replays. Without CUDA it runs as it is."""

import random

import pytest
import qwen
import torch
from asking import request
from harness import ADD_ALL
from torch.utils._python_dispatch import TorchDispatchMode

from diffusion.engine import Engine
from diffusion.runtime.cuda_graphs import CudaGraphs
from diffusion.runtime.kv_cache import FrozenContext
from diffusion.runtime.runtime import Runtime


def assert_same_as_packed(model, seed):
    rng, graphs = random.Random(seed), CudaGraphs(model)
    sides = [[rng.choices(range(2, qwen.WORDS), k=rng.randrange(200)) for _ in "ab"] for _ in "ab"]
    pairs = [
        [FrozenContext(model, *each, [None] * 6, graphs=g) for g in (None, graphs)]
        for each in sides
    ]
    for packed, fixed in [*pairs, *pairs]:
        sizes = [rng.randrange(30) for _ in range(rng.randint(1, 4))]
        canvases = [[None, *rng.choices([None, 5, 6], k=size)] for size in sizes]
        torch.testing.assert_close(fixed(canvases), packed(canvases), atol=1e-3, rtol=0)
    assert graphs._step.cache_info().misses


@pytest.mark.parametrize("seed", range(4))
def test_the_fixed_pass_is_the_packed_one_for_modernbert(tiny_engine, seed):
    assert_same_as_packed(tiny_engine.model, seed)


@pytest.mark.parametrize("seed", range(4))
def test_the_fixed_pass_is_the_packed_one_for_qwen2(untrained, seed):
    assert_same_as_packed(untrained.model, seed)


def test_the_fixed_pass_does_nothing_that_a_graph_could_not_capture(untrained):
    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, arguments=(), options=None):
            seen.add(operation.overloadpacket.__name__)
            return operation(*arguments, **options or {})

    graphs, seen = CudaGraphs(untrained.model), set()
    FrozenContext(untrained.model, [5, 6], [7], [None], graphs=graphs)([[None] * 2])
    inputs = torch.zeros(17, 4, dtype=torch.long)
    with torch.inference_mode(), Watch():
        graphs._run(inputs, 256)
    assert "where" in seen
    assert not seen & {"item", "_local_scalar_dense", "is_nonzero", "nonzero", "lift_fresh"}


@pytest.mark.parametrize("automatic", [True, False])
def test_a_runtime_that_has_graphs_decodes_through_them(tiny_open_engine, monkeypatch, automatic):
    model, asked = (
        tiny_open_engine.model,
        request(ADD_ALL.replace("▮", "total = ▮"), automatic=automatic),
    )
    assert tiny_open_engine.runtime.graphs is None
    engine = Engine(model)
    with monkeypatch.context() as patch:
        patch.setitem(vars(model.hardware), "device", torch.device("cuda"))
        engine.runtime = Runtime(model)
    ours, packed = engine.answer(asked), tiny_open_engine.answer(asked)
    assert engine.runtime.graphs._step.cache_info().misses
    assert [each.text for each in ours.candidates] == [each.text for each in packed.candidates]
