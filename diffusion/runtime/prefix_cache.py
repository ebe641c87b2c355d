"""The KV cache of a causal model: a tree of token sequences that share their common starts.

Keystrokes, later lines and the beams of a search all extend sequences that are cached already, and
only the new tokens are computed. Blocks of masks go through the network in the same pass.
"""

from collections.abc import Sequence
from concurrent.futures import CancelledError
from threading import Event
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from diffusion.models.model import Model
from diffusion.runtime.attention import Rotation

ROOT = -1
HEADROOM = 128
"""Rows by which the buffers grow."""


class Block(NamedTuple):
    """Rows that see each other and a cached sequence, and that the adapter applies to."""

    after: Sequence[int]
    slots: Sequence[int | None]


class Pass(NamedTuple):
    paths: list[list[int]]
    """For each sequence and then each block, the cache's row of each token of its sequence."""
    blocks: Sequence[Tensor]
    """Each block's hidden states."""


class PrefixCache:
    """It only grows, so requests that take turns can share one."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._children: dict[tuple[int, int], int] = {}
        """The row of a token, by its parent's row and its id."""
        self.keys = self.values = self.hidden = torch.empty(0)
        """Keys and values are [layers, heads, rows, head size], and hidden states [rows, width]."""

    def __len__(self) -> int:
        return len(self._children)

    def path(self, tokens: Sequence[int]) -> list[int]:
        """Return the rows of as many of the first tokens as are cached."""
        rows = [ROOT]
        for token in tokens:
            if (row := self._children.get((rows[-1], token))) is None:
                break
            rows.append(row)
        return rows[1:]

    def pruned(self, tokens: Sequence[int]) -> "PrefixCache":
        """Return a copy that holds only what is cached of one sequence."""
        copy, rows = PrefixCache(self.model), self.path(tokens)
        if rows:
            copy._append(self.keys[:, :, rows], self.values[:, :, rows], self.hidden[rows])
            copy._children = {(row - 1, tokens[row]): row for row in range(len(rows))}
        return copy

    def forward(
        self, sequences: Sequence[Sequence[int]], blocks: Sequence[Block], stop: Event | None
    ) -> Pass:
        """Cache the sequences, and those of the blocks, and compute the blocks: all in one pass."""
        cached, added = len(self), dict[tuple[int, int], int]()
        paths, positions = [], []
        for tokens in [*sequences, *(block.after for block in blocks)]:
            path = self.path(tokens)
            for token in tokens[len(path) :]:
                key = (path[-1] if path else ROOT), token
                if key not in added:
                    added[key] = cached + len(added)
                    positions.append(len(path))
                path.append(added[key])
            paths.append(path)
        positions += [len(each.after) + n for each in blocks for n in range(len(each.slots))]
        if not positions:
            return Pass(paths, [])

        sizes = [len(block.slots) for block in blocks]
        visible = _visibility(paths, sizes, cached, len(added))
        attention = _TreeAttention(self, positions, visible, stop)
        ids = [token for _, token in added]
        hidden = self.model.encode_blocks(ids, [block.slots for block in blocks], attention)
        if added:
            keys, values = (torch.stack(each)[:, :, : len(added)] for each in attention.computed)
            self._append(keys, values, hidden[: len(added)])
            self._children |= added
        return Pass(paths, hidden[len(added) :].split(sizes) if blocks else [])

    def _append(self, keys: Tensor, values: Tensor, hidden: Tensor) -> None:
        start, end = len(self), len(self) + len(hidden)
        if end > len(self.hidden):
            layers, heads, _, size = keys.shape
            old = self.keys, self.values, self.hidden
            shape = layers, heads, end + HEADROOM, size
            self.keys, self.values = keys.new_empty(shape), keys.new_empty(shape)
            self.hidden = hidden.new_empty(end + HEADROOM, hidden.shape[1])
            if start:
                self._write(0, old[0][:, :, :start], old[1][:, :, :start], old[2][:start])
        self._write(start, keys, values, hidden)

    def _write(self, start: int, keys: Tensor, values: Tensor, hidden: Tensor) -> None:
        rows = slice(start, start + len(hidden))
        self.keys[:, :, rows], self.values[:, :, rows] = keys.detach(), values.detach()
        self.hidden[rows] = hidden.detach()


def _visibility(paths: list[list[int]], sizes: list[int], cached: int, added: int) -> Tensor:
    """Return [new rows, cached and new rows]. The last paths are those of the blocks."""
    visible = torch.zeros(added + sum(sizes), cached + added + sum(sizes), dtype=torch.bool)
    for rows in map(torch.tensor, paths):
        new = rows[rows >= cached]
        # A parent's row always comes before its child's.
        visible[new[:, None] - cached, rows] = rows <= new[:, None]
    start = added
    for path, size in zip(paths[len(paths) - len(sizes) :], sizes, strict=True):
        visible[start : start + size, path] = True
        visible[start : start + size, cached + start : cached + start + size] = True
        start += size
    return visible


class _TreeAttention:
    def __init__(
        self, cache: PrefixCache, positions: list[int], visible: Tensor, stop: Event | None
    ) -> None:
        network, send = cache.model.network, cache.model.hardware.send
        self._cache, self._stop = cache, stop
        theta = network.reaches[0].theta
        self._rotate = Rotation(send(torch.tensor(positions)), theta, network.head_size)
        self._bias = torch.where(send(visible), 0.0, -torch.inf)
        self.computed: tuple[list[Tensor], list[Tensor]] = [], []
        """The new rows' rotated keys and their values, by layer."""

    def __call__(self, layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        if self._stop and self._stop.is_set():
            raise CancelledError
        heads, rows, size = queries.shape
        keys, cached = self._rotate(keys), len(self._cache)
        self.computed[0].append(keys)
        self.computed[1].append(values)
        if cached:
            keys = torch.cat([self._cache.keys[layer, :, :cached], keys], dim=1)
            values = torch.cat([self._cache.values[layer, :, :cached], values], dim=1)
        # The query heads that share a key head are laid end to end, as more rows.
        queries = self._rotate(queries).reshape(len(keys), -1, size)
        if len(self._bias) < queries.shape[1]:
            self._bias = self._bias.repeat(heads // len(keys), 1)
        mixed = scaled_dot_product_attention(queries[None], keys[None], values[None], self._bias)
        return mixed.reshape(heads, rows, size)
