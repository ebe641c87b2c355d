"""A pass over packed canvases in fixed shapes, so that CUDA can replay it as one graph.

It computes what `PackedAttention` does, as one fused attention. A query must score the prefix from
one position and the suffix from another, so heads are doubled: a query holds both rotations, and a
key fills only the half that belongs to its side.
"""

import functools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from diffusion.models.model import Model
from diffusion.runtime.attention import KVCache, Rotation

ROWS = (16, 32, 64, 128, 256, 512)
KEYS = (256, 512, 768, 1280, 2304)


class CudaGraphs:
    """Holds one KV cache at a time in buffers that never move, and a step for each size in use."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._loaded: KVCache | None = None
        self._buffers: tuple[Tensor, Tensor] | None = None
        self._step = functools.cache(self._build)
        self._pool: object = None

    def fits(self, cache: KVCache, rows: int) -> bool:
        return rows <= ROWS[-1] and cache.layers[0][0].shape[1] <= KEYS[-1]

    def __call__(self, cache: KVCache, canvases: Sequence[Sequence[int]]) -> Tensor:
        """Return the hidden states of the canvases' rows."""
        total = cache.layers[0][0].shape[1]
        table = [
            (id_, number, cache.start + index, cache.end - len(canvas) + index)
            for number, canvas in enumerate(canvases)
            for index, id_ in enumerate(canvas)
        ]
        rows, keys = (
            next(s for s in sizes if s >= n) for sizes, n in ((ROWS, len(table)), (KEYS, total))
        )
        if cache is not self._loaded:
            self._load(cache)
        padding = [(0, -1, cache.start, cache.start)] * (rows - len(table))
        inputs = torch.tensor([*table, *padding, (cache.start, cache.end, total, 0)])
        return self._step(rows, keys)(inputs)[: len(table)]

    def _load(self, cache: KVCache) -> None:
        """The canvases' own rows come first in the buffers, and the cache after them."""
        keys, values = (torch.stack(each) for each in zip(*cache.layers, strict=True))
        layers, heads, total, size = keys.shape
        if self._buffers is None:
            shape, dtype = (layers, heads, ROWS[-1] + KEYS[-1]), self._model.hardware.attention
            self._buffers = (
                keys.new_zeros(*shape, 2 * size, dtype=dtype),
                keys.new_zeros(*shape, size, dtype=dtype),
            )
        doubled, kept = (each[:, :, ROWS[-1] : ROWS[-1] + total] for each in self._buffers)
        doubled.zero_()
        doubled[:, :, : cache.start, :size] = keys[:, :, : cache.start]
        doubled[:, :, cache.end :, size:] = keys[:, :, cache.end :]
        kept.copy_(values)
        self._loaded = cache

    def _build(self, rows: int, keys: int) -> Callable[[Tensor], Tensor]:
        device = self._model.hardware.device
        if device.type != "cuda":
            return lambda inputs: self._run(inputs.to(device), keys)
        fixed = torch.zeros(rows + 1, 4, dtype=torch.long, device=device)
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream(device)
        self._pool = self._pool or torch.cuda.graph_pool_handle()
        with torch.cuda.device(device):
            # Libraries set themselves up in a first call, which must not be captured.
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                self._run(fixed, keys)
            torch.cuda.current_stream().wait_stream(stream)
            with torch.cuda.graph(graph, pool=self._pool, stream=stream):  # type: ignore[arg-type]
                output = self._run(fixed, keys)

        def replay(inputs: Tensor) -> Tensor:
            fixed.copy_(inputs, non_blocking=True)
            graph.replay()
            return output.clone()

        return replay

    def _run(self, inputs: Tensor, count: int) -> Tensor:
        """No shape here depends on a value, and no value comes back to the host."""
        assert self._buffers is not None
        network, dtype = self._model.network, self._model.hardware.attention
        (ids, canvas, left, right), (start, end, total, _) = inputs[:-1].T, inputs[-1]
        rows, size = len(ids), network.head_size
        all_keys, all_values = (
            each[:, :, ROWS[-1] - rows : ROWS[-1] + count] for each in self._buffers
        )
        positions = torch.arange(count, device=ids.device)
        layouts = {}
        for reach in set(network.reaches):
            radius = 2**30 if reach.radius is None else reach.radius
            own = (canvas[:, None] == canvas) & ((left[:, None] - left).abs() <= radius)
            before = (positions < start) & (left[:, None] - positions <= radius)
            after = (
                (positions >= end) & (positions < total) & (positions - right[:, None] <= radius)
            )
            bias = torch.where(torch.cat([own, before | after], dim=1), 0.0, -torch.inf).to(dtype)
            layouts[reach] = (
                Rotation(left, reach.theta, size),
                Rotation(right, reach.theta, size),
                bias,
            )

        def attend(layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
            from_left, from_right, bias = layouts[network.reaches[layer]]
            all_keys[layer, :, :rows, :size] = from_left(keys)
            all_values[layer, :, :rows] = values
            doubled = torch.cat([from_left(queries), from_right(queries)], dim=-1).to(dtype)
            # The query heads that share a key head make one batch.
            grouped = doubled.unflatten(0, (len(keys), -1)).transpose(0, 1)
            keys = all_keys[layer].expand(len(grouped), -1, -1, -1)
            values = all_values[layer].expand(len(grouped), -1, -1, -1)
            mixed = functional.scaled_dot_product_attention(
                grouped, keys, values, bias, scale=size**-0.5
            )
            return mixed.transpose(0, 1).flatten(0, 1).float()

        return self._model.encode(ids, attend)
