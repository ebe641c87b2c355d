"""Turning a fill into a suggestion that leaves brackets and quotes sound.

An editor closes a bracket as it is typed, and the model may write that closer again. So a
suggestion can take in the closers after the cursor, and it closes what it opens.
"""

import re
from dataclasses import replace
from functools import cache
from itertools import takewhile
from typing import NamedTuple

from diffusion.api import Suggestion
from diffusion.text.languages import Language
from diffusion.text.lexer import PAIRS, QUOTES, Opener, Scan
from diffusion.text.syntax import from_outermost_line, to_outermost_line

CLOSERS = "".join(PAIRS.values()) + QUOTES
MOST_CLOSERS = 8
"""How many may be taken in, and how many added."""
MOST_CUTS = 8
LONGEST_LINE, DEEPEST_NESTING = 400, 64
"""Text beyond these is data. It is left unread, as the rest is read again for each choice."""
_LONG_LINE = re.compile(rf"(?m)^(.{{{LONGEST_LINE}}}).(?s:.*)")
# Three quotes at a line's end, where no string could start: the end of a docstring.
_DOCSTRING_END = re.compile(r"[^\s:=(,\[+rRbBfFu]\s*(\"\"\"|''')[ \t]*\n")


class Faults(NamedTuple):
    surplus: int
    """Closers with no opener."""
    own_unclosed: int
    """What the fill opens and nothing closes, apart from a block."""
    unclosed: int
    """What the rest of the text opens and nothing closes."""
    runs_on: int
    """Strings and comments that the fill opens, and that take in later lines."""


class Brackets:
    """What is open at a cursor. The text has LF line ends."""

    def __init__(self, language: Language, prefix: str, suffix: str) -> None:
        self._language = language
        prefix = _from_code(prefix)
        split = max(prefix.rfind("\n") + 1, len(prefix) - LONGEST_LINE)
        self._line_start, outer = prefix[split:], Scan(language, prefix[:split]).open
        self._outer = [replace(each, start=-1, end=-1) for each in outer[-DEEPEST_NESTING:]]
        self._suffix = _LONG_LINE.sub(r"\1", to_outermost_line(suffix))
        if len(self._suffix) < len(suffix):
            self._suffix += self._closers_out_of_reach()
        self._line_end = self._suffix.partition("\n")[0]

        # A backslash that has just been typed would hide the quote after the cursor.
        self._nothing = "n" * self._line_start.endswith("\\")
        cursor = len(self._line_start + self._nothing)
        closed = self._scan(self._nothing + self._line_end).closed
        closing = {
            at - cursor + index
            for at, opener in closed.items()
            if opener.start < cursor
            for index in range(len(opener.closer))
        }
        pairs = enumerate(self._line_end[:MOST_CLOSERS])
        run = takewhile(lambda pair: pair[0] in closing and pair[1] in CLOSERS, pairs)
        self.closers = "".join(character for _, character in run)
        """The closers that directly follow the cursor."""
        self._faults = cache(self._count_faults)

    def suggestion(self, fill: str, plain: bool = False) -> Suggestion:
        """Return as much of the fill as is sound. A `plain` one only inserts, and ends there."""
        before = self._faults(self._nothing, "", 0)
        for _ in range(MOST_CUTS):
            if not fill.strip():
                return Suggestion(fill)
            scan = self._scan(fill)
            ending, count = ("", 0) if plain else self._best_closing(fill, scan)
            faults = self._faults(fill, ending, count)
            no_worse = faults.surplus <= before.surplus and faults.unclosed <= before.unclosed
            if no_worse and not faults.own_unclosed:
                return Suggestion(fill + ending, count, len(ending)).reduced(self.closers)
            fill = fill[: self._cut(fill, scan)].rstrip()
        return Suggestion("")

    def taken_in(self, fill: str) -> int:
        """Count the closers after the cursor that the fill writes again."""
        counts = self._counts(fill, self._scan(fill)) if self.closers else [0]
        return min(counts, key=lambda count: self._faults(fill, "", count)) if counts[1:] else 0

    def in_prose(self, fill: str) -> bool:
        """Tell whether this start of a fill ends inside a string or a comment."""
        return self._scan(fill).inside is not None

    def _scan(self, text: str) -> Scan:
        return Scan(self._language, self._line_start + text, self._outer)

    def _is_own(self, opener: Opener, fill: str) -> bool:
        return 0 < opener.end - len(self._line_start) <= len(fill)

    def _best_closing(self, fill: str, scan: Scan) -> tuple[str, int]:
        """Choose the closers to add, and how many to take in."""
        endings, counts = self._endings(fill, scan), self._counts(fill, scan)
        count = min(counts, key=lambda count: self._faults(fill, endings[-1], count))
        # A closer that would only be taken in and written again may as well stay where it is.
        options = [(each, count) for each in endings] + [("", 0)]
        return min(sorted(options), key=lambda option: self._faults(fill, *option))

    def _endings(self, fill: str, scan: Scan) -> list[str]:
        """List the ways to close what the fill leaves open: none, the innermost, and so on."""
        endings = [""]
        # Editors indent a snippet's lines again, so one of several lines gets no cursor in it.
        for opener in reversed(scan.open[-MOST_CLOSERS:] if "\n" not in fill else []):
            if not self._is_own(opener, fill) or opener.closer == "\n":
                break
            if not opener.loose or self._needs_closer(opener, fill):
                endings.append(endings[-1] + opener.closer)
        return endings

    def _counts(self, fill: str, scan: Scan) -> list[int]:
        """List how many closers the fill may take in. It never steps over other code."""
        cursor = len(self._line_start)
        written = "".join(
            opener.closer
            for at, opener in sorted(scan.closed.items())
            if opener.start < cursor <= at
        )
        return [0] + [
            count
            for count in range(1, len(self.closers) + 1)
            if written.startswith(self.closers[:count])
            and self._line_end[count : count + 1] in CLOSERS
        ]

    def _count_faults(self, fill: str, ending: str, count: int) -> Faults:
        scan = self._scan(fill + ending + self._suffix[count:])
        end = len(self._line_start + fill + ending)
        closing = {at + n for at, each in scan.closed.items() for n in range(len(each.closer))}
        doubled = set(range(end, end + len(self.closers) - count)) - closing
        left = [each for each in scan.abandoned + scan.open if each.closer != "\n"]
        line_end = end + len(self._line_end) - count
        return Faults(
            surplus=len(doubled.union(scan.surplus)),
            own_unclosed=sum(self._is_own(o, fill) and self._needs_closer(o, fill) for o in left),
            unclosed=sum(not self._is_own(each, fill) and not each.loose for each in left),
            runs_on=sum(
                bool(opener.delimiter) and self._is_own(opener, fill) and stop > line_end
                for opener, stop in scan.ends.items()
            ),
        )

    def _needs_closer(self, opener: Opener, fill: str) -> bool:
        start, end = (at - len(self._line_start) for at in (opener.start, opener.end))
        if opener.loose:
            # In prose, a bracket that no word follows is mostly there for its own sake.
            return "\n" not in fill[end:] and bool(re.match(r"\w", fill[end:]))
        if opener.delimiter or not opener.ends_line:
            return True
        # At the fill's end the model may only have stopped, so there it has to look like a block.
        spaced = (self._line_start + fill[:start])[-1:].strip() == ""
        return end == len(fill) and not (opener.closer == "}" and spaced)

    def _cut(self, fill: str, scan: Scan) -> int:
        """Return where to end a fill that is not sound as it is."""
        if self.closers and fill.endswith(self.closers):
            return len(fill) - len(self.closers)
        cursor = len(self._line_start)
        if surplus := [at for at in scan.surplus if at >= cursor]:
            return surplus[0] - cursor
        places = [at for at, opener in scan.closed.items() if opener.start < cursor]
        places += [opener.start for opener in scan.open + scan.abandoned]
        return max(0, fill.rfind("\n"), *(at - cursor for at in places))

    def _closers_out_of_reach(self) -> str:
        """A block that the last line in reach is still indented under is closed further down."""
        lines = [line.expandtabs(4) for line in self._suffix.split("\n")[1:] if line.strip()]
        least = min((len(line) - len(line.lstrip()) for line in lines), default=0)
        blocks = [each for each in self._outer if each.closer == "}" and each.indent < least]
        return "".join(f"\n{' ' * each.indent}}}" for each in reversed(blocks[-MOST_CLOSERS:]))


def _from_code(prefix: str) -> str:
    """Cut a long prefix at a place that is likely to be outside any string."""
    kept = from_outermost_line(prefix)
    first = re.search(r"\"\"\"|'''", kept)
    if len(kept) < len(prefix) and first:
        ending = _DOCSTRING_END.search(kept, 0, first.end() + 80)
        if ending and ending.start(1) == first.start():
            return kept[ending.end() :]
    return kept
