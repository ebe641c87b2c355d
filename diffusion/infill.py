"""A cursor's way through the engine: place, hole, context, search, ranking, lead."""

import time
from collections.abc import Iterator, Sequence
from threading import Event

from diffusion import ranking
from diffusion.api import Reply, Request
from diffusion.budget import budget_for
from diffusion.context import ExactContext, read
from diffusion.elastic import Elastic
from diffusion.errors import MezzoError
from diffusion.fitting import Place
from diffusion.growth import Growth
from diffusion.hole import Hole, HoleCanvas
from diffusion.lengths import LengthSearch
from diffusion.line import MARGIN, LineContext, LineContexts
from diffusion.model import Model
from diffusion.offer import Offer
from diffusion.sampler import Policy
from diffusion.search import Search

Steps = Iterator[Sequence[HoleCanvas] | Reply]
"""The canvases after each pass of the network, and then the reply. To cancel, stop asking."""


def search_for(model: Model, request: Request, original: str = "") -> Search:
    place = Place(request.prefix, request.suffix, request.language)
    hole = Hole.between(model.vocabulary, place.prefix, place.suffix, _tokens(model, request))
    if model.spare and request.length is None:
        return Growth(request, place, hole, model.conventions.spare, original)
    if (resizing := model.conventions.resizing) and request.length is None:
        return Elastic(request, place, hole, resizing, original)
    return LengthSearch(request, place, hole, original)


def _tokens(model: Model, request: Request) -> int:
    return min(budget_for(request).context, model.conventions.positions // 2)


def _context(
    model: Model, lines: LineContexts, search: Search, stop: Event | None
) -> ExactContext | LineContext:
    hole, place = search.hole, search.place
    if search.request.automatic and model.frozen and isinstance(search, Growth):
        tokens = _tokens(model, search.request)
        wider = Hole.between(model.vocabulary, place.prefix, place.suffix, tokens + MARGIN)
        if context := lines.context(wider, tokens, stop):
            return context
    return read(model, hole.prefix, hole.suffix, search.placeholder, stop)


def infill_steps(model: Model, lines: LineContexts, request: Request, stop: Event | None) -> Steps:
    started = time.monotonic()
    deadline = None if request.seconds is None else started + request.seconds
    policy = Policy(
        steps=request.steps,
        deadline=deadline,
        temperature=request.temperature,
        seed=request.seed,
    )
    search = search_for(model, request)
    hole, context = search.hole, _context(model, lines, search, stop)
    yield search.canvases
    for _ in search.run(context, policy):
        yield search.canvases

    fills = search.finalists()
    if not fills:
        raise MezzoError(
            f"a length of {request.length} could not hold the text at the cursor; "
            f"give more than {len(hole.head) + len(hole.tail)}"
        )
    hurried = len(fills) == 1 or (deadline and time.monotonic() > deadline)
    signals = ranking.gather(search, fills, None if hurried else context)
    candidates = ranking.rank(signals, search.weights, search.place)
    offer = Offer.of(request, search.place, candidates, search.lead(candidates), search.unfinished)
    yield Reply(
        model=model.name,
        **offer._asdict(),
        context_tokens=len(hole.prefix) + len(hole.suffix),
        passes=context.passes,
        seconds=round(time.monotonic() - started, 3),
    )
