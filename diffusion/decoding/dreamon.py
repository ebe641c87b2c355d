"""DreamOn's own way to find a fill's length: a mask may expand into two, or be deleted."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from torch import Tensor

from diffusion.decoding.decoder import Decoder, Hypothesis
from diffusion.decoding.query import Query
from diffusion.decoding.sampler import Denoiser, Policy, unmask
from diffusion.decoding.token_healing import HealingCanvas
from diffusion.models.model import Resizing

LONGEST = 64
"""The most slots that a canvas may have, and the most times that it may expand."""
STARTS = (8, 4, 16)
"""Canvases start at as many of these lengths as the budget has room for."""


@dataclass(eq=False)
class DreamOnCanvas(HealingCanvas):
    """Its hole has no right edge, as surplus masks are deleted from the right."""

    resizing: Resizing = field(kw_only=True)
    expansions: int = 0

    def constraint(self) -> tuple[int, Tensor] | None:
        expand = self.resizing.expand
        if expand in self.slots[: self.masks[0]] or not (healing := super().constraint()):
            return None
        healing[1][expand] = True
        return healing

    def resize(self) -> None:
        """Carry out what the latest pass committed. A delete takes the masks to its right too."""
        slots: list[int | None] = []
        moved, deleting = {}, False
        for position, slot in enumerate(self.slots):
            deleting |= slot == self.resizing.delete
            if slot == self.resizing.expand and not deleting:
                self.expansions += 1
                slots += [None, None]
            elif slot not in self.resizing and not (deleting and slot is None):
                moved[position] = len(slots)
                slots.append(slot)
        self.slots[:] = slots
        kept = (commit for commit in self.commits if commit.position in moved)
        self.commits = [replace(commit, position=moved[commit.position]) for commit in kept]


class DreamOnDecoder(Decoder):
    name = "dreamon"
    canvases: list[DreamOnCanvas]

    def __init__(self, query: Query, resizing: Resizing) -> None:
        # It was trained to write whole lines, line feed included. What is on the line stays pinned.
        pinned = query.hole.right_edge if query.place.line_end else []
        hole = replace(query.hole, right_edge=[], suffix=pinned + query.hole.suffix)
        super().__init__(replace(query, hole=hole))
        self._longest = max(LONGEST, 2 * len(hole.tokenise(query.original)))
        self.canvases = [
            DreamOnCanvas([None] * (len(hole.left_edge) + start), hole=hole, resizing=resizing)
            for start in STARTS[: max(1, query.budget.beams - 1)]
        ]
        self.placeholder = [*self.canvases[0].slots]
        self._resizing = resizing
        self._sources: dict[str, DreamOnCanvas] = {}

    def run(self, denoise: Denoiser, policy: Policy) -> Iterator[None]:
        vocabulary = self.query.hole.vocabulary
        allowed = vocabulary.writable | vocabulary.select(self._resizing)
        for active in unmask(denoise, self.canvases, policy, allowed):
            for canvas in active:
                canvas.resize()
                canvas.stopped |= canvas.expansions > 2 * self._longest
            if max(max(len(c.slots), c.expansions) for c in active) >= self._longest:
                allowed[self._resizing.expand] = False
            yield
        for canvas in self.canvases:
            text = canvas.first_line() if canvas.masks else canvas.fill()
            if text is not None:
                self._record(canvas, text)

    def hypotheses(self) -> list[Hypothesis]:
        return [self._hypothesis(fill) for fill in list(self.support) or [""]]

    def _hypothesis(self, fill: str) -> Hypothesis:
        commits = self._sources[fill].commits if fill in self._sources else []
        commits = sorted(commits, key=lambda commit: commit.position)
        return Hypothesis(
            fill,
            {"support": math.log(self.support[fill] + 1e-9)},
            fill in self.truncated,
            [commit.token for commit in commits],
            [commit.log_probability - commit.log_allowed for commit in commits],
        )

    def _record(self, canvas: DreamOnCanvas, text: str) -> None:
        fill = self.query.place.tidy(text.partition("\n")[0] if self.query.one_line else text)
        if canvas.masks or len(canvas.slots) >= self._longest:
            self.truncated.add(fill)
        self._sources.setdefault(fill, canvas)
        self.support[fill] += math.exp(canvas.log_probability / max(1, len(canvas.slots)))
