"""A checkpoint's tensors as a network uses them: on the device, laid out, an adapter merged in."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor

from diffusion.models.block_adapter import BlockAdapter
from diffusion.models.hardware import Hardware
from diffusion.models.kernels import Linear
from diffusion.models.model import EndPredictor
from diffusion.models.quantisation import Int8Weight, int8_linear
from diffusion.models.weight_cache import WeightCache


@contextmanager
def side_by_side(hardware: Hardware) -> Iterator[ThreadPoolExecutor]:
    """Laying out a weight is slow and uses one core, so each core takes weights of its own."""
    threads = torch.get_num_threads()
    workers = threads if hardware.device.type == "cpu" else 1
    try:
        with ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            yield pool
    finally:
        torch.set_num_threads(threads)


@dataclass
class Weights:
    tensor: Callable[[str], Tensor]
    hardware: Hardware
    adapter: Mapping[str, Tensor]
    weight_cache: WeightCache | None = None

    def vector(self, name: str) -> Tensor:
        return self.tensor(name).to(self.hardware.device, torch.float32, copy=True)

    def table(self, name: str) -> Tensor:
        return self.tensor(name).to(self.hardware.device, self.hardware.dtype, copy=True)

    def linear(self, *names: str) -> Linear:
        """Return a linear layer that an adapter may change. Several are fused, outputs in order."""

        def weight() -> Tensor:
            parts = [self._merged(name) for name in names]
            return torch.cat(parts) if parts[1:] else parts[0]

        if self.weight_cache and self.hardware.uses_int8_kernels:
            key = names[0] + "+" * len(names[1:])
            return int8_linear(self.weight_cache.get(key, lambda: Int8Weight.of(weight())))
        return self.hardware.linear(weight())

    def lm_head(self, name: str) -> Linear:
        """Return the layer that gives logits, which no adapter changes."""
        return self.linear(name)

    def end_predictor(self, mask_embedding: Tensor) -> EndPredictor | None:
        if not self.adapter:
            return None
        # The adapter format has these under the name "spare".
        parts = (self.adapter[f"spare.{name}"] for name in EndPredictor._fields)
        return EndPredictor(*(part.to(mask_embedding.device) for part in parts))

    def block_adapter(self, untrained: Callable[[], dict[str, Tensor]]) -> BlockAdapter | None:
        tensors = {name: each.to(self.hardware.device) for name, each in self.adapter.items()}
        return BlockAdapter(tensors) if tensors else None

    def _merged(self, name: str) -> Tensor:
        weight = self.tensor(f"{name}.weight")
        if f"{name}.up" not in self.adapter:
            return weight
        return torch.addmm(weight.float(), self.adapter[f"{name}.up"], self.adapter[f"{name}.down"])
