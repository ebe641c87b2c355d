"""The objective against exact sums."""

import itertools
import math
import random
from functools import cache

import pytest

from diffusion.training.objective import corrupt

END = 9

LANGUAGE = {(0, 1, 1): 0.3, (1, 1, END): 0.25, (1, 0, 0): 0.2, (0, END, END): 0.15, (END,) * 3: 0.1}


@cache
def loss(word, masked, position, blur):
    """The cross-entropy of the true conditional, mixed with a share of noise."""
    fits = [w for w in LANGUAGE if all(w[i] == word[i] for i in range(3) if i not in masked)]
    probability = sum(LANGUAGE[w] for w in fits if w[position] == word[position])
    return -math.log((1 - blur) * probability / sum(map(LANGUAGE.get, fits)) + blur / 3)


def estimate(word, draws, blur):
    losses = (
        w * loss(word, tuple(masked), i, blur) for masked, each in draws for i, w in each.items()
    )
    return sum(losses) / len(draws)


def integral(word, rates, blur):
    """Sum over every pattern of masks, and over time with the schedule's weight."""
    total, slices = 0, 300
    for size in (1, 2, 3):
        for masked in itertools.combinations(range(3), size):
            shown = [i for i in range(3) if i not in masked]
            unknown = [i for i in masked if not any(word[j] == END and j < i for j in shown)]
            weighted = sum(rates[i] * loss(word, masked, i, blur) for i in unknown)
            for step in range(slices):
                # With t = u ** 4, the weight's dt / t is 4 du / u.
                u = (step + 0.5) / slices
                masking = [u ** (4 * rate) for rate in rates]
                pattern = math.prod(p if i in masked else 1 - p for i, p in enumerate(masking))
                total += pattern * weighted * 4 / u / slices
    return total


@pytest.mark.parametrize("rates", [(1, 1, 1), (1, 0.65, 0.42)])
@pytest.mark.parametrize("word", LANGUAGE)
def test_the_loss_is_the_bound_and_is_tight_for_true_conditionals(word, rates):
    rng = random.Random(0)
    draws = [corrupt(word, rates, END, rng) for _ in range(12000)]
    assert estimate(word, draws, 0) == pytest.approx(-math.log(LANGUAGE[word]), rel=0.04)
    assert estimate(word, draws, 0.4) == pytest.approx(integral(word, rates, 0.4), rel=0.04)
