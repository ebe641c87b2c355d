"""Which variable each name in a text stands for, as far as a parser can tell."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, islice
from typing import Literal, NamedTuple

from tree_sitter import Node, Parser

from diffusion.api import Edit
from diffusion.text.languages import Language
from diffusion.text.node_types import (
    BLOCKS,
    CLASSES,
    COMPREHENSIONS,
    FUNCTIONS,
    HANDLERS,
    LOOPS,
    NAMES,
    ROOTS,
)
from diffusion.text.syntax import grammar_of

_LISTS = re.compile(
    r"\w*(?<!as)_pattern|(pattern|expression|variable)_list|(?!init_|variable_)\w+_declarator"
    r"|dotted_name|scoped_identifier|use_list|scoped_use_list"
)
"""The nodes that may stand between a name and what declares it."""
_DECLARING = re.compile(
    r"\w*(declaration|declarator|definition|parameter|_item|_spec|_specifier|_def|_signature)"
    r"|(generator_)?function(_expression)?|class|assignment|named_expression|enumerator"
    r"|for_\w+|enhanced_for_statement|(range|catch|use_as)_clause|let_condition|match_arm|resource"
    r"|arrow_function|lambda_expression|aliased_import|import_from_statement|instanceof_expression"
    r"|(type_switch|receive)_statement"
)
_DECLARED_FIELDS = ("name", "left", "pattern", "declarator", "parameter", "parameters", "alias")
_DECLARING_ALL = re.compile(
    r"\w*parameters|typed_parameter|as_pattern_target|preproc_params|namespace_import"
    r"|(import|global|nonlocal)_statement|import_(clause|declaration)|use_declaration"
)
_OUTER = ("global_statement", "nonlocal_statement")
_MEMBER_FIELDS = ("attribute", "field", "method", "property")
_NAMING_A_MEMBER = re.compile(
    r"keyword_argument|method_invocation|field|(scoped|qualified)_\w+|jsx_\w+"
)

Role = Literal["definition", "use", "member"]


class Variable(NamedTuple):
    name: str
    scope: int
    """It tells apart the variables that share a name."""
    is_local: bool


class Name(NamedTuple):
    """One occurrence. Its offsets count characters."""

    text: str
    start: int
    end: int
    role: Role
    variable: Variable | None
    """None for a member, and for a name with no definition in sight."""


@dataclass(frozen=True)
class Binding:
    name: str
    node: Node
    scope: Node
    start: int
    """Where the name can first be used, other than from an inner function."""


class Scopes:
    def __init__(self, language: Language, text: str) -> None:
        grammar = grammar_of(language.name)
        assert grammar is not None
        self._python, self._bytes = language.name == "python", text.encode()
        self._root = Parser(grammar).parse(self._bytes).root_node
        # The parser's own way to a parent starts from the root each time.
        self._parents: dict[Node, tuple[Node, str | None]] = {}
        self._nodes, waiting = [], [self._root]
        while waiting:
            self._nodes.append(node := waiting.pop())
            for index, child in reversed(list(enumerate(node.named_children))):
                self._parents[child] = node, node.field_name_for_named_child(index)
                waiting.append(child)

    @cached_property
    def names(self) -> list[Name]:
        return list(self._name_nodes)

    @property
    def variables(self) -> int:
        return len({each.variable for each in self.names})

    def visible(self, name: Name) -> list[Variable]:
        """List the local variables that could stand in a name's place, the nearest first."""
        node = self._name_nodes[name]
        reaching = [each for each in self._locals if self._reaches(each, node)]
        reaching.sort(key=lambda each: abs(node.start_byte - each.node.start_byte))
        return list(dict.fromkeys(map(self._variable, reaching)))

    def renamed(self, name: Name, new: str) -> Edit:
        """Where a name is also a property's, as in `{ size }`, the property keeps it."""
        node = self._name_nodes[name]
        is_short = "shorthand" in node.type + self._parents[node][0].type
        return Edit(name.start, name.end, f"{name.text}: {new}" if is_short else new)

    def reach(self, name: Name) -> tuple[int, int]:
        """Return the span of the scope of a name's variable."""
        binding = self._resolve(self._name_nodes[name])
        return self.span(binding.scope if binding else self._root)

    def is_parameter(self, name: Name) -> bool:
        around = islice(self._ancestors(self._name_nodes[name]), 3)
        return name.role == "definition" and any("parameter" in each.type for each in around)

    def is_in_class(self, name: Name) -> bool:
        """Tell whether it is defined in a class's own body, as a method is."""
        binding = self._resolve(self._name_nodes[name]) if name.variable else None
        return bool(binding and binding.scope.type in CLASSES)

    def class_around(self, name: Name) -> tuple[int, int]:
        around = (each for each in self._ancestors(self._name_nodes[name]) if each.type in CLASSES)
        return self.span(next(around, self._root))

    def is_imported(self, name: Name, module: str = "") -> bool:
        """Tell whether it stands in an import, of this module if one is given."""
        for each in islice(self._ancestors(self._name_nodes[name]), 5):
            text = text_of(each) if each.end_byte - each.start_byte < 2000 else ""
            requires = each.type == "variable_declarator" and re.search(r"\} = require\(", text)
            if requires or re.fullmatch(
                r"import_\w*(statement|declaration)|use_declaration", each.type
            ):
                return not module or module in re.findall(r"[\w-]+", text)
        return False

    def is_visible(self, name: str, at: int) -> bool:
        """Tell whether a variable with this name could be used at an offset."""
        byte = bisect_left(self._offsets, at + 1) - 1
        place = self._root.named_descendant_for_byte_range(byte, byte) or self._root
        return any(
            self._encloses(each, place) and (each.start <= byte or self._reaches(each, place))
            for each in self._named[name]
        )

    @cached_property
    def local_names(self) -> set[str]:
        return {each.name for each in self._locals}

    def functions(self) -> list[tuple[int, int]]:
        """Return the spans of the functions that parse."""
        nodes = (each for each in self._nodes if each.type in FUNCTIONS and not each.has_error)
        return [self.span(each) for each in nodes]

    def span(self, node: Node) -> tuple[int, int]:
        """Return a node's offsets in characters."""
        start, end = (self._offsets[at] for at in node.byte_range)
        return start, end

    @cached_property
    def _offsets(self) -> Sequence[int]:
        if self._bytes.isascii():
            return range(len(self._bytes) + 1)
        return list(accumulate((byte & 0xC0 != 0x80 for byte in self._bytes), initial=0))

    @cached_property
    def _name_nodes(self) -> dict[Name, Node]:
        bound, uses = {each.node: each for each in self._bindings}, set(self._uses)
        found = {}
        for node in self._nodes:
            is_name = node.type in NAMES or "identifier" in node.type
            if not is_name or node.named_child_count or node.start_byte == node.end_byte:
                continue
            binding = self._resolve(node) if node in uses else bound.get(node)
            role: Role = "use" if node in uses else "definition" if binding else "member"
            variable = self._variable(binding) if binding else None
            found[Name(text_of(node), *self.span(node), role, variable)] = node
        return found

    def _resolve(self, use: Node) -> Binding | None:
        """A loop or a hoisted declaration can put a use before its definition."""
        if own := next((each for each in self._named[text_of(use)] if each.node == use), None):
            return own
        around = [each for each in self._named[text_of(use)] if self._encloses(each, use)]
        reaching = [each for each in around if self._python or self._reaches(each, use)]
        return max(reaching or around, key=lambda each: each.scope.start_byte, default=None)

    def _encloses(self, binding: Binding, use: Node) -> bool:
        listed = binding.scope.child_by_field_name("parameters") if self._python else None
        if listed and listed.start_byte <= use.start_byte < listed.end_byte:
            # A default value is worked out in the scope around its function.
            return False
        if self._python and binding.scope.type in CLASSES:
            # A method's body does not see the names of its class.
            inner = (each for each in self._ancestors(use) if each.type in FUNCTIONS | CLASSES)
            return next(inner, None) == binding.scope
        return binding.scope.start_byte <= use.start_byte < binding.scope.end_byte

    def _variable(self, binding: Binding) -> Variable:
        scope = binding.scope
        return Variable(binding.name, scope.id, scope != self._root and scope.type not in CLASSES)

    @cached_property
    def _locals(self) -> list[Binding]:
        return [each for each in self._bindings if self._variable(each).is_local]

    @cached_property
    def _named(self) -> defaultdict[str, list[Binding]]:
        named = defaultdict(list)
        for binding in self._bindings:
            named[binding.name].append(binding)
        return named

    @cached_property
    def _bindings(self) -> list[Binding]:
        # The parser makes up a name with no text where one is missing.
        found = (self._binding(node) for node in self._nodes if node.type in NAMES and node.text)
        bindings = [each for each in found if each]
        # What Python calls global or nonlocal is a variable of some scope farther out.
        outer = {(e.name, e.scope) for e in bindings if self._parents[e.node][0].type in _OUTER}
        return [each for each in bindings if (each.name, each.scope) not in outer]

    @cached_property
    def _uses(self) -> list[Node]:
        bound = {each.node for each in self._bindings}
        names = (node for node in self._nodes if node.type in NAMES and node not in bound)
        return [node for node in names if not self._is_member(node)]

    def _is_member(self, node: Node) -> bool:
        parent, field = self._parents[node]
        if parent.type == "token_tree":
            # The arguments of a Rust macro are not parsed.
            return node.prev_sibling is not None and node.prev_sibling.type in (".", "::")
        if parent.type == "dotted_name":
            return True
        if parent.type == "literal_element":
            return self._parents[parent][1] == "key"
        named = field == "name" and _NAMING_A_MEMBER.fullmatch(parent.type)
        return field in _MEMBER_FIELDS or bool(named)

    def _binding(self, name: Node) -> Binding | None:
        parent, field = self._parents[name]
        while _LISTS.fullmatch(parent.type):
            if field in ("right", "size", "type", "path"):
                return None
            parent, field = self._parents[parent]
        if self._parents[name][0].type == "variable_list":
            # Lua lists names alike to declare them and to assign to them.
            around = {parent.type, self._parents[parent][0].type}
            declares = bool(around & {"variable_declaration", "for_generic_clause"})
        else:
            declares = bool(
                _DECLARING_ALL.fullmatch(parent.type)
                or (field in _DECLARED_FIELDS and _DECLARING.fullmatch(parent.type))
                or (parent.type == "type_parameter" and not self._python)
            )
        # A path in a pattern names a variant, and declares nothing.
        if not declares or (
            self._parents[name][0].type == "scoped_identifier" and "use" not in parent.type
        ):
            return None
        # A function's own name belongs to the scope around it.
        own = parent.type in FUNCTIONS | CLASSES and field in ("name", "declarator")
        scopes = FUNCTIONS | CLASSES | COMPREHENSIONS
        statement = self._parents.get(parent, (parent, None))[0]
        is_hoisted = statement.type == "variable_declaration" and text_of(statement).startswith(
            "var "
        )
        if not self._python and not is_hoisted:
            scopes |= BLOCKS | LOOPS | HANDLERS
        outward = self._ancestors(parent if own else name)
        scope = next((each for each in outward if each.type in scopes), self._root)
        if scope.type in COMPREHENSIONS or (
            not self._python and (own or scope.type in ROOTS | CLASSES)
        ):
            start = scope.start_byte
        else:
            assigned = re.search("assignment|_declarator|(let|var)_declaration", parent.type)
            start = parent.end_byte if assigned else name.end_byte
        return Binding(text_of(name), name, scope, start)

    def _reaches(self, binding: Binding, use: Node) -> bool:
        scope = binding.scope
        if not scope.start_byte <= use.start_byte < scope.end_byte:
            return False
        if use.start_byte >= binding.start:
            return True
        function = next((each for each in self._ancestors(use) if each.type in FUNCTIONS), scope)
        return function != scope and function.start_byte >= scope.start_byte

    def _ancestors(self, node: Node | None) -> Iterator[Node]:
        while node in self._parents:
            node = self._parents[node][0]
            yield node


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
