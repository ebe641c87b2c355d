"""A simulated person who retypes one line in an editor, and takes each offer that is right."""

import re
from collections import Counter
from typing import Literal, NamedTuple

from diffusion.evaluation.added_lines import AddedLine
from diffusion.text.brackets import CLOSERS
from diffusion.text.languages import language_of
from diffusion.text.lexer import PAIRS, QUOTES, Scan

Verdict = Literal["silent", "right", "wrong", "typed along"]

CLOSES_BEFORE = ";:.,=}])> \t"
"""VS Code closes a pair only before one of these, or at the line's end."""
_PAIRED_QUOTES = {"rust": '"', "c": "\"'", "cpp": "\"'", "java": "\"'", "lua": "\"'"}
_STRING_PREFIX = re.compile(r"\b[rbfu]{1,2}\Z", re.IGNORECASE)
_OPENERS = {closer: opener for opener, closer in PAIRS.items()}


class Line(NamedTuple):
    """The editor's line, on each side of the cursor."""

    before: str
    after: str = ""


class Completion(NamedTuple):
    """An offer to replace some columns of the line with a text that has the cursor in it."""

    start: int
    end: int
    before_cursor: str
    after_cursor: str = ""

    def applied(self, line: Line) -> Line:
        text = line.before + line.after
        return Line(text[: self.start] + self.before_cursor, self.after_cursor + text[self.end :])


class Step(NamedTuple):
    """One request, and the one key that followed it."""

    line: Line
    offered: Line | None
    """The line as Tab would leave it."""
    verdict: Verdict
    """A wrong offer that is still there after a key has been typed along it is not a new one."""
    written: str
    """What the key, or Tab, wrote of the author's line."""
    seconds: float


class Typist:
    """Starts at the line's indent. Give it the answer to each request until it is done."""

    def __init__(self, added: AddedLine, auto_closing: bool) -> None:
        self.line = Line(added.indent)
        self.steps: list[Step] = []
        self._auto_closing = auto_closing
        self._text, self._above, self._future = added.text, added.above, added.future
        self._language = language_of(added.name)

    @property
    def done(self) -> bool:
        """Closers may be left after the cursor, as they are when Enter opens a block."""
        return len(self.line.before) >= len(self._text)

    def respond(self, completion: Completion | None, seconds: float) -> None:
        line = self.line
        offered = completion.applied(line) if completion else None
        if offered == line:
            offered = None
        shown = self.steps[-1].offered if self.steps else None
        verdict: Verdict
        if offered and self._is_right(offered):
            verdict, self.line = "right", offered
        else:
            same = offered and shown and offered.before == shown.before
            verdict = "typed along" if same else "wrong" if offered else "silent"
            self.line = self._press(self._text[len(line.before)])
        written = self._text[len(line.before) : len(self.line.before)]
        self.steps.append(Step(line, offered, verdict, written, seconds))

    def _is_right(self, offered: Line) -> bool:
        """An offer that runs past the line's end has to be right there too."""
        cursor = len(offered.before)
        if cursor <= len(self.line.before) or not self._future.startswith(offered.before):
            return False
        added = Counter(offered.after) - Counter(self.line.after)
        return all(
            closer in CLOSERS and self._future.count(closer, cursor) >= count
            for closer, count in added.items()
        )

    def _press(self, key: str) -> Line:
        before, after = self.line
        if after.startswith(key) and self._steps_over(key):
            return Line(before + key, after[1:])
        return Line(before + key, (self._closer(key) if self._auto_closing else "") + after)

    def _steps_over(self, key: str) -> bool:
        """Without auto-closing only a suggestion leaves closers, and an arrow key passes them."""
        before, after = self.line
        if key in QUOTES:
            return not before.endswith("\\")
        return self._auto_closing or before.count(_OPENERS[key]) <= (before + after).count(key)

    def _closer(self, key: str) -> str:
        before, following = self.line.before, self.line.after[:1]
        if key in PAIRS:
            return PAIRS[key] if following in CLOSES_BEFORE + QUOTES else ""
        name = self._language.name
        if key not in _PAIRED_QUOTES.get(name, QUOTES) or following not in CLOSES_BEFORE:
            return ""
        prefixed = name == "python" and _STRING_PREFIX.search(before)
        if key != "`" and re.search(r"\w\Z", before) and not prefixed:
            return ""
        return "" if Scan(self._language, self._above + before).inside else key
