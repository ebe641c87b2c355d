"""Measuring next edits: on real changes replayed line by line, and on planted ones."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from diffusion.api import Task
from diffusion.next_edit import search
from diffusion.next_edit.files import File, NextEdit
from diffusion.next_edit.history import History
from diffusion.project.files import Entry
from diffusion.text.languages import language_of
from diffusion.text.units import UNIT, shared_ends

ALIKE = 0.5
"""A line that keeps less than this share of its text was replaced, and not edited."""

Answer = Callable[[Task[Any]], Any]
Result = dict[str, Any]


class Step(NamedTuple):
    """A line that is edited, added or removed. Its row counts in the older version."""

    row: int
    old: str | None
    new: str | None


class Done(NamedTuple):
    """Where a replay stands after a step."""

    step: Step
    row: int
    shift: int
    """How far the lines below have moved."""
    later: Sequence[Step]


@dataclass
class Buffer:
    """One file in an editor, which asks for a next edit as the language server does."""

    name: str
    lines: list[str]
    project: Sequence[Entry]
    answer: Answer
    history: History = field(default_factory=History)

    def edit(self, row: int, count: int, new: Sequence[str]) -> None:
        self.history.note(row, self.lines[row : row + count], new)
        self.history.end_batch()
        self.lines[row : row + count] = new

    def candidates(self, row: int) -> list[NextEdit]:
        file = File(self.name, language_of(self.name), tuple(self.lines), self.history.changes)
        cursor = search.Cursor(file, min(row, len(self.lines) - 1), 0)
        return search.candidates(cursor, [file], self.project, {self.name: self.history.declined})

    def ask(self, row: int) -> tuple[NextEdit | None, float]:
        started, asking, result = time.monotonic(), search.choose(self.candidates(row)), None
        try:
            while True:
                result = self.answer(asking.send(result))
        except StopIteration as stopped:
            return stopped.value, time.monotonic() - started

    def dismiss(self, offer: NextEdit) -> None:
        self.history.decline(offer.old, offer.new)
        self.history.forget([each.time for each in offer.causes])


def steps(old: Sequence[str], new: Sequence[str]) -> list[Step]:
    matcher, found = SequenceMatcher(None, old, new, autojunk=False), list[Step]()
    for kind, start, stop, first, last in matcher.get_opcodes():
        if kind != "equal":
            found += _paired(range(start, stop), old, new[first:last])
    return found


def walk(buffer: Buffer, new: Sequence[str]) -> Iterator[Done]:
    """Make the author's changes from the top down, and yield after each."""
    planned, shift = steps(list(buffer.lines), new), 0
    for number, step in enumerate(planned):
        row = step.row + shift
        buffer.edit(row, step.old is not None, [] if step.new is None else [step.new])
        shift += (step.new is not None) - (step.old is not None)
        yield Done(step, row, shift, planned[number + 1 :])


def replay(buffer: Buffer, new: Sequence[str]) -> Iterator[Result]:
    """Ask after each change. An offer counts once, and one that the author did not make is
    dismissed, as a user would."""
    offered, signatures = set[tuple[str, str]](), set[object]()
    for done in walk(buffer, new):
        step, signature = done.step, _signature(done.step)
        if signature and signature in signatures:
            passed = (_bare(step.old), _bare(step.new)) in offered
            yield {"rows": ["repeated edits found"], "passed": passed, "seconds": 0, "line": step}
        signatures.add(signature)

        offer, seconds = buffer.ask(done.row)
        yield {"rows": ["asked, and offered something"], "passed": bool(offer), "seconds": seconds}
        if offer and (pair := (_bare(offer.old), _bare(offer.new))) not in offered:
            right = is_made(offer, done, new)
            rows = [
                "offers that the author made",
                f"  offers by {'scope' if offer.features is None else 'pattern'}",
            ]
            yield {
                "rows": rows,
                "passed": right,
                "seconds": seconds,
                "line": [offer.old, offer.new],
            }
            if right:
                offered.add(pair)
            else:
                buffer.dismiss(offer)


def is_made(offer: NextEdit, done: Done, final: Sequence[str]) -> bool:
    """Tell whether the author goes on to change these lines in just that way."""
    rows, later = range(offer.rows.start - done.shift, offer.rows.stop - done.shift), done.later
    if offer.old.count("\n") == offer.new.count("\n") == 0:
        return any(
            e.row in rows and e.old == offer.old and _bare(e.new) == _bare(offer.new) for e in later
        )
    is_near = any(rows.start <= each.row <= rows.stop for each in later)
    return is_near and _bare(offer.new) in _bare("\n".join(final))


def _paired(rows: range, old: Sequence[str], new: Sequence[str]) -> Iterator[Step]:
    done = 0
    for row in rows:
        alike = (
            n for n in range(done, min(len(new), done + 12)) if _likeness(old[row], new[n]) >= ALIKE
        )
        best = max(alike, key=lambda n: _likeness(old[row], new[n]), default=None)
        if best is None:
            yield Step(row, old[row], None)
            continue
        yield from (Step(row, None, each) for each in new[done:best])
        yield Step(row, old[row], new[best])
        done = best + 1
    yield from (Step(rows.stop, None, each) for each in new[done:])


def _signature(step: Step) -> object:
    """Two edits are one repeated if they take away the same units, and put in the same."""
    if step.old is None or step.new is None:
        return None
    old, new = UNIT.findall(step.old), UNIT.findall(step.new)
    start, end = shared_ends(old, new)
    return old != new and (tuple(old[start : len(old) - end]), tuple(new[start : len(new) - end]))


def _likeness(old: str, new: str) -> float:
    return SequenceMatcher(None, UNIT.findall(old), UNIT.findall(new)).ratio() if old.strip() else 0


def _bare(text: str | None) -> str:
    return "".join((text or "").split())
