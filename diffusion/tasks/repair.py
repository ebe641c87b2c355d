"""Repair: propose small changes, have the model score the likeliest, and make the clear ones."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import NamedTuple

import numpy

from diffusion.api import Edit
from diffusion.tasks.job import Job, Outcome, Work, within
from diffusion.tasks.passage import PART_TOKENS
from diffusion.tasks.reading import Reading, Splice
from diffusion.tasks.repair_proposals import missing_units, model_changes, near_error
from diffusion.text import edits
from diffusion.text.checks import Checks
from diffusion.text.evidence import Correction, Evidence, Hints

SHORTLIST = {"low": 6, "medium": 10, "high": 20}
FINALISTS = 4
PER_PLACE = 3
"""So many changes at one place may be on the shortlist."""
MOST_PARSES, MOST_CHANGES = 80, 3
"""In each part of a selection."""
RIVAL_CHARACTERS = 80
"""Changes that are so near, or that share a name, may be two ways to mend one fault."""
HOPELESS = -12.0
"""The log-odds below which a change is not scored any further."""

_TO_ITSELF = re.compile(r"(?m)^[ \t]*(\w+) = \1;?$")


@dataclass
class Proposal:
    change: Correction
    splice: Splice
    features: dict[str, float]
    hinted: float
    """The nats that the cursor and the diagnostics add."""

    def odds(self, weights: Mapping[str, float]) -> float:
        return self.hinted + sum(weights.get(key, 0) * x for key, x in self.features.items())


class _Mend(NamedTuple):
    edit: Edit
    reason: str
    sure: bool


def repair(job: Job, hints: Hints) -> Work[Outcome]:
    """The first text has the sure changes, if there are any, and the last has all."""
    parts, mends = list(_parts(job)), list[_Mend]()
    for number, (start, end) in enumerate(parts):
        work = _mend(job.part(start, end), hints.moved(Edit(0, start, "")))
        found = yield from within(work, number / len(parts), 1 / len(parts))
        mends += [each._replace(edit=_shifted(each.edit, start)) for each in found]
    mends.sort(key=lambda each: each.edit.start)
    sure = [each for each in mends if each.sure]
    offers = [sure, mends] if sure and sure != mends else [mends] * bool(mends)
    texts = [edits.apply(job.text, [each.edit for each in offer]) for offer in offers]
    return Outcome(texts, bool(sure), reasons=[[each.reason for each in offer] for offer in offers])


def propose(job: Job, reading: Reading, evidence: Evidence) -> Work[list[Proposal]]:
    """List all that might be changed, the most promising first."""
    places, weights = near_error(job), job.model.calibration.repair.shortlist
    changes = chain(
        evidence.changes(), model_changes(job, reading, evidence), missing_units(evidence, places)
    )
    proposals = [
        Proposal(
            each,
            splice,
            evidence.features(each) | reading.estimate(splice),
            evidence.hinted_nats(each),
        )
        for each in {edits.apply(job.text, [each.edit]): each for each in changes}.values()
        if (splice := reading.splice(each.edit))
    ]
    proposals = _without_worse_spellings(job, proposals)
    proposals.sort(key=lambda each: -each.odds(weights))
    # A parser stumbles on macros and on new syntax, so it may not argue a name away.
    near = (e for e in proposals if e.change.edit.start in places and len(e.change.old) < 3)
    for each in islice(near, MOST_PARSES):
        if _added_errors(job, each.change) < 0:
            each.features["mends the syntax"] = 1
        yield 0
    return sorted(proposals, key=lambda each: -each.odds(weights))


def weigh(job: Job, reading: Reading, proposals: Sequence[Proposal]) -> Work[list[Proposal]]:
    """Score a shortlist on the next few tokens, and the best of it on many. Return those."""
    weights, shortlist = job.model.calibration.repair.weights, list[Proposal]()
    for each in proposals[: 4 * SHORTLIST[job.effort]]:
        crowded = sum(other.splice.start == each.splice.start for other in shortlist) >= PER_PLACE
        if (
            not crowded
            and not _assigns_to_itself(job, each.change)
            and _added_errors(job, each.change) <= 0
        ):
            shortlist.append(each)
        if len(shortlist) == SHORTLIST[job.effort]:
            break
        yield 0
    for far in (False, True):
        scores = reading.score([each.splice for each in shortlist], far) if shortlist else []
        for each, features in zip(shortlist, scores, strict=True):
            each.features |= features
        shortlist.sort(key=lambda each: -each.odds(weights))
        shortlist = [each for each in shortlist[:FINALISTS] if each.odds(weights) > HOPELESS]
        yield 0.5 + 0.5 * far
    return shortlist


def likeliest(
    proposals: Sequence[Proposal], weights: Mapping[str, float]
) -> tuple[Proposal, float]:
    """Return the best change, and its probability against its rivals and against no change."""
    best = max(proposals, key=lambda each: each.odds(weights))
    odds = [each.odds(weights) for each in proposals if _are_rivals(each.change, best.change)]
    return best, float(numpy.exp(best.odds(weights) - numpy.logaddexp.reduce([0.0, *odds])))


def _mend(original: Job, hints: Hints) -> Work[list[_Mend]]:
    """One fault casts doubt on other words too, so the text is read again after each change."""
    job, calibration, mends = original, original.model.calibration.repair, list[_Mend]()
    while len(mends) < MOST_CHANGES:
        evidence = Evidence(job.language, job.prefix, job.text, job.suffix, hints)
        if not evidence.units:
            break
        reading, done = Reading(job), 0.9 if mends else 0.5
        proposals = yield from within(propose(job, reading, evidence), done, 0)
        fresh = [each for each in proposals if _before_mends(each.change.edit, mends)]
        weighed = yield from within(weigh(job, reading, fresh), done, 0.9 - done)
        if not weighed:
            break
        best, probability = likeliest(weighed, calibration.weights)
        if probability < calibration.shown:
            break
        edit, text = best.change.edit, edits.apply(job.text, [best.change.edit])
        if Checks(job.language, job.prefix, job.text, job.suffix).of_repair(text):
            break
        # A cursor or a diagnostic may be there for another reason, so neither makes it sure.
        unaided, certainty = likeliest([replace(e, hinted=0) for e in weighed], calibration.weights)
        sure = unaided.change == best.change and certainty >= calibration.applied
        sure &= all(each.sure for each in mends)
        reason = evidence.reason(best.change, best.features)
        mends.append(_Mend(_before_mends(edit, mends) or edit, reason, sure))
        job, hints = replace(job, text=text), hints.moved(edit)
        if not any(_may_follow(each, best, calibration.weights) for each in weighed):
            break
    yield 1
    return mends


def _without_worse_spellings(job: Job, proposals: list[Proposal]) -> list[Proposal]:
    """Where either of two names could become the other, the one of fewer tokens is the word.

    Failing that, the one that is defined stands.
    """
    typos = {(e.change.old, e.change.new): e for e in proposals if "typo" in e.features}

    def oddness(old: str, new: str) -> tuple[int, bool]:
        is_use = "old name is undefined" in typos[old, new].features
        return len(job.model.vocabulary.encode(f" {new}")), not is_use

    worse = {(a, b) for a, b in typos if (b, a) in typos and oddness(a, b) > oddness(b, a)}
    return [each for each in proposals if (each.change.old, each.change.new) not in worse]


def _may_follow(other: Proposal, made: Proposal, weights: Mapping[str, float]) -> bool:
    """A syntax error hides the other faults from the model and from the parser."""
    if "mends the syntax" in made.features:
        return True
    return other.splice.start != made.splice.start and other.odds(weights) > -2


def _before_mends(edit: Edit, mends: Sequence[_Mend]) -> Edit | None:
    """Return an edit of the mended text as one of the original, or None if it touches a mend."""
    for made in sorted((each.edit for each in mends), key=lambda each: each.start):
        if edit.end < made.start:
            break
        if edit.start <= made.start + len(made.text):
            return None
        edit = _shifted(edit, made.end - made.start - len(made.text))
    return edit


def _are_rivals(one: Correction, other: Correction) -> bool:
    shared = any(map(str.isidentifier, {one.old, one.new} & {other.old, other.new}))
    return shared or abs(one.edit.start - other.edit.start) <= RIVAL_CHARACTERS


def _assigns_to_itself(job: Job, change: Correction) -> bool:
    new = edits.apply(job.text, [change.edit])
    return len(_TO_ITSELF.findall(new)) > len(_TO_ITSELF.findall(job.text))


def _added_errors(job: Job, change: Correction) -> int:
    return job.syntax.errors(edits.apply(job.text, [change.edit])) - job.syntax.errors(job.text)


def _shifted(edit: Edit, by: int) -> Edit:
    return Edit(edit.start + by, edit.end + by, edit.text)


def _parts(job: Job) -> Iterator[tuple[int, int]]:
    """Divide a selection about evenly, at line ends where it has them."""
    encode, start = job.model.vocabulary.encode, 0
    while start < len(job.text):
        rest = job.text[start : start + 16 * PART_TOKENS]
        tokens = len(encode(rest))
        size = len(rest) if tokens <= 1.25 * PART_TOKENS else len(rest) * PART_TOKENS // tokens
        while len(encode(rest[:size])) > 1.25 * PART_TOKENS:
            size = size * 3 // 4
        if start + size < len(job.text):
            size = rest.rfind("\n", size // 2, size) + 1 or size
        yield start, (start := start + size)
