"""Predicting the masks of canvases between a prefix and a suffix, with or without a KV cache."""

import copy
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from itertools import takewhile
from threading import Event
from typing import Self, TypeVar

import torch
from torch import Tensor

from diffusion.models.model import Attend, Model
from diffusion.runtime.attention import KVCache, Layers, PackedAttention, WholeAttention
from diffusion.runtime.cuda_graphs import CudaGraphs
from diffusion.runtime.slots import Slots

Canvas = TypeVar("Canvas", bound=Slots)

LIVE_TOKENS = 8
"""So many of the tokens before a canvas's first mask are always computed afresh."""
PACKED_ROWS = 1024
"""Packed canvases take memory with the square of their rows, so more than these go in batches."""


def batches(canvases: Sequence[Canvas], rows: int | None = None) -> Iterator[list[Canvas]]:
    """Group canvases in their order. One that is too long for a batch is alone in its own."""
    batch: list[Canvas] = []
    for canvas in canvases:
        if batch and sum(map(len, batch)) + len(canvas) > (rows or PACKED_ROWS):
            yield batch
            batch = []
        batch.append(canvas)
    if batch:
        yield batch


class ExactContext:
    """Recomputes the whole sequence for every canvas. It is the reference for `FrozenContext`.

    A model with shifted logits predicts each position from the row before it. For such a model the
    prefix's last token stands before each canvas, and is computed with it.
    """

    def __init__(
        self,
        model: Model,
        prefix: Sequence[int],
        suffix: Sequence[int],
        placeholder: Slots = (),
        stop: Event | None = None,
    ) -> None:
        self._model, self._stop, self._shift = model, stop, model.conventions.shift
        before = model.framed(prefix)
        split = len(before) - self._shift
        self._before, self._shifted = before[:split], before[split:]
        self._after = [*suffix, *model.conventions.closing]
        self._placeholder = self._ids(placeholder)
        self.passes = 0

    @torch.inference_mode()
    def __call__(self, canvases: Sequence[Slots]) -> Tensor:
        """Return log-probabilities [masks, vocabulary], for each canvas's masks in turn."""
        inputs = [self._ids(canvas) for canvas in canvases]
        slots = [slot for canvas in canvases for slot in (*self._shifted, *canvas)]
        ids = [id_ for each in inputs for id_ in each]
        masked = [(row - self._shift, ids[row]) for row, slot in enumerate(slots) if slot is None]
        rows, masks = self._model.hardware.send(torch.tensor(masked).T)
        return self._model.predict(self._encode(inputs)[rows], masks)

    @torch.inference_mode()
    def review(self, positions: Sequence[int]) -> Tensor:
        """Return log-probabilities at these places in the placeholder, masked or not."""
        ids = [self._placeholder[position + self._shift] for position in positions]
        rows, seen = self._model.hardware.send(torch.tensor([positions, ids]))
        return self._model.predict(self._encode([self._placeholder])[rows], seen)

    def within(self, start: int, end: int, stop: Event | None) -> Self:
        """Return a context whose canvases replace only this part of the placeholder."""
        part, whole = copy.copy(self), self._placeholder
        part._before = self._before + whole[:start]
        part._placeholder = whole[start : end + self._shift]
        part._shifted = part._placeholder[: self._shift]
        part._after = whole[end + self._shift :] + self._after
        part._stop, part.passes = stop, 0
        return part

    def _ids(self, canvas: Slots) -> list[int]:
        conventions = self._model.conventions
        mask = conventions.open_mask if conventions.open_mask in canvas else conventions.mask
        return [*self._shifted, *(mask if slot is None else slot for slot in canvas)]

    def _encode(self, canvases: list[list[int]]) -> Tensor:
        self.passes += 1
        start = len(self._before)
        return torch.cat([self._prefill(each)[0][start : start + len(each)] for each in canvases])

    def _prefill(self, canvas: list[int]) -> tuple[Tensor, WholeAttention]:
        ids = [*self._before, *canvas, *self._after]
        attention = WholeAttention(self._model, len(ids))
        return self._run(ids, attention), attention

    def _run(self, ids: list[int], attention: Attend) -> Tensor:
        def attend(layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
            # A pass can take seconds on a CPU, and the next keystroke's request is waiting.
            if self._stop and self._stop.is_set():
                raise CancelledError
            return attention(layer, queries, keys, values)

        return self._model.encode(self._model.hardware.send(torch.tensor(ids)), attend)


@dataclass(frozen=True, eq=False)
class SharedStart:
    """Tokens that beams begin with, as the pass that froze them computed them."""

    ids: list[int]
    layers: Layers


NO_SHARED_START = SharedStart([], [])


class FrozenContext(ExactContext):
    """Prefills a KV cache once, around a placeholder, and from then on computes only canvases.

    A long start on which all the canvases agree is frozen in its turn, so that the time for a fill
    grows with its length and not with the square of it.
    """

    @torch.inference_mode()
    def __init__(
        self,
        model: Model,
        prefix: Sequence[int],
        suffix: Sequence[int],
        placeholder: Slots,
        stop: Event | None = None,
        graphs: CudaGraphs | None = None,
    ) -> None:
        super().__init__(model, prefix, suffix, placeholder, stop)
        self._graphs = graphs
        self._hidden, attention = self._prefill(self._placeholder)
        self._open(attention.layers)
        self.passes = 1

    def within(self, start: int, end: int, stop: Event | None) -> Self:
        part = super().within(start, end, stop)
        part._open(self._cache.layers)
        return part

    def _open(self, layers: Layers) -> None:
        self._cache = KVCache(layers, len(self._before), len(self._before) + len(self._placeholder))
        self.start = NO_SHARED_START

    def _encode(self, canvases: list[list[int]]) -> Tensor:
        if canvases == [self._placeholder]:
            return self._hidden[self._cache.start : self._cache.end]
        self.passes += 1
        if self._graphs and self._graphs.fits(self._cache, sum(map(len, canvases))):
            return self._graphs(self._cache, canvases)
        common = self._common_start(canvases)
        start = self.start if common[: len(self.start.ids)] == self.start.ids else NO_SHARED_START
        frozen = len(start.ids)
        hidden: list[Tensor] = []
        for batch in batches([canvas[frozen:] for canvas in canvases]):
            lengths = list(map(len, batch))
            attention = PackedAttention(self._model.network, self._cache, start.layers, lengths)
            hidden += self._run([id_ for each in batch for id_ in each], attention).split(lengths)
        if len(common) - frozen >= LIVE_TOKENS:
            self.start = SharedStart(common, attention.first_rows(len(common)))
        unused = hidden[0].new_zeros(frozen, hidden[0].shape[1])
        return torch.cat([part for each in hidden for part in (unused, each)])

    def _common_start(self, canvases: list[list[int]]) -> list[int]:
        """Return the tokens that all the beams start with, less the live ones."""
        open_mask = self._model.conventions.open_mask
        if not all(open_mask in canvas for canvas in canvases):
            return []
        columns = zip(*canvases, strict=False)
        shared = takewhile(lambda ids: len(set(ids)) == 1 and ids[0] != open_mask, columns)
        return [ids[0] for ids in shared][:-LIVE_TOKENS]
