"""Putting each benchmark's tasks to the engine. A task gives a result for each row of the table."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from msgspec import structs

from diffusion.api import Action, Request, Revised, Revision, Suggestion
from diffusion.decoding.query import Query
from diffusion.engine import Engine
from diffusion.errors import describe
from diffusion.evaluation import bugs
from diffusion.evaluation.holes import Cut
from diffusion.evaluation.humaneval import Task
from diffusion.evaluation.instructed import Case
from diffusion.evaluation.selections import Selection
from diffusion.project.files import Entry
from diffusion.project.lookup import spellings
from diffusion.text import edits
from diffusion.text.selection import MARKER

FIXED_LENGTHS = {"single-line": 12, "few-lines": 24, "multi-line": 48}
"""Near the median length of each set's answers, in tokens. The random spans get the few lines'."""

Result = dict[str, Any]


class Trials:
    """A request that fails is neither right nor wrong. Its rows get a `failure`, and no score."""

    def __init__(self, engine: Engine, template: Request) -> None:
        self._engine, self._template = engine, template

    def infill(self, task: Task, benchmark: str, lengths: Sequence[str]) -> list[Result]:
        request = structs.replace(self._template, prefix=task.prompt, suffix=task.after_cursor)
        hole = Query.of(self._engine.model, request).hole
        known = {
            "unknown": None,
            "oracle": min(256, max(1, len(hole.tokenise(task.answer)))),
            "fixed": FIXED_LENGTHS.get(benchmark, FIXED_LENGTHS["few-lines"]),
        }
        results = []
        for row in lengths:
            with _trial([f"{row} length"], task.task_id) as result:
                reply = self._engine.answer(structs.replace(request, length=known[row]))
                result |= _judged(task, reply.fill, reply.seconds)
            results.append(result)
        return results

    def hole(self, cut: Cut) -> list[Result]:
        language = cut.source.path.suffix
        request = structs.replace(
            self._template, prefix=cut.prefix, suffix=cut.suffix, language=language
        )
        if request.automatic:
            # The author's next lines are still there, below the hole.
            request = structs.replace(request, lines="one")
        with _trial([cut.kind, language, "all"]) as result:
            result["answer"] = cut.answer
            reply = self._engine.answer(request)
            # The cut keeps the author's closers, so one that a suggestion takes in is not counted.
            shown = reply.suggestions[0] if reply.suggestions else Suggestion("")
            result |= {
                "fill": reply.fill if shown.replaces else shown.typed,
                "seconds": reply.seconds,
            }
        return [result]

    def repair(self, task: Task, number: int) -> list[Result]:
        if not (bug := _bug(task, number)):
            return []
        with _trial(["bug mended", f"  {bug.kind}"], task.task_id) as mended:
            body, revised = self._revise("repair", task, "", bug.body, "")
            mended |= _judged(task, body, revised.seconds) | {"applied": _is_applied(revised)}
        with _trial(["correct body kept"], task.task_id) as kept:
            body, revised = self._revise("repair", task, "", task.answer, "")
            kept |= {"fill": body, "passed": body == task.answer, "seconds": revised.seconds}
            kept["applied"] = _is_applied(revised)
        return _with_unseen([mended, kept])

    def slips(self, selection: Selection, project: Sequence[Entry]) -> list[Result]:
        """Repair a function as it was written, and with each of its bugs, given no cursor."""
        cut, results = selection.cut, []
        name, whole = cut.source.path.as_posix(), cut.source.text
        for kind, text in {"": cut.answer, **selection.broken}.items():
            with _trial([f"{kind} mended" if kind else "correct function kept"], name) as result:
                revision = Revision(
                    action="repair",
                    prefix=cut.prefix,
                    selection=text,
                    suffix=cut.suffix,
                    language=name,
                    effort=self._template.effort,
                    matches=spellings(project, name, whole[: cut.start], text, whole[cut.end :]),
                )
                first, revised = self._first(revision)
                passed = "".join(first.split()) == "".join(cut.answer.split())
                result |= {"passed": passed, "seconds": revised.seconds, "reasons": revised.reasons}
                result["applied"] = _is_applied(revised)
            results.append(result)
        return _with_unseen(results)

    def instructions(self, case: Case) -> list[Result]:
        prefix, text, suffix = case.parts
        revision = Revision(
            action="rewrite",
            prefix=prefix,
            selection=text,
            suffix=suffix,
            language=case.language,
            effort=self._template.effort,
            instruction=case.instruction,
        )
        rows = ["followed", f"  {case.kind}", f".{case.language}"]
        with _trial(rows, case.instruction) as result:
            first, revised = self._first(revision)
            result |= {"fill": first, "passed": case.accepts(first), "seconds": revised.seconds}
            result["applied"] = _is_applied(revised)
            rows += ["of those offered"] * bool(revised.alternatives)
        return _with_unseen([result])

    def rewrite(self, task: Task, number: int) -> list[Result]:
        if not (bug := _bug(task, number)):
            return []
        start, end = bug.line
        parts = bug.body[:start], bug.body[start:end], bug.body[end:]
        with _trial(["first alternative"], task.task_id) as first:
            body, revised = self._revise("rewrite", task, *parts)
            first |= _judged(task, body, revised.seconds) | {"applied": _is_applied(revised)}
        return _with_unseen([first])

    def fill(self, task: Task, number: int) -> list[Result]:
        if not (texts := bugs.related_holes(task, random.Random(task.problem))):
            return []
        with _trial(["together"], task.task_id) as together:
            body, revised = self._revise("fill", task, "", MARKER.join(texts), "")
            together |= _judged(task, body, revised.seconds)
        with _trial(["one after another"], task.task_id) as in_turn:
            done, seconds = texts[0], 0.0
            for index in range(1, len(texts)):
                rest = "".join(texts[index:])
                body, revised = self._revise("fill", task, done, MARKER, rest)
                done, seconds = body.removesuffix(rest) + texts[index], seconds + revised.seconds
            in_turn |= _judged(task, done, seconds)
        return [together, in_turn]

    def _revise(
        self, action: Action, task: Task, before: str, selection: str, after: str
    ) -> tuple[str, Revised]:
        """Return the body with the first alternative in it."""
        revision = Revision(
            action=action,
            prefix=task.prompt + before,
            selection=selection,
            suffix=after + task.after_cursor,
            language="python",
            effort=self._template.effort,
        )
        first, revised = self._first(revision)
        return before + first + after, revised

    def _first(self, revision: Revision) -> tuple[str, Revised]:
        revised = self._engine.answer(revision)
        first = revised.alternatives[0] if revised.alternatives else []
        return edits.apply(revision.selection, first), revised


def _is_applied(revised: Revised) -> bool:
    return revised.preferred and bool(revised.alternatives)


def _with_unseen(results: list[Result]) -> list[Result]:
    for each in results:
        each["rows"] += ["of those applied unseen"] * each.get("applied", False)
    return results


@contextmanager
def _trial(rows: list[str], task: str | None = None) -> Iterator[Result]:
    result: Result = {"rows": rows} | ({"task": task} if task else {})
    try:
        yield result
    except Exception as error:
        result["failure"] = describe(error)


def _bug(task: Task, number: int) -> bugs.Bug | None:
    """Take the kinds in turn, passing on to the next where a body has no place for one."""
    rng, count = random.Random(task.problem), len(bugs.KINDS)
    planted = (bugs.plant(task, bugs.KINDS[(number + n) % count], rng) for n in range(count))
    return next(filter(None, planted), None)


def _judged(task: Task, fill: str, seconds: float) -> Result:
    return {"fill": fill, "passed": task.accepts(fill), "seconds": seconds}
