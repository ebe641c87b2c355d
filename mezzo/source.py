"""Reading a source file, finding a place in it, and writing it back."""

import os
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from diffusion.api import LARGEST_DOCUMENT, WINDOW_CHARACTERS
from diffusion.errors import MezzoError
from diffusion.settings.settings import Settings

BOM = "\ufeff"
_LINE = re.compile(r"([^\r\n]*)(?:\r\n|\r|\n|\Z)")


def absolute(name: str) -> str:
    """Join a name to the working folder as the shell spells it, since its links may protect it."""
    if os.path.isabs(name):
        return name
    logical = os.environ.get("PWD", "")
    try:
        same = os.path.isabs(logical) and os.path.realpath(logical) == os.getcwd()
        return os.path.join(logical if same else os.getcwd(), name)
    except FileNotFoundError:
        raise MezzoError("the working folder is gone; change to another") from None


@dataclass(frozen=True)
class File:
    path: Path
    text: str
    """As it is saved, line ends included, but without its byte order mark."""
    bom: str

    @classmethod
    def read(cls, path: Path) -> "File":
        try:
            with path.open(encoding="utf-8", newline="") as stream:
                text = stream.read(LARGEST_DOCUMENT + 1)
        except OSError as error:
            raise MezzoError(f"cannot read {path} ({error.strerror}); check the path") from None
        except UnicodeDecodeError:
            text = "\0"
        if "\0" in text:
            raise MezzoError(f"{path} is binary or not UTF-8; give a source file saved as UTF-8")
        if len(text) > LARGEST_DOCUMENT:
            raise MezzoError(
                f"{path} has more than {LARGEST_DOCUMENT:,} characters; give a smaller file"
            )
        return cls(path, text.removeprefix(BOM), BOM if text.startswith(BOM) else "")

    @classmethod
    def open(cls, name: str, settings: Settings) -> "File":
        """Read a file unless it is protected."""
        policy, path = settings.policy(), absolute(name)
        if not (reason := policy.path_reason(path)):
            file = cls.read(Path(name))
            if not (reason := policy.text_reason(path, file.text)):
                return file
        raise MezzoError(f"{name} is protected: {reason}")

    @property
    def language(self) -> str:
        """A file's name may hold bytes that are not text; only its ending matters."""
        return self.path.name.encode(errors="replace").decode()

    def line(self, number: int) -> tuple[int, int]:
        """Return the span of a line, without its end. Lines count from 1."""
        text = self.text
        lines = text.count("\n") + text.count("\r") - text.count("\r\n") + 1
        if not 1 <= number <= lines:
            raise MezzoError(f"{self.path} has no line {number}; give one from 1 to {lines}")
        return next(islice(_LINE.finditer(text), number - 1, None)).span(1)

    def offset(self, line: int, column: int) -> int:
        start, end = self.line(line)
        if not 1 <= column <= end - start + 1:
            raise MezzoError(
                f"line {line} of {self.path} has no column {column}; "
                f"give one from 1 to {end - start + 1}"
            )
        return start + column - 1

    def around(self, start: int, end: int) -> tuple[str, str]:
        before = self.text[max(0, start - WINDOW_CHARACTERS) : start]
        return before, self.text[end : end + WINDOW_CHARACTERS]
