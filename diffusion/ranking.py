"""Weighing fills of different lengths against each other.

A fill's score is a weighted sum of signals. Each search has signals of its own and the weights,
which come from a softmax regression; docs/quality.md gives the method.
"""

import math
from collections.abc import Mapping, Sequence

from diffusion.api import Candidate
from diffusion.coherence import coherence
from diffusion.fitting import Place
from diffusion.sampler import Denoiser
from diffusion.search import Search

ROOM = 5

Signals = dict[str, dict[str, float]]
"""Each fill's signals, by name."""


def gather(search: Search, fills: Sequence[str], denoise: Denoiser | None) -> Signals:
    """Return the fills' signals, apart from those that need a pass if there is no denoiser."""
    place, names = search.place, search.names
    fewest_errors = min(map(search.errors, fills))
    signals = {}
    for fill in fills:
        line = place.line_start + fill
        stretch = line[-len(fill) - 4 :].strip()
        signals[fill] = {
            **search.signals(fill),
            **names.signals(fill),
            "syntax error": search.errors(fill) > fewest_errors,
            "seen elsewhere": len(fill) > 2 and stretch in place.prefix + place.suffix,
            "blank line": not line.strip() and not place.line_end,
            "stub": line.strip() in ("pass", "...", "return") and place.is_whole_body,
            "repeated line": place.repeats(fill),
            "coherence": 0.0,
            "ending": 0.0,
        }
    if denoise and "coherence" in search.weights:
        _examine(search, signals, denoise)
    return signals


def rank(signals: Signals, weights: Mapping[str, float], place: Place) -> list[Candidate]:
    scores = {
        fill: sum(weight * each[name] for name, weight in weights.items())
        for fill, each in signals.items()
    }
    best = max(scores.values())
    total = sum(math.exp(score - best) for score in scores.values())
    before = place.syntax.errors("")
    return [
        Candidate(
            fill,
            round(math.exp(scores[fill] - best) / total, 6),
            place.syntax.errors(fill) > before,
        )
        for fill in sorted(scores, key=lambda fill: -scores[fill])
    ]


def _examine(search: Search, signals: Signals, denoise: Denoiser) -> None:
    """Does each fill cohere at its own length, and does the line end there given room to go on?"""
    hole = search.hole
    sequences = [hole.tokenise(fill) for fill in signals]
    for each, score in zip(signals.values(), coherence(denoise, sequences), strict=True):
        each["coherence"] = max(score, -12)
    if "ending" in search.weights and not search.place.line_end and not hole.tail:
        rows = denoise([[*ids, *[None] * ROOM] for ids in sequences])[::ROOM]
        endings = rows[:, hole.vocabulary.line_feeds].logsumexp(dim=-1).tolist()
        for each, score in zip(signals.values(), endings, strict=True):
            each["ending"] = max(score, -8)
