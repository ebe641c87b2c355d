"""The paths through a function's branches, which show whether two forms of it do the same."""

import re
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from diffusion.text.node_types import BLOCKS, ELSE_IFS, IFS, LOOPS, RETURNS, THROWS, WRAPPERS
from diffusion.text.scopes import text_of

MOST_PATHS = 200
NEGATED = {
    "!=": "==",
    "~=": "==",
    "!==": "===",
    ">=": "<",
    "<=": ">",
    "is not": "is",
    "not in": "in",
}
_EXIT = re.compile(r"(return|raise|throw|continue|break|goto)\b")

Path = tuple[object, ...]
"""Each test that is made, with its outcome, and the text of each statement that is run."""


class TooManyPathsError(Exception):
    pass


def paths(body: Node, last: str = "return") -> frozenset[Path]:
    """`last` is what running off the body's end amounts to."""
    found = _through(_parts(body), [()])
    return frozenset(_tidied(each if _has_ended(each) else (*each, last)) for each in found)


def tests_on(found: frozenset[Path]) -> int:
    """Count the distinct tests on some paths, and on those of their loops."""
    steps = {step for path in found for step in path}
    inner = sum(tests_on(each) for each in steps if isinstance(each, frozenset))
    return inner + len({each[0] for each in steps if isinstance(each, tuple)})


def operands(node: Node) -> tuple[list[Node], str]:
    """Return an expression's parts, and the signs around and between them."""
    signs = " ".join(text_of(each) for each in node.children if not each.is_named)
    return _parts(node), " ".join(signs.split())


def _through(statements: Sequence[Node], found: list[Path]) -> list[Path]:
    for statement in statements:
        ended, going = [p for p in found if _has_ended(p)], [p for p in found if not _has_ended(p)]
        found = ended + [path + rest for rest in _of(statement) for path in going]
        if len(found) > MOST_PATHS:
            raise TooManyPathsError
    return found


def _of(node: Node) -> list[Path]:
    parts = _parts(node)
    if node.type in BLOCKS | WRAPPERS and (node.type != "expression_statement" or _nests(parts)):
        return _through(parts, [()])
    if node.type in IFS and not node.child_by_field_name("initializer"):
        return _branches([node, *node.children_by_field_name("alternative")])
    if node.type in LOOPS and (body := node.child_by_field_name("body")):
        head = text_of(node).replace(text_of(body), "")
        return [(_flat(head), paths(body, "continue"))]
    return [(_flat(text_of(node)),)]


def _branches(clauses: Sequence[Node]) -> list[Path]:
    if not clauses:
        return [()]
    first, *rest = clauses
    if first.type not in IFS | ELSE_IFS or not (test := first.child_by_field_name("condition")):
        return _of(first)
    if first.type in IFS and not rest:
        rest = first.children_by_field_name("alternative")
    consequence = first.child_by_field_name("consequence")
    outcomes = {True: _of(consequence) if consequence else [()], False: _branches(rest)}
    return [path + each for path, holds in _outcomes(test) for each in outcomes[holds]]


def _outcomes(test: Node) -> Iterator[tuple[Path, bool]]:
    parts, signs = operands(test)
    if len(parts) == 1 and signs in ("( )", "not", "!"):
        yield from ((path, holds == (signs == "( )")) for path, holds in _outcomes(parts[0]))
    elif len(parts) == 2 and signs in ("and", "&&", "or", "||"):
        for path, holds in _outcomes(parts[0]):
            if holds == (signs in ("or", "||")):
                yield path, holds
            else:
                yield from ((path + more, final) for more, final in _outcomes(parts[1]))
    else:
        negated = len(parts) == 2 and signs in NEGATED
        plain = NEGATED.get(signs, signs).join(map(text_of, parts))
        text = _flat(
            plain if len(parts) == 2 and signs in (*NEGATED, *NEGATED.values()) else text_of(test)
        )
        yield from ((((text, holds),), holds != negated) for holds in (True, False))


def _tidied(path: Path) -> Path:
    """To set a variable and return it is to return its value."""
    returned = re.fullmatch(r"return (\w+)", str(path[-1]))
    if returned and len(path) > 1 and str(path[-2]).startswith(f"{returned[1]} = "):
        return (*path[:-2], "return" + str(path[-2]).removeprefix(f"{returned[1]} ="))
    return (*path[:-1], "return") if path[-1] in ("return None", "return nil") else path


def _has_ended(path: Path) -> bool:
    return bool(path) and isinstance(path[-1], str) and bool(_EXIT.match(path[-1]))


def _nests(parts: Sequence[Node]) -> bool:
    return any(each.type in IFS | LOOPS | RETURNS | THROWS for each in parts)


def _parts(node: Node) -> list[Node]:
    return [each for each in node.named_children if not each.is_extra]


def _flat(text: str) -> str:
    return " ".join(re.findall(r"\w+|[^\w\s]", text.rstrip("; \n")))
