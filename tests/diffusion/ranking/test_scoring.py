"""Pseudo-log-likelihood."""

import pytest
import torch

from diffusion.ranking.scoring import score_tokens


def test_each_token_is_scored_once_while_it_is_masked():
    table = torch.randn(9, 5, generator=torch.Generator().manual_seed(0)).log_softmax(-1)

    def by_position(canvases):
        return table[[i for canvas in canvases for i, slot in enumerate(canvas) if slot is None]]

    sequences = [[0, 1, 2, 3, 4, 3, 2], [], [4], [2, 2]]
    expected = [table[range(len(ids)), ids].sum().item() for ids in sequences]
    assert score_tokens(by_position, sequences) == pytest.approx(expected)
