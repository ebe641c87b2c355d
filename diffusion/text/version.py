"""One version of a selection in its place, and what a lexer can tell of it in any language."""

import re
import warnings
from functools import cached_property
from itertools import pairwise

from diffusion.text.languages import Language
from diffusion.text.lexer import Scan, without_prose
from diffusion.text.outline import Outline
from diffusion.text.units import NAME

# These find, in any language, what a grammar would find better.
_EXIT = re.compile(r"[ \t]*(return|raise|throw|break|continue)\b(?!.*\b(if|unless)\b)")
_RUNS_ON = re.compile(r"[-+*/,.=&|?:\\(\[{]\s*$|\bdo\b")
_ENDS_BLOCK = re.compile(r"\s*([^\w\s$@]|(case|default|else|elsif|end|when|rescue|ensure)\b|\w+:)")
_DEFINITION = re.compile(
    rf"\b(?:def|fun|func|function|fn|sub|class|let|var|val|const|local|for|as)\s+\$?({NAME.pattern})"
    rf"|(?<![.\w])({NAME.pattern})(?=\s*(?::?=(?![=~])|<-|=>|->\s|\||in\b))"
)


class Version:
    """The old text or a new one in its place, as a lexer and, if there is one, a parser see it."""

    def __init__(
        self, language: Language, prefix: str, text: str, suffix: str, outline: Outline | None
    ) -> None:
        self.text, self.outline, self._language = text, outline, language
        self._whole = whole = prefix + text + suffix
        self._bare = without_prose(language.name, whole)
        self.code = self._bare[len(prefix) : len(prefix) + len(text)]
        self.after = self._bare[len(prefix) + len(text) :]
        self.size = self.count(r"\w+|[^\s§]")
        self.lines = self.count(r"(?m)^.*\w")
        self.prose_words = len(re.findall(r"\w+", text)) - self.count(r"\w+")
        self.defined = {"".join(found) for found in _DEFINITION.findall(self.code)}

    def count(self, pattern: str) -> int:
        return len(re.findall(pattern, self.code))

    @property
    def yields(self) -> bool:
        return self.outline.yields if self.outline else bool(self.count(r"\byield\b"))

    @cached_property
    def unpaired(self) -> int:
        scan = Scan(self._language, self._whole + "\n")
        return len(scan.surplus) + sum(not each.loose for each in [*scan.open, *scan.abandoned])

    @cached_property
    def compiles(self) -> bool:
        """Python's own compiler is at hand, and is stricter than its grammar. Nothing is run."""
        if self._language.name != "python":
            return False
        # A warning would put source code into the log.
        with warnings.catch_warnings(action="ignore"):
            try:
                compile(self._whole, "", "exec", dont_inherit=True)
            except (SyntaxError, ValueError, RecursionError, MemoryError):
                return False
        return True

    @cached_property
    def dead_lines(self) -> int:
        """Count the lines that follow an exit at its own indentation."""
        lines = [line for line in self._bare.split("\n") if line.strip("§ \t")]
        return sum(
            _indent(line) == _indent(following)
            and not (_RUNS_ON.search(line) or _ENDS_BLOCK.match(following))
            for line, following in pairwise(lines)
            if _EXIT.match(line)
        )


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
