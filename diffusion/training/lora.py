"""Weights that stay frozen, beside low-rank changes that learn."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from diffusion.models.adapter import fresh_lora
from diffusion.models.block_adapter import BlockAdapter
from diffusion.models.kernels import Linear
from diffusion.models.model import EndPredictor
from diffusion.models.weights import Weights

RANK = 8
SCALE = 4.0
"""A factor of `up`, which makes it learn that much faster. The adapter's file has it folded in."""


@dataclass
class TrainableWeights(Weights):
    """They start from the given adapter, or from no change at all."""

    parameters: dict[str, Tensor] = field(default_factory=dict)

    def linear(self, *names: str) -> Linear:
        frozen, parts = self._frozen(*names), [self._lora(name) for name in names]

        def adapted(rows: Tensor) -> Tensor:
            changes = [rows @ down.T @ up.T for down, up in parts]
            return torch.add(frozen(rows), torch.cat(changes, dim=-1), alpha=SCALE)

        return adapted

    def lm_head(self, name: str) -> Linear:
        return self._frozen(name)

    def end_predictor(self, mask_embedding: Tensor) -> EndPredictor:
        return EndPredictor(
            self._parameter("spare.embedding", mask_embedding),
            self._parameter("spare.weight", torch.zeros_like(mask_embedding)),
            self._parameter("spare.bias", torch.tensor(-1.0)),
        )

    def learned(self) -> dict[str, Tensor]:
        """Return the tensors of the adapter as it now stands."""
        return {name: tensor * _scale(name) for name, tensor in self.parameters.items()}

    def _frozen(self, *names: str) -> Linear:
        weight = torch.cat([self.tensor(f"{name}.weight") for name in names])
        there, back = (self.hardware.linear(each) for each in (weight, weight.T.contiguous()))
        return lambda rows: _Frozen.apply(rows, there, back)  # type: ignore[no-untyped-call]

    def _lora(self, name: str) -> tuple[Tensor, Tensor]:
        outputs, inputs = self.tensor(f"{name}.weight").shape
        down, up = fresh_lora(name, outputs, inputs, RANK)
        return self._parameter(f"{name}.down", down), self._parameter(f"{name}.up", up)

    def _parameter(self, name: str, fresh: Tensor) -> Tensor:
        value = self.adapter[name] / _scale(name) if self.adapter else fresh
        parameter = value.to(self.hardware.device, torch.float32, copy=True).requires_grad_()
        self.parameters[name] = parameter
        return parameter


@dataclass
class TrainableBlockWeights(TrainableWeights):
    """For a causal model, whose linear layers stay as they are beside its block adapter."""

    def linear(self, *names: str) -> Linear:
        return self._frozen(*names)

    def block_adapter(self, untrained: Callable[[], dict[str, Tensor]]) -> BlockAdapter:
        for name, tensor in (self.adapter or untrained()).items():
            if ":" not in name:
                self.parameters[name] = tensor.to(self.hardware.device, copy=True).requires_grad_()
        return BlockAdapter(self.parameters)

    def end_predictor(self, mask_embedding: Tensor) -> EndPredictor:
        return EndPredictor(*(self.parameters[f"spare.{name}"] for name in EndPredictor._fields))

    def learned(self) -> dict[str, Tensor]:
        return dict(self.parameters)


def _scale(name: str) -> float:
    return SCALE if name.endswith(".up") else 1.0


class _Frozen(torch.autograd.Function):
    """A constant weight's product, whose gradient uses the hardware's fastest kernel too."""

    @staticmethod
    def forward(context: Any, rows: Tensor, there: Linear, back: Linear) -> Tensor:
        context.back = back
        return there(rows)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return context.back(gradient.contiguous()), None, None
