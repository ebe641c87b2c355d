"""Choosing the next edit: what the scopes call for comes first, and the model judges the rest."""

import math
from collections.abc import Container, Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from diffusion.api import Edit, Reply, Request, Scores, Scoring, Task
from diffusion.next_edit import imports, parameters, renames, repeats
from diffusion.next_edit.files import File, NextEdit
from diffusion.next_edit.history import Change
from diffusion.next_edit.patterns import Pattern
from diffusion.project.files import Entry
from diffusion.text.syntax import Syntax
from diffusion.text.units import NAME, UNIT

LARGEST_FILE = 300_000
"""In characters. A larger file neither gives nor gets edits."""
LATEST = 5
"""So many of the latest changes are repeated, and a rename is followed while it is among them."""
MOST_JUDGED = 2
CONTEXT_CHARACTERS = 400
MOST_GAIN = 12.0
LEAST_PRIOR, LEAST_PROBABILITY = 0.2, 0.5
"""How likely a repeat must be for the model to be asked, and then for it to be offered."""
LEAST_GAIN_IN_A_RUN = -0.5
"""Down a run of lines of one shape, the model alone decides."""
WEIGHTS_FILE = Path(__file__).with_name("weights.json")
"""Two logistic regressions: `prior`, and `judged` with the model's gain."""

Asking = Generator[Task[Any], Any, NextEdit | None]
"""It yields tasks for the engine, and is sent their results, or None if there is no engine."""


class Cursor(NamedTuple):
    file: File
    row: int
    column: int


def candidates(
    cursor: Cursor,
    files: Sequence[File],
    project: Sequence[Entry],
    declined: Mapping[str, Container[tuple[str, str]]],
) -> list[NextEdit]:
    """List what might be offered, best first. `declined` is by a file's name."""
    made = sorted(((e, file) for file in files for e in file.changes), key=lambda p: -p[0].time)
    if not made or is_half_typed(cursor):
        return []
    latest = {names for change, _ in made[:LATEST] if (names := renames.renamed_in(change))}
    renamed = [
        e for file in files for names in sorted(latest) if (e := renames.recognise(file, names))
    ]
    undoing = {("\n".join(e.new).strip(), "\n".join(e.old).strip()) for e, _ in made}

    def is_wanted(candidate: NextEdit) -> bool:
        pair = candidate.old.strip(), candidate.new.strip()
        if pair in undoing or pair in declined.get(candidate.file.name, ()):
            return False
        text, (start, end) = candidate.file.text, (candidate.edit.start, candidate.edit.end)
        syntax = Syntax(candidate.file.language.name, text[:start], text[end:])
        return syntax.errors(candidate.edit.text) <= syntax.errors(text[start:end])

    def nearness(candidate: NextEdit) -> tuple[bool, str, bool, int]:
        is_here, row = candidate.file is cursor.file, candidate.rows.start
        return not is_here, candidate.file.name, is_here and row < cursor.row, row

    if certain := next(
        filter(is_wanted, sorted(_certain(made, renamed, files, project), key=nearness)), None
    ):
        return [certain]
    # A rename ends with its scope.
    scoped = {(each.first.text, each.new) for each in renamed}
    repeatable = [each for each in made[:LATEST] if renames.renamed_in(each[0]) not in scoped]
    likely = sorted(_repeats(repeatable, cursor.file, files), key=lambda each: -prior(each))
    distinct = {(e.file.name, e.rows): e for e in reversed(likely) if prior(e) >= LEAST_PRIOR}
    best = sorted(distinct.values(), key=lambda each: -prior(each))
    return [each for each in best[: 4 * MOST_JUDGED] if is_wanted(each)][:MOST_JUDGED]


def choose(found: Sequence[NextEdit]) -> Asking:
    for candidate in found:
        if candidate.features is None:
            return (yield from _filled(candidate)) if candidate.hole else candidate
        if not (scores := (yield scoring(candidate))):
            break
        features = candidate.features | {"gain": gain(scores)}
        goes_on = _is_in_a_run(candidate) and features["gain"] >= LEAST_GAIN_IN_A_RUN
        if goes_on or _probability(features, "judged") >= LEAST_PROBABILITY:
            return candidate
    return None


def prior(candidate: NextEdit) -> float:
    return max(
        _probability(candidate.features or {}, "prior"), LEAST_PRIOR * _is_in_a_run(candidate)
    )


def scoring(candidate: NextEdit) -> Scoring:
    """Ask how likely the line is as it stands and as it would be, with the user's edit in view."""
    before = _context(candidate, candidate.file.starts[candidate.rows.start])
    return Scoring(prefix=before, suffix="\n", texts=[candidate.old, candidate.new], effort="low")


def gain(scores: Scores) -> float:
    return max(-MOST_GAIN, min(MOST_GAIN, scores.scores[1] - scores.scores[0]))


def is_half_typed(cursor: Cursor) -> bool:
    """Tell whether the cursor is at the end of the start of a name that the file has, or had."""
    if not (word := word_being_typed(cursor)):
        return False
    earlier = "\n".join(cursor.file.changes[-1].old)
    names = set(NAME.findall(f"{cursor.file.text}\n{earlier}"))
    return (
        len(word) < 2 or word.endswith("_") or any(e != word and e.startswith(word) for e in names)
    )


def word_being_typed(cursor: Cursor) -> str:
    """Return the word that ends at the cursor, if the latest change has brought it there."""
    file, row, column = cursor
    if not file.changes or row not in range((change := file.changes[-1]).start, change.stop):
        return ""
    [*_, word] = ["", *(e[0] for e in NAME.finditer(file.lines[row]) if e.end() == column)]
    counts = [NAME.findall("\n".join(each)).count(word) for each in (change.old, change.new)]
    return word * (counts[1] > counts[0])


def _certain(
    made: Sequence[tuple[Change, File]],
    renamed: Sequence[renames.Rename],
    files: Sequence[File],
    project: Sequence[Entry],
) -> Iterator[NextEdit]:
    for rename in renamed:
        yield from renames.follow(rename, [each for each in files if each is not rename.file])
    for file in files:
        yield from parameters.follow(file, [each for each in files if each is not file])
    yield from imports.follow(made[0][1], made[0][0], project)


def _repeats(
    made: Sequence[tuple[Change, File]], current: File, files: Sequence[File]
) -> Iterator[NextEdit]:
    followed = set()
    for age, (change, source) in enumerate(made):
        if not (pattern := Pattern.of(change)) or pattern.key in followed:
            continue
        followed.add(pattern.key)
        for file in files if not age else dict.fromkeys([source, current]):
            for each in repeats.follow(source, change, pattern, file):
                yield replace(each, features={**(each.features or {}), "age": math.log1p(age)})


def _filled(candidate: NextEdit) -> Generator[Task[Any], Any, NextEdit]:
    """Have the model write what the scopes cannot tell: a new argument, or its description."""
    assert candidate.hole
    edit, (start, end), text = candidate.edit, candidate.hole, candidate.file.text
    reply: Reply | None = yield Request(
        prefix=_context(candidate, edit.start) + edit.text[:start],
        suffix=(edit.text[end:] + text[edit.end : edit.end + 80]),
        language=candidate.file.language.name,
        lines="one",
        effort="low",
        plain=True,
        seconds=2,
    )
    for fill in (each.text for each in (reply.candidates if reply else ()) if not each.truncated):
        if _is_description(fill) if start == end else _is_value(fill, text):
            written = edit.text[:start] + fill + edit.text[end:]
            return replace(candidate, edit=Edit(edit.start, edit.end, written), hole=None)
    return candidate


def _is_value(fill: str, text: str) -> bool:
    """It must be one plain value, with no name that the file lacks."""
    row = UNIT.findall(fill)
    is_string = len(row) > 1 and row[0] == row[-1] in "\"'" and fill.count(row[0]) == 2
    is_plain = bool(row) and all(
        each.isalnum() or each.isidentifier() or each in ".-" for each in row
    )
    known = {*NAME.findall(text), "None", "True", "False", "null", "nil", "true", "false", "NULL"}
    return is_string or (is_plain and " " not in fill and set(NAME.findall(fill)) <= known)


def _is_description(fill: str) -> bool:
    return fill.startswith(" ") and not any(
        each in fill for each in ('"""', "'''", "*/", "\n", "\\")
    )


def _context(candidate: NextEdit, end: int) -> str:
    """Return the code before an offset, below a comment that shows the user's edit."""
    file, cause = candidate.file, candidate.causes[-1]
    start = max(0, end - CONTEXT_CHARACTERS)
    start = (start and file.text.find("\n", start, end) + 1) or start
    old, new = (" ".join(map(str.strip, each))[:240] for each in (cause.old, cause.new))
    sign = file.language.line_comment
    return f"{sign} Before: {old}\n{sign} After: {new}\n{file.text[start:end]}"


def _is_in_a_run(candidate: NextEdit) -> bool:
    features = candidate.features or {}
    return bool(features.get("next in a run")) and not features["age"]


@cache
def weights() -> dict[str, dict[str, float]]:
    return msgspec.json.decode(WEIGHTS_FILE.read_bytes(), type=dict[str, dict[str, float]])


def _probability(features: Mapping[str, float], stage: str) -> float:
    odds = sum(weights()[stage].get(name, 0) * value for name, value in features.items())
    return 1 / (1 + math.exp(-odds))
