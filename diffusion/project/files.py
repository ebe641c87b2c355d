"""One file of a project as the index holds it, and which files are not worth holding."""

import re
import sys
from dataclasses import dataclass
from pathlib import PurePath

from diffusion.text.languages import language_of
from diffusion.text.ngrams import flattened

LARGEST_FILE = 1_000_000
LONGEST_MEAN_LINE = 200
"""A file with longer lines than this is minified, or is data."""
STEM = 3
"""A word that is being typed is looked up by so many of its first letters."""
WORD = re.compile(r"(?<!\w)[^\W\d]\w{2,63}")

_KIN = {"typescript": "javascript", "typescriptreact": "javascript", "cpp": "c"}
_GENERATED_FOLDERS = frozenset(
    {"node_modules", "vendor", "dist", "site-packages", ".venv", "__generated__", "generated"}
)
_GENERATED_NAME = re.compile(
    r"[.-](min|bundle|lock|generated|gen|pb|g)\.\w+$|_(pb2|pb2_grpc|generated)\.\w+$|\.(map|lock)$"
)
_GENERATED_NOTE = re.compile(
    r"(?im)^\W*(@generated|.*\bDO NOT EDIT\b|(this \w+ (is|was) )?auto(matically )?-?generated\b)"
)


@dataclass(frozen=True, eq=False)
class Entry:
    name: str
    """Its path in the project."""
    text: str
    """With LF line ends."""
    flat: str
    words: frozenset[str]
    """With their stems."""

    @classmethod
    def of(cls, name: str, text: str) -> "Entry":
        # Names and editors' text can hold half a surrogate pair, which a request cannot.
        name, text = (each.encode(errors="replace").decode() for each in (name, text))
        text = with_line_feeds(text)
        words = set(WORD.findall(text))
        stems = {word[:STEM] for word in words}
        return cls(name, text, flattened(text), frozenset(map(sys.intern, words | stems)))


def with_line_feeds(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def kind_of(name: str) -> str:
    """Name the kind of a file. Only files of one kind inform each other."""
    language = language_of(name)
    if language.grammar:
        return _KIN.get(language.name, language.name)
    ending = PurePath(name).name.lower().rpartition(".")[2]
    return {"yml": "yaml", "bash": "sh"}.get(ending, ending)


def has_generated_name(name: PurePath) -> bool:
    return bool(_GENERATED_FOLDERS.intersection(name.parts) or _GENERATED_NAME.search(name.name))


def is_handwritten(text: str) -> bool:
    lines = 1 + max(text.count("\n"), text.count("\r"))
    fits = len(text) <= min(LARGEST_FILE, LONGEST_MEAN_LINE * lines)
    return fits and "\0" not in text and not _GENERATED_NOTE.search(text[:500])
