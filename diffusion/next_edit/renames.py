"""Following a renamed variable, parameter, function or member through its scope."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import PurePosixPath
from typing import NamedTuple

from diffusion.api import Edit
from diffusion.next_edit.documentation import mentions
from diffusion.next_edit.files import File, NextEdit
from diffusion.next_edit.history import Change
from diffusion.next_edit.parameters import calls_of, is_distinctive
from diffusion.text import edits
from diffusion.text.calls import SELVES, Calls
from diffusion.text.scopes import Name
from diffusion.text.units import NAME

_PIECE = re.compile(r"\w+|\W")
_SHORTHAND = re.compile(r"(?:^|[{,])\s*(\w+)(?=\s*(?:,|\}|$))")
_RECEIVER = re.compile(r"(\w*)\s*(?:\??\.|->|::?)$")


class Rename(NamedTuple):
    file: File
    before: File
    """As it was before any of the renaming."""
    first: Name
    """The occurrence that shows what is renamed."""
    edited: list[Name]
    new: str
    causes: list[Change]


def renamed_in(change: Change) -> tuple[str, str] | None:
    """Return the old and the new name, if that is all that a change to a line did."""
    pairs = {(old[0], new) for old, new in _differing(change)}
    return pairs.pop() if len(pairs) == 1 and all(map(NAME.fullmatch, *pairs)) else None


def recognise(file: File, names: tuple[str, str]) -> Rename | None:
    """Tell a rename from a mere choice of another name."""
    (old, new), causes = names, [each for each in file.changes if renamed_in(each) == names]
    if not causes or not (parsed := (before := file.without(causes)).parsed):
        return None
    places = {before.starts[e.start] + was.start() for e in causes for was, _ in _differing(e)}
    edited = [each for each in parsed.names if each.start in places and each.text == old]
    first = next((each for each in edited if _is_definition(before, each)), None)
    first = first or next((e for e in edited if e.variable and e.variable.is_local), None)
    is_short = any(
        len(e.old[0]) + 2 < len(e.new[0]) and f"{old}: {new}" in e.new[0] for e in causes[:1]
    )
    if first and is_short and parsed.renamed(first, new).text == new:
        return None
    if not first or (first.role == "use" and parsed.is_visible(new, first.start)):
        return None
    # To a name that is taken, it is no rename, and to follow it would merge two things.
    taken = (each for each in parsed.names if each.text == new and _is_definition(before, each))
    if any(parsed.reach(each) == parsed.reach(first) for each in taken):
        return None
    return Rename(file, before, first, edited, new, causes)


def follow(rename: Rename, others: Sequence[File]) -> Iterator[NextEdit]:
    file, before, first, edited, new, causes = rename
    old, parsed = first.text, before.parsed
    assert parsed
    same = [each for each in parsed.names if each.text == old]
    is_member = first.role == "member" or parsed.is_in_class(first)
    found = _members(before, first, same) if is_member else _uses(first, same, edited)
    made = [parsed.renamed(each, new) for each in found]
    # A line that the user has renamed in full stays as they wrote it.
    word = re.compile(rf"\b{re.escape(old)}\b")
    done = {each.start for each in causes if not word.search(each.new[0])}
    outside = [(other, list[Edit]()) for other in others if old in other.text and other.parsed]
    if parsed.is_parameter(first):
        for signature in (
            e for e in parsed.signatures if e.brackets[0] < first.start < e.brackets[1]
        ):
            made += [Edit(at, at + len(old), new) for at in mentions(before, signature, old)]
            for place, own in [(before, made), *outside]:
                given = (e for call in calls_of(signature, before, place) for e in call.arguments)
                own += [Edit(e.start, e.start + len(old), new) for e in given if e.keyword == old]
    elif is_member or (first.variable and not first.variable.is_local):
        for other, own in outside:
            own += _elsewhere(other, file, old, new, is_member)
    yield from _by_line(before, file, [e for e in made if before.row(e.start) not in done], causes)
    for other, own in outside:
        yield from _by_line(other, other, own, causes)


def _differing(change: Change) -> list[tuple[re.Match[str], str]]:
    """Pair the words that a change to a line replaced. `{ a }` to `{ a: b }` replaces `a`."""
    if len(change.old) != 1 or len(change.new) != 1:
        return []
    old, line = list(_PIECE.finditer(change.old[0])), change.new[0]
    for name in set(_SHORTHAND.findall(change.old[0])):
        line = (
            re.sub(rf"\b{name}: (?=\w+\s*(,|\}}|$))", "", line)
            if "{" in line or "," in line
            else line
        )
    new = _PIECE.findall(line)
    pairs = zip(old, new, strict=False) if len(old) == len(new) else ()
    return [(was, now) for was, now in pairs if was[0] != now]


def _is_definition(file: File, name: Name) -> bool:
    """A member is defined as a method, or by an assignment to the object's own."""
    assert file.parsed
    if name.role != "member":
        return name.role == "definition" and not file.parsed.is_imported(name)
    if _receiver(file, name) in SELVES:
        return bool(re.match(r"\s*(:[^=\n]*)?=(?!=)", file.text[name.end : name.end + 80]))
    return any(
        each.name == name.text and each.span[0] <= name.start < each.brackets[0]
        for each in file.parsed.signatures
    )


def _uses(first: Name, same: Sequence[Name], edited: Sequence[Name]) -> list[Name]:
    """If a variable that is set again is given a new name there, what is above keeps the old."""
    own = [each for each in same if each.variable == first.variable]
    definitions = [each for each in own if each.role == "definition"]
    is_split = first.role == "definition" and definitions[0] not in edited
    return [each for each in own if not is_split or each.start > first.start or each in edited]


def _members(file: File, first: Name, same: Sequence[Name]) -> list[Name]:
    assert file.parsed
    start, end = file.parsed.class_around(first)
    rivals = [each for each in same if not start <= each.start < end and _is_definition(file, each)]
    anywhere = not rivals and is_distinctive(first.text)

    def belongs(name: Name) -> bool:
        receiver = _receiver(file, name) if name.role == "member" else None
        if receiver is None:
            return name == first or bool(name.variable and name.variable == first.variable)
        return anywhere or (
            receiver in (*SELVES, _receiver(file, first)) and start <= name.start < end
        )

    return list(filter(belongs, same))


def _elsewhere(file: File, source: File, old: str, new: str, is_member: bool) -> list[Edit]:
    """Another file must import the name, or reach it through its module, or leave it undefined."""
    parsed = file.parsed
    assert isinstance(parsed, Calls)
    same, module = [e for e in parsed.names if e.text == old], PurePosixPath(source.name).stem
    if is_member:
        is_unique = is_distinctive(old) and not any(_is_definition(file, each) for each in same)
        return [
            parsed.renamed(e, new) for e in same if is_unique and _receiver(file, e) is not None
        ]
    imported = [each for each in same if parsed.is_imported(each, module)]
    variables = {each.variable for each in imported}
    return [
        Edit(each.start, each.end, new) if each in imported else parsed.renamed(each, new)
        for each in same
        if each in imported
        or (
            _receiver(file, each) == module
            if each.role == "member"
            else each.variable in {*variables, None}
        )
    ]


def _receiver(file: File, name: Name) -> str | None:
    found = _RECEIVER.search(file.text[max(0, name.start - 80) : name.start])
    return found[1] if found else None


def _by_line(
    before: File, now: File, made: Sequence[Edit], causes: Sequence[Change]
) -> Iterator[NextEdit]:
    """`made` are edits of the file as it was before any of the renaming."""
    for row, own in groupby(
        sorted(set(made), key=lambda e: e.start), lambda e: before.row(e.start)
    ):
        first = before.starts[row]
        moved = [Edit(each.start - first, each.end - first, each.text) for each in own]
        if (line := edits.apply(before.lines[row], moved)) != now.lines[row]:
            yield NextEdit(now, Edit(now.starts[row], now.starts[row + 1] - 1, line), causes)
