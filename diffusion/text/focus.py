"""The parts of a long selection that an instruction is about."""

import re

from diffusion.api import Span
from diffusion.text.instruction import LOOP, Instruction
from diffusion.text.place import indent_of
from diffusion.text.units import NAME

SHORT_LINES = 14
"""A selection of no more lines is rewritten whole."""
MOST_PARTS = 4
_GOES_ON = re.compile(r"\s*([)\]}]|(else|elif|elseif|except|catch|finally|end|until)\b)")


def focus(indent: str, text: str, instruction: Instruction) -> list[Span]:
    """Return the spans of whole statements. `indent` is that of the text's first line."""
    lines, whole = (indent + text).split("\n"), [(0, len(text))]
    if len(lines) <= SHORT_LINES or not instruction.is_local:
        return whole
    starts = [-len(indent)]
    for line in lines:
        starts.append(starts[-1] + len(line) + 1)

    def with_hits(patterns: list[str]) -> list[range]:
        hits = (n for n, line in enumerate(lines) if any(re.search(p, line) for p in patterns))
        return [_statement(lines, each) for each in hits]

    named = instruction.names & set(NAME.findall(text)) - {
        "if",
        "for",
        "return",
        "in",
        "not",
        "and",
    }
    counts = {name: len(with_hits([rf"\b{name}\b"])) for name in sorted(named)}
    rarest = [rf"\b{name}\b" for name, count in counts.items() if count == min(counts.values())]
    found = with_hits([each.pattern for each in instruction.replaced])
    naming = [
        e
        for e in found
        if any(re.search(p, line) for p in rarest for line in lines[e.start : e.stop])
    ]
    found = naming or found or with_hits(rarest)
    parts: list[range] = []
    for each in found:
        if parts and each.start < parts[-1].stop:
            parts[-1] = range(parts[-1].start, max(each.stop, parts[-1].stop))
        else:
            parts.append(each)
    if not 0 < len(parts) <= MOST_PARTS:
        return whole
    return [(starts[e.start] + len(indent_of(lines[e.start])), starts[e.stop] - 1) for e in parts]


def _statement(lines: list[str], row: int) -> range:
    """A loop comes with the line before it, if that sets a variable that it uses."""
    depth, stop = len(indent_of(lines[row])), row + 1
    while row and _GOES_ON.match(lines[row]):
        row = next((n for n in reversed(range(row)) if _is_at(lines[n], depth)), 0)
    for at in range(stop, len(lines)):
        if _is_at(lines[at], depth) and not (
            _is_at(lines[at], depth, True) and _GOES_ON.match(lines[at])
        ):
            break
        stop = at + 1 if lines[at].strip() else stop
    set_before = row and re.match(r"\s*(?:\w+ )*(\w+)\b[^=]*= ", lines[row - 1])
    if set_before and re.search(LOOP, lines[row]) and _is_at(lines[row - 1], depth, True):
        row -= set_before[1] in NAME.findall("\n".join(lines[row:stop]))
    return range(row, stop)


def _is_at(line: str, depth: int, exactly: bool = False) -> bool:
    own = len(indent_of(line))
    return bool(line.strip()) and (own == depth if exactly else own <= depth)
