"""Repeating a change at similar places, with what speaks for and against each."""

import math
import re
from collections.abc import Iterator
from itertools import islice

from diffusion.api import Edit
from diffusion.next_edit.files import File, NextEdit
from diffusion.next_edit.history import Change
from diffusion.next_edit.patterns import LONGEST_LINE, Pattern, is_name
from diffusion.text.units import NAME, UNIT

MOST_PLACES = 20
NEAR_LINES = 300
"""A change that takes away no name could fit almost anywhere, and is looked for only nearby."""
_IMPORT = re.compile(r"\s*(import|from|use|#include)\b|.*\brequire\(")
_ASSIGNED_TO_ITSELF = re.compile(r"(\w+ )?(\w+) = \2( ;)?")


def follow(source: File, change: Change, pattern: Pattern, file: File) -> Iterator[NextEdit]:
    """Look for places in `file`, which may be the one that the change was made in."""
    if _is_comment(source, change.start) or (_IMPORT.match(change.old[0]) and file is source):
        return
    patterns = ((each, Pattern.of(each)) for each in source.changes if each != change)
    causes = [*(each for each, other in patterns if other and other.key == pattern.key), change]
    here = change.start if file is source else -1
    places = list(islice(_places(file, pattern, here), MOST_PLACES))
    first = min(each.start for each in causes)
    own = _own_features(source, change, pattern) | {
        "times made": math.log(len(causes)),
        "places passed over": math.log1p(sum(first < row < here for row, _, _ in places)),
        "places above": math.log1p(sum(row < here for row, _, _ in places)),
        "other file": file is not source,
    }
    for number, (row, edit, likeness) in enumerate(places):
        candidate = NextEdit(file, edit, causes)
        if not _is_senseless(candidate, pattern) and not _brings_a_stranger(candidate):
            features = {
                "above": row < here,
                "distance": math.log(abs(row - here)) if file is source else 4,
                "next in a run": likeness["same shape"] and 0 < row - here <= 2 and file is source,
                "nearer places": math.log1p(number),
                "same line": candidate.old.strip() == change.old[0].strip(),
                "in a string": len(re.findall("[\"'`]", file.text[file.starts[row] : edit.start]))
                % 2,
            }
            yield NextEdit(file, edit, causes, own | likeness | features)


def _places(
    file: File, pattern: Pattern, here: int
) -> Iterator[tuple[int, Edit, dict[str, float]]]:
    """Yield the best place in each line that has one, the nearest first."""
    edited = {row for each in file.changes for row in range(each.start, each.stop)}
    rows = sorted(range(len(file.lines)), key=lambda row: max(row - here, 3 * (here - row)))
    fixed = [each for each in pattern.key[0] if each]
    for row in rows if any(map(is_name, fixed)) else rows[:NEAR_LINES]:
        line, start = file.lines[row], file.starts[row]
        if row in edited or len(line) > LONGEST_LINE or not all(each in line for each in fixed):
            continue
        if not _is_comment(file, row) and (places := list(pattern.places(line))):
            edit, likeness = max(places, key=lambda each: sum(each[1].values()))
            yield row, Edit(start + edit.start, start + edit.end, edit.text), likeness


def _own_features(source: File, change: Change, pattern: Pattern) -> dict[str, float]:
    gone, added = ({each for each in row if each} for row in pattern.key)
    lost, gained = gone - added, added - gone
    others = [each for each in source.changes if each != change]
    removed, brought = set[str](), set[str]()
    for each in others:
        old, new = (set(NAME.findall("\n".join(lines))) for lines in (each.old, each.new))
        removed, brought = removed | (old - new), brought | (new - old)
    return {
        "constant": 1,
        "names lost": min(2, sum(map(is_name, lost))),
        "names gained": min(3, sum(map(is_name, gained))),
        "name removed before": any(map(is_name, lost & removed)),
        "name brought before": any(map(is_name, gained & brought)),
        "number": any(map(str.isdigit, gained)),
        "only adds": not lost,
        "only removes": not gained,
        "size": math.log(len(pattern.gone) + len(pattern.added)),
    }


def _is_senseless(candidate: NextEdit, pattern: Pattern) -> bool:
    """A place may have the change already, or be where the new name is defined."""
    old, new, added = (
        " ".join(UNIT.findall(each)) for each in (candidate.old, candidate.new, candidate.edit.text)
    )
    grows = len(pattern.added) > len(pattern.gone) and len(added) > 1
    return (
        old == new
        or (grows and f" {added} " in f" {old} ")
        or bool(_ASSIGNED_TO_ITSELF.fullmatch(new))
    )


def _brings_a_stranger(candidate: NextEdit) -> bool:
    """Tell whether it uses a variable that is local to some other function."""
    new = set(re.findall(rf"(?<![.\w]){NAME.pattern}\b(?! *[=:][^=])", candidate.edit.text))
    new = set(filter(is_name, new)) - set(NAME.findall(candidate.old))
    if not new or not (parsed := candidate.file.parsed):
        return False
    return any(not parsed.is_visible(e, candidate.edit.start) for e in new & parsed.local_names)


def _is_comment(file: File, row: int) -> bool:
    starts = (file.language.line_comment, "/*", "* ")
    return not file.language.prose and file.lines[row].lstrip().startswith(starts)
