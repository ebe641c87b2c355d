"""Ranking fills of any length by a weighted sum of their features."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from diffusion.decoding.decoder import Hypothesis


class Ranked(NamedTuple):
    hypothesis: Hypothesis
    share: float
    """Its part of the softmax over all the scores."""


def rank(hypotheses: Sequence[Hypothesis], weights: Mapping[str, float]) -> list[Ranked]:
    """Return the hypotheses best first. The weights come from the model's calibration."""
    scored = [
        (sum(weight * each.features[name] for name, weight in weights.items()), each)
        for each in hypotheses
    ]
    best = max(score for score, _ in scored)
    total = sum(math.exp(score - best) for score, _ in scored)
    scored.sort(key=lambda pair: -pair[0])
    return [Ranked(each, round(math.exp(score - best) / total, 6)) for score, each in scored]
