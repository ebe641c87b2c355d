"""Importing a name that has just been used, in the way that the project's other files do."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice

from diffusion.api import Edit
from diffusion.next_edit.files import File, NextEdit
from diffusion.next_edit.history import Change
from diffusion.project.files import Entry
from diffusion.text.units import NAME

MOST_NAMES, MOST_FILES = 24, 50
_PYTHON_FROM = re.compile(r"(?m)^from ([\w.]+) import (\([^)]*\)|.*)")
_NAMED = re.compile(r"(?m)^(import (?:type )?|const )\{([^}]*)\}( from | = require\()(['\"].*)")
_PATH = re.compile(r"(?<=['\"])\.[^'\"]*")
_STATEMENT = re.compile(
    r"(?m)^(?:(?:from [\w.]+ )?import (?:\([^)]*\)|(?:type )?\{[^}]*\})?.*|use [^;]*;"
    r"|(?:const|local|var) .*require\b.*)"
)


def follow(file: File, change: Change, project: Sequence[Entry]) -> Iterator[NextEdit]:
    new = set(NAME.findall("\n".join(change.new))) - set(NAME.findall("\n".join(change.old)))
    new -= {*file.language.builtins.split(), *NAME.findall(" ".join(_STATEMENT.findall(file.text)))}
    for name in sorted(new)[:MOST_NAMES] if file.language.grammar else ():
        having = (e for e in project if e.name != file.name and (len(name) < 3 or name in e.words))
        ways = Counter(line for e in islice(having, MOST_FILES) for line in _imports(e, name, file))
        for line, count in ways.most_common(1):
            if 3 * count >= 2 * ways.total() and _is_undefined(file, change, name):
                yield NextEdit(file, _placed(file, line, name), [change])


def _is_undefined(file: File, change: Change, name: str) -> bool:
    start, end = file.starts[change.start], file.starts[change.stop]
    uses = (
        (e for e in file.parsed.names if e.text == name and e.role == "use") if file.parsed else ()
    )
    return any(start <= each.start < end and not each.variable for each in uses)


@lru_cache(maxsize=4 * MOST_FILES)
def _statements(entry: Entry) -> list[str]:
    return _STATEMENT.findall(entry.text)


def _imports(entry: Entry, name: str, file: File) -> Iterator[str]:
    """Yield the statements that would import a name into a file, as another has it."""
    folder, own = posixpath.dirname(entry.name), posixpath.dirname(file.name)

    def items(listed: str) -> list[str]:
        found = (each.strip() for each in re.sub(r"#.*|//.*|[()]", "", listed).split(","))
        return [each for each in found if each.split()[-1:] == [name]]

    def moved(path: re.Match[str]) -> str:
        relative = posixpath.relpath(f"/{folder}/{path[0]}", f"/{own}")
        return relative if relative.startswith(".") else f"./{relative}"

    for statement in (each for each in _statements(entry) if name in each):
        if found := _PYTHON_FROM.match(statement):
            if not found[1].startswith(".") or folder == own:
                yield from (f"from {found[1]} import {each}" for each in items(found[2]))
        elif found := _NAMED.match(statement):
            source = _PATH.sub(moved, found[4])
            yield from (f"{found[1]}{{ {each} }}{found[3]}{source}" for each in items(found[2]))
        elif re.match(rf"(import|use) [\w.: *]*\b{name}\b( from .*|;|$)|\w+ {name} *=", statement):
            is_relative = folder != own and re.match(r"use (super|self)", statement)
            yield from [] if is_relative else [_PATH.sub(moved, statement)]


def _placed(file: File, line: str, name: str) -> Edit:
    """It joins a statement that imports from the same place, or else follows the last one."""
    statements = list(_STATEMENT.finditer(file.text))
    statements = [e for e in statements if file.code[e.start()] == file.text[e.start()]]
    before, _, after = line.rpartition(name)
    for each in statements if re.fullmatch(r"from \S+ import |.*\{ ", before) else ():
        if re.fullmatch(rf"{re.escape(before)}[\w, ]*\w{re.escape(after)}", each[0]):
            return Edit(at := each.end() - len(after), at, f", {name}")
    if statements:
        return Edit(statements[-1].end(), statements[-1].end(), f"\n{line}")
    code = re.search(r"(?m)^(?!package )[^\s§]", file.code)
    at = code.start() if code else 0
    return Edit(at, at, f"{line}\n\n")
