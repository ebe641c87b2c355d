"""What a parser can tell of the code around a selection: its names, its exits and its effects.

The grammars name like things alike, so one set of node types serves them all.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from tree_sitter import Node, Parser

from diffusion.text.languages import Language
from diffusion.text.syntax import from_outermost_line, grammar_of, to_outermost_line


def _types(names: str) -> frozenset[str]:
    return frozenset(names.split())


_FUNCTIONS = _types(
    """function_definition function_declaration function_expression function_item func_literal
    generator_function generator_function_declaration method_definition method_declaration
    constructor_declaration arrow_function lambda lambda_expression closure_expression"""
)
_CLASSES = _types("class_definition class_body declaration_list field_declaration_list")
_BLOCKS = _types("block statement_block compound_statement statement_list constructor_body")
_CASES = _types(
    """switch_case switch_default case_statement expression_case default_case type_case
    communication_case switch_block_statement_group"""
)
_ROOTS = _types("module program source_file translation_unit chunk")
_LOOPS = _types(
    """for_statement for_in_statement enhanced_for_statement for_range_loop while_statement
    do_statement repeat_statement for_expression while_expression loop_expression"""
)
_COMPREHENSIONS = _types(
    "list_comprehension set_comprehension dictionary_comprehension generator_expression"
)
_IFS = _types("if_statement if_expression")
_ELSE_IFS = _types("elif_clause elseif_statement")
_HANDLERS = _types("except_clause catch_clause")
_CONDITIONS = (_IFS | _ELSE_IFS | _CASES | {"match_arm", "case_clause", "if_clause"}) | _types(
    "conditional_expression ternary_expression else_clause else_statement"
)
_COLLECTIONS = _types(
    """list tuple set dictionary array object array_expression array_initializer initializer_list
    literal_value table_constructor field_initializer_list field_declaration_list import_spec_list
    interface_body interface_type object_type enum_body enum_variant_list enumerator_list
    parameters parameter_list formal_parameters"""
)
_GUARDS = _HANDLERS | _types(
    """finally_clause with_statement assert_statement defer_statement synchronized_statement
    try_with_resources_statement try_expression await await_expression go_statement"""
)
_RETURNS = _types("return_statement return_expression co_return_statement")
_THROWS = _types("raise_statement throw_statement")
_BREAKS = _types("break_statement break_expression")
_JUMPS = _BREAKS | _types("continue_statement continue_expression goto_statement")
_YIELDS = _types("yield yield_expression co_yield_statement")
_WRAPPERS = _types("expression_statement else_clause else_statement")
_LABELS = _CASES | _types("labeled_statement label_statement")
_CALLS = _types("call call_expression function_call method_invocation macro_invocation")
_WRITES = _types(
    """assignment assignment_expression assignment_statement augmented_assignment
    augmented_assignment_expression compound_assignment_expr update_expression inc_statement
    dec_statement delete_statement send_statement"""
)

_NAMES = _types(
    """identifier type_identifier shorthand_property_identifier
    shorthand_property_identifier_pattern"""
)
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
_MEMBER_FIELDS = ("attribute", "field", "method", "property")
_NAMING_A_MEMBER = re.compile(
    r"keyword_argument|method_invocation|field|(scoped|qualified)_\w+|jsx_\w+"
)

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


@dataclass(frozen=True)
class _Binding:
    name: str
    node: Node
    scope: Node
    start: int
    """Where the name can first be used, other than from an inner function."""


class Outline:
    def __init__(self, language: Language, prefix: str, text: str, suffix: str) -> None:
        grammar = grammar_of(language.name)
        assert grammar is not None
        self._python = language.name == "python"
        self._rust = language.name == "rust"
        self._start = len(prefix.encode())
        self._end = self._start + len(text.encode())
        self._root = Parser(grammar).parse((prefix + text + suffix).encode()).root_node
        self.sides = prefix, suffix
        # The parser's own way to a parent starts from the root each time.
        self._parents: dict[Node, tuple[Node, str | None]] = {}
        self._nodes, waiting = [], [self._root]
        while waiting:
            self._nodes.append(node := waiting.pop())
            for index, child in reversed(list(enumerate(node.named_children))):
                self._parents[child] = node, node.field_name_for_named_child(index)
                waiting.append(child)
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
            if node.type in _LOOPS:
                count += self._leaves(node.child_by_field_name("body"), _BREAKS)
            elif node.type in _BLOCKS | _CASES | _ROOTS:
                dead = False
                for statement in _statements(node):
                    dead = dead and statement.type not in _LABELS
                    count += dead and statement.type != "function_declaration"
                    dead = dead or self._leaves(statement, _JUMPS)
        return count

    @cached_property
    def returns(self) -> int:
        """Count the places in the selection that give a function its value."""
        values = (_statements(node) for node in self._selected if node.type in _RETURNS)
        explicit = sum(bool(value) and value[0].type != "none" for value in values)
        return explicit + sum(map(self._is_result, self._touched))

    @cached_property
    def functions_that_end(self) -> int:
        """Count the functions in and around the selection that leave no path without a return."""
        functions = (node for node in self._touched if node.type in _FUNCTIONS)
        bodies = (each.child_by_field_name("body") for each in functions if _is_named(each))
        return sum(
            body is not None and (self._leaves(body) or any(map(self._is_result, body.children)))
            for body in bodies
        )

    @property
    def yields(self) -> bool:
        return any(node.type in _YIELDS for node in self._selected)

    @property
    def throws(self) -> bool:
        return any(node.type in _THROWS for node in self._selected)

    @cached_property
    def nesting(self) -> list[bool]:
        """For each function around the next code, tell whether the selection starts it."""
        following = next((n for n in self._nodes if n.start_byte >= self._end), None)
        around = [each for each in self._ancestors(following) if each.type in _FUNCTIONS]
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
        return {_text(n) for n in self._uses if self._end <= n.start_byte < ends.get(_text(n), 0)}

    @cached_property
    def read(self) -> set[str]:
        """The names that the selection takes from outside, other than those that it calls."""
        uses = (node for node in self._uses if self._is_selected(node))
        values = (node for node in uses if self._parents[node][0].type not in _CALLS)
        return {_text(node) for node in values if node.type != "type_identifier"} - self.created

    @cached_property
    def mentioned(self) -> set[str]:
        return {_text(node) for node in self._selected if node.type in _NAMES}

    @cached_property
    def undefined(self) -> Counter[str]:
        """Count the uses of each name for which no definition is in sight."""
        by_name = defaultdict(list)
        for binding in self._bindings:
            by_name[binding.name].append(binding)
        return Counter(
            _text(use)
            for use in self._uses
            if not any(self._reaches(each, use) for each in by_name[_text(use)])
        )

    @cached_property
    def effects(self) -> Counter[Effect]:
        effects = Counter(effect for node in self._selected for effect in self._effects(node))
        for binding in self._bindings:
            # Code in other files may need these.
            if self._is_selected(binding.node) and binding.scope.type in _ROOTS | _CLASSES:
                effects[Effect("definition", binding.name)] += 1
        return effects

    @cached_property
    def applied(self) -> set[str]:
        """The functions that are given something to work on, which could stand for a loop."""
        calls = (node for node in self._selected if node.type in _CALLS)
        given = ((each, each.child_by_field_name("arguments")) for each in calls)
        return {
            _callee(call)[0]
            for call, arguments in given
            if _callee(call)[1] or (arguments and arguments.named_child_count)
        }

    @property
    def comprehensions(self) -> int:
        return sum(node.type in _COMPREHENSIONS for node in self._selected)

    def _effects(self, node: Node) -> Iterator[Effect]:
        parent = self._parents.get(node, (node, None))[0]
        if (parent.type in _COLLECTIONS and not node.is_extra) or node.type == "keyword_argument":
            yield Effect("entry", _first_word(node))
        if node.type in _CALLS:
            outer = next(each for each in self._ancestors(node) if "await" not in each.type)
            alone = outer.type in {"expression_statement", *_BLOCKS, *_ROOTS}
            yield Effect("call", *_callee(node), for_value=not alone or self._is_result(node))
        elif node.type in _WRITES and parent.type != "variable_declaration":
            target = node.named_children[0]
            for each in target.named_children if target.type.endswith("_list") else [target]:
                names = re.findall(r"\w+", _text(each).partition("[")[0]) or [""]
                if not (each in self._first_bindings and names[0] in self.created):
                    yield Effect("assignment", names[-1], names[0])
        elif node.type in _LOOPS or node.type == "for_in_clause":
            yield Effect("loop")
        elif node.type in _CONDITIONS:
            yield Effect("condition")
        elif node.type in _JUMPS | _THROWS:
            yield Effect("jump", _first_word(node))
        elif node.type in _RETURNS and not _statements(node):
            yield Effect("jump", "return")
        elif node.type in _GUARDS:
            yield Effect("guard", node.type.partition("_")[0])

    @cached_property
    def _touched(self) -> list[Node]:
        return [n for n in self._nodes if n.start_byte < self._end and n.end_byte > self._start]

    def _is_selected(self, node: Node) -> bool:
        return self._start <= node.start_byte < self._end

    def _ancestors(self, node: Node | None) -> Iterator[Node]:
        while node in self._parents:
            node = self._parents[node][0]
            yield node

    def _is_result(self, node: Node) -> bool:
        """Tell whether an expression is a function's value without the word `return`."""
        parent, field = self._parents.get(node, (self._root, None))
        if parent.type in _FUNCTIONS:
            return field == "body" and node.type not in _BLOCKS and self._is_selected(parent)
        if not self._rust or parent.type != "block" or _statements(parent)[-1:] != [node]:
            return False
        function = self._parents[parent][0]
        return bool(function.child_by_field_name("return_type")) and not _text(node).endswith(";")

    def _leaves(self, node: Node | None, jumps: frozenset[str] = frozenset()) -> bool:
        """Tell whether every path through a statement returns, throws or takes such a jump."""
        if node is None:
            return False
        parts = _statements(node)
        if node.type in _BLOCKS | _WRAPPERS:
            return any(self._leaves(each, jumps) for each in parts)
        if node.type in _IFS:
            others = node.children_by_field_name("alternative")
            branches = [
                each.child_by_field_name("consequence") if each.type in _ELSE_IFS else each
                for each in [node.child_by_field_name("consequence"), *others]
                if each
            ]
            complete = bool(others) and others[-1].type not in _ELSE_IFS
            return complete and all(self._leaves(each, jumps) for each in branches)
        if node.type == "with_statement":
            return self._leaves(node.child_by_field_name("body"), jumps)
        if node.type == "try_statement":
            handlers = [_statements(each)[-1] for each in parts if each.type in _HANDLERS]
            paths = [node.child_by_field_name("body"), *handlers]
            return all(self._leaves(each, jumps) for each in paths)
        return node.type in _RETURNS | _THROWS | jumps

    @cached_property
    def _bindings(self) -> list[_Binding]:
        found = (self._binding(node) for node in self._nodes if node.type in _NAMES)
        return [each for each in found if each]

    @cached_property
    def _first_bindings(self) -> set[Node]:
        selected = (each for each in reversed(self._bindings) if self._is_selected(each.node))
        return set({each.name: each.node for each in selected}.values())

    @cached_property
    def _uses(self) -> list[Node]:
        bound = {each.node for each in self._bindings}
        names = (node for node in self._nodes if node.type in _NAMES and node not in bound)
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

    def _binding(self, name: Node) -> _Binding | None:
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
        if not declares:
            return None
        # A function's own name belongs to the scope around it.
        own = parent.type in _FUNCTIONS | _CLASSES and field in ("name", "declarator")
        scopes = _FUNCTIONS | _CLASSES | _COMPREHENSIONS
        if not self._python:
            scopes |= _BLOCKS | _LOOPS | _HANDLERS
        outward = self._ancestors(parent if own else name)
        scope = next((each for each in outward if each.type in scopes), self._root)
        if scope.type in _COMPREHENSIONS or (
            not self._python and (own or scope.type in _ROOTS | _CLASSES)
        ):
            start = scope.start_byte
        else:
            assigned = re.search("assignment|_declarator|(let|var)_declaration", parent.type)
            start = parent.end_byte if assigned else name.end_byte
        return _Binding(_text(name), name, scope, start)

    def _reaches(self, binding: _Binding, use: Node) -> bool:
        scope = binding.scope
        if not scope.start_byte <= use.start_byte < scope.end_byte:
            return False
        if use.start_byte >= binding.start:
            return True
        function = next((each for each in self._ancestors(use) if each.type in _FUNCTIONS), scope)
        return function != scope and function.start_byte >= scope.start_byte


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
    found = re.search(r"\w+", _text(node))
    return found[0] if found else ""


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
