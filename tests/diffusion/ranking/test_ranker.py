"""Ranking by a weighted sum of features."""

import math

import pytest

from diffusion.decoding.decoder import Hypothesis
from diffusion.ranking.ranker import rank


def ranked(weights, **features):
    hypotheses = [Hypothesis(text, each) for text, each in features.items()]
    return [(each.hypothesis.text, each.share) for each in rank(hypotheses, weights)]


def test_shares_are_the_softmax_of_the_weighted_features():
    features = {"a": {"x": 0, "y": 0}, "b": {"x": 1, "y": 0}, "c": {"x": 1, "y": 1}}
    assert ranked({"x": math.log(6), "y": -math.log(2)}, **features) == [
        ("b", 0.6),
        ("c", 0.3),
        ("a", 0.1),
    ]


def test_a_tie_keeps_the_decoders_order_and_a_feature_without_a_weight_is_ignored():
    assert ranked({"x": 1}, b={"x": 1, "y": 0}, a={"x": 1, "y": 9}) == [("b", 0.5), ("a", 0.5)]


@pytest.mark.parametrize("offset", [-1e6, 1e6])
def test_extreme_scores_do_not_overflow(offset):
    assert ranked({"x": 1}, a={"x": offset - 1e3}, b={"x": offset}) == [("b", 1), ("a", 0)]
