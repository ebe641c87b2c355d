"""The text around a cursor, and post-processing of a fill: nothing doubled, and its indentation."""

import re
from collections import Counter
from functools import cached_property
from itertools import pairwise

from diffusion.api import WINDOW_CHARACTERS, Lines
from diffusion.text.brackets import Brackets
from diffusion.text.languages import language_of
from diffusion.text.lexer import PAIRS
from diffusion.text.syntax import Syntax

LOOP_CHARACTERS, LONGEST_PERIOD = 32, 160
_STRING = re.compile(r"""("|'|`)(?:\\.|(?!\1)[^\\\n])*\1""")
_FUNCTION = re.compile(
    r"\b(def|function|func|fn)\b.*[:{)]$|=> *\{$"
    r"|^(?!\W*(if|else|for|while|switch|catch)\b).*\) *\{$"
)


class Place:
    """The text around a cursor, with LF line ends and no space left between it and a line's end."""

    def __init__(self, prefix: str, suffix: str, language: str | None) -> None:
        kept = WINDOW_CHARACTERS // 2
        self.prefix = _clean(prefix[-WINDOW_CHARACTERS:]).removeprefix("\ufeff")[-kept:]
        suffix = suffix if prefix else suffix.removeprefix("\ufeff")
        self.suffix = _clean(suffix[:WINDOW_CHARACTERS])[:kept]
        self.line_start = self.prefix.rpartition("\n")[2]
        line_end, _, below = self.suffix.partition("\n")
        self.line_end = line_end.rstrip()
        if not self.line_end:
            self.suffix = "\n" + below
        self.syntax = Syntax(language, self.prefix, self.suffix)
        self._language = language_of(language)

        self._above = [line for line in self.prefix.split("\n")[:-1] if line.strip()]
        self._below = [line for line in below.split("\n") if line.strip()]
        indents = [indent_of(line) for line in self._above + self._below]
        starts = Counter(indent[0] for indent in indents if indent)
        tabbed = self._language.tabs
        self._no_semicolons = not self._language.semicolons and not any(
            line.endswith(";") for line in self._above + self._below
        )
        self._tabs = tabbed or starts["\t"] > starts[" "]
        self._follow = tabbed or bool(starts) or bool(indent_of(self.line_start))
        if not tabbed and not starts:
            self._tabs = self.line_start.startswith("\t")
        steps = Counter(len(b) - len(a) for a, b in pairwise(indents) if "\t" not in a + b)
        self._width = max((4, 2, 3, 8), key=steps.__getitem__)

    @cached_property
    def brackets(self) -> Brackets:
        return Brackets(self._language, self.prefix, self.suffix)

    @property
    def is_whole_body(self) -> bool:
        """Tell whether the cursor's blank line is all that a function holds, bar a docstring."""
        above = self.prefix.rstrip()
        if above.endswith(('"""', "'''")):
            above = above[: max(0, above.rfind(above[-3:], 0, -3))].rstrip()
        header = above.rpartition("\n")[2]
        if self.line_start.strip() or not _FUNCTION.search(header[-400:]):
            return False
        return not self._below or len(indent_of(self._below[0])) <= len(indent_of(header))

    @property
    def missing_indent(self) -> str:
        """Guess the indentation of a line on which none has been typed."""
        if self.line_start or not self._above:
            return ""
        above, below = indent_of(self._above[-1]), indent_of(next(iter(self._below), ""))
        if self._above[-1].rstrip().endswith((":", "{")):
            return above + ("\t" if self._tabs else " " * self._width)
        return min(above, below, key=len)

    @property
    def needs_header(self) -> bool:
        """Tell whether the line below is deeper than the cursor's, so that a block must open."""
        depth = len(indent_of(self.line_start) + self.missing_indent)
        return bool(self._below) and len(indent_of(self._below[0])) > depth

    def function_end(self, fill: str) -> int | None:
        """Return where a fill leaves the function that it starts in, if it has done so yet."""
        lines = list(re.finditer(r"(?m)^([ \t]*)(\S)", self.line_start + fill))
        header = self._header_indent(len(lines[0][1])) if len(lines) > 1 else -1
        for line in lines[1:]:
            end = line.start() - len(self.line_start) - 1
            outside = len(line[1]) <= header and line[2] not in PAIRS.values()
            if outside and not self.brackets.in_prose(fill[: end + 1]):
                return end
        return None

    def _header_indent(self, depth: int) -> int:
        """Return the indentation of the function around a line so deep at the cursor, or -1."""
        for line in reversed(self._above if depth else []):
            if (indent := len(indent_of(line))) < depth:
                if not indent or _FUNCTION.search(line[-400:]):
                    return indent
                depth = indent + (line.lstrip()[0] in PAIRS.values())
        return -1

    def fit(self, fill: str, lines: Lines) -> str:
        """Turn what a canvas of some length holds into what may be inserted.

        One that is too long goes on to further lines. Keep those that the syntax needs or, where
        several are called for, all that it allows.
        """
        parts = self._reindented(fill).split("\n")
        most = 1 if lines == "one" or self.line_end else self._lines_in_block(parts)
        cuts = [self.tidy("\n".join(parts[:count])) for count in range(1, most + 1)]
        return min(cuts[::-1] if lines == "several" else cuts, key=self.syntax.errors)

    def tidy(self, fill: str, whole: bool = True) -> str:
        """Indent a fill, or the start of one, as the file is. A whole one repeats nothing."""
        fill = self._reindented(fill)
        if self.line_start.isspace() and self._deep_enough and not self.brackets.in_prose(""):
            fill = fill.lstrip(" \t")
        if not whole:
            return fill
        if self.line_end:
            fill = self._without_line_end(fill)
            needed = fill.strip() or self.syntax.errors(fill) < self.syntax.errors("")
            return fill if needed else ""
        if self._no_semicolons:
            fill = self._without_semicolons(fill)
        return self._without_next_lines(fill.rstrip())

    def repeats(self, fill: str) -> int:
        """Count the fill's lines that copy, indentation apart, another of them or a neighbour."""
        own = [line.strip() for line in (self.line_start + fill + self.line_end).split("\n")]
        near = [line.strip() for line in self._above[-1:] + self._below[:1]]
        return sum(len(line) > 4 and line in near + own[:n] for n, line in enumerate(own))

    @property
    def _deep_enough(self) -> bool:
        return bool(self._above) and len(self.line_start) > len(indent_of(self._above[-1]))

    def _lines_in_block(self, parts: list[str]) -> int:
        """Count the fill's lines up to the first that leaves the cursor's block."""
        depth = len(indent_of(self.line_start + self.tidy(parts[0], whole=False)))
        for count, line in enumerate(parts[1:], 1):
            dedented = line.strip() and len(indent_of(line)) < depth
            if dedented and not self.brackets.in_prose("\n".join([*parts[:count], ""])):
                return count
        return len(parts)

    def _without_semicolons(self, fill: str) -> str:
        def kept(found: re.Match[str]) -> str:
            return ";" * self.brackets.in_prose(fill[: found.start()])

        return re.sub(r"(?m);$", kept, fill)

    def _without_line_end(self, fill: str) -> str:
        """Cut the fill's end where it only repeats what follows the cursor."""
        for size in range(min(len(fill), len(self.line_end)), 0, -1):
            kept, repeated = fill[:-size], fill[-size:]
            if not self.line_end.startswith(repeated):
                continue
            with_it, without = self.unmatched(fill), self.unmatched(kept)
            inside_word = any(
                re.fullmatch(r"\w\w", pair)
                for pair in (kept[-1:] + repeated[0], self.line_end[size - 1 : size + 1])
            )
            if re.search(r"\w", repeated):
                doubled = without <= with_it and not inside_word
            else:
                spread = kept.endswith(".")
                needless = repeated in (",", ";", ".") or len(repeated.strip()) > 1
                doubled = without < with_it or (without == with_it and needless and not spread)
            if doubled:
                return kept
        return fill

    def unmatched(self, fill: str) -> int:
        """Count the quotes and brackets that have no partner on the line, with this fill in it."""
        code = _STRING.sub("", self.line_start + fill + self.line_end)
        brackets = sum(abs(code.count(left) - code.count(right)) for left, right in PAIRS.items())
        return brackets + sum(quote in code for quote in "\"'`")

    def _without_next_lines(self, fill: str) -> str:
        """Cut the fill's last lines where they only repeat the next ones."""
        lines = (self.line_start + fill).split("\n")
        for count in range(min(len(lines), len(self._below)), 0, -1):
            if lines[-count:] == [line.rstrip() for line in self._below[:count]]:
                kept = "\n".join(lines[:-count])[len(self.line_start) :].rstrip()
                typed_already = count == len(lines) and self.line_start.strip()
                if not typed_already and self.syntax.errors(kept) <= self.syntax.errors(fill):
                    return kept
        return fill

    def _reindented(self, fill: str) -> str:
        def convert(found: re.Match[str]) -> str:
            indent = found[0]
            foreign = indent.startswith(" ") if self._tabs else "\t" in indent
            mid_line = found.start() == 0 and self.line_start.strip()
            if not foreign or mid_line or self.brackets.in_prose(fill[: found.start()]):
                return indent
            spaces = indent.expandtabs(self._width)
            if not self._tabs:
                return spaces
            # A single space is alignment, as in a block comment.
            return "\t" * max(1, len(spaces) // self._width) if len(spaces) > 1 else spaces

        return re.sub(r"(?m)^[ \t]+", convert, fill) if self._follow else fill


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def loop_start(text: str) -> int | None:
    """If the text ends by repeating itself at length, return where the first repetition starts."""
    for period in range(1, min(LONGEST_PERIOD, len(text) // 3) + 1):
        unit = text[-period:]
        if unit.strip() and text.endswith(unit * max(3, LOOP_CHARACTERS // period)):
            # A rule of dashes is the one long repetition that people write.
            if period == 1 and not text.endswith(unit * 4 * LOOP_CHARACTERS):
                return None
            start = len(text) - period
            while start and text[start - 1] == text[start - 1 + period]:
                start -= 1
            return start + period
    return None


def _clean(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
