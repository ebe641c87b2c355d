"""One reading of a selection by the model, and what small edits would gain against it."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import torch
from torch import Tensor

from diffusion.api import Edit
from diffusion.ranking.scoring import score_tokens
from diffusion.runtime.causal import CausalContext
from diffusion.tasks.job import Job
from diffusion.tasks.passage import STRIDES, Passage
from diffusion.text.units import shared_ends

BEFORE = {"low": 128, "medium": 224, "high": 512}
NEAR, FAR = 5, 32
"""How many tokens after an edit are scored: for all on the shortlist, and for the best of them."""
WORD_SURPRISE = 12.0
"""A name that is new to the model is far more surprising than this, and no more often wrong."""
USUAL_GAPS, USUAL_MEAN = 5.0, 0.7
"""A gain means more in code that the model predicts well. One fault should hardly lower that."""


class Splice(NamedTuple):
    """An edit as tokens that take the place of some of those that were read."""

    start: int
    stop: int
    tokens: list[int]


class Reading:
    def __init__(self, job: Job) -> None:
        self._job, passage = job, Passage(job, BEFORE[job.effort])
        causal = job.model.conventions.causal
        start = max(0, passage.tokens.start - 2)
        stop = min(len(passage.ids), passage.tokens.stop + (FAR if causal else 3))
        self.ids = passage.ids[start:stop]
        before = passage.ids[:start]
        if causal:
            # Its first token is at a line's start, so that the next request finds it cached.
            pieces, reach = job.model.vocabulary.pieces, max(0, start - BEFORE[job.effort])
            lines = (n for n in range(reach, start) if b"\n" in pieces[before[n]])
            self._context = job.prefill(before[reach and next(lines, reach) :], [], self.ids, [])
        else:
            self._context = passage.prefill(range(start, stop), self.ids)
        self.rows = self._predictions()
        """Log-probabilities [tokens, vocabulary]."""
        self.surprises: list[float] = (-self.rows[range(len(self.ids)), self.ids]).tolist()
        self._gaps: list[float] = (self.rows.amax(dim=-1) + torch.tensor(self.surprises)).tolist()
        own = self._gaps[: passage.tokens.stop - start]
        self._mean_surprise = fmean(min(gap, USUAL_GAPS) for gap in own) - USUAL_MEAN
        self.offsets = passage.characters[start : stop + 1]
        """Where each token starts, in characters from the selection's start."""

    def splice(self, edit: Edit) -> Splice | None:
        """Return None for an edit at the very end of a file, which nothing follows."""
        job, offsets = self._job, self.offsets
        start = bisect_left(offsets, offsets[max(0, bisect_right(offsets, edit.start) - 3)])
        stop = min(len(self.ids), bisect_left(offsets, edit.end) + 2)
        stop = bisect_left(offsets, offsets[stop])
        first, last = offsets[start], offsets[stop]
        before = job.prefix[first:] if first < 0 else ""
        after = job.text[edit.end : last] + job.suffix[: max(0, last - len(job.text))]
        text = before + job.text[max(0, first) : edit.start] + edit.text + after
        tokens = job.model.vocabulary.encode(text, composed=False)
        same, tail = shared_ends(self.ids[start:stop], tokens)
        found = Splice(start + same, stop - tail, tokens[same : len(tokens) - tail])
        return found if found.start < len(self.ids) and self._written(found, 1) else None

    def estimate(self, splice: Splice) -> dict[str, float]:
        """Return what this reading alone says of an edit."""
        start, stop, _ = splice
        old = sum(self.surprises[start:stop]) if splice.tokens else self.surprises[start]
        after = stop + (not splice.tokens and stop == start)
        return {
            "old surprise": min(old, WORD_SURPRISE),
            "more old surprise": max(0, old - WORD_SURPRISE),
            "mean surprise": self._mean_surprise,
            "first surprise": -self.rows[start, self._written(splice, 1)[0]].item(),
            "next surprise": min(sum(self._gaps[after : after + 2]), WORD_SURPRISE),
            "later surprise": min(
                max(self._gaps[after + 2 : after + 12], default=0), WORD_SURPRISE
            ),
        }

    def score(self, splices: Sequence[Splice], far: bool) -> list[dict[str, float]]:
        """Run the model on the edits. Only a causal one has more to say from `far` after them."""
        if not isinstance(self._context, CausalContext):
            return [{} if far else {"near gain": self._masked_gain(each)} for each in splices]
        skipped = [each.start + far * (len(each.tokens) + NEAR) for each in splices]
        texts = [self.ids[: e.start] + self._written(e, FAR if far else NEAR) for e in splices]
        skipped = [min(skip, len(text) - 1) for skip, text in zip(skipped, texts, strict=True)]
        found = []
        for (start, stop, tokens), scores in zip(
            splices, self._context.log_likelihoods(texts, skipped), strict=True
        ):
            if far:
                old = self.surprises[stop + NEAR : stop + FAR]
                found.append({"far gain": sum(old) + sum(scores[: len(old)])})
                continue
            new, left = -sum(scores[: len(tokens)]), -sum(scores[len(tokens) :])
            gain = sum(self.surprises[start : stop + NEAR]) - new - left
            found.append({"near gain": gain, "new surprise": new, "surprise left": left})
        return found

    def _predictions(self) -> Tensor:
        places = range(len(self.ids))
        if self._job.model.conventions.restores:
            return self._context.review(places).cpu()
        stride = min(STRIDES[self._job.effort], len(places))
        rows = torch.empty(len(places), len(self._job.model.vocabulary.pieces))
        for offset in range(stride):
            slots = [None if n % stride == offset else self.ids[n] for n in places]
            rows[offset::stride] = self._context([slots]).cpu()
        return rows

    def _masked_gain(self, splice: Splice) -> float:
        start, stop = max(0, splice.start - 2), min(len(self.ids), splice.stop + 2)
        new = self.ids[start : splice.start] + splice.tokens + self.ids[splice.stop : stop]
        window = self._context.within(start, stop, self._job.stop)
        before, after = score_tokens(window, [self.ids[start:stop], new])
        return after - before

    def _written(self, splice: Splice, following: int) -> list[int]:
        return splice.tokens + self.ids[splice.stop : splice.stop + following]
