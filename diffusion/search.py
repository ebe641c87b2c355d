"""What the two ways of finding a fill's length have in common."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, takewhile

from diffusion.agreement import words
from diffusion.api import Candidate, Request
from diffusion.budget import budget_for
from diffusion.fitting import Place
from diffusion.hole import Hole, HoleCanvas
from diffusion.names import Names
from diffusion.sampler import Denoiser, Policy

SHORTEST_LEAD = 3
SUREST, SURE, EASING = 0.8, 0.45, 0.03
"""The shortest lead needs the first probability. A longer one saves more, so each character eases
that by the third, down to the second."""


class Search(ABC):
    canvases: Sequence[HoleCanvas]
    placeholder: Sequence[int | None]
    """What stands in the hole while the context is read."""
    weights: Mapping[str, float]
    """The weight of each signal that ranks the fills; see `ranking`."""

    def __init__(self, request: Request, place: Place, hole: Hole, original: str) -> None:
        """`original` is the text that a rewrite has taken out of the hole, if any."""
        self.request, self.place, self.hole, self.original = request, place, hole, original
        self.names = Names(place, hole.vocabulary)
        self.budget = budget_for(request)
        self.votes: dict[str, float] = defaultdict(float)
        self.unfinished: set[str] = set()
        """The fills that a limit cut short."""

    @abstractmethod
    def run(self, denoise: Denoiser, policy: Policy) -> Iterator[None]:
        """Gather votes for fills, and yield after each pass."""

    @abstractmethod
    def finalists(self) -> list[str]:
        """Return the fills worth scoring."""

    @abstractmethod
    def signals(self, fill: str) -> dict[str, float]:
        """Return what the search itself has learned about a fill."""

    @abstractmethod
    def lead(self, candidates: Sequence[Candidate]) -> str:
        """Return the leading words of the best candidate that are sure."""

    def sure_lead(self, tokens: Sequence[int], chances: Sequence[float], best: str) -> str:
        """Return the best fill's sure words. `chances` are the tokens' log-probabilities."""
        spell, found = self.hole.vocabulary.spell, [(0.0, "")]
        for count, total in enumerate(accumulate(chances[: len(tokens)]), 1):
            if total < math.log(SURE):
                break
            text = spell(tokens[:count])[len(spell(self.hole.head)) :].decode(errors="ignore")
            pairs = zip(words(self.place.tidy(text, whole=False)), words(best), strict=False)
            lead = "".join(word for word, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
            if count == len(tokens) and text.startswith(best):
                # The last token reaches into the suffix.
                lead = best
            spare = len(lead.strip()) - SHORTEST_LEAD
            if spare >= 0 and math.exp(total) >= SUREST - EASING * spare:
                # A doubtful sign at the end would risk the whole lead for one character more.
                found.append((math.exp(total / 2) * len(lead.rstrip()), lead.rstrip()))
        return max(found)[1]

    def errors(self, fill: str) -> int:
        """Count the syntax errors. A completion may take in closers, and a rewrite may not."""
        replaces = 0 if self.original else self.place.brackets.taken_in(fill)
        return self.place.syntax.errors(fill, replaces)

    def soundest(self) -> list[str]:
        """Return the new fills that parse as well as any. Only these may rule others out."""
        fewest = min(map(self.errors, ["", *self.votes]))
        return [
            fill
            for fill in self.votes
            if fill.strip() not in ("", self.original) and self.errors(fill) == fewest
        ]
