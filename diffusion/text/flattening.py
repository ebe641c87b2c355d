"""Turning nested branches into early exits, by rule. A small model seldom negates a test right."""

import re
from collections.abc import Sequence

from tree_sitter import Node

from diffusion.api import Edit
from diffusion.text import edits
from diffusion.text.branches import NEGATED, operands
from diffusion.text.instruction import Instruction
from diffusion.text.languages import Language
from diffusion.text.node_types import BLOCKS, ELSE_IFS, FUNCTIONS, IFS, JUMPS, LOOPS, WRAPPERS
from diffusion.text.outline import Outline
from diffusion.text.place import indent_of
from diffusion.text.scopes import text_of
from diffusion.text.units import NAME

MOST_STEPS = 8
_OPPOSITE = NEGATED | {new: old for old, new in NEGATED.items() if old != "~="}
_DUAL = {"and": "or", "or": "and", "&&": "||", "||": "&&"}


def flattened(
    language: Language, prefix: str, text: str, suffix: str, instruction: Instruction
) -> str:
    for _ in range(MOST_STEPS):
        if not (edit := _Flattener(language, prefix, text, suffix).step(instruction)):
            break
        text = edits.apply(text, [edit])
    return text


class _Flattener(Outline):
    def __init__(self, language: Language, prefix: str, text: str, suffix: str) -> None:
        super().__init__(language, prefix, text, suffix)
        self._language = language

    def step(self, instruction: Instruction) -> Edit | None:
        """Flatten the first statement that can be."""
        for node in self._selected:
            test, parent = node.child_by_field_name("condition"), self._parents.get(node)
            plain = node.type in IFS and parent and parent[0].type in BLOCKS and not node.has_error
            if not (plain and test) or node.end_byte > self._end:
                continue
            is_other = instruction.has_condition and instruction.has(" ".join(self.local_names))
            meant = not is_other or instruction.has(_names(test))
            if meant and (text := self._flat(node, test, instruction)):
                start, end = (at - len(self.sides[0]) for at in self.span(node))
                return Edit(start, end, text)
        return None

    def _flat(self, node: Node, test: Node, instruction: Instruction) -> str | None:
        margin = self._margin(node)
        then = _statements(node.child_by_field_name("consequence"))
        others = node.children_by_field_name("alternative")
        otherwise = _statements(others[0]) if others else []
        movable = then and all(self._margin(e[0]) > margin for e in (then, otherwise) if e)
        has_more = node.child_by_field_name("initializer") or re.search(
            r"\blet\b|:=", text_of(test)
        )
        if not movable or has_more or any(each.type in ELSE_IFS for each in others):
            return None
        if self._has_long_string(node) or (others and not otherwise):
            return None
        opening = self._between(node.start_byte, test.start_byte)
        opened = self._between(test.end_byte, then[0].start_byte)
        closing = {"python": "", "lua": f"\n{margin}end"}.get(self._language.name, f"\n{margin}}}")

        def guard(condition: str, body: str, rest: Sequence[Node]) -> str:
            moved = self._lines(rest).replace(f"\n{self._margin(rest[0])}", f"\n{margin}")
            return f"{opening}{condition}{opened}{body}{closing}\n{margin}{moved}"

        exits = [any(self._leaves(e, JUMPS) for e in body) for body in (then, otherwise)]
        is_shorter = self._lines(otherwise).count("\n") < self._lines(then).count("\n")
        inverts = instruction.asks_for_exits
        if exits[1] and inverts and (is_shorter or not exits[0]):
            return guard(self._negated(test), self._lines(otherwise), then)
        if exits[0] and otherwise:
            return guard(text_of(test), self._lines(then), otherwise)
        is_worth_it = len(then) > 1 or "\n" in self._lines(then) or instruction.has(_names(test))
        if exits[0] or not inverts or not is_worth_it or not (leaving := self._way_out(node)):
            return None
        body = f"{self._lines(otherwise)}\n{self._margin(then[0])}" * bool(otherwise)
        return guard(self._negated(test), body + leaving, then)

    def _way_out(self, node: Node) -> str | None:
        """Return the statement that would do all that follows this one."""
        block, end = (
            self._parents[node][0],
            ";" * (";" in text_of(node)) * self._language.semicolons,
        )
        following = [e for e in _statements(block) if e.start_byte > node.start_byte]
        if following:
            return text_of(following[0]) if text_of(following[0]).startswith("return") else None
        owner = next(each for each in [*self._ancestors(block), block] if each.type not in BLOCKS)
        if owner.type in LOOPS and self._language.name != "lua":
            return f"continue{end}"
        # In Rust, the last branches of a function can be its value.
        is_value = self._rust and node.child_by_field_name("alternative")
        return f"return{end}" if owner.type in FUNCTIONS and not is_value else None

    def _negated(self, test: Node) -> str:
        parts, signs = operands(test)
        if signs == "( )" and len(parts) == 1:
            return f"({self._negated(parts[0])})"
        if signs in ("not", "!") and len(parts) == 1:
            inner, brackets = operands(parts[0])
            is_whole = (
                self._parents[test][0].type in IFS or operands(self._parents[test][0])[1] == "( )"
            )
            return text_of(inner[0] if brackets == "( )" and is_whole else parts[0])
        if signs in _DUAL and all(
            operands(e)[1] == signs or operands(e)[1] not in _DUAL for e in parts
        ):
            return f" {_DUAL[signs]} ".join(map(self._negated, parts))
        if signs in _OPPOSITE and len(parts) == 2 and (self._python or signs != "in"):
            opposite = "~=" if signs == "==" and self._language.name == "lua" else _OPPOSITE[signs]
            return f" {opposite} ".join(map(text_of, parts))
        negation = "not " if self._language.name in ("python", "lua") else "!"
        is_plain = not re.search(r"binary|boolean|compar|condition|ternary|assign", test.type)
        return negation + (text_of(test) if is_plain else f"({text_of(test)})")

    def _has_long_string(self, node: Node) -> bool:
        """To move its lines would change it."""
        inside = (e for e in self._selected if node.start_byte <= e.start_byte < node.end_byte)
        return any("string" in each.type and "\n" in text_of(each) for each in inside)

    def _lines(self, statements: Sequence[Node]) -> str:
        return (
            self._between(statements[0].start_byte, statements[-1].end_byte) if statements else ""
        )

    def _margin(self, node: Node) -> str:
        return indent_of(self._between(node.start_byte - node.start_point.column, node.end_byte))

    def _between(self, start: int, end: int) -> str:
        return self._bytes[start:end].decode()


def _statements(node: Node | None) -> list[Node]:
    """Return those of a block, with its comments. What is no block has none."""
    if node is None or node.type not in BLOCKS | WRAPPERS - {"expression_statement"}:
        return []
    parts = node.named_children
    if len(parts) == 1 and parts[0].type in BLOCKS:
        return _statements(parts[0])
    return parts if node.type in BLOCKS else []


def _names(test: Node) -> str:
    return " ".join(set(NAME.findall(text_of(test))) - {"not", "is", "in", "and", "or"})
