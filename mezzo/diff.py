"""A change to a file as a unified diff, for `git apply`, `patch` and people."""

import io
import os
import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from pathlib import Path

CONTEXT = 3

Change = tuple[int, int, int, int]
"""The start and end of some old lines, and of the new ones that replace them."""


def unified(path: Path, old: bytes, new: bytes) -> bytes:
    if old == new:
        return b""
    if not can_be_applied(old):
        old, new = (re.sub(rb"\r\n?", b"\n", each) for each in (old, new))
    before, after = io.BytesIO(old).readlines(), io.BytesIO(new).readlines()
    name = _name(path)
    lines = [b"--- %s\n" % name, b"+++ %s\n" % name]
    for changes in _hunks(before, after):
        lines += _hunk(before, after, changes)
    unended = b"\n\\ No newline at end of file\n"
    return b"".join(line if line.endswith(b"\n") else line + unended for line in lines)


def can_be_applied(old: bytes) -> bool:
    """To `git apply` and `patch`, a file whose lines end in a bare CR is one long line."""
    return old.count(b"\r") - old.count(b"\r\n") <= old.count(b"\n")


def _hunks(before: Sequence[bytes], after: Sequence[bytes]) -> list[list[Change]]:
    # Comparing only the part that differs keeps this quick in a large file.
    head = _shared(before, after)
    tail = _shared(before[head:][::-1], after[head:][::-1])
    matcher = SequenceMatcher(
        None, before[head : len(before) - tail], after[head : len(after) - tail]
    )
    hunks: list[list[Change]] = []
    for kind, start, end, first, last in matcher.get_opcodes():
        if kind != "equal":
            if not hunks or head + start - hunks[-1][-1][1] > 2 * CONTEXT:
                hunks.append([])
            hunks[-1].append((head + start, head + end, head + first, head + last))
    return hunks


def _shared(one: Sequence[bytes], other: Sequence[bytes]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((number for number, (a, b) in pairs if a != b), min(len(one), len(other)))


def _hunk(before: list[bytes], after: list[bytes], changes: list[Change]) -> Iterator[bytes]:
    """Context comes from the whole file: both tools take a short one to mean the file's edge."""
    (top, _, new_top, _), (_, bottom, _, new_bottom) = changes[0], changes[-1]
    above, below = min(CONTEXT, top), min(CONTEXT, len(before) - bottom)
    spans = _span(top - above, bottom + below), _span(new_top - above, new_bottom + below)
    yield b"@@ -%s +%s @@\n" % spans
    done = top - above
    for start, end, first, last in changes:
        yield from (b" " + line for line in before[done:start])
        yield from (b"-" + line for line in before[start:end])
        yield from (b"+" + line for line in after[first:last])
        done = end
    yield from (b" " + line for line in before[bottom : bottom + below])


def _span(start: int, end: int) -> bytes:
    return b"%d" % end if end - start == 1 else b"%d,%d" % (start + (end > start), end - start)


def _name(path: Path) -> bytes:
    """Name the file from the current folder, past any link: neither tool follows one."""
    real, here = path.resolve(), Path.cwd().resolve()
    relative = real.is_relative_to(here)
    name = os.fsencode((real.relative_to(here) if relative else real).as_posix())
    # `git apply` drops the first folder of a name that has any.
    name = b"./" + name if relative and b"/" in name else name
    escaped = re.sub(rb'[\x00-\x1f"\\\x7f]', lambda found: b"\\%03o" % found[0][0], name)
    if escaped != name or name != name.strip():
        return b'"%s"' % escaped
    return name + b"\t" * (b" " in name)
