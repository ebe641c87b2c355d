"""How well tokens fit where they stand: each one's log-probability given most of the others."""

from collections.abc import Sequence

from diffusion.context import batches
from diffusion.sampler import Denoiser

STRIDE = 3
"""Masking every third token is close to the 30% on which ModernBERT was trained."""


def coherence(denoise: Denoiser, sequences: Sequence[Sequence[int]]) -> list[float]:
    """Score each sequence at its own length, in one pass unless they are long."""
    canvases, owners, hidden = [], [], list[int]()
    for number, ids in enumerate(sequences):
        for offset in range(min(STRIDE, len(ids))):
            canvases.append([None if i % STRIDE == offset else id_ for i, id_ in enumerate(ids)])
            hidden += ids[offset::STRIDE]
        owners += [number] * len(ids)
    totals = [0.0] * len(sequences)
    scores: list[float] = []
    for batch in batches(canvases):
        rows = denoise(batch)
        scores += rows[range(len(rows)), hidden[len(scores) :][: len(rows)]].tolist()
    for owner, score in zip(owners, scores, strict=True):
        totals[owner] += score
    return totals
