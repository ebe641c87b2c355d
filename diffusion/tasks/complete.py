"""Completion: fill the place at a cursor."""

import time
from collections.abc import Generator
from threading import Event

from diffusion.api import Reply, Request
from diffusion.decoding.decoder import Decoder
from diffusion.decoding.guide import sources
from diffusion.decoding.sampler import Policy
from diffusion.decoding.token_healing import HealingCanvas
from diffusion.errors import MezzoError
from diffusion.events import CanvasTrace, Partial, TokenTrace
from diffusion.ranking.confidence import confident_prefix
from diffusion.ranking.ranker import rank
from diffusion.runtime.runtime import Runtime
from diffusion.tasks.pipeline import Pipeline
from diffusion.text.offer import Fill, Offer


def complete(
    runtime: Runtime, request: Request, stop: Event | None
) -> Generator[Partial, None, Reply]:
    started = time.monotonic()
    deadline = None if request.seconds is None else started + request.seconds
    policy = Policy(
        steps=request.steps, deadline=deadline, temperature=request.temperature, seed=request.seed
    )
    pipeline = Pipeline(runtime, request, stop)
    decoder, query, hole = pipeline.decoder, pipeline.query, pipeline.query.hole
    yield _partial(decoder)
    for _ in pipeline.decode(policy):
        yield _partial(decoder)

    if not (hypotheses := decoder.hypotheses()):
        raise MezzoError(
            f"a length of {request.length} could not hold the text at the cursor; "
            f"give more than {hole.edge_tokens}"
        )
    in_time = deadline is None or time.monotonic() <= deadline
    ranked = rank(pipeline.with_features(hypotheses, in_time), pipeline.calibration.weights)
    prefix = confident_prefix(query, ranked, pipeline.calibration)
    fills = [Fill(each.text, share, each.truncated) for each, share in ranked]
    offer = Offer.of(request, query.editor_place, fills, prefix)
    return Reply(
        model=runtime.model.name,
        **offer._asdict(),
        sources=sources(query, offer.fill) if runtime.model.conventions.causal else [],
        context_tokens=len(query.passages) + len(hole.prefix) + len(hole.suffix),
        passes=pipeline.context.passes,
        seconds=round(time.monotonic() - started, 3),
    )


def _partial(decoder: Decoder) -> Partial:
    canvases = decoder.canvases if decoder.query.request.trace else ()
    return Partial(decoder.best_so_far(), [_trace(canvas) for canvas in canvases])


def _trace(canvas: HealingCanvas) -> CanvasTrace:
    tokens: list[TokenTrace | None] = [None] * len(canvas.slots)
    for commit in canvas.commits:
        text = canvas.hole.vocabulary.pieces[commit.token].decode(errors="backslashreplace")
        tokens[commit.position] = TokenTrace(text, commit.entropy, commit.step)
    fill = canvas.fill() or canvas.first_line() or ""
    return CanvasTrace(tokens, fill, canvas.log_probability, canvas.stopped and bool(canvas.masks))
