"""Renames and new parameters planted in real code, and whether next edits follow them to the end.

What ought to change is worked out from the text alone, and not from the scopes that are measured.
"""

import random
import re
from collections.abc import Iterator
from typing import NamedTuple

from diffusion.api import Edit
from diffusion.evaluation.next_edits import Buffer, Result
from diffusion.text import edits
from diffusion.text.calls import Calls
from diffusion.text.languages import language_of
from diffusion.text.lexer import prose_spans, without_prose
from diffusion.text.units import UNIT

NEW_NAME, NEW_PARAMETER = "fresh_name", "max_lines"
MOST_STEPS = 40
_DECLARED = {"typescript": "{}: number", "rust": "{}: usize", "c": "int {}", "go": "{} int"}
_DECLARED |= dict.fromkeys(("cpp", "java"), "int {}")


class Planted(NamedTuple):
    kind: str
    name: str
    """The file's."""
    text: str
    first: Edit
    """What the user does."""
    rest: list[Edit]
    """What has to follow. A new argument may have any value."""


def plant(files: dict[str, str], sample: int, seed: int) -> list[Planted]:
    """Take at most one of each kind from a file."""
    rng, names = random.Random(seed), sorted(n for n in files if language_of(n).grammar)
    rng.shuffle(names)
    found: list[Planted] = []
    for name in names:
        if len(found) >= sample:
            break
        parsed, code = Calls(language_of(name), files[name]), _code(name, files[name])
        for kind, ways in (("renames", _renames), ("new parameters", _parameters)):
            if choices := list(ways(name, code, parsed)):
                first, *rest = rng.choice(choices)
                found.append(Planted(kind, name, files[name], first, rest))
    return found[:sample]


def follow(planted: Planted, buffer: Buffer) -> Result:
    """Make the first edit, accept every offer, and compare the code with what it should be."""
    waits, row = [], _apply(buffer, planted.first)
    for _ in range(MOST_STEPS):
        offer, seconds = buffer.ask(row)
        if not offer:
            break
        waits.append(seconds)
        row = _apply(buffer, offer.edit)
    made = sorted([planted.first, *planted.rest], key=lambda each: each.start)
    wanted, result = (
        " ".join(UNIT.findall(_code(planted.name, each)))
        for each in (edits.apply(planted.text, made), "\n".join(buffer.lines))
    )
    pattern = re.escape(wanted).replace(r"\ ANY", r"(?: [^,()\n]+)")
    # A shorthand property has to keep its key.
    pattern = pattern.replace(NEW_NAME, rf"(?:\w+ : )?{NEW_NAME}")
    passed = bool(re.fullmatch(pattern, result))
    rows = ["planted, and followed", f"  planted {planted.kind}"]
    seconds = sum(waits) / max(1, len(waits))
    return {"rows": rows, "passed": passed, "seconds": seconds, "file": planted.name}


def _renames(name: str, code: str, parsed: Calls) -> Iterator[list[Edit]]:
    """Take the variables that an outermost function has once, and that no other word can be."""
    done = 0
    for start, end in parsed.functions():
        if start < done:
            continue
        done, defined = (
            end,
            [e for e in parsed.names if start <= e.start < end and e.role == "definition"],
        )
        for each in (e for e in defined if e.variable and e.variable.is_local):
            word = re.compile(
                rf"(?<![\w$])(?<![^.]\.)(?<!->)(?<!\w:){re.escape(each.text)}(?![\w$])"
            )
            found = list(word.finditer(code, start, end))
            is_key = any(re.match(r"=[^=]|\??:| = .*,\n", code[e.end() :][:80]) for e in found[1:])
            once = sum(other.text == each.text for other in defined) == 1
            is_first = len(found) > 1 and found[0].start() == each.start
            by_name = len(re.findall(rf"\b{re.escape(each.text)}=", code)) > 0
            if (
                once
                and is_first
                and not is_key
                and not by_name
                and each.text not in ("self", "cls")
            ):
                yield [Edit(*other.span(), NEW_NAME) for other in found]


def _parameters(name: str, code: str, parsed: Calls) -> Iterator[list[Edit]]:
    """Take the functions that the file has once and calls, with no optional parameter."""
    declared = _DECLARED.get(language_of(name).name, "{}").format(NEW_PARAMETER)
    for each in parsed.signatures:
        once = sum(other.name == each.name for other in parsed.signatures) == 1
        listed = code[slice(*each.brackets)]
        if (
            not once
            or not listed.startswith("(")
            or re.search(r"[=?]|\.\.\.|\(void\)|[(,]\s*\*", listed)
        ):
            continue
        before = r"(?:self|this)(?:\.|:)" if each.is_method else r"(?<![\w.:>])(?<!class )"
        called = re.finditer(rf"{before}{re.escape(each.name)}(?:<[^()]*>)? ?\(", code)
        opened = [e.end() - 1 for e in called if not each.span[0] <= e.start() < each.brackets[0]]
        if opened and len(opened) + 1 == len(re.findall(rf"\b{re.escape(each.name)}\b", code)):
            rest = [_appended(code, at, "ANY") for at in opened]
            yield [_appended(code, each.brackets[0], declared), *rest]


def _appended(code: str, opener: int, item: str) -> Edit:
    depth = 0
    for end in range(opener, len(code)):
        if not (depth := depth + (code[end] in "([{") - (code[end] in ")]}")):
            break
    inner = code[opener + 1 : end].rstrip(", \t\n")
    at = opener + 1 + len(inner)
    return Edit(at, at, f", {item}" if inner.strip() else item)


def _code(name: str, text: str) -> str:
    """Blank out the comments, and the text of strings, bar what it interpolates."""
    code = list(without_prose(name, text))
    for start, end in prose_spans(name, text):
        prose = text[start:end]
        is_string = prose[-1] in "\"'`" and not prose.startswith(('"""', "//", "#", "--"))
        code[start:end] = ("§" if is_string else " ") * (end - start)
        is_template = re.match(r"[rR]?[fF]|`", prose)
        for found in re.finditer(r"(?<=\{)[^{}]*(?=\})", prose) if is_template else ():
            code[start + found.start() : start + found.end()] = found[0]
    return "".join(code)


def _apply(buffer: Buffer, edit: Edit) -> int:
    text = "\n".join(buffer.lines)
    buffer.edit(0, len(buffer.lines), edits.apply(text, [edit]).split("\n"))
    return text.count("\n", 0, edit.start)
