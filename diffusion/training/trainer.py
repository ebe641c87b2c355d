"""The training loop, its held-out bound, and the state from which it resumes."""

import hashlib
import random
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import torch
from torch import Tensor

from diffusion.api import EngineSpec
from diffusion.errors import MezzoError
from diffusion.models import adapter
from diffusion.models.loading import load_model
from diffusion.models.model import Model
from diffusion.runtime.attention import WholeAttention
from diffusion.text.source import Source
from diffusion.training import examples
from diffusion.training.lora import TrainableWeights

LEARNING_RATE = 3e-4
ONWARD_LEARNING_RATE = 1.5e-4
"""For an adapter that knows open holes already."""
WARM_UP_STEPS = 15
PASSAGES_PER_STEP = 2
HELD_OUT_PASSAGES = 16
_MOMENTS = ("step", "exp_avg", "exp_avg_sq")


@dataclass(frozen=True)
class Plan:
    """Training ends at whichever limit comes first."""

    seconds: float
    steps: float
    seed: int


def split(sources: Sequence[Source]) -> tuple[list[Source], list[Source]]:
    """Hold out a tenth of the distinct files, chosen by their text."""
    distinct = {hashlib.sha256(each.text.encode()).digest(): each for each in sources}
    shuffled = [distinct[digest] for digest in sorted(distinct)]
    if len(shuffled) < 2:
        raise MezzoError("one file is too little, as one is held out; give a folder with more")
    count = max(1, len(shuffled) // 10)
    return shuffled[count:], shuffled[:count]


def bound(model: Model, example: examples.Example) -> Tensor:
    """Estimate the bound on the negative log-likelihood of the example's holes, in nats."""
    device = model.hardware.device
    ids, rows = torch.tensor(example.ids, device=device), torch.tensor(example.rows, device=device)
    hidden = model.encode(ids, WholeAttention(model, len(ids)))
    predictions = model.predict(hidden[rows - model.conventions.shift], ids[rows])
    chosen = predictions[range(len(rows)), example.targets]
    return -chosen @ torch.tensor(example.weights, device=device)


class Trainer:
    def __init__(self, spec: EngineSpec, sources: Sequence[Source], plan: Plan) -> None:
        self.model, weights = load_model(spec, TrainableWeights)
        self._weights = cast(TrainableWeights, weights)
        self._parameters = dict(sorted(self._weights.parameters.items()))
        self._optimiser = torch.optim.AdamW(
            self._parameters.values(), betas=(0.9, 0.98), weight_decay=0, fused=True
        )
        self._rate = ONWARD_LEARNING_RATE if weights.adapter else LEARNING_RATE
        self.sources, self.held_out = split(sources)
        self._plan = plan
        self.steps, self.seconds, self.tokens = 0, 0.0, 0

    @property
    def progress(self) -> float:
        return min(1.0, max(self.seconds / self._plan.seconds, self.steps / self._plan.steps))

    def step(self) -> float:
        """Learn from the next passages, and return their bound in nats per token."""
        started = time.monotonic()
        rng = random.Random(f"{self._plan.seed} {self.steps}")
        batch = [examples.draw(self.model, self.sources, rng) for _ in range(PASSAGES_PER_STEP)]
        tokens, total = sum(example.tokens for example in batch), 0.0
        self._optimiser.zero_grad()
        for example in batch:
            loss = bound(self.model, example) / tokens
            loss.backward()
            total += loss.item()
        if not torch.nn.utils.clip_grad_norm_(self._parameters.values(), 1.0).isfinite():
            raise MezzoError("the gradient overflowed; train with --precision float32")
        schedule = min((self.steps + 1) / WARM_UP_STEPS, 1, 1.4 * (1 - self.progress))
        self._optimiser.param_groups[0]["lr"] = self._rate * schedule
        self._optimiser.step()
        self.steps += 1
        self.tokens += sum(len(example.ids) for example in batch)
        self.seconds += time.monotonic() - started
        return total

    @torch.no_grad()
    def held_out_bound(self) -> float:
        """Estimate the bound in nats per token, always from the same holes and masks."""
        rng = random.Random(0)
        batch = [examples.draw(self.model, self.held_out, rng) for _ in range(HELD_OUT_PASSAGES)]
        total = sum(bound(self.model, example).item() for example in batch)
        return total / sum(example.tokens for example in batch)

    def save(self, file: Path) -> None:
        halves = {name: tensor.half() for name, tensor in self._weights.learned().items()}
        adapter.write(file, self.model.base, halves, steps=str(self.steps), tokens=str(self.tokens))

    def suspend(self, file: Path, **notes: str) -> None:
        """Write the adapter in full precision, with the optimiser's moments and the counters."""
        moments = {
            f"{name}:{moment}": value
            for name, parameter in self._parameters.items()
            for moment, value in self._optimiser.state[parameter].items()
        }
        counters = f"{self.steps} {self.tokens} {self.seconds} {self._rate}"
        tensors = self._weights.learned() | moments
        adapter.write(file, self.model.base, tensors, counters=counters, **notes)

    def resume(self, file: Path) -> dict[str, str]:
        """Take up what `suspend` wrote, given a trainer that has loaded it as its adapter."""
        tensors, notes = adapter.read(file, self.model.base), adapter.notes(file)
        steps, tokens, seconds, rate = notes["counters"].split()
        self.steps, self.tokens = int(steps), int(tokens)
        self.seconds, self._rate = float(seconds), float(rate)
        for name, parameter in self._parameters.items() if self.steps else ():
            self._optimiser.state[parameter] = {
                moment: tensors[f"{name}:{moment}"].to(parameter.device) for moment in _MOMENTS
            }
        return notes
