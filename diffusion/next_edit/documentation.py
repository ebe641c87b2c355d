"""Where a function's docstring or comment describes its parameters."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from diffusion.next_edit.files import File
from diffusion.text.calls import Signature
from diffusion.text.lexer import prose_spans
from diffusion.text.place import indent_of

_TAGGED = r"(?:[:@\\](?:t?param|arg)\b *(?:\{.*\} *|[\w.\[\]]+ (?=\w+:))?\[?)"


class Entry(NamedTuple):
    """The lines that describe one parameter."""

    start: int
    end: int
    before_name: str
    after_name: str
    """What stands between the name and its description, without a type."""


def mentions(file: File, signature: Signature, name: str) -> Iterator[int]:
    """Yield where a parameter is named as such, and not merely as an English word."""
    start, end = _documentation(file, signature)
    pattern = rf"(?m)(?:{_TAGGED}|:type |`|^[ \t]+(?=\w+(?: \(.*\))? ?:))({re.escape(name)})\b"
    return (found.start(1) for found in re.compile(pattern).finditer(file.text, start, end))


def entry(file: File, signature: Signature, name: str) -> Entry | None:
    start, end = _documentation(file, signature)
    lead = rf"[^\w\n]*{_TAGGED}|[ \t]+(?=\w+(?: \(.*\))?:)"
    pattern = rf"(?m)^({lead}){re.escape(name)}\b\]?(?: \(.*\))?(:| -)?"
    if not (found := re.compile(pattern).search(file.text, start, end)):
        return None
    row = last = file.row(found.start())
    depth = len(indent_of(file.lines[row]))
    while file.starts[last + 1] < end and len(indent_of(file.lines[last + 1])) > depth:
        last += 1
    if file.starts[last + 1] > end + 1 or re.search(r"\*/|\"\"\"|'''", file.lines[last]):
        return None
    before = re.sub(r"\{.*\}", "{*}", found[1]).removesuffix("[")
    return Entry(found.start(), file.starts[last + 1], before, found[2] or "")


def _documentation(file: File, signature: Signature) -> tuple[int, int]:
    """Return the span of the docstring, or of the comments above."""
    if file.language.name == "python":
        after = file.text[signature.brackets[1] : signature.span[1]]
        head = re.match(r"[^\n]*:[ \t]*\n\s*(?=[rR]?[\"'])", after)
        start, end = (
            next(iter(prose_spans("python", after[head.end() :])), (0, 0)) if head else (0, 0)
        )
        offset = signature.brackets[1] + (head.end() if head else 0)
        return offset + start, offset + end
    first = last = file.row(signature.span[0])
    while first and re.match(r"\s*(/?\*|//|--)", file.lines[first - 1]):
        first -= 1
    return file.starts[first], file.starts[last]
