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
from diffusion.text.checks import Checks, check_fills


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
        if revision.action == "repair":
            outcome = yield from _checked_repair(job)
        else:
            outcome = yield from rewrite(job, revision.instruction, revision.strength)
        line_end = edits.line_end_of(original, suffix, prefix)
        alternatives = [edits.between(original, text, line_end, skipped) for text in outcome.texts]
    seconds = round(time.monotonic() - started, 3)
    return Revised(job.model.name, alternatives, outcome.preferred, seconds, list(outcome.refused))


def _checked_repair(job: Job) -> Work[Outcome]:
    outcome = yield from repair(job, job.model.calibration.revision.repair_probability)
    for text in outcome.texts:
        if failed := Checks(job.language, job.prefix, job.text, job.suffix).of_repair(text):
            return Outcome([], False, [failed])
    return outcome
