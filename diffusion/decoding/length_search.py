"""Length search, for a model that fills exactly the masks that it is given.

It decodes one canvas of each length. A canvas of the wrong length is filled with confident
nonsense, so no one probability can decide between them: the ranker does.
"""

import math
from collections.abc import Iterator

from diffusion.api import Lines
from diffusion.decoding.decoder import Decoder, Hypothesis
from diffusion.decoding.query import Query
from diffusion.decoding.sampler import Denoiser, Policy, unmask
from diffusion.decoding.token_healing import HealingCanvas

ENTROPY_WEIGHT = 0.2
"""An unfinished canvas is expected to lose this share of the entropy that it has left."""
LENGTH_BONUS, SEVERAL_LINES_BONUS = 0.2, 0.4
"""Nats for each token. Any text loses some, which a long canvas should not be blamed for."""


class LengthSearch(Decoder):
    name = "length search"

    def __init__(self, query: Query) -> None:
        super().__init__(query)
        self._lines = _lines(query)
        hole = query.hole
        self.canvases = [hole.canvas(length) for length in sorted(self._lengths())]
        masks = [None] * (4 if query.place.line_end else 8)
        self.placeholder = [*hole.left_edge, *masks, *hole.right_edge]

    def run(self, denoise: Denoiser, policy: Policy) -> Iterator[None]:
        for active in unmask(denoise, self.canvases, policy, self.query.hole.vocabulary.writable):
            for canvas in active:
                if (fill := self._finished(canvas)) is not None:
                    self.support[fill] += self._weight(canvas)
                    canvas.stopped = True
            least = self._least_support()
            for canvas in active:
                canvas.stopped |= self._weight(canvas) < least
            yield

    def hypotheses(self) -> list[Hypothesis]:
        """Unless the length is forced, the empty fill is among them."""
        ranked = sorted(self.support, key=lambda fill: -self.support[fill])
        least = self._least_support()
        fills = [f for f in ranked[: self.query.budget.hypotheses] if self.support[f] >= least]
        if not self.query.request.length and "" not in fills:
            fills.append("")
        return [Hypothesis(fill, self._features(fill)) for fill in fills]

    def _lengths(self) -> set[int]:
        query, budget = self.query, self.query.budget
        if query.request.length is not None:
            return {query.request.length}
        if query.original:
            size = len(query.hole.tokenise(query.original))
            spread = max(1, min(4, 100 // size))
            return {max(1, size + change) for change in range(-spread, spread + 1)}
        to_line_end = budget.block if self._lines == "several" else budget.line
        planned = budget.inside if query.place.line_end else to_line_end
        # The budget's lengths allow for one edge token on each side.
        edges = query.hole.edge_tokens
        return {*range(1, edges + 1), *(length + max(0, edges - 2) for length in planned)}

    def _features(self, fill: str) -> dict[str, float]:
        length = max(1, len(self.query.hole.tokenise(fill)))
        alike = min(self.canvases, key=lambda canvas: abs(len(canvas.slots) - length))
        return {
            "support": math.log(self.support.get(fill, 0) + 0.02),
            "first-pass probability": alike.first_pass_probability,
            # Short canvases are confident whatever belongs in the hole; this evens that out.
            "log length": math.log(length),
        }

    def _finished(self, canvas: HealingCanvas) -> str | None:
        """Return the canvas's fill, as soon as nothing that is still masked can change it."""
        place, request = self.query.place, self.query.request
        if (text := canvas.fill()) is not None:
            forced = request.length and request.lines != "one"
            return place.tidy(text) if forced else place.fit(text, self._lines)
        if self._lines == "several" or (line := canvas.first_line()) is None:
            return None
        fill, errors = place.fit(line, "one"), place.syntax.errors
        return fill if self._lines == "one" or errors(fill) < max(1, errors("")) else None

    def _weight(self, canvas: HealingCanvas) -> float:
        bonus = SEVERAL_LINES_BONUS if self._lines == "several" else LENGTH_BONUS
        entropy = sum(draw.entropy for draw in canvas.guesses.values())
        expected = canvas.log_probability - ENTROPY_WEIGHT * entropy
        return math.exp((expected + bonus * len(canvas.slots)) / 2)

    def _least_support(self) -> float:
        best = max(map(self.support.__getitem__, self._well_formed()), default=0)
        return self.query.budget.pruning * best


def _lines(query: Query) -> Lines:
    request = query.request
    if request.length is not None and request.lines != "one":
        return "several"
    if query.one_line or query.place.line_end:
        return "one"
    return "several" if query.place.is_whole_body else request.lines
