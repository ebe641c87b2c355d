"""Entropy-ordered unmasking. It knows nothing of networks, text or lengths."""

import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, count
from typing import ClassVar, TypeVar

import torch
from torch import Tensor

from diffusion.decoding.top_k import Draw, TopK
from diffusion.runtime.slots import Draft, Slots

Denoiser = Callable[[Sequence[Slots]], Tensor]
"""Map canvases to log-probabilities [masks, vocabulary], for each canvas's masks in turn."""


@dataclass(frozen=True)
class Policy:
    entropy_bound: float = 0.3
    """The most nats of dependence that the positions committed in one pass may hide."""
    steps: int | None = None
    """Finish within this many passes, even if that breaks the bound."""
    deadline: float | None = None
    """Aim to finish by this `time.monotonic()`, likewise."""
    temperature: float = 0.0
    seed: int = 0
    together: bool = False
    """The canvases are parts of one text, so they share one order and one bound."""


@dataclass(frozen=True)
class Commit:
    """A position, what was drawn for it, and the pass in which it was."""

    position: int
    token: int
    log_probability: float
    entropy: float
    runners_up: Sequence[tuple[int, float]]
    log_allowed: float
    step: int


@dataclass(eq=False)
class Canvas:
    """Tokens and masks (None). A subclass may constrain some positions to fewer tokens."""

    slots: list[int | None]
    commits: list[Commit] = field(default_factory=list)
    guesses: dict[int, Draw] = field(default_factory=dict)
    """What the latest pass drew for each mask that it left."""
    draft: Sequence[int] = ()
    """Tokens for the first masks of an anchored canvas, which the next pass confirms or remasks."""
    confirmed: int = 0
    """How many of them the latest pass confirmed."""
    first_pass_probability: float = 0.0
    """The mean probability of the tokens drawn in the first pass."""
    stopped: bool = False
    """Set between steps to spend no more on this canvas."""
    anchored: ClassVar[bool] = False
    """Whether only its start is fixed, so that each position depends on those to its left."""

    @property
    def masks(self) -> list[int]:
        return [position for position, slot in enumerate(self.slots) if slot is None]

    @property
    def log_probability(self) -> float:
        return sum(commit.log_probability for commit in self.commits)

    @property
    def with_draft(self) -> Slots:
        drafted = dict(zip(self.masks, map(Draft, self.draft), strict=False))
        return [drafted.get(position, slot) for position, slot in enumerate(self.slots)]

    def constraint(self) -> tuple[int, Tensor] | None:
        """Return a mask that must be committed before the others, with the tokens it may take."""
        return None


AnyCanvas = TypeVar("AnyCanvas", bound=Canvas)
Rows = dict[int, int]
"""For each of a canvas's masks, its row among the predictions."""


def unmask(
    denoise: Denoiser, canvases: Sequence[AnyCanvas], policy: Policy, allowed: Tensor | None = None
) -> Iterator[list[AnyCanvas]]:
    """Fill the canvases in place, and after each pass yield those that advanced in it."""
    generator = torch.Generator().manual_seed(policy.seed)
    step = 0
    while active := [canvas for canvas in canvases if canvas.masks and not canvas.stopped]:
        started, step = time.monotonic(), step + 1
        numbers = count()
        turns = [(canvas, {mask: next(numbers) for mask in canvas.masks}) for canvas in active]
        constraints = {
            rows[each[0]]: each[1] for canvas, rows in turns if (each := canvas.constraint())
        }
        predictions = denoise([canvas.with_draft for canvas in active])
        top_k = TopK(predictions, allowed, constraints, policy.temperature, generator)
        steps_left = _steps_left(policy, step - 1, time.monotonic() - started)
        if policy.together:
            turns = _surest(turns, top_k, policy.entropy_bound)
        for canvas, rows in turns:
            least = max(1, math.ceil(len(rows) / steps_left))
            _advance(canvas, rows, top_k, least, step, policy.entropy_bound)
        yield [canvas for canvas, _ in turns]
        if steps_left <= 1:
            return


def _surest(
    turns: list[tuple[AnyCanvas, Rows]], top_k: TopK, bound: float
) -> list[tuple[AnyCanvas, Rows]]:
    """Keep the canvas whose next commit has the lowest entropy, and others within the bound."""

    def entropy(turn: tuple[Canvas, Rows]) -> float:
        canvas, rows = turn
        constraint = canvas.constraint()
        positions = (
            [constraint[0]] if constraint else canvas.masks[:1] if canvas.anchored else canvas.masks
        )
        return min(top_k.draws[rows[position]].entropy for position in positions)

    turns = sorted(turns, key=entropy)
    return turns[: max(1, sum(total <= bound for total in accumulate(map(entropy, turns))))]


def _steps_left(policy: Policy, taken: int, pass_seconds: float) -> float:
    """Count the passes that may still be used, the one just made included."""
    left = math.inf if policy.steps is None else policy.steps - taken
    if policy.deadline is not None:
        left = min(left, 1 + max(0, policy.deadline - time.monotonic()) // max(pass_seconds, 1e-6))
    return left


def _advance(canvas: Canvas, rows: Rows, top_k: TopK, least: int, step: int, bound: float) -> None:
    """Commit `least` masks, and more while that is safe.

    Drawing a group independently errs by at most the sum of its entropies less the largest, so one
    position goes uncharged. That is the last and least certain, or an anchored canvas's first.
    A draft's tokens cost nothing while they are drawn again, since what follows has seen them.
    """
    draws = {position: top_k.draws[row] for position, row in rows.items()}
    if step == 1:
        probabilities = (math.exp(draw.log_probability) for draw in draws.values())
        canvas.first_pass_probability = statistics.fmean(probabilities)
    draft, canvas.draft, canvas.confirmed = dict(zip(rows, canvas.draft, strict=False)), (), 0
    first, spent, least = [*rows][len(draft)], 0.0, max(least, len(draft) + 1)
    while draws and (least > 0 or spent <= bound):
        if constraint := canvas.constraint():
            position, tokens = constraint
            if not tokens.any():
                canvas.stopped = True
                return
            if len(draws) < len(rows):
                draws[position] = top_k.constrained(rows[position], tokens)
        elif canvas.anchored and (first in draws or least > 0):
            position = min(draws)
        else:
            position = min(draws, key=lambda position: draws[position].entropy)
        draw = draws[position]
        if canvas.anchored and least <= 0 and spent + draw.entropy - draw.log_allowed > bound:
            break
        del draws[position]
        canvas.slots[position] = draw.token
        canvas.commits.append(Commit(position, *draw, step))
        least -= 1
        if position not in draft:
            # The other masks were predicted without knowing what this one was constrained to.
            free = canvas.anchored and position == first
            spent += (0 if free else draw.entropy) - draw.log_allowed
        elif draw.token == draft[position]:
            canvas.confirmed += 1
        else:
            draws.clear()
    canvas.guesses = draws
