"""Quantised linear layers: int8 for a CPU's speed, and 8 or 4 bits for a GPU's memory."""

import math
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from diffusion.errors import MezzoError
from diffusion.models.kernels import Linear, packed_int8

MIXED_CHANNELS = 64
WEIGHT_LEVELS = 63
"""Weights use 7 bits, because AVX2 adds pairs of products in 16 bits, which 8 would overflow."""
CACHED_ROWS = 128
"""So many of a weight's rows stay in the cache while they are converted."""


class Int8Weight(NamedTuple):
    """A weight in int8, rotated, with a scale for each row."""

    whole: Tensor
    scales: Tensor

    @classmethod
    def of(cls, weight: Tensor) -> "Int8Weight":
        whole, scales = torch.empty(weight.shape, dtype=torch.int8), torch.empty(len(weight), 1)
        for start in range(0, len(weight), CACHED_ROWS):
            part = slice(start, start + CACHED_ROWS)
            unit, scales[part] = _normalised(weight[part].float())
            whole[part] = unit.mul_(WEIGHT_LEVELS).round_()
        return cls(whole, scales)


def int8_linear(weight: Int8Weight) -> Linear:
    """Multiply in int8, with a scale for each row of both factors."""
    # torch would apply the weight's scales too, but takes half as long again to pack it.
    multiply, scales = packed_int8(weight.whole, 1 / WEIGHT_LEVELS), weight.scales.flatten().clone()

    def linear(rows: Tensor) -> Tensor:
        unit, largest = _normalised(rows)
        return multiply(unit).mul_(largest).mul_(scales)

    return linear


def blockwise_linear(weight: Tensor, precision: str) -> Linear:
    """Save a GPU's memory. Only the weights are quantised, by blocks."""
    try:
        from bitsandbytes import functional as blocks
        from bitsandbytes import matmul_4bit
    except ImportError:
        raise MezzoError(
            f"{precision} weights need the package bitsandbytes; install it beside Mezzo"
        ) from None
    dtype = weight.dtype
    if precision == "int4":
        levels, scales = blocks.quantize_4bit(weight, quant_type="nf4")
        return lambda rows: matmul_4bit(rows.to(dtype), levels.t(), scales).float()
    levels, scales = blocks.quantize_blockwise(weight, blocksize=256)
    return lambda rows: (rows.to(dtype) @ blocks.dequantize_blockwise(levels, scales).T).float()


def _normalised(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Return the rows rotated and scaled to at most one, and their scales.

    A few channels are far larger than the rest, and would take all the levels. Rotating both
    factors alike spreads those channels out, and leaves the product as it was.
    """
    size = math.gcd(rows.shape[1], MIXED_CHANNELS)
    rotated = (rows.reshape(-1, size) @ _hadamard(size)).view(rows.shape)
    largest = rotated.abs().amax(dim=1, keepdim=True).clamp_(min=1e-30)
    return rotated.div_(largest), largest


@cache
def _hadamard(size: int) -> Tensor:
    if size == 1:
        return torch.ones(1, 1)
    return torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / 2**0.5, _hadamard(size // 2))
