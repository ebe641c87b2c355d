"""The functions that a text defines, with their parameters, and its calls, with their arguments."""

import re
from functools import cached_property
from typing import NamedTuple

from tree_sitter import Node

from diffusion.api import Span
from diffusion.text.node_types import CALLS, CLASSES, FUNCTIONS
from diffusion.text.scopes import Scopes, text_of

SELVES = ("self", "cls", "this")
_CONSTRUCTORS = ("__init__", "constructor")
_SPREAD = re.compile(r"\*\*?(?=\w)|\.\.\.")


class Parameter(NamedTuple):
    name: str
    is_optional: bool
    by_name_only: bool


class Signature(NamedTuple):
    name: str
    """For a constructor, that of its class."""
    parameters: list[Parameter]
    is_method: bool
    is_variadic: bool
    brackets: Span
    """Of the list of parameters."""
    span: Span
    container: Span


class Argument(NamedTuple):
    keyword: str
    start: int
    end: int


class Call(NamedTuple):
    name: str
    receiver: str
    arguments: list[Argument]
    brackets: Span


class Calls(Scopes):
    @cached_property
    def signatures(self) -> list[Signature]:
        found = (self._signature(node) for node in self._nodes if node.type in FUNCTIONS)
        return [each for each in found if each]

    @cached_property
    def calls(self) -> list[Call]:
        """Those that spread a collection over their arguments are left out."""
        found = []
        for node in (each for each in self._nodes if each.type in CALLS | {"new_expression"}):
            given = node.child_by_field_name("arguments")
            if not given or given.has_error or not given.type.startswith("argument"):
                continue
            parts = [each for each in given.named_children if not each.is_extra]
            head = self._bytes[node.start_byte : given.start_byte].decode(errors="replace")
            callee = re.search(
                r"(?:(\w+|[)\]])\s*(?:\??\.|->|::?)\s*)?(\w+)(?:<.*>)?\s*$", head[-200:]
            )
            spreads = any(re.search("splat|spread|vararg|variadic", each.type) for each in parts)
            if callee and not spreads and text_of(given).startswith("("):
                arguments = [Argument(_keyword(each), *self.span(each)) for each in parts]
                found.append(Call(callee[2], callee[1] or "", arguments, self.span(given)))
        return found

    def _signature(self, node: Node) -> Signature | None:
        declarator: Node | None = node
        while declarator and not (listed := declarator.child_by_field_name("parameters")):
            declarator = declarator.child_by_field_name("declarator")
        if not declarator or not listed or listed.has_error:
            return None
        parent = self._parents[node][0]
        holders = [(declarator, "name"), (declarator, "declarator")]
        holders += [(parent, each) for each in ("name", "key", "left")]
        named = next(filter(None, (each.child_by_field_name(key) for each, key in holders)), None)
        if not named or not (words := re.findall(r"\w+", text_of(named))):
            return None
        around = (each for each in self._ancestors(node) if each.type in CLASSES | FUNCTIONS)
        container = next(around, self._root)
        is_method = container.type in CLASSES or len(words) > 1 or node.type.startswith("method")
        name = words[-1]
        if name in _CONSTRUCTORS and container.type in CLASSES:
            owner = container if self._python else self._parents[container][0]
            name, is_method = text_of(owner.child_by_field_name("name") or named), False
            container = self._root

        parameters, is_variadic, by_name = [], False, False
        for each in (each for each in listed.named_children if not each.is_extra):
            text = text_of(each)
            if text in ("*", "/") or _SPREAD.match(text) or "variadic" in each.type:
                is_variadic, by_name = is_variadic or len(text) > 1, by_name or text[0] == "*"
                continue
            is_optional = bool(re.search(r"(?<![=!<>])=(?![=>])", text) or "optional" in each.type)
            parameters += [Parameter(own, is_optional, by_name) for own in self._declared(each)]
        if parameters and parameters[0].name in (*SELVES, "void"):
            del parameters[0]
        spans = (self.span(each) for each in (listed, node, container))
        return Signature(name, parameters, is_method, is_variadic, *spans)

    def _declared(self, parameter: Node) -> list[str]:
        """Go declares several at once. A pattern is one, and is known by its text."""
        if parameter.type == "self_parameter":
            return ["self"]
        if len(names := parameter.children_by_field_name("name")) > 1:
            return [text_of(each) for each in names]
        inner = parameter
        while inner.named_children:
            fields = map(inner.child_by_field_name, ("name", "pattern", "left", "declarator"))
            if not (child := next(filter(None, fields), None)) and inner.type != "typed_parameter":
                break
            inner = child or inner.named_children[0]
        return [text_of(inner)]


def _keyword(argument: Node) -> str:
    name = argument.child_by_field_name("name") if argument.type == "keyword_argument" else None
    return text_of(name) if name else ""
