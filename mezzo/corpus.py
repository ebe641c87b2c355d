"""Finding the source files under folders, apart from those that must not be read."""

import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from diffusion.errors import MezzoError
from diffusion.settings.settings import Settings
from diffusion.text.source import Source
from diffusion.text.syntax import has_grammar
from mezzo.source import File, absolute

LARGEST_FILE = 1_000_000
LARGEST_CORPUS = 500_000_000


def gather(folders: Sequence[str], settings: Settings) -> list[Source]:
    """Read the folders' code, and say on stderr how many files were left out, and why."""
    sources, skipped, size = [], Counter[str](), 0
    protected: dict[Path, str] = {}
    for name in folders:
        folder = Path(name).resolve()
        if not folder.is_dir():
            raise MezzoError(f"{name} is not a folder; check the path")
        policy = settings.policy([absolute(name)])
        for file in sorted(_unignored(folder)):
            if not (file.suffix and has_grammar(file.name) and file.is_file()):
                continue
            if reason := policy.path_reason(str(file)):
                protected[file] = reason
                continue
            if file.stat().st_size > LARGEST_FILE:
                skipped["over 1 MB"] += 1
                continue
            try:
                source = Source(file, re.sub(r"\r\n?", "\n", File.read(file).text))
            except MezzoError:
                skipped["unreadable or not UTF-8"] += 1
                continue
            if reason := policy.text_reason(str(file), source.text):
                protected[file] = reason
            elif (size := size + len(source.text)) > LARGEST_CORPUS:
                raise MezzoError("the folders hold over 500 MB of code; give fewer")
            elif source.code_lines:
                sources.append(source)
    if protected and not sources:
        file, reason = next(iter(protected.items()))
        raise MezzoError(f"all the code is protected, such as {file}: {reason}")
    skipped += Counter(protected=len(protected))
    if skipped:
        reasons = ", ".join(f"{count} {reason}" for reason, count in skipped.items())
        print(f"Files left out: {reasons}.", file=sys.stderr)
    if not sources:
        raise MezzoError(
            f"no code in a known language under {', '.join(folders)}; "
            "give a folder with source files that git does not ignore"
        )
    return sources


def _unignored(folder: Path) -> Iterator[Path]:
    """List what git would, if the folder were in a repository. A link could lead anywhere."""
    listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    if any((each / ".git").exists() for each in (folder, *folder.parents)):
        names = _git(folder, *listing)
    else:
        with tempfile.TemporaryDirectory() as empty:
            _git(folder, "init", "--quiet", "--bare", empty)
            names = _git(folder, f"--git-dir={empty}", "--work-tree=.", *listing)
    for path in {folder / os.fsdecode(name) for name in names.split(b"\0") if name} - {folder}:
        if not path.is_symlink():
            yield from _unignored(path) if path.is_dir() else [path]


def _git(folder: Path, *arguments: str) -> bytes:
    # A repository's own settings could otherwise name a program to run.
    command = ["git", "-c", "core.fsmonitor=false", *arguments]
    try:
        return subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout
    except FileNotFoundError:
        raise MezzoError("git is needed to tell which files are ignored; install it") from None
    except subprocess.CalledProcessError as error:
        reason = error.stderr.decode(errors="replace").partition("\n")[0]
        raise MezzoError(f"git cannot list {folder} ({reason}); mend that first") from None
