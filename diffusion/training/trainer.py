"""The training loop, its held-out bound, and the state from which it resumes."""

import random
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import torch

from diffusion.api import EngineSpec
from diffusion.errors import MezzoError
from diffusion.models import adapter, adapter_notes
from diffusion.models.loading import load_model
from diffusion.text.source import Source
from diffusion.training import causal, masked
from diffusion.training.lora import TrainableBlockWeights, TrainableWeights
from diffusion.training.run import Plan, Split

LEARNING_RATE = 3e-4
CONVERSION_LEARNING_RATE = 6e-4
"""At twice this rate, one mask's predictions collapse after about 200 steps."""
HEAD_SHARE = 0.15
"""In a conversion, what acts on the logits directly learns at this share of the rate."""
_HEAD = "spare.weight"
WARM_UP_STEPS = 15
PASSAGES_PER_STEP = 2
HELD_OUT_STEPS = 8
_MOMENTS = ("step", "exp_avg", "exp_avg_sq")


class Trainer:
    def __init__(
        self, spec: EngineSpec, sources: Sequence[Source], split: Split, plan: Plan
    ) -> None:
        self.sources, self.held_out = split.apply(sources)
        self.model, weights = load_model(spec, TrainableWeights, TrainableBlockWeights)
        self._weights = cast(TrainableWeights, weights)
        self._parameters = dict(sorted(self._weights.parameters.items()))
        converting = self.model.conventions.causal
        self._method: Any = causal if converting else masked
        self._passages = 1 if converting else PASSAGES_PER_STEP
        groups = [
            {"params": [tensor], "share": HEAD_SHARE if converting and name == _HEAD else 1}
            for name, tensor in self._parameters.items()
        ]
        self._optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0, fused=True)
        self._rate = CONVERSION_LEARNING_RATE if converting else LEARNING_RATE
        # An adapter that knows open holes already has less far to go.
        self._rate /= 2 if weights.adapter else 1
        self._plan = plan
        self.steps, self.seconds, self.tokens = 0, 0.0, 0

    @property
    def progress(self) -> float:
        return self._plan.progress(self.seconds, self.steps)

    def step(self) -> float:
        """Learn from the next passages, and return their bound in nats per token."""
        started = time.monotonic()
        rng = random.Random(f"{self._plan.seed} {self.steps}")
        batch = [
            self._method.draw(self.model, self.sources, rng, False) for _ in range(self._passages)
        ]
        tokens, total = sum(example.tokens for example in batch), 0.0
        self._optimiser.zero_grad()
        for example in batch:
            for objective, bound in self._method.losses(self.model, example):
                (objective / tokens).backward()
                total += bound / tokens
        if not torch.nn.utils.clip_grad_norm_(self._parameters.values(), 1.0).isfinite():
            raise MezzoError("the gradient overflowed; train with --precision float32")
        schedule = min((self.steps + 1) / WARM_UP_STEPS, 1, 1.4 * (1 - self.progress))
        for group in self._optimiser.param_groups:
            group["lr"] = self._rate * schedule * group["share"]
        self._optimiser.step()
        self.steps += 1
        self.tokens += sum(len(example.ids) for example in batch)
        self.seconds += time.monotonic() - started
        return total

    @torch.no_grad()
    def held_out_bound(self) -> float:
        """Estimate the bound in nats per token, always from the same holes and masks."""
        rng = random.Random(0)
        count = HELD_OUT_STEPS * self._passages
        batch = [self._method.draw(self.model, self.held_out, rng, True) for _ in range(count)]
        total = sum(loss.bound for each in batch for loss in self._method.losses(self.model, each))
        return float(total / sum(example.tokens for example in batch))

    def save(self, file: Path) -> None:
        halves = {name: tensor.half() for name, tensor in self._weights.learned().items()}
        adapter.write(file, self.model.base, halves, steps=str(self.steps), tokens=str(self.tokens))

    def suspend(self, file: Path) -> None:
        """Write the adapter in full precision, with the optimiser's moments and the counters."""
        moments = {
            f"{name}:{moment}": value
            for name, parameter in self._parameters.items()
            for moment, value in self._optimiser.state[parameter].items()
        }
        counters = f"{self.steps} {self.tokens} {self.seconds} {self._rate}"
        tensors = self._weights.learned() | moments
        adapter.write(file, self.model.base, tensors, counters=counters)

    def resume(self, file: Path) -> None:
        """Take up what `suspend` wrote, given a trainer that has loaded it as its adapter."""
        tensors, notes = adapter.read(file, self.model.base), adapter_notes.notes(file)
        steps, tokens, seconds, rate = notes["counters"].split()
        self.steps, self.tokens = int(steps), int(tokens)
        self.seconds, self._rate = float(seconds), float(rate)
        for name, parameter in self._parameters.items() if self.steps else ():
            self._optimiser.state[parameter] = {
                moment: tensors[f"{name}:{moment}"].to(parameter.device) for moment in _MOMENTS
            }
