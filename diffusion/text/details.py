"""The details that a rewrite should carry over: literals, names, and operators with operands."""

import re
from collections import Counter
from typing import NamedTuple

from diffusion.text.instruction import Instruction
from diffusion.text.lexer import prose_spans, without_prose
from diffusion.text.units import UNIT

_PLUMBING = {"append", "push", "add", "insert", "length", "len", "range", "format", "str", "set"}
"""Names that go with the way a loop or a string was built."""
_TEST = re.compile(r"not|!|and|or|&&|\|\||[=!~]==?|[<>]=?")
_ARITHMETIC = re.compile(r"[-+*/%|&^]|//|\*\*")
_COUNTING = re.compile(r"(?<=for) *\([^;\n]*;[^;\n]*;[^\n]*\)")
_NOT_FOUND = re.compile(
    r"(\.(?:indexOf|find)\([^()]*\)) *(?:(={2,3} *-1|< *0|!==? *0)|!==? *-1|>= *0|> *-1|={2,3} *0)"
)
_QUOTED = re.compile(r"(?s)\w{0,2}(\"\"\"|'''|[\"'`])(.*)\1")
_FIELD = re.compile(r"%[sdr]|%[-+ #]?(?=[\d.])|\$(?=\{)|\{[^{}:]*:?|\}")
UNNEGATED = 9


class Differences(NamedTuple):
    lost_literals: int
    lost_names: int
    others: int
    """Literals that are made up, and operators that come, go or get other operands."""


def loses_a_negation(language: str, old: str, new: str) -> bool:
    """Tell whether a `not` has gone, and all the other tests are as they were."""
    before, after = (
        Counter(
            sign
            for _, sign, _ in _Details(language, each).operations.elements()
            if _TEST.fullmatch(sign)
        )
        for each in (old, new)
    )
    return not after - before and {*(before - after)} in ({"not"}, {"!"})


def differences(language: str, old: str, new: str, instruction: Instruction) -> Differences:
    """Count what the instruction does not account for."""
    before, after = (_Details(language, each) for each in (old, new))
    named = set(re.findall(r"\w+", instruction.text))
    literals = len(before.literals - after.words - named)
    names = sum(not instruction.has(each) for each in before.names - after.words - _PLUMBING)
    lost = before.operations - after.operations
    if instruction.adds:
        return Differences(literals, names, lost.total())
    tests = [
        {each for each in side.operations if _TEST.fullmatch(each[1])} for side in (before, after)
    ]
    # A loop that gives up at its first bad item tests the opposite of what `all` does.
    if {"all", "every"} & {*instruction.functions} and tests[0] and tests[0] == tests[1]:
        return Differences(literals, names, UNNEGATED)
    signs = [Counter(sign for _, sign, _ in each.operations.elements()) for each in (before, after)]
    signs[0]["+"] += old.count("+=")
    made_up = len(after.literals - before.words - named) + (signs[1] - signs[0]).total()
    return Differences(literals, names, made_up + lost.total())


class _Details:
    def __init__(self, language: str, text: str) -> None:
        code = _COUNTING.sub("", without_prose(language, text))
        code = _NOT_FOUND.sub(lambda found: found[1] + "!" * bool(found[2]), code)
        pieces = [text[start:end] for start, end in prose_spans(language, text)]
        strings = "\n".join(found[2] for found in map(_QUOTED.fullmatch, pieces) if found)
        code += " ; ".join(["", *re.findall(r"\{([^{}:]*)", strings)])
        numbers = set(re.findall(r"\b\d+\b", code)) - {"0", "1"} | {*re.findall(r"\[-?\d\]", code)}
        self.literals = set(re.findall(r"\w+|[^\w\n]", _FIELD.sub("\n", strings))) | numbers
        self.names = set(
            re.findall(r"(?<=[.:])[^\W\d]\w*|[^\W\d]\w*(?=\()|\b[A-Z]\w+Error\b", code)
        )
        self.words = {*re.findall(r"\w+", text), *self.literals, *"$" * ("$" in strings)}
        row = ["", *UNIT.findall(code), ""]
        # A negation's neighbours change with the statement's form, and a string's joins do too.
        self.operations = Counter(
            ("", sign, "") if sign in ("not", "!") else (left, sign, right)
            for left, sign, right in zip(row, row[1:], row[2:], strict=False)
            if _TEST.fullmatch(sign) or (_ARITHMETIC.fullmatch(sign) and "§" not in (left, right))
        )
