"""A loaded model with the caches that outlast a request."""

from collections.abc import Sequence
from threading import Event

from diffusion.models.model import Model
from diffusion.runtime.causal import CausalCaches, CausalContext
from diffusion.runtime.cuda_graphs import CudaGraphs
from diffusion.runtime.kv_cache import ExactContext, FrozenContext
from diffusion.runtime.line_cache import LineCache
from diffusion.runtime.slots import Slots

Context = ExactContext | CausalContext


class Runtime:
    def __init__(self, model: Model) -> None:
        self.model = model
        # Fixed shapes waste rows, which pays only where a graph can replay them.
        self.graphs = CudaGraphs(model) if model.hardware.device.type == "cuda" else None
        self.lines = LineCache(model, self.graphs)
        self._causal, self._aside = CausalCaches(model), CausalCaches(model)

    def prefill(
        self,
        prefix: Sequence[int],
        suffix: Sequence[int],
        placeholder: Slots,
        stop: Event | None = None,
        front: Sequence[int] | None = None,
        aside: bool = False,
    ) -> Context:
        """Return a denoiser for canvases that stand between the prefix and the suffix.

        Work `aside` does not push the typist's places out of the cache.
        """
        if self.model.conventions.causal:
            caches = self._aside if aside else self._causal
            return CausalContext(self.model, caches, prefix, suffix, placeholder, stop, front)
        if self.model.frozen:
            return FrozenContext(self.model, prefix, suffix, placeholder, stop, self.graphs)
        return ExactContext(self.model, prefix, suffix, placeholder, stop)
