"""Scoring: how well each of some given texts fits a place."""

import time
from collections.abc import Generator
from threading import Event

from diffusion.api import LONGEST_CANVAS, Request, Scores, Scoring
from diffusion.decoding.query import Query
from diffusion.errors import MezzoError
from diffusion.events import Progress
from diffusion.ranking.scoring import score_texts
from diffusion.runtime.runtime import Runtime
from diffusion.text.edits import clean

PLACEHOLDER_MASKS = 4


def score(
    runtime: Runtime, scoring: Scoring, stop: Event | None
) -> Generator[Progress, None, Scores]:
    started = time.monotonic()
    request = Request(prefix=scoring.prefix, suffix=scoring.suffix, effort=scoring.effort)
    hole, texts = Query.of(runtime.model, request).hole, [clean(text) for text in scoring.texts]
    tokens = [len(hole.tokenise(text)) for text in texts]
    if max(tokens) > LONGEST_CANVAS:
        raise MezzoError(f"a text to score may have {LONGEST_CANVAS} tokens; give a shorter one")
    # The context sees none of the texts, so that a score does not depend on its rivals.
    placeholder = [*hole.left_edge, *[None] * PLACEHOLDER_MASKS, *hole.right_edge]
    context = runtime.prefill(hole.prefix, hole.suffix, placeholder, stop, aside=True)
    scores: list[float] = []
    for text in texts:
        yield Progress(len(scores) / len(texts))
        scores += score_texts(context, hole, [text])
    return Scores(runtime.model.name, scores, tokens, round(time.monotonic() - started, 3))
