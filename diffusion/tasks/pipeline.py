"""The pipeline that completion and rewrite share: prefill, decode, rank."""

from collections.abc import Iterator, Sequence
from threading import Event

from diffusion.api import Request
from diffusion.decoding.beam_search import BlockBeamSearch
from diffusion.decoding.choice import decoder_for
from diffusion.decoding.decoder import Hypothesis
from diffusion.decoding.query import Query, context_tokens
from diffusion.decoding.sampler import Policy
from diffusion.decoding.token_healing import Hole
from diffusion.ranking.features import with_features
from diffusion.runtime.line_cache import MARGIN, LineContext
from diffusion.runtime.runtime import Context, Runtime


class Pipeline:
    """Making one prefills the context. Its caller then takes the stages in turn."""

    def __init__(
        self,
        runtime: Runtime,
        request: Request,
        stop: Event | None = None,
        original: str = "",
        front: Sequence[int] | None = None,
    ) -> None:
        """Given the `front` of an earlier pipeline, a causal model can go on with its KV cache."""
        model = runtime.model
        self.decoder = decoder_for(model, Query.of(model, request, original))
        self.query = self.decoder.query
        self.calibration = model.calibration.decoders[self.decoder.name]
        below = model.lines_below(self.query.hole.suffix)
        self.front = [*self.query.passages, *below] if front is None else front
        self.context = self._prefill(runtime, stop)

    def decode(self, policy: Policy) -> Iterator[None]:
        """Yield after each forward pass."""
        return self.decoder.run(self.context, policy)

    def with_features(self, hypotheses: Sequence[Hypothesis], score: bool) -> list[Hypothesis]:
        """To `score` them takes a forward pass, which a lone hypothesis is never given."""
        denoise = self.context if score and len(hypotheses) > 1 else None
        return with_features(self.query, hypotheses, denoise, self.calibration.weights)

    def _prefill(self, runtime: Runtime, stop: Event | None) -> Context | LineContext:
        model, request, place = runtime.model, self.query.request, self.query.place
        if request.automatic and model.frozen and self.decoder.name == BlockBeamSearch.name:
            tokens = context_tokens(model, request)
            wide = Hole.between(model.vocabulary, place.prefix, place.suffix, tokens + MARGIN)
            if line := runtime.lines.context(
                wide.prefix, wide.left_edge, wide.suffix, tokens, stop
            ):
                return line
        hole = self.query.hole
        return runtime.prefill(hole.prefix, hole.suffix, self.decoder.placeholder, stop, self.front)
