"""The device, the precision, and the fastest matrix product for the two.

Precision applies to the weights and their matrix products. The residual stream and norms stay in
float32: they cost little, and ModernBERT's residuals are too large for half floats.
"""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor

from diffusion.errors import MezzoError
from diffusion.models import kernels, quantisation
from diffusion.models.catalogue import precision_for_card

QUANTISED = ("int8", "int4")


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: str

    @classmethod
    def choose(
        cls, device: str = "auto", precision: str = "auto", size: float = 0, robust: bool = False
    ) -> "Hardware":
        """`size` counts the model's weights in billions: one too large for a card is quantised.

        A `robust` model is known to keep its quality in int8 on a CPU.
        """
        devices = available_devices()
        if device == "auto":
            device = devices[0]
        elif device not in devices:
            raise MezzoError(
                f"torch {torch.__version__} cannot use the device {device!r} here; choose one of "
                f"{', '.join(devices)}, or install the torch build for your GPU"
            )
        chosen = torch.device(device)
        if precision == "auto" and robust and _is_packable(chosen):
            precision = "int8"
        elif precision == "auto":
            card = card_gigabytes(chosen)
            kind = (precision_for_card(size, card) or "int4") if card else "half"
            precision = _best_precision(chosen) if kind == "half" else kind
        return cls(chosen, precision)

    @property
    def dtype(self) -> torch.dtype:
        quantised = self.precision in QUANTISED
        name = _best_precision(self.device) if quantised else self.precision
        dtype: torch.dtype = getattr(torch, name)
        return dtype

    @property
    def attention(self) -> torch.dtype:
        """CUDA's fused attention is fast in halves. Qwen2's scores overflow float16."""
        half = self.device.type == "cuda" and self.dtype == torch.bfloat16
        return torch.bfloat16 if half else torch.float32

    @property
    def uses_int8_kernels(self) -> bool:
        return self.precision == "int8" and _is_packable(self.device)

    def send(self, tensor: Tensor) -> Tensor:
        """Copy to the device without waiting for the work that is queued on it."""
        return tensor.to(self.device, non_blocking=self.device.type == "cuda")

    def notes(self) -> list[str]:
        """Say what keeps a GPU in this machine from being used."""
        if self.device.type != "cpu":
            return []
        if (best := available_devices()[0]) != "cpu":
            return [f"{best} is available but the device is set to cpu; set it to auto"]
        if shutil.which("nvidia-smi"):
            fix = "update the NVIDIA driver" if torch.version.cuda else "install its CUDA build"
            return [f"an NVIDIA driver is here, but torch {torch.__version__} sees no GPU; {fix}"]
        return []

    def linear(self, weight: Tensor) -> kernels.Linear:
        dtype, packable = self.dtype, _is_packable(self.device)
        if self.uses_int8_kernels:
            return quantisation.int8_linear(quantisation.Int8Weight.of(weight))
        if self.precision in QUANTISED:
            return quantisation.blockwise_linear(weight.to(self.device, dtype), self.precision)
        if packable and dtype == torch.float16:
            return kernels.packed_float16(weight)
        weight = weight.to(self.device, dtype, copy=True)
        if packable and (dtype == torch.float32 or kernels.has_cpu_bfloat16()):
            return kernels.packed(weight)
        return kernels.plain(weight)


def leave_a_core() -> None:
    """Keep the editor responsive, where a core can be spared and the user has set no count."""
    if (threads := torch.get_num_threads()) >= 4 and "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(threads - 1)


def card_gigabytes(device: torch.device) -> float | None:
    return torch.cuda.mem_get_info(device)[1] / 1e9 if device.type == "cuda" else None


@contextmanager
def memory_errors() -> Iterator[None]:
    """Name the cause when memory runs out, which each of torch's allocators says in its own way."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        said = re.search(r"out of memory|allocate memory|bad_alloc|memalign", str(error))
        if not said and not isinstance(error, MemoryError):
            raise
        raise MezzoError(
            "out of memory; close other programs, or choose a lower effort or a smaller model"
        ) from None


def available_devices() -> list[str]:
    """List the usable devices, best first."""
    devices = []
    if torch.cuda.is_available():
        devices += ["cuda", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if torch.backends.mps.is_available():
        devices.append("mps")
    return [*devices, "cpu"]


def _best_precision(device: torch.device) -> str:
    if device.type == "cuda":
        return "bfloat16" if torch.cuda.get_device_capability(device)[0] >= 8 else "float16"
    if device.type == "mps":
        return "float16"
    if kernels.has_cpu_bfloat16():
        return "bfloat16"
    return "float16" if _is_packable(device) else "float32"


def _is_packable(device: torch.device) -> bool:
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx2"))
