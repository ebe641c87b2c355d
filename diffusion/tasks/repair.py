"""Repair: find the words that the context contradicts, and change those that it clearly does."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy

from diffusion.ranking.scoring import score_tokens
from diffusion.tasks.job import Job, Outcome, Work, within
from diffusion.tasks.passage import AFTER, BEFORE, Passage
from diffusion.tasks.repair_guards import Swap, is_habit
from diffusion.tasks.repair_proposals import Hints, causal_proposals, model_proposals, parser_hints

SUSPECTS = {"low": 4, "medium": 6, "high": 8}
"""How many words in each part are looked into."""
HINTED, PROPOSALS = 3, 4
DELETION_COST = 6.0
"""Shorter text is always likelier."""
SYNTAX_GAIN = 6.0
"""For a change that removes a syntax error."""
LEAST_FROM_THE_LEFT = 0.02
"""A causal model proposes without the right side, so even an unlikely proposal is scored."""

Made = Mapping[range, Sequence[int]]


@dataclass(frozen=True)
class Change:
    word: range
    tokens: list[int]
    gain: float
    log_probability: float


class _Terms(NamedTuple):
    """On which a proposal is scored."""

    bonus: float
    """What it gains besides its score."""
    log_probability: float
    """0 if it mends the syntax, as it then need not be likely."""


def repair(job: Job, least_probability: float) -> Work[Outcome]:
    """A replacement must be at least this likely, unless it mends the syntax."""
    passage = Passage(job, prose=False)
    parts, error = passage.parts(), job.syntax.first_error(job.text)
    made: dict[range, Sequence[int]] = {}
    for number, (part, words) in enumerate(parts):
        hints = yield from within(parser_hints(job, passage, words, error), number / len(parts), 0)
        work = _mend(job, passage, part, words, hints, made, math.log(least_probability))
        made |= yield from within(work, number / len(parts), 1 / len(parts))
    text = passage.text_with(made) if made else None
    return Outcome([] if text is None else [text])


def possible_changes(job: Job, least_probability: float) -> Work[list[tuple[str, Change]]]:
    """List all that repair would weigh as a first change, whatever it gains, with its result.

    A calibration can then try any stricter thresholds without the model.
    """
    passage, error = Passage(job, prose=False), job.syntax.first_error(job.text)
    found = []
    for part, words in passage.parts():
        hints = yield from parser_hints(job, passage, words, error)
        reading = _Reading(job, passage, part, {}, math.log(least_probability))
        for word, hinted in (yield from reading.suspects(words, hints)).items():
            found += yield from reading.scored(word, hinted)
    return [(passage.text_with({each.word: each.tokens}) or "", each) for each in found]


def _mend(
    job: Job,
    passage: Passage,
    part: range,
    words: list[range],
    hints: Hints,
    made: Made,
    least_log_probability: float,
) -> Work[Made]:
    """Return the changes that were made before this part, and those in it."""
    reading = _Reading(job, passage, part, made, least_log_probability)
    first = yield from within(reading.suspects(words, hints), 0, 0.6)
    work = within(reading.changes(list(first), first), 0.6, 0.35)
    while changes := (yield from work):
        best = max(changes, key=lambda change: change.gain)
        made = {**made, best.word: best.tokens}
        if not (suspects := [each.word for each in changes if _apart(each.word, best.word)]):
            break
        # One fault casts doubt on other words too, so those are judged again once it is mended.
        reading = _Reading(job, passage, part, made, least_log_probability)
        work = within(reading.changes(suspects, hints), 0.95, 0)
    return made


class _Reading:
    """A part with the changes so far, read once. Each word is masked in a window of its own."""

    def __init__(
        self, job: Job, passage: Passage, part: range, made: Made, least_log_probability: float
    ) -> None:
        self._job, self._passage, self._part, self._made = job, passage, part, made
        self._least_log_probability = least_log_probability
        self._calibration = job.model.calibration.revision
        self._own = sorted((word for word in made if word.start in part), key=lambda w: -w.start)
        slots = passage.slots(part, [])
        for word in self._own:
            slots[word.start - part.start : word.stop - part.start] = made[word]
        self._context = passage.prefill(part, slots)

    def suspects(self, words: Sequence[range], hints: Hints) -> Work[Hints]:
        """Choose the words to look into, each with the parser's hints that are to be tried."""
        job, passage = self._job, self._passage
        suspicions = yield from passage.suspicions(self._context, self._part, words)
        ranked = sorted(words, key=lambda word: -suspicions[word])
        hinted = [word for word in ranked if word in hints][:HINTED]
        unusual = [word for word in ranked if not is_habit(job, passage, word)]
        chosen = hinted + unusual[: SUSPECTS[job.effort]]
        return {word: hints[word] if word in hinted else [] for word in chosen}

    def changes(self, suspects: Sequence[range], hints: Hints) -> Work[list[Change]]:
        """Return the best change for each suspect word that has a clear one."""
        found = []
        for number, word in enumerate(suspects):
            yield (done := number / len(suspects))
            if all(_apart(word, other) for other in self._made):
                scored = yield from within(self.scored(word, hints.get(word, [])), done, 0)
                found.append(max(scored, key=lambda change: change.gain, default=None))
        return [
            change for change in found if change and change.gain >= self._calibration.repair_gain
        ]

    def scored(self, word: range, hints: list[list[int]]) -> Work[list[Change]]:
        """Return the changes to a word that are safe and likely enough, each with its gain."""
        passage, window = self._passage, self._passage.around(word.start, word.stop)
        grown = sum(len(self._made[w]) - len(w) for w in self._own if w.start < word.start)
        start = window.start + grown - self._part.start
        denoise = self._context.within(start, start + len(window), self._job.stop)
        left, right = passage.ids[window.start : word.start], passage.ids[word.stop : window.stop]
        written = passage.ids[word.start : word.stop]
        causal = self._job.model.conventions.causal
        if causal:
            rows = denoise.review(range(len(left), len(left) + len(written)))
        else:
            rows = denoise([passage.slots(window, [word])])
        if not hints and passage.gaps(rows, [word])[word] < self._calibration.suspect_gap:
            return []

        if causal:
            nearby = passage.spelled(self._part.start - BEFORE, self._part.stop + AFTER)
            proposals = causal_proposals(
                self._job, rows[0], written, nearby.decode(errors="ignore")
            )
        else:
            proposals = model_proposals(self._job, denoise, left, written, right)
        proposals += [(each, -math.inf) for each in hints]
        least = math.log(LEAST_FROM_THE_LEFT) if causal else self._least_log_probability
        safe = yield from self._safe(word, proposals, least)
        if not (chosen := sorted(safe, key=lambda each: -safe[each].bonus)[:PROPOSALS]):
            return []
        before, *after = score_tokens(denoise, [[*left, *x, *right] for x in [written, *chosen]])
        gains = [score - before + safe[x].bonus for x, score in zip(chosen, after, strict=True)]
        likelihoods = [safe[each].log_probability for each in chosen]
        if causal:
            # Now that both sides have been weighed, each has its share of all that were scored.
            total = numpy.logaddexp.reduce([0.0, *gains])
            pairs = zip(chosen, gains, strict=True)
            likelihoods = [0.0 if safe[each].bonus > 0 else gain - total for each, gain in pairs]
        return [
            Change(word, list(each), gain, likelihood)
            for each, gain, likelihood in zip(chosen, gains, likelihoods, strict=True)
            if likelihood >= self._least_log_probability
        ]

    def _safe(
        self, word: range, proposals: Sequence[tuple[list[int], float]], least: float
    ) -> Work[dict[tuple[int, ...], _Terms]]:
        """Keep the proposals that are safe to make. The likeliest come first."""
        passage, count = self._passage, self._job.syntax.errors
        errors = count(passage.text_with(self._made) or self._job.text)
        safe: dict[tuple[int, ...], _Terms] = {}
        for tokens, log_probability in proposals:
            swap = Swap(passage, self._part, word, tokens)
            hopeless = log_probability < least and (swap.lost or not errors)
            if hopeless or swap.is_rash:
                continue
            # A parse of the whole selection can take as long as a pass.
            yield 0
            text = passage.text_with({**self._made, word: tokens})
            if text is None or count(text) > errors:
                continue
            parses = count(text) < errors
            # A parser stumbles on macros and on new syntax, so it may not argue a word away.
            if parses and not swap.lost:
                safe[tuple(tokens)] = _Terms(SYNTAX_GAIN, 0.0)
            elif log_probability >= least and (parses or not swap.drops_a_word):
                bonus = 0.0 if tokens else -DELETION_COST
                safe.setdefault(tuple(tokens), _Terms(bonus, log_probability))
        return safe


def _apart(one: range, other: range) -> bool:
    return one.start > other.stop + 3 or other.start > one.stop + 3
