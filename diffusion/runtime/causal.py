"""Predicting masks with a converted causal model, which reads the code below the cursor first.

[passages] [suffix] [separator] [prefix] [decoded tokens] [draft] | [masks] [pinned tokens]
                    causal, cached, not adapted                   | bidirectional, adapted
"""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from copy import copy
from itertools import takewhile
from threading import Event
from typing import NamedTuple, Self

import torch
from torch import Tensor

from diffusion.models.block_adapter import BLOCK_MASKS, PINNED_TOKENS
from diffusion.models.model import Model
from diffusion.models.vocabulary import Vocabulary
from diffusion.runtime.kv_cache import batches
from diffusion.runtime.prefix_cache import Block, PrefixCache
from diffusion.runtime.slots import Draft, Slots

PREFILL_TOKENS = 192
"""A context is prefilled in chunks, so that a cancelled request leaves its work to the next."""
MOST_STALE_ROWS = 160
"""Every pass attends over a cache's rows, so a new request leaves behind more than these."""
HEAD_ROWS = 128
CACHES_KEPT, PREDICTIONS_KEPT = 3, 32


class _Run(NamedTuple):
    """A run of masks, with the drafts that stand before it."""

    after: tuple[int, ...]
    """All the tokens before its masks. The last are the drafts."""
    drafts: int
    slots: tuple[int | None, ...]
    """Its block. A lone mask has none: the row before it predicts it, and it cannot end a fill."""


def predict_blocks(
    model: Model, cache: PrefixCache, blocks: Sequence[Block], stop: Event | None = None
) -> Tensor:
    """Return log-probabilities [masks, vocabulary], for each block's masks in turn."""
    paths, hidden = cache.forward([], blocks, stop)
    return _read_blocks(model, cache, blocks, paths, hidden)


def never_ending(rows: Tensor, end_token: int) -> Tensor:
    """Return log-probabilities given that the fill goes on."""
    end = torch.tensor([end_token], device=rows.device)
    return rows.index_fill(-1, end, -torch.inf).log_softmax(dim=-1)


def _read_blocks(
    model: Model,
    cache: PrefixCache,
    blocks: Sequence[Block],
    paths: Sequence[list[int]],
    hidden: Sequence[Tensor],
) -> Tensor:
    before, own = [], []
    for block, path, states in zip(blocks, paths, hidden, strict=True):
        masks = [index for index, slot in enumerate(block.slots) if slot is None]
        before.append(torch.cat([cache.hidden[path[-1:]], states])[masks])
        own.append(states[masks])
    return model.predict_shifted(torch.cat(before), torch.cat(own))


def stable_window(
    vocabulary: Vocabulary, prefix: list[int], suffix: list[int], tokens: int
) -> tuple[list[int], list[int]]:
    """Keep about so many tokens, cut at places that stay the same while someone types.

    The prefix starts at whichever line, of those that are about far enough up, has the least hash.
    That depends on the text alone, and holds for several lines of typing.
    """
    lines = [n for n, id_ in enumerate(prefix) if b"\n" in vocabulary.pieces[id_]]
    end = lines[-1] if lines and len(prefix) - lines[-1] < tokens // 4 else len(prefix)
    starts = [n for n in lines if 0.6 * tokens <= end - n <= 0.9 * tokens]
    farthest = max(0, end - int(0.9 * tokens))
    start = min(starts, key=lambda n: hash(tuple(prefix[n : n + 8])), default=farthest)
    return prefix[start if farthest else 0 :], suffix[: tokens // 4]


class CausalCaches:
    """The KV caches of the places that were last asked about, and their latest predictions."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._caches: list[PrefixCache] = []
        self.predictions = OrderedDict[_Run, Tensor]()

    def cache_for(self, tokens: Sequence[int]) -> PrefixCache:
        empty = PrefixCache(self._model)
        best = max(self._caches, key=lambda each: len(each.path(tokens)), default=empty)
        shared = len(best.path(tokens))
        # A cache that has little in common with these tokens is another place's, and is kept.
        others = [each for each in self._caches if each is not best or 2 * shared < len(tokens)]
        cache = best.pruned(tokens) if len(best) - shared > MOST_STALE_ROWS else best
        self._caches = [cache, *(each for each in others if each is not cache)][:CACHES_KEPT]
        return cache


class CausalContext:
    """Each run of masks in a canvas is a block, which follows all the tokens before it."""

    @torch.inference_mode()
    def __init__(
        self,
        model: Model,
        caches: CausalCaches,
        prefix: Sequence[int],
        suffix: Sequence[int],
        placeholder: Slots = (),
        stop: Event | None = None,
        front: Sequence[int] | None = None,
    ) -> None:
        """`front` is read before the prefix, in place of the lines below the cursor."""
        self._model, self._stop, self._predictions = model, stop, caches.predictions
        front = model.lines_below(suffix) if front is None else front
        self._before, self._after = [*front, *model.suffix_first(prefix, [])], list(suffix)
        self._caches, self._prefix, self._placeholder = caches, prefix, list(placeholder)
        self._cache, self.passes = caches.cache_for(self._before), 0
        # The last few tokens are left to the first pass, which computes them beside its masks.
        while (cached := len(self._cache.path(self._before))) < len(self._before) - BLOCK_MASKS * 4:
            self._cache.forward([self._before[: cached + PREFILL_TOKENS]], [], None)
            self.passes = 1
            if stop and stop.is_set():
                break

    @torch.inference_mode()
    def __call__(self, canvases: Sequence[Slots]) -> Tensor:
        """Return log-probabilities [masks, vocabulary], for each canvas's masks in turn."""
        found = [(canvas, run) for canvas in canvases for run in self._runs(canvas)]
        known = {run: self._predictions[run] for _, run in found if run in self._predictions}
        if unknown := list(dict.fromkeys(run for _, run in found if run not in known)):
            known |= self._predict(unknown)
        for run, rows in known.items():
            self._predictions[run] = rows
            self._predictions.move_to_end(run)
        while len(self._predictions) > PREDICTIONS_KEPT:
            self._predictions.popitem(last=False)
        end = self._model.conventions.end_token
        return torch.cat(
            [
                known[run] if end in canvas else never_ending(known[run], end)
                for canvas, run in found
            ]
        )

    def has_read(self, tokens: Sequence[int]) -> bool:
        """Tell whether the token after these can be predicted without a pass."""
        return len(self._cache.path([*self._before, *tokens])) == len(self._before) + len(tokens)

    def log_likelihoods(
        self, sequences: Sequence[Sequence[int]], skipped: Sequence[int] | None = None
    ) -> list[list[float]]:
        """Return each token's exact log-probability after the prefix, all in one pass.

        `skipped` says how many of each sequence's first tokens need none.
        """
        skipped = skipped or [0] * len(sequences)
        predictions = self.predictions([tokens[:-1] for tokens in sequences], skipped)
        return [
            rows[range(len(rows)), list(tokens[skip:])].tolist()
            for rows, tokens, skip in zip(predictions, sequences, skipped, strict=True)
        ]

    @torch.inference_mode()
    def predictions(
        self, sequences: Sequence[Sequence[int]], skipped: Sequence[int]
    ) -> Iterator[Tensor]:
        """For each sequence, predict its tokens after those that are skipped, and one more."""
        self.passes += 1
        whole = [[*self._before, *tokens] for tokens in sequences]
        paths = self._cache.forward(whole, [], self._stop).paths
        rows = [e[len(self._before) + skip - 1 :] for e, skip in zip(paths, skipped, strict=True)]
        # Each call of the head reads all of its weights, and each row of it takes memory.
        for batch in batches(rows, HEAD_ROWS):
            hidden = self._cache.hidden[[row for each in batch for row in each]]
            yield from self._model.predict_next(hidden).split([len(each) for each in batch])

    def prefix_alone(self, tokens: int) -> "CausalContext":
        """Return a context that has not read the suffix, and so cannot just copy it."""
        # Its start moves in steps, so that the next hole finds it cached.
        start = max(0, len(self._prefix) - tokens) // (tokens // 2) * (tokens // 2)
        return CausalContext(self._model, self._caches, self._prefix[start:], [], (), self._stop)

    def with_suffix(self, tokens: Sequence[int], count: int) -> list[int]:
        return [*tokens, *self._after[:count]]

    @torch.inference_mode()
    def review(self, positions: Sequence[int]) -> Tensor:
        """Return log-probabilities at these places in the placeholder, which has no masks."""
        tokens = [*self._before, *self._tokens(self._placeholder)]
        [path] = self._cache.forward([tokens], [], self._stop).paths
        rows = [path[len(self._before) + position - 1] for position in positions]
        return self._model.predict_next(self._cache.hidden[rows])

    def within(self, start: int, end: int, stop: Event | None) -> Self:
        """Return a context whose canvases replace only this part of the placeholder."""
        part, whole = copy(self), self._placeholder
        part._before = self._before + self._tokens(whole[:start])
        part._placeholder, part._after = whole[start:end], self._tokens(whole[end:]) + self._after
        part._stop, part.passes = stop, 0
        return part

    def _predict(self, runs: Sequence[_Run]) -> dict[_Run, Tensor]:
        model, cache, size = self._model, self._cache, len(self._cache)
        with_blocks = [run for run in runs if run.slots]
        blocks = [Block(run.after, run.slots) for run in with_blocks]
        paths, hidden = cache.forward([run.after for run in runs], blocks, self._stop)
        self.passes += bool(blocks) or len(cache) > size
        exact = [
            path[-run.drafts - 1 : -1 if run.slots else None]
            for run, path in zip(runs, paths, strict=False)
        ]
        parts: dict[_Run, list[Tensor]] = {run: [] for run in runs}
        if any(exact):
            rows = model.predict_next(cache.hidden[[row for each in exact for row in each]])
            rows[:, model.conventions.end_token] = -torch.inf
            for run, own in zip(runs, rows.split([len(each) for each in exact]), strict=True):
                parts[run].append(own)
        if blocks:
            rows = _read_blocks(model, cache, blocks, paths[len(runs) :], hidden)
            sizes = [run.slots.count(None) for run in with_blocks]
            for run, own in zip(with_blocks, rows.split(sizes), strict=True):
                parts[run].append(own)
        return {run: torch.cat(each) for run, each in parts.items()}

    def _runs(self, canvas: Slots) -> Iterator[_Run]:
        """An open block runs to the open mask that ends it, and any other to its last mask."""
        open_mask, start = self._model.conventions.open_mask, 0
        while None in canvas[start:]:
            earlier, start = start, canvas.index(None, start)
            size = len(list(takewhile(lambda slot: slot is None, canvas[start:])))
            if open_mask in canvas[start + BLOCK_MASKS : start + BLOCK_MASKS + 1]:
                size = BLOCK_MASKS
            pinned = (self._tokens(canvas[start + size :]) + self._after)[:PINNED_TOKENS]
            yield _Run(
                (*self._before, *self._tokens(canvas[:start])),
                sum(isinstance(slot, Draft) for slot in canvas[earlier:start]),
                (*canvas[start : start + size], *pinned) if size > 1 else (),
            )
            start += size

    def _tokens(self, slots: Slots) -> list[int]:
        open_mask = self._model.conventions.open_mask
        return [slot for slot in slots if slot is not None and slot != open_mask]
