"""Scoring given texts for a place.

A causal model gives the exact log-likelihood of a text and of the start of the suffix after it. A
masked model has none, and gives the pseudo-log-likelihood: the sum of each token's log-probability
with that token masked and most of the others in view.
"""

from collections.abc import Sequence

from diffusion.decoding.sampler import Denoiser
from diffusion.decoding.token_healing import Hole
from diffusion.runtime.causal import CausalContext
from diffusion.runtime.kv_cache import batches

STRIDE = 3
"""Masking every third token is close to the 30% on which ModernBERT was trained."""
SUFFIX_TOKENS = 24
"""How much of the suffix a causal model scores after each text."""


def score_texts(denoise: Denoiser, hole: Hole, texts: Sequence[str]) -> list[float]:
    """Score each text as the hole's fill."""
    return score_tokens(denoise, [hole.tokenise(text) for text in texts])


def score_tokens(denoise: Denoiser, sequences: Sequence[Sequence[int]]) -> list[float]:
    """Score each sequence as a canvas of its own length, in one forward pass if they fit."""
    if isinstance(denoise, CausalContext):
        whole = [denoise.with_suffix(tokens, SUFFIX_TOKENS) for tokens in sequences]
        return [sum(scores) for scores in denoise.log_likelihoods(whole)]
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
