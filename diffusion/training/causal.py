"""Converting a causal model: each example is one passage, with many blocks of masks along it.

The passage is prefilled once, with no gradient. Each block stands in a hole such as people make,
and sees only the text before it and the few tokens that are pinned behind it.
"""

import random
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

import torch

from diffusion.models.block_adapter import BLOCK_MASKS, PINNED_TOKENS
from diffusion.models.model import Model
from diffusion.runtime.causal import predict_blocks
from diffusion.runtime.prefix_cache import Block, PrefixCache
from diffusion.text.source import Source, draw_source
from diffusion.training.objective import RATE_DECAY, Loss, corrupt

ABOVE_TOKENS, BODY_TOKENS, BELOW_TOKENS = 48, 176, 32
"""Holes are cut in the body. The rest is only context."""
BLOCKS, BLOCKS_PER_PASS = 64, 16
FULLY_MASKED = 0.6
"""So large a share of the blocks is drawn fully masked, which is how decoding meets most."""
SOFT_SHARE = 0.5
"""The share of a token's loss that is taken against the base model's own prediction of it, made
with all the earlier tokens in view. That is less noisy than the one token that the text has."""
RATES = [RATE_DECAY**position for position in range(BLOCK_MASKS)]


@dataclass(frozen=True)
class Target:
    """What one mask should predict."""

    token: int
    weight: float
    position: int
    """Its place in the passage, whose causal prediction there is a second, softer target."""


@dataclass(frozen=True)
class Example:
    ids: list[int]
    blocks: list[Block]
    targets: list[list[Target]]
    """For each block, one for each of its masks."""
    tokens: int
    """How many tokens, ends included, the weighted sum of cross-entropies is a bound for."""


def draw(model: Model, sources: Sequence[Source], rng: random.Random, unbiased: bool) -> Example:
    vocabulary, end = model.vocabulary, model.conventions.end_token
    source = draw_source(sources, rng)
    start = rng.choice(source.code_lines[: max(1, len(source.code_lines) - 12)])[0]
    ids = vocabulary.encode(source.text[start : start + 3000])
    size = min(ABOVE_TOKENS + BODY_TOKENS, len(ids))
    pieces = [vocabulary.pieces[id_] for id_ in ids]
    below = next((n for n in range(size, len(ids)) if b"\n" in pieces[n]), len(ids))
    tokens = model.suffix_first(ids[:size], ids[below : below + BELOW_TOKENS])
    offset = len(tokens) - size

    blocks, targets, bounded = list[Block](), [], 0
    while len(blocks) < BLOCKS:
        first = rng.randrange(min(ABOVE_TOKENS, size // 2), size)
        stop, after = _hole(pieces, first, rng)
        pinned = vocabulary.encode(after.decode(errors="ignore"))[:PINNED_TOKENS]
        for at in range(first + rng.randrange(BLOCK_MASKS), min(stop + 1, size), BLOCK_MASKS):
            truth = [*ids[at:stop], *[end] * BLOCK_MASKS][:BLOCK_MASKS]
            masked, weights = corrupt(
                truth, RATES, end, rng, fully=not unbiased and rng.random() < FULLY_MASKED
            )
            # As in decoding, what is revealed before the first mask joins the context.
            shift = min(masked)
            slots = [None if n in masked else truth[n] for n in range(shift, BLOCK_MASKS)]
            slots += [None] * shift
            blocks.append(Block([*tokens[: offset + at], *truth[:shift]], [*slots, *pinned]))
            targets.append(list(_targets(slots, truth, weights, shift, offset + at)))
            bounded += min(BLOCK_MASKS, stop - at + 1)
    return Example([*tokens, *ids[size : size + BLOCK_MASKS]], blocks, targets, bounded)


def losses(model: Model, example: Example) -> Iterator[Loss]:
    cache, device = PrefixCache(model), model.hardware.device
    with torch.no_grad():
        [path] = cache.forward([example.ids], [], None).paths
    for start in range(0, len(example.blocks), BLOCKS_PER_PASS):
        part = slice(start, start + BLOCKS_PER_PASS)
        targets = [target for each in example.targets[part] for target in each]
        tokens = torch.tensor([each.token for each in targets], device=device)
        weights = torch.tensor([each.weight for each in targets], device=device)
        predictions = predict_blocks(model, cache, example.blocks[part])
        hard = -predictions[range(len(targets)), tokens]
        with torch.no_grad():
            rows = [path[min(each.position, len(path)) - 1] for each in targets]
            teacher = model.predict_next(cache.hidden[rows]).exp()
        soft = torch.where(
            tokens == model.conventions.end_token, hard, -(teacher * predictions).sum(-1)
        )
        yield Loss(torch.lerp(hard, soft, SOFT_SHARE) @ weights, (hard @ weights).item())


def _targets(
    slots: list[int | None], truth: list[int], weights: dict[int, float], shift: int, start: int
) -> Iterator[Target]:
    for index, slot in enumerate(slots, shift):
        if slot is None:
            yield Target(truth[min(index, len(truth) - 1)], weights.get(index, 0.0), start + index)


def _hole(pieces: Sequence[bytes], first: int, rng: random.Random) -> tuple[int, bytes]:
    """Return the token before which a hole ends, and the text that follows it."""
    breaks = [n for n in range(first, len(pieces)) if pieces[n].startswith(b"\n")]
    [shape] = rng.choices(("lines", "new lines", "span"), (45, 25, 30))
    if shape == "span" or not breaks:
        # It may end inside a token, which the fill then has to reach into.
        ends = list(accumulate(map(len, pieces[first:]), initial=0))
        length = min(int(rng.expovariate(1 / 28)), ends[-1])
        count = bisect_left(ends, length)
        length = ends[count] if rng.random() < 0.5 else length
        return first + count, b"".join(pieces[first : first + count + 8])[length:]
    [lines] = rng.choices((1, 2, 3, 5, 12), (58, 20, 11, 6, 5))
    stop = breaks[:lines][-1]
    # Below code that is being written for the first time stands something unrelated, or nothing.
    following = rng.choice(breaks) if shape == "new lines" else stop
    last = shape == "new lines" and rng.random() < 0.15
    return stop, b"\n" if last else b"".join(pieces[following : following + 8])
