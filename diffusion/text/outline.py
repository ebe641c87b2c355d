"""What a parser can tell of the code around a selection: its names, its exits and its effects."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from tree_sitter import Node

from diffusion.text.branches import Path, TooManyPathsError, paths
from diffusion.text.languages import Language
from diffusion.text.node_types import (
    BLOCKS,
    BREAKS,
    CALLS,
    CASES,
    CLASSES,
    COLLECTIONS,
    COMPREHENSIONS,
    CONDITIONS,
    ELSE_IFS,
    FUNCTIONS,
    GUARDS,
    HANDLERS,
    IFS,
    JUMPS,
    LABELS,
    LOOPS,
    NAMES,
    RETURNS,
    ROOTS,
    THROWS,
    WRAPPERS,
    WRITES,
    YIELDS,
)
from diffusion.text.scopes import Scopes, text_of
from diffusion.text.syntax import from_outermost_line, to_outermost_line

Kind = Literal["call", "assignment", "definition", "loop", "condition", "jump", "guard", "entry"]


@dataclass(frozen=True)
class Effect:
    kind: Kind
    name: str = ""
    """What is called, assigned or defined, or else the keyword."""
    owner: str = ""
    """The variable whose method is called, or which is assigned to."""
    for_value: bool = False
    """Whether it is a call whose result is used."""


class Outline(Scopes):
    def __init__(self, language: Language, prefix: str, text: str, suffix: str) -> None:
        super().__init__(language, prefix + text + suffix)
        self._rust = language.name == "rust"
        self._start = len(prefix.encode())
        self._end = self._start + len(text.encode())
        self.sides = prefix, suffix
        self._selected = [n for n in self._nodes if self._is_selected(n)]

    @classmethod
    def around(cls, language: Language, prefix: str, text: str, suffix: str) -> "Outline":
        """A window that is cut out of a long file parses better from the start of a definition."""
        whole = cls(language, prefix, text, suffix)
        if not whole._root.has_error:
            return whole
        near = cls(language, from_outermost_line(prefix), text, to_outermost_line(suffix))
        return near if near.is_sound or not whole.is_sound else whole

    @cached_property
    def is_sound(self) -> bool:
        """Whether the selection itself was understood."""
        place = self._root.descendant_for_byte_range(self._start, self._end) or self._root
        return not any(node.is_error or node.is_missing for node in [place, *self._selected])

    @property
    def errors(self) -> int:
        return sum(node.is_error or node.is_missing for node in self._nodes)

    @cached_property
    def unreachable(self) -> int:
        """Count the statements that follow an exit, and the loops that cannot come round."""
        count = 0
        for node in self._nodes:
            if node.type in LOOPS:
                count += self._leaves(node.child_by_field_name("body"), BREAKS)
            elif node.type in BLOCKS | CASES | ROOTS:
                dead = False
                for statement in _statements(node):
                    dead = dead and statement.type not in LABELS
                    count += dead and statement.type != "function_declaration"
                    dead = dead or self._leaves(statement, JUMPS)
        return count

    @cached_property
    def returns(self) -> int:
        """Count the places in the selection that give a function its value."""
        values = (_statements(node) for node in self._selected if node.type in RETURNS)
        explicit = sum(bool(value) and value[0].type != "none" for value in values)
        return explicit + sum(map(self._is_result, self._touched))

    @cached_property
    def functions_that_end(self) -> int:
        """Count the functions in and around the selection that leave no path without a return."""
        functions = (node for node in self._touched if node.type in FUNCTIONS)
        bodies = (each.child_by_field_name("body") for each in functions if _is_named(each))
        return sum(
            body is not None and (self._leaves(body) or any(map(self._is_result, body.children)))
            for body in bodies
        )

    @cached_property
    def paths(self) -> frozenset[Path] | None:
        """Those through the function in or around the selection, unless there are too many."""
        functions = [each for each in self._touched if each.type in FUNCTIONS]
        around = [e for e in functions if e.start_byte <= self._start and e.end_byte >= self._end]
        bodies = (each.child_by_field_name("body") for each in around[-1:] or functions[:1])
        try:
            return paths(next(bodies, None) or self._root)
        except TooManyPathsError:
            return None

    @property
    def yields(self) -> bool:
        return any(node.type in YIELDS for node in self._selected)

    @property
    def throws(self) -> bool:
        return any(node.type in THROWS for node in self._selected)

    @cached_property
    def nesting(self) -> list[bool]:
        """For each function around the next code, tell whether the selection starts it."""
        following = next((n for n in self._nodes if n.start_byte >= self._end), None)
        around = [each for each in self._ancestors(following) if each.type in FUNCTIONS]
        return [each.start_byte >= self._start for each in around]

    @cached_property
    def defined(self) -> set[str]:
        return {each.name for each in self._bindings if self._is_selected(each.node)}

    @cached_property
    def created(self) -> set[str]:
        """The local variables that do not exist before the selection."""
        earlier = (each for each in self._bindings if each.node.start_byte < self._start)
        return self.defined - {each.name for each in earlier if each.scope.end_byte > self._start}

    @cached_property
    def provided(self) -> set[str]:
        """The names that the selection sets and that code after it reads."""
        ends = {b.name: b.scope.end_byte for b in self._bindings if self._is_selected(b.node)}
        return {
            text_of(n) for n in self._uses if self._end <= n.start_byte < ends.get(text_of(n), 0)
        }

    @cached_property
    def read(self) -> set[str]:
        """The names that the selection takes from outside, other than those that it calls."""
        uses = (node for node in self._uses if self._is_selected(node))
        values = (node for node in uses if self._parents[node][0].type not in CALLS)
        return {text_of(node) for node in values if node.type != "type_identifier"} - self.created

    @cached_property
    def mentioned(self) -> set[str]:
        return {text_of(node) for node in self._selected if node.type in NAMES}

    @cached_property
    def undefined(self) -> Counter[str]:
        """Count the uses of each name for which no definition is in sight."""
        return Counter(
            text_of(use)
            for use in self._uses
            if not any(self._reaches(each, use) for each in self._named[text_of(use)])
        )

    @cached_property
    def effects(self) -> Counter[Effect]:
        effects = Counter(effect for node in self._selected for effect in self._effects(node))
        for binding in self._bindings:
            # Code in other files may need these.
            if self._is_selected(binding.node) and binding.scope.type in ROOTS | CLASSES:
                effects[Effect("definition", binding.name)] += 1
        return effects

    @cached_property
    def applied(self) -> set[str]:
        """The functions that are given something to work on, which could stand for a loop."""
        calls = (node for node in self._selected if node.type in CALLS)
        given = ((each, each.child_by_field_name("arguments")) for each in calls)
        return {
            _callee(call)[0]
            for call, arguments in given
            if _callee(call)[1] or (arguments and arguments.named_child_count)
        }

    @property
    def comprehensions(self) -> int:
        return sum(node.type in COMPREHENSIONS for node in self._selected)

    def _effects(self, node: Node) -> Iterator[Effect]:
        parent = self._parents.get(node, (node, None))[0]
        if (parent.type in COLLECTIONS and not node.is_extra) or node.type == "keyword_argument":
            yield Effect("entry", _first_word(node))
        if node.type in CALLS:
            outer = next(each for each in self._ancestors(node) if "await" not in each.type)
            alone = outer.type in {"expression_statement", *BLOCKS, *ROOTS}
            yield Effect("call", *_callee(node), for_value=not alone or self._is_result(node))
        elif node.type in WRITES and parent.type != "variable_declaration":
            target = node.named_children[0]
            for each in target.named_children if target.type.endswith("_list") else [target]:
                names = re.findall(r"\w+", text_of(each).partition("[")[0]) or [""]
                if not (each in self._first_bindings and names[0] in self.created):
                    yield Effect("assignment", names[-1], names[0])
        elif node.type in LOOPS or node.type == "for_in_clause":
            yield Effect("loop")
        elif node.type in CONDITIONS:
            yield Effect("condition")
        elif node.type in JUMPS | THROWS:
            yield Effect("jump", _first_word(node))
        elif node.type in RETURNS and not _statements(node):
            yield Effect("jump", "return")
        elif node.type in GUARDS:
            yield Effect("guard", node.type.partition("_")[0])

    @cached_property
    def _touched(self) -> list[Node]:
        return [n for n in self._nodes if n.start_byte < self._end and n.end_byte > self._start]

    def _is_selected(self, node: Node) -> bool:
        return self._start <= node.start_byte < self._end

    def _is_result(self, node: Node) -> bool:
        """Tell whether an expression is a function's value without the word `return`."""
        parent, field = self._parents.get(node, (self._root, None))
        if parent.type in FUNCTIONS:
            return field == "body" and node.type not in BLOCKS and self._is_selected(parent)
        if not self._rust or parent.type != "block" or _statements(parent)[-1:] != [node]:
            return False
        function = self._parents[parent][0]
        return bool(function.child_by_field_name("return_type")) and not text_of(node).endswith(";")

    def _leaves(self, node: Node | None, jumps: frozenset[str] = frozenset()) -> bool:
        """Tell whether every path through a statement returns, throws or takes such a jump."""
        if node is None:
            return False
        parts = _statements(node)
        if node.type in BLOCKS | WRAPPERS:
            return any(self._leaves(each, jumps) for each in parts)
        if node.type in IFS:
            others = node.children_by_field_name("alternative")
            branches = [
                each.child_by_field_name("consequence") if each.type in ELSE_IFS else each
                for each in [node.child_by_field_name("consequence"), *others]
                if each
            ]
            complete = bool(others) and others[-1].type not in ELSE_IFS
            return complete and all(self._leaves(each, jumps) for each in branches)
        if node.type == "with_statement":
            return self._leaves(node.child_by_field_name("body"), jumps)
        if node.type == "try_statement":
            handlers = [_statements(each)[-1] for each in parts if each.type in HANDLERS]
            paths = [node.child_by_field_name("body"), *handlers]
            return all(self._leaves(each, jumps) for each in paths)
        return node.type in RETURNS | THROWS | jumps

    @cached_property
    def _first_bindings(self) -> set[Node]:
        selected = (each for each in reversed(self._bindings) if self._is_selected(each.node))
        return set({each.name: each.node for each in selected}.values())


def _statements(node: Node) -> list[Node]:
    parts = node.named_children
    return [each for each in parts if not each.is_extra and each.type != "empty_statement"]


def _is_named(function: Node) -> bool:
    return any(map(function.child_by_field_name, ("name", "declarator")))


def _callee(call: Node) -> tuple[str, str]:
    """Return the name that is called, and the first name of what it is a member of."""
    arguments = call.child_by_field_name("arguments") or call.named_children[-1]
    head = (call.text or b"")[: arguments.start_byte - call.start_byte].decode(errors="replace")
    names = re.findall(r"\w+", re.sub(r"<.*>$", "", head)) or [""]
    return names[-1], names[0] if len(names) > 1 else ""


def _first_word(node: Node) -> str:
    found = re.search(r"\w+", text_of(node))
    return found[0] if found else ""
