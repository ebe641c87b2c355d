"""A revision's way through the engine: clean text in, edits to the user's own bytes out."""

import time
from collections.abc import Generator
from itertools import pairwise
from threading import Event

from diffusion.api import WINDOW_CHARACTERS, Edit, Revised, Revision
from diffusion.events import Progress
from diffusion.runtime.runtime import Runtime
from diffusion.tasks.fill import fill
from diffusion.tasks.job import Job, Outcome, Work
from diffusion.tasks.repair import repair
from diffusion.tasks.rewrite import rewrite
from diffusion.text import edits, selection
from diffusion.text.checks import check_fills
from diffusion.text.evidence import Hints


def revise(
    runtime: Runtime, revision: Revision, stop: Event | None
) -> Generator[Progress, None, Revised]:
    work = _revise(runtime, revision, stop)
    while True:
        try:
            yield Progress(next(work))
        except StopIteration as finished:
            revised: Revised = finished.value
            return revised


def _revise(runtime: Runtime, revision: Revision, stop: Event | None) -> Work[Revised]:
    started = time.monotonic()
    selection.check(revision)
    prefix, suffix = revision.prefix[-WINDOW_CHARACTERS:], revision.suffix[:WINDOW_CHARACTERS]
    original = revision.selection.removeprefix("\ufeff")
    skipped = len(revision.selection) - len(original)
    job = Job(
        runtime,
        edits.clean(prefix).removeprefix("\ufeff"),
        edits.clean(original),
        edits.clean(suffix),
        revision.language,
        revision.effort,
        stop,
    )
    if revision.action == "fill":
        holes = selection.holes(revision)
        ends = pairwise([(0, skipped), *holes, (len(revision.selection), 0)])
        texts = [edits.clean(revision.selection[end:start]) for (_, end), (start, _) in ends]
        fills = yield from fill(job, texts)
        made = [Edit(start, end, text) for (start, end), text in zip(holes, fills, strict=True)]
        failed = check_fills(job.language, job.prefix, texts, fills, job.suffix)
        alternatives, outcome = (
            ([], Outcome([], False, [failed])) if failed else ([made], Outcome(fills))
        )
    else:
        hints = _hints(revision, skipped)
        if revision.action == "repair":
            outcome = yield from repair(job, hints)
        else:
            outcome = yield from rewrite(job, revision.instruction, revision.strength, hints)
        line_end = edits.line_end_of(original, suffix, prefix)
        alternatives = [edits.between(original, text, line_end, skipped) for text in outcome.texts]
    seconds = round(time.monotonic() - started, 3)
    refused, reasons = list(outcome.refused), list(outcome.reasons)
    return Revised(job.model.name, alternatives, outcome.preferred, seconds, refused, reasons)


def _hints(revision: Revision, skipped: int) -> Hints:
    def place(at: int) -> int:
        return len(edits.clean(revision.selection[skipped : max(0, at)]))

    spans = [(place(start), place(end)) for start, end in revision.diagnostics]
    elsewhere = "\n".join(each.text for each in revision.matches)
    return Hints(list(map(place, revision.cursors)), spans, edits.clean(elsewhere))
