"""Strings, comments and brackets in text that may be half typed, where a parser would give up."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

from diffusion.text.languages import Delimiter, Language, language_of

PAIRS = {"(": ")", "[": "]", "{": "}"}
QUOTES = "\"'`"
DEEPEST_MISMATCH = 16
"""How many open brackets a closer looks through for its partner."""

_COMMON = r"(?P<opener>[(\[{])|(?P<closer>[)\]}])|(?P<line>\n)"
_QUOTE = r"(?P<quote>[\"'`])"
_INDENT = re.compile(r"[ \t]*")
_MORE_BRACES = re.compile(r"[ \t]+\}")
_LINE_END = re.compile(r"[ \t]*(?:\n|\Z|(?<=\s)(?://|#|--) )")


@dataclass(frozen=True, eq=False)
class Opener:
    """An opening bracket or quote, or the start of a comment."""

    start: int
    end: int
    closer: str
    indent: int
    """Of the line on which its statement or expression starts."""
    ends_line: bool
    delimiter: Delimiter | None = None
    """Set for a string or a comment."""
    loose: bool = False
    """It stands in prose, so it needs no partner, and can find one only on its own line."""


def prose_spans(language: str | None, text: str) -> list[tuple[int, int]]:
    """Return the spans of the strings and comments, delimiters included, in order."""
    scan = Scan(language_of(language), re.sub(r"\r(?!\n)", "\n", text))
    ends = scan.ends | dict.fromkeys(scan.open, len(text))
    spans: list[tuple[int, int]] = []
    for start, end in sorted((each.start, end) for each, end in ends.items() if each.delimiter):
        if not spans or start >= spans[-1][1]:
            spans.append((start, end))
    return spans


def without_prose(language: str | None, text: str) -> str:
    """Put a § for each string or comment, and the spaces that keep all offsets as they are."""
    pieces, done = [], 0
    for start, end in prose_spans(language, text):
        pieces += [text[done:start], "§".ljust(end - start)]
        done = end
    return "".join(pieces) + text[done:]


class Scan:
    """One pass over a text with LF line ends. It starts at a line's start, inside `outer`."""

    def __init__(self, language: Language, text: str, outer: Sequence[Opener] = ()) -> None:
        self._language, self._text = language, text
        self.open = list(outer)
        """What is still open at the end of the text, outermost first."""
        self.abandoned: list[Opener] = []
        """What a line's end or another's closer ended."""
        self.surplus: list[int] = []
        """The offsets of the closers in code that have no opener."""
        self.closed: dict[int, Opener] = {}
        """The openers that found their closer, by the closer's offset."""
        self.ends: dict[Opener, int] = {}
        self._start_line(0)
        position = 0
        while found := self._pattern().search(text, position):
            position = found.end()
            self._take(found)

    @property
    def inside(self) -> Opener | None:
        """Return the opener of the string or comment in which the scan stands."""
        for opener in reversed(self.open):
            if not opener.loose:
                return opener if opener.delimiter else None
        return None

    @property
    def _loose(self) -> bool:
        return self._language.prose or self.inside is not None

    def _pattern(self) -> re.Pattern[str]:
        if (inside := self.inside) and inside.delimiter:
            return _tokens_in_prose(inside.delimiter, inside.closer)
        return _tokens_in_code(self._language)

    def _take(self, found: re.Match[str]) -> None:
        kind, token = found.lastgroup or "", found[0]
        if kind == "line":
            self._end_line(found.start())
            self._start_line(found.end())
        elif kind == "opener":
            self._push(found, PAIRS[token], loose=self._loose)
        elif kind == "interpolation":
            self._push(found, "}")
        elif kind == "closer":
            self._close_bracket(found)
        elif kind == "quote":
            self._loose_quote(found)
        elif kind == "stray":
            self.surplus.append(found.start())
        elif kind.startswith("delimiter"):
            delimiter = self._language.delimiters[int(kind.removeprefix("delimiter"))]
            opener = re.compile(delimiter.opener, re.MULTILINE).match(self._text, found.start())
            group = opener[1] if opener and opener.lastindex else ""
            self._push(found, delimiter.closer.replace(r"\1", group), delimiter)
        elif kind == "end":
            depth = next(n for n in reversed(range(len(self.open))) if not self.open[n].loose)
            self._close(depth, found)

    def _start_line(self, start: int) -> None:
        indent = _INDENT.match(self._text, start)
        assert indent is not None
        self._indent, self._first = len(indent[0].expandtabs(4)), indent.end()

    def _end_line(self, position: int) -> None:
        while self.open:
            opener = self.open[-1]
            if not opener.loose and (not opener.delimiter or opener.delimiter.multiline):
                break
            self.ends[self.open.pop()] = position
            if opener.closer != "\n":
                self.abandoned.append(opener)

    def _push(
        self,
        found: re.Match[str],
        closer: str,
        delimiter: Delimiter | None = None,
        loose: bool = False,
    ) -> None:
        if loose and len(self.open) >= DEEPEST_MISMATCH and self.open[-DEEPEST_MISMATCH].loose:
            return
        ends_line = bool(_LINE_END.match(self._text, found.end()))
        self.open.append(Opener(*found.span(), closer, self._indent, ends_line, delimiter, loose))

    def _close(self, depth: int, found: re.Match[str]) -> None:
        # What is left open in a finished string or comment is only its text.
        self.abandoned += [each for each in self.open[depth + 1 :] if not each.loose]
        opener = self.closed[found.start()] = self.open[depth]
        self.ends[opener] = found.end()
        self._indent = min(self._indent, opener.indent)
        del self.open[depth:]

    def _partners(self, closer: str) -> list[int]:
        """List the depths of the openers that could take a closer, innermost first."""
        depths, loose = [], self._loose
        for depth in reversed(range(len(self.open))[-DEEPEST_MISMATCH:]):
            opener = self.open[depth]
            if opener.loose != loose or opener.delimiter:
                break
            if opener.closer == closer:
                depths.append(depth)
        return depths

    def _close_bracket(self, found: re.Match[str]) -> None:
        depths, stack = self._partners(found[0]), self.open
        stacked = _MORE_BRACES.match(self._text, found.end())
        leads = found.start() == self._first and not self._loose and not stacked
        if leads and depths and stack[depths[0]].indent > self._indent:
            # A closer that starts a line belongs to the opener that it is aligned with. Failing
            # that, it closes a block whose header ran over several lines.
            aligned = [depth for depth in depths if stack[depth].indent == self._indent]
            depths = aligned or depths[: stack[depths[0]].ends_line]
        if depths:
            self._close(depths[0], found)
        elif not self._loose:
            self.surplus.append(found.start())
            while leads and stack and stack[-1].indent > self._indent and not stack[-1].delimiter:
                self.abandoned.append(stack.pop())

    def _loose_quote(self, found: re.Match[str]) -> None:
        if depths := self._partners(found[0]):
            self._close(depths[0], found)
        elif not self._text[found.start() - 1 : found.start()].isalnum():
            self._push(found, found[0], loose=True)


@cache
def _tokens_in_code(language: Language) -> re.Pattern[str]:
    parts = [f"(?P<skipped>{language.unpaired})"] if language.unpaired else []
    parts += [f"(?P<delimiter{n}>{each.opener})" for n, each in enumerate(language.delimiters)]
    if any(each.closer == "*/" for each in language.delimiters):
        parts.append(r"(?P<stray>(?<!\S)\*/(?!\S))")
    return re.compile("|".join([*parts, *[_QUOTE] * language.prose, _COMMON]), re.MULTILINE)


@lru_cache(maxsize=256)
def _tokens_in_prose(delimiter: Delimiter, closer: str) -> re.Pattern[str]:
    parts = [f"(?P<skipped>{delimiter.escape})"] if delimiter.escape else []
    if closer != "\n":
        parts.append(f"(?P<end>{re.escape(closer)})")
    if delimiter.interpolation:
        parts.append(f"(?P<interpolation>{re.escape(delimiter.interpolation)})")
    return re.compile("|".join([*parts, _QUOTE, _COMMON]))
