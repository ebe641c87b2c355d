"""Counting syntax errors around a hole, in code that may be broken already."""

import importlib
import re
from collections.abc import Callable, Iterator
from functools import cache
from hashlib import blake2b

from tree_sitter import Language, Node, Parser

from diffusion.text.languages import language_of

REACH = 4096
"""Characters parsed on each side of the hole."""

LONGEST_LINE = 160
"""Longer lines are data or minified code."""

_DANGLING = re.compile(r"([-+/%=]|\b(in|is|if|and|or|not|for|while))$")
_ENCLOSING = re.compile(r"comment|string|list|parenthes|tuple|dictionary|set|generator|parameters")
_HOLDS_BLOCKS = re.compile(r"module|block|\w+_(statement|clause|definition)")
_FUNCTION = re.compile(r"(function|method)_(definition|declaration|item|expression)|arrow_function")


def has_grammar(language: str) -> bool:
    return language_of(language).grammar is not None


def code_lines(language: str, text: str) -> list[tuple[int, int]]:
    """Return the spans of the lines that start with code, not in a comment or a long string.

    In a language with no grammar, that is every line with any text.
    """
    grammar = grammar_of(language)
    root = Parser(grammar).parse(text.encode()).root_node if grammar else None
    spans, start, start_byte = [], 0, 0
    for line in text.split("\n"):
        if 0 < len(line.strip()) <= len(line) <= LONGEST_LINE:
            first = start_byte + len(line) - len(line.lstrip(" \t"))
            node = root and root.descendant_for_byte_range(first, first + 1)
            if not (node and (_is_prose(node) or (node.parent and _is_prose(node.parent)))):
                spans.append((start, start + len(line.rstrip())))
        start, start_byte = start + len(line) + 1, start_byte + len(line.encode()) + 1
    return spans


def _is_prose(node: Node) -> bool:
    if "string" not in node.type:
        return "comment" in node.type
    alone = node.parent is not None and node.parent.type in ("expression_statement", "block")
    return alone or node.start_point.row < node.end_point.row


class Syntax:
    """Parses the text around one hole with a fill in it. An unknown language has no errors."""

    def __init__(self, language: str | None, prefix: str, suffix: str) -> None:
        self._grammar = grammar_of(language)
        self._prefix = from_outermost_line(prefix).encode()
        self._suffix = to_outermost_line(suffix).encode()
        self._errors: dict[tuple[bytes, int], int] = {}
        self._python = language_of(language).name == "python"
        self.comment = language_of(language).line_comment
        """What starts a line's comment."""

    def errors(self, fill: str, replaces: int = 0) -> int:
        """The fill takes the place of so many closers at the start of the suffix."""
        if self._grammar is None:
            return 0
        if (key := (blake2b(fill.encode()).digest(), replaces)) not in self._errors:
            root = self._parse(fill, replaces)
            misindented = sum(map(_is_misindented, _blocks(root))) if self._python else 0
            self._errors[key] = len(_faults(root)) + misindented + self._dangles(fill)
        return self._errors[key]

    def first_error(self, fill: str) -> int | None:
        """Return where the first error in the fill starts, in bytes from its start."""
        if self._grammar is None:
            return None
        start, end = len(self._prefix), len(self._prefix) + len(fill.encode())
        inside = [node for node in _faults(self._parse(fill)) if start <= node.start_byte <= end]
        first = min(inside, key=lambda node: node.start_byte, default=None)
        return first.start_byte - start if first else None

    def _dangles(self, fill: str) -> bool:
        """Python's grammar lets a line that ends in an operator run on; Python does not."""
        line = self._prefix.rpartition(b"\n")[2].decode() + fill
        if not self._python or not self._suffix.startswith(b"\n") or not _DANGLING.search(line):
            return False
        end = len(self._prefix) + len(fill.encode())
        node = self._parse(fill).descendant_for_byte_range(end - 1, end)
        while node and not _ENCLOSING.search(node.type):
            node = node.parent
        return node is None

    def identifiers(self) -> set[str]:
        """Return the names that the parser sees near the start of the suffix."""
        if self._grammar is None:
            return set()
        start, end = len(self._prefix), len(self._prefix) + REACH // 4
        near = _walk(self._parse(""), lambda node: node.start_byte < end and start < node.end_byte)
        nodes = [node for node in near if node.type == "identifier"]
        return {(node.text or b"").decode(errors="replace") for node in nodes}

    def function(self) -> tuple[int, int]:
        """Count the lines above and below the hole's own in the innermost function around it."""
        if self._grammar is None:
            return 0, 0
        row, line_start = self._prefix.count(b"\n"), self._prefix.rfind(b"\n") + 1
        rest = self._prefix[line_start:] + self._suffix
        first = line_start + len(rest) - len(rest.lstrip(b" \t"))
        node = self._parse("").descendant_for_byte_range(first, first)
        while node:
            if _FUNCTION.fullmatch(node.type) and node.start_point.row < node.end_point.row:
                return row - node.start_point.row, self._last_row(node) - row
            node = node.parent
        return 0, 0

    def _last_row(self, function: Node) -> int:
        """A syntax error can make the parser end a function early. Its indentation does not."""
        lines = (self._prefix + self._suffix).split(b"\n")
        header, last = lines[function.start_point.row], function.end_point.row
        for row in range(last + 1, len(lines)) if function.has_error else ():
            if _depth(lines[row]) > _depth(header):
                last = row if lines[row].strip() else last
            elif lines[row].strip():
                break
        return last

    def _parse(self, fill: str, replaces: int = 0) -> Node:
        assert self._grammar is not None
        text = self._prefix + fill.encode() + self._suffix[replaces:]
        return Parser(self._grammar).parse(text).root_node


@cache
def _load(module: str, function: str) -> Language:
    return Language(getattr(importlib.import_module(f"tree_sitter_{module}"), function)())


def grammar_of(language: str | None) -> Language | None:
    grammar = language_of(language).grammar
    return _load(*grammar) if grammar else None


def _walk(root: Node, enters: Callable[[Node], object]) -> Iterator[Node]:
    """A query would take time with the square of a run of signs, as of brackets left open."""
    nodes = [root]
    while nodes:
        if enters(node := nodes.pop()):
            yield node
            nodes += node.children


def _faults(root: Node) -> list[Node]:
    nodes = _walk(root, lambda node: node.has_error or node.is_error)
    return [node for node in nodes if node.is_error or node.is_missing]


def _blocks(root: Node) -> list[Node]:
    nodes = _walk(root, lambda node: node.has_error or _HOLDS_BLOCKS.fullmatch(node.type))
    return [node for node in nodes if node.type in ("module", "block")]


def _depth(line: bytes) -> int:
    return len(line) - len(line.lstrip())


def _is_misindented(block: Node) -> bool:
    """Python's grammar lets a block be empty or ragged; Python does not."""
    statements = [child for child in block.named_children if not child.is_extra]
    columns = {
        statement.start_point.column
        for before, statement in zip([None, *statements], statements, strict=False)
        if before is None or before.end_point.row < statement.start_point.row
    }
    return len(columns) > 1 or (not columns and block.type == "block")


# A window that is cut inside a string or a bracket makes all of its text look wrong. The least
# indented line after a blank one is the likeliest start of a definition.
_PARAGRAPH = re.compile(r"\n\n([ \t]*)(?=[\w@#/])")


def from_outermost_line(prefix: str) -> str:
    if len(prefix) <= REACH:
        return prefix
    starts = _PARAGRAPH.finditer(prefix, len(prefix) - REACH)
    start = min(starts, key=lambda found: len(found[1]), default=None)
    whole_line = prefix.find("\n", len(prefix) - REACH) + 1
    return prefix[start.start(1) if start else whole_line or -REACH :]


def to_outermost_line(suffix: str) -> str:
    if len(suffix) <= REACH:
        return suffix
    ends = list(_PARAGRAPH.finditer(suffix, 0, REACH))
    end = min(reversed(ends), key=lambda found: len(found[1]), default=None)
    return suffix[: end.start(1) if end else REACH]
