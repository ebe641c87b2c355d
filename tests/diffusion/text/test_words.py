"""The prefix on which several fills agree."""

import pytest

from diffusion.text.words import agreed_prefix


@pytest.mark.parametrize(
    ("shares", "prefix"),
    [
        ({"total = 0": 0.95, "x": 0.05}, "total = 0"),
        ({"total = 0": 0.6, "total = []": 0.4}, "total ="),
        ({"total = 0": 0.6, "totals = 0": 0.4}, ""),
        ({"नमस्ते x": 0.6, "नमस्कार x": 0.4}, ""),
        ({"": 0.95, "x": 0.05}, ""),
    ],
)
def test_the_agreed_prefix_is_whole_words_that_a_quorum_shares(shares, prefix):
    assert agreed_prefix(list(shares.items()), 0.94) == prefix
