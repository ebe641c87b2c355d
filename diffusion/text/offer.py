"""From ranked fills to what a caller is offered: text to insert, and edits for an editor."""

from collections.abc import Sequence
from typing import NamedTuple

from diffusion.api import Candidate, Request, Suggestion
from diffusion.text.place import Place

MOST_SUGGESTIONS = 5


class Fill(NamedTuple):
    """The model's text for a place, before its brackets are made sound."""

    text: str
    share: float
    truncated: bool = False


class Offer(NamedTuple):
    """The fields of a `Reply` that hold text."""

    fill: str
    confident_prefix: str
    suggestions: list[Suggestion]
    candidates: list[Candidate]

    @classmethod
    def of(
        cls, request: Request, place: Place, ranked: Sequence[Fill], confident_prefix: str
    ) -> "Offer":
        brackets, errors = place.brackets, place.syntax.errors
        candidates: dict[str, Candidate] = {}
        for each in ranked:
            text = brackets.suggestion(each.text, plain=True).text
            first = candidates.setdefault(text, Candidate(text, 0, False, each.truncated))
            score, broken = round(first.score + each.share, 6), errors(text) > errors("")
            candidates[text] = Candidate(text, score, broken, first.truncated)

        fills = [confident_prefix] if request.automatic else [each.text for each in ranked]
        best, *others = (brackets.suggestion(fill, request.plain) for fill in fills)
        sound = [s for s in others if s.text and errors(s.text, s.replaces) <= errors("")]
        # If the best fill is none at all, the others are not alternatives to anything.
        suggestions = list(dict.fromkeys([best, *sound]))[:MOST_SUGGESTIONS] if best.text else []
        prefix = brackets.suggestion(confident_prefix, plain=True).text
        fill = prefix if request.automatic else next(iter(candidates))
        return cls(fill, prefix, suggestions, list(candidates.values()))
