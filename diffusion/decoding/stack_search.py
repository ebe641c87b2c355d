"""Stack decoding, for an explicit completion with a converted model.

A beam competes only with those that have finished as many lines, so that neither a long fill nor
the alternatives to a first line are crowded out.
"""

import math
from collections import defaultdict
from typing import NamedTuple

from diffusion.decoding.beam import Beam
from diffusion.decoding.causal_search import MOST_LINES, CausalBeamSearch

NARROWING = 0.6
"""Each stack is this much narrower than the one before."""


class _Stack(NamedTuple):
    lines: int
    """How many its beams have finished."""
    opened: bool
    """Whether they were given their start, which would let them crowd the others out."""


class StackSearch(CausalBeamSearch):
    def _prune(self, waiting: list[Beam], rows: int) -> tuple[list[Beam], list[Beam]]:
        kept, going, spent = [], [], rows > self.query.budget.rows and not self._body
        stacks = defaultdict[_Stack, list[Beam]](list)
        for beam in sorted(waiting, key=self._beam_score, reverse=True):
            stacks[self._stack(beam, beam.fill())].append(beam)
        for stack, beams in stacks.items():
            least, width = self._least_in(stack), 1 if spent else self._width(stack)
            beams = [each for each in beams if self._beam_score(each) >= least]
            kept += beams[: 1 if spent else 3 * width]
            going += beams[:width]
        return kept, going

    def _stack(self, beam: Beam, text: str) -> _Stack:
        """A body forks only in its first line, so all its later lines share a stack."""
        count = self._finished_lines(text)
        return _Stack(min(count, 1) if self._body else count, bool(beam.opening))

    def _width(self, stack: _Stack) -> int:
        beams = self.query.budget.beams
        widest = beams if self._predicts_end or stack.opened else 2 * beams - 1
        return max(1, round(widest * NARROWING ** (stack.lines + stack.opened * stack.lines)))

    def _best_in(self, stack: _Stack) -> list[str]:
        fills = [f for f, b in self._beams.items() if f.strip() and self._stack(b, f) == stack]
        return sorted(fills, key=self._fill_score, reverse=True)[: self._width(stack)]

    def _least_in(self, stack: _Stack) -> float:
        """Return the score below which a beam of this stack is not worth extending."""
        if stack.lines >= MOST_LINES and not self._several and self._well_formed():
            return math.inf
        scores = [self._fill_score(fill) for fill in self._best_in(stack)]
        full = scores[-1] if len(scores) == self._width(stack) else -math.inf
        if self._body:
            # A finished body has had all of its length bonus, and would rule out any other.
            return math.inf if full > -math.inf else full
        margin = math.log(self.query.budget.pruning) * self.margin
        return max(full, max([self._complete, *scores]) + margin)

    def _finalists(self) -> list[str]:
        stacks = dict.fromkeys(self._stack(beam, fill) for fill, beam in self._beams.items())
        fills, sound = [f for stack in stacks for f in self._best_in(stack)], self._well_formed()
        fills = [fill for fill in fills if fill in sound] or sound or fills
        fills.sort(key=self._fill_score, reverse=True)
        return [*fills[: 2 * self.query.budget.hypotheses], *[""] * ("" in self.support)]
