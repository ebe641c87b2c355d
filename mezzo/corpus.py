"""Finding the source files under folders, apart from those that must not be read."""

import re
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from diffusion.errors import MezzoError
from diffusion.project.files import LARGEST_FILE
from diffusion.project.listing import unignored
from diffusion.settings.protection import ProtectionPolicy
from diffusion.settings.settings import Settings
from diffusion.text.languages import UNKNOWN, language_of
from diffusion.text.source import Source
from diffusion.text.syntax import has_grammar
from mezzo.source import absolute

LARGEST_CORPUS = 500_000_000
_UNREADABLE = "unreadable or not UTF-8"


def gather(folders: Sequence[str], settings: Settings, data: bool = False) -> list[Source]:
    """Read the folders' code, and say on stderr how many files were left out, and why.

    With `data`, also read the files of known kinds that have no grammar: JSON, Markdown and so on.
    """
    wanted = (lambda name: language_of(name) is not UNKNOWN) if data else has_grammar
    sources, reader = list[Source](), Reader()
    for name in folders:
        folder, policy = checked_folder(name), settings.policy([absolute(name)])
        for file in sorted(unignored(folder)):
            if file.suffix and wanted(file.name) and (text := reader.read(file, policy)):
                sources.append(Source(file, text))
    sources = [source for source in sources if source.code_lines]
    if reader.protected and not sources:
        file, reason = next(iter(reader.protected.items()))
        raise MezzoError(f"all the code is protected, such as {file}: {reason}")
    reader.report()
    if not sources:
        raise MezzoError(
            f"no code in a known language under {', '.join(folders)}; "
            "give a folder with source files that git does not ignore"
        )
    return sources


class Reader:
    """Gives files' text with LF line ends, or None for those that it leaves out."""

    def __init__(self) -> None:
        self.protected: dict[Path, str] = {}
        self._unfit: dict[Path, str] = {}
        self._size = 0

    def read(self, file: Path, policy: ProtectionPolicy) -> str | None:
        if not self.admits(file, file.stat().st_size, policy):
            return None
        try:
            return self.decode(file, file.read_bytes(), policy)
        except OSError:
            self._unfit[file] = _UNREADABLE
            return None

    def admits(self, file: Path, size: int, policy: ProtectionPolicy) -> bool:
        """Judge a file before any of it is read."""
        if reason := policy.path_reason(str(file)):
            self.protected[file] = reason
        elif size > LARGEST_FILE:
            self._unfit[file] = "over 1 MB"
        return not reason and size <= LARGEST_FILE

    def decode(self, file: Path, content: bytes, policy: ProtectionPolicy) -> str | None:
        try:
            text = re.sub(r"\r\n?", "\n", content.decode("utf-8-sig"))
        except UnicodeDecodeError:
            text = "\0"
        if "\0" in text:
            self._unfit[file] = _UNREADABLE
            return None
        if reason := policy.text_reason(str(file), text):
            self.protected[file] = reason
            return None
        self._size += len(text)
        if self._size > LARGEST_CORPUS:
            raise MezzoError("the folders hold over 500 MB of code; give fewer")
        return text

    def report(self) -> None:
        if skipped := Counter(self._unfit.values()) + Counter(protected=len(self.protected)):
            reasons = ", ".join(f"{count} {reason}" for reason, count in skipped.items())
            print(f"Files left out: {reasons}.", file=sys.stderr)


def checked_folder(name: str) -> Path:
    if not (folder := Path(name).resolve()).is_dir():
        raise MezzoError(f"{name} is not a folder; check the path")
    return folder
