"""Positions and visibility: attention over a whole sequence, or over a KV cache."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from diffusion.models.model import Model, Network, Reach

Layers = Sequence[tuple[Tensor, Tensor]]
"""Some rows' rotated keys and their values, by layer."""


class WholeAttention:
    """Ordinary attention within one sequence. It keeps each layer's rotated keys and values."""

    def __init__(self, model: Model, length: int) -> None:
        network, self._dtype = model.network, model.hardware.attention
        positions = torch.arange(length, device=model.hardware.device)
        distances = (positions[:, None] - positions).abs()
        self._layouts = {
            reach: (
                Rotation(positions, reach.theta, network.head_size),
                None if reach.radius is None else _bias(distances <= reach.radius).to(self._dtype),
            )
            for reach in set(network.reaches)
        }
        self._reaches = network.reaches
        self.layers: list[tuple[Tensor, Tensor]] = []

    def __call__(self, layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        rotate, bias = self._layouts[self._reaches[layer]]
        keys, values = rotate(keys), values.contiguous()
        self.layers.append((keys, values))
        queries, keys, values = (x[None].to(self._dtype) for x in (rotate(queries), keys, values))
        grouped = queries.shape != keys.shape
        attend = partial(functional.scaled_dot_product_attention, enable_gqa=grouped)
        radius = self._reaches[layer].radius
        if radius is None or bias is None or not queries.is_cpu:
            return attend(queries, keys, values, bias)[0].float()
        # A CPU's kernel scores even the keys that are masked, so it is given only the near ones.
        parts = []
        for start in range(0, len(bias), radius):
            own = slice(start, start + radius)
            near = slice(max(0, start - radius), start + 2 * radius)
            seen = keys[:, :, near], values[:, :, near], bias[own, near]
            parts.append(attend(queries[:, :, own], *seen)[0])
        return torch.cat(parts, dim=1)


@dataclass(frozen=True)
class KVCache:
    """The keys and values of a prefilled sequence, and the span in it that canvases replace."""

    layers: Layers
    start: int
    end: int


class PackedAttention:
    """Canvases laid end to end, each seeing itself and the cache as if it alone filled the span.

    RoPE depends on distance only. So the suffix need not move for a canvas of another length:
    the canvas's queries are rotated to end where the span ended when they score the suffix.
    """

    def __init__(
        self, network: Network, cache: KVCache, shared: Layers, lengths: Sequence[int]
    ) -> None:
        """The `shared` rows, if there are any, stand before each canvas and are not computed."""
        self._cache, self._shared = cache, shared
        self._reaches = network.reaches
        count = shared[0][0].shape[1] if shared else 0
        self._layouts = {
            reach: _PackedLayout(reach, network.head_size, cache, count, lengths)
            for reach in set(network.reaches)
        }
        self._own: list[tuple[Tensor, Tensor]] = []

    def first_rows(self, count: int) -> Layers:
        """After a pass, return the start of the first canvas, the shared rows included."""
        return [(keys[:, :count].clone(), values[:, :count].clone()) for keys, values in self._own]

    def __call__(self, layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        layout = self._layouts[self._reaches[layer]]
        frozen_keys, frozen_values = self._cache.layers[layer]
        queries = queries * queries.shape[-1] ** -0.5
        from_left, keys = layout.from_left(queries), layout.from_left(keys)
        if self._shared:
            shared_keys, shared_values = self._shared[layer]
            keys, values = torch.cat([shared_keys, keys], 1), torch.cat([shared_values, values], 1)
        self._own.append((keys, values))
        # The query heads that share a key head are laid end to end, as more rows.
        heads, rows, size = queries.shape
        from_left, from_right = (
            each.reshape(len(keys), -1, size) for each in (from_left, layout.from_right(queries))
        )
        scores = [
            from_left @ frozen_keys[:, layout.before].mT,
            from_left @ keys.mT,
            from_right @ frozen_keys[:, layout.after].mT,
        ]
        weights = torch.cat(scores, dim=-1).view(heads, rows, -1).add_(layout.bias).softmax(dim=-1)
        weights = weights.view(len(keys), -1, weights.shape[-1])
        before, own, after = weights.split([part.shape[-1] for part in scores], dim=-1)
        mixed: Tensor = own @ values
        mixed.baddbmm_(before, frozen_values[:, layout.before])
        return mixed.baddbmm_(after, frozen_values[:, layout.after]).view(heads, rows, size)


class _PackedLayout:
    """The rotations, cache slices and visibility that all layers of one reach share."""

    def __init__(
        self, reach: Reach, head_size: int, cache: KVCache, shared: int, lengths: Sequence[int]
    ) -> None:
        some_keys = cache.layers[0][0]
        total, device = some_keys.shape[1], some_keys.device
        rows = [
            (canvas, cache.start + shared + index, cache.end - length + index)
            for canvas, length in enumerate(lengths)
            for index in range(length)
        ]
        canvases, left, right = torch.tensor(rows, device=device).T
        self.from_left = Rotation(left, reach.theta, head_size)
        self.from_right = Rotation(right, reach.theta, head_size)

        radius = total + shared + max(lengths) if reach.radius is None else reach.radius
        self.before = slice(max(0, cache.start - radius), cache.start)
        self.after = slice(cache.end, min(total, cache.end + radius))
        positions = torch.arange(total, device=device)
        visible = [
            left[:, None] - positions[self.before] <= radius,
            left[:, None] - cache.start - torch.arange(shared, device=device) <= radius,
            (canvases[:, None] == canvases) & ((left[:, None] - left).abs() <= radius),
            positions[self.after] - right[:, None] <= radius,
        ]
        self.bias = _bias(torch.cat(visible, dim=-1))


class Rotation:
    """RoPE at fixed positions. It pairs the two halves of a head."""

    def __init__(self, positions: Tensor, theta: float, head_size: int) -> None:
        exponents = torch.arange(0, head_size, 2, device=positions.device) / head_size
        angles = positions[:, None] * (exponents * -math.log(theta)).exp()
        self._cosines = torch.cat([angles.cos(), angles.cos()], dim=-1)
        self._sines = torch.cat([-angles.sin(), angles.sin()], dim=-1)

    def __call__(self, x: Tensor) -> Tensor:
        return torch.addcmul(x * self._cosines, x.roll(x.shape[-1] // 2, dims=-1), self._sines)


def _bias(visible: Tensor) -> Tensor:
    return torch.where(visible, 0.0, -torch.inf)
