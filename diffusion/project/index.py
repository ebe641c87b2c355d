"""The project index: a project's files of one kind, in memory, as they were at the last scan."""

import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, takewhile
from pathlib import Path

from diffusion.errors import MezzoError
from diffusion.project.files import (
    LARGEST_FILE,
    Entry,
    has_generated_name,
    is_handwritten,
    kind_of,
)
from diffusion.project.listing import unignored
from diffusion.settings.protection import ProtectionPolicy
from diffusion.settings.settings import Settings
from diffusion.text.languages import language_of

MOST_BYTES, MOST_FILES = 50_000_000, 10_000
"""Of a larger project, the files that are nearest to the cursor's are taken."""
CLOCK_TICK = 10_000_000
"""The nanoseconds by which a file's times may lag behind the clock."""

Stamp = tuple[int, ...]


class ProjectIndex:
    """A scan may run in another thread: it replaces `entries` only when it is done."""

    def __init__(self, root: Path, kind: str, most_bytes: int = MOST_BYTES) -> None:
        self.root, self._kind, self._most_bytes = root, kind, most_bytes
        self.entries: dict[str, Entry] = {}
        self.changes = 0
        """How many scans have found something new."""
        self._stamps: dict[str, Stamp] = {}

    def scan(
        self, near: Path, settings: Settings, report: Callable[[int], object] = lambda _: None
    ) -> None:
        """Read the files that have changed, and forget those that are gone or now protected."""
        policy, entries = settings.policy([str(self.root)]), {}
        started = time.time_ns() - CLOCK_TICK
        try:
            stamps = dict(self._files(near, settings, policy))
        except (MezzoError, OSError):
            self.entries, self._stamps, self.changes = {}, {}, self.changes + bool(self.entries)
            raise
        for number, (name, stamp) in enumerate(stamps.items()):
            if not number % 100:
                report(100 * number // len(stamps))
            known = self._stamps.get(name) == stamp
            if entry := self.entries.get(name) if known else self._read(name, policy):
                entries[name] = entry
        rules = {each for name in stamps for each in _ignore_files(name)}
        # A rule that was written during the scan may have come too late for its listing.
        stamps |= {e: stamp for e in rules if (stamp := self._stamp(e))[-1:] < (started,)}
        changed = entries != self.entries
        self.entries, self._stamps, self.changes = entries, stamps, self.changes + changed

    def is_current(self, name: str) -> bool:
        """Tell whether a file, and the rules that could ignore it, are as they were scanned."""
        return all(self._stamps.get(n) == self._stamp(n) for n in (name, *_ignore_files(name)))

    def _files(
        self, near: Path, settings: Settings, policy: ProtectionPolicy
    ) -> Iterator[tuple[str, Stamp]]:
        files = [f for f in unignored(self.root, generated=False) if kind_of(f.name) == self._kind]
        files.sort(key=lambda file: (distance(file.parts, near.parts), file.parts))
        size = count = 0
        for file in files:
            name, language = file.relative_to(self.root), language_of(file.name)
            turned_off = language.grammar and not settings.allows(language.name)
            if turned_off or has_generated_name(name) or policy.path_reason(str(file)):
                continue
            if (stamp := self._stamp(name.as_posix())) and stamp[0] <= LARGEST_FILE:
                size, count = size + stamp[0], count + 1
                if size > self._most_bytes or count > MOST_FILES:
                    return
                yield name.as_posix(), stamp

    def _stamp(self, name: str) -> Stamp:
        try:
            status = os.lstat(os.path.join(self.root, name))
        except OSError:
            return ()
        return status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns

    def _read(self, name: str, policy: ProtectionPolicy) -> Entry | None:
        try:
            text = (self.root / name).read_text(encoding="utf-8-sig")
        except (OSError, UnicodeDecodeError):
            return None
        fit = is_handwritten(text) and not policy.text_reason(str(self.root / name), text)
        return Entry.of(name, text) if fit else None


def distance(one: Sequence[str], other: Sequence[str]) -> int:
    """Count the steps between the folders of two paths, each given as its parts."""
    shared = len(list(takewhile(bool, map(str.__eq__, one[:-1], other[:-1]))))
    return len(one) + len(other) - 2 - 2 * shared


def _ignore_files(name: str) -> list[str]:
    return [f"{each}.gitignore" for each in accumulate(re.findall(r"[^/]*/", name), initial="")]
