"""Linear layers with a constant weight. Each gives `x @ weight.T`, from float32 to float32.

A pass has few rows, so on a CPU it pays to pack the weight once, ahead of time. torch has only
private operators for that. No other module may use one, and they are why its version is pinned.
"""

import warnings
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

Linear = Callable[[Tensor], Tensor]

warnings.filterwarnings("ignore", "torch.quantize_per_tensor")


def plain(weight: Tensor) -> Linear:
    return lambda rows: functional.linear(rows.to(weight.dtype), weight).float()


def packed(weight: Tensor) -> Linear:
    dtype, laid_out = weight.dtype, torch.ops.mkldnn._reorder_linear_weight(weight, 64)
    return lambda rows: torch.ops.mkldnn._linear_pointwise(
        rows.to(dtype), laid_out, None, "none", [], ""
    ).float()


def packed_float16(weight: Tensor) -> Linear:
    halves = torch.ops.quantized.linear_prepack_fp16(weight.float(), None)
    return lambda rows: torch.ops.quantized.linear_dynamic_fp16(rows, halves)


def packed_int8(weight: Tensor, scale: float) -> Linear:
    """The rows must lie between -1 and 1, and are rounded to eight bits."""
    quantised = torch._make_per_tensor_quantized_tensor(weight, scale, 0)
    laid_out = torch.ops.quantized.linear_prepack(quantised)
    multiply = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32.default
    return lambda rows: multiply(rows, 1 / 127, 128, laid_out)


def has_cpu_bfloat16() -> bool:
    """Tell whether the processor multiplies bfloat16 itself; emulating it is slower than floats."""
    native = torch.cpu.get_capabilities().get("avx512_bf16")
    return bool(native and torch.ops.mkldnn._is_mkldnn_bf16_supported())
