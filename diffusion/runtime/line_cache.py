"""A KV cache that outlasts keystrokes: it holds every line but the cursor's.

The cursor's line joins the canvas, so what is cached never depends on what was typed, and an answer
is the same whether or not the cache was warm. Recent forward passes are cached too. While a word is
typed the model's input does not change (see token healing), so most keystrokes need no new pass.
"""

from collections import OrderedDict
from collections.abc import Sequence
from functools import lru_cache
from threading import Event

from torch import Tensor

from diffusion.models.model import OPEN_MASKS, Model
from diffusion.models.vocabulary import window
from diffusion.runtime.cuda_graphs import CudaGraphs
from diffusion.runtime.kv_cache import FrozenContext, SharedStart
from diffusion.runtime.slots import Slots

LONGEST_SIDE = 40
"""With more tokens than this on either side of the cursor, a line costs more than it saves."""
MARGIN = 4 * LONGEST_SIDE
CONTEXTS_KEPT, PASSES_KEPT = 2, 16

Passes = OrderedDict[tuple[SharedStart, tuple[Slots, ...]], tuple[Tensor, SharedStart]]
"""The inputs and outputs of forward passes, the least recently used first."""


class LineContext:
    """A denoiser that puts each canvas between the tokens to its left and right on the line."""

    def __init__(
        self, frozen: FrozenContext, cached: Passes, left: list[int], right: list[int]
    ) -> None:
        self._frozen, self._cached, self._left, self._right = frozen, cached, left, right

    @property
    def passes(self) -> int:
        return self._frozen.passes

    def __call__(self, canvases: Sequence[Slots]) -> Tensor:
        frozen, cached = self._frozen, self._cached
        lines = tuple((*self._left, *canvas, *self._right) for canvas in canvases)
        key = frozen.start, lines
        if key not in cached:
            cached[key] = frozen(lines), frozen.start
        cached.move_to_end(key)
        if len(cached) > PASSES_KEPT:
            cached.popitem(last=False)
        predictions, frozen.start = cached[key]
        return predictions


class LineCache:
    """The contexts of the lines that were last typed on."""

    def __init__(self, model: Model, graphs: CudaGraphs | None = None) -> None:
        self._model, self._graphs = model, graphs
        block = [*[None] * (OPEN_MASKS - 1), model.conventions.open_mask]
        self._placeholder = [*model.vocabulary.encode("\n"), *block]
        self._prefill = lru_cache(CONTEXTS_KEPT)(self._prefill_now)

    def context(
        self, prefix: list[int], edge: list[int], suffix: list[int], tokens: int, stop: Event | None
    ) -> LineContext | None:
        """Return a denoiser that reads so many `tokens`, unless the cursor's line is too long.

        The prefix and suffix must hold `MARGIN` more. `edge` is what token healing has taken from
        the end of the prefix.
        """
        pieces = self._model.vocabulary.pieces
        before = [pieces[id_] for id_ in prefix + edge]
        start = max((index for index, each in enumerate(before) if b"\n" in each), default=0)
        while start and before[start - 1].isspace():
            start -= 1
        start = min(start, len(prefix))
        after = [pieces[id_] for id_ in suffix]
        end = next((index for index, each in enumerate(after) if b"\n" in each), len(after))
        if max(len(before) - start, end) > LONGEST_SIDE:
            return None
        above, below = window(prefix[:start], suffix[end:], tokens)
        misses = self._prefill.cache_info().misses
        whole, cached = self._prefill(tuple(above), tuple(below))
        frozen = whole.within(0, len(self._placeholder), stop)
        frozen.passes = self._prefill.cache_info().misses - misses
        return LineContext(frozen, cached, prefix[start:], suffix[:end])

    def _prefill_now(
        self, above: Sequence[int], below: Sequence[int]
    ) -> tuple[FrozenContext, Passes]:
        # The next keystroke cancels this request, but needs this context. So nothing stops it.
        return FrozenContext(
            self._model, above, below, self._placeholder, None, self._graphs
        ), Passes()
