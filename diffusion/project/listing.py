"""Which folder is a file's project, and which files in it git does not ignore."""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from diffusion.errors import MezzoError
from diffusion.settings.protection import PROJECT_MARKERS

_NOT_GENERATED = (":(exclude,attr:linguist-generated)", ":(exclude,attr:linguist-generated=true)")


def project_of(file: Path, workspaces: Sequence[Path] = ()) -> Path | None:
    """Return the innermost workspace, repository or marked folder, in that order of preference.

    The home folder and the temporary one hold anything, so neither they nor any above them count.
    """
    shared = (Path(os.path.realpath(each)) for each in (Path.home(), tempfile.gettempdir()))
    barred = {each for folder in shared for each in (folder, *folder.parents)}
    folders = [each for each in file.parents if Path(os.path.realpath(each)) not in barred]
    found = [each for each in folders if each in workspaces]
    for markers in ([".git"], PROJECT_MARKERS):
        found = found or [f for f in folders if any(os.path.exists(f / m) for m in markers)]
    return next(iter(found), None)


def unignored(folder: Path, generated: bool = True) -> Iterator[Path]:
    """List what git would, if the folder were in a repository. A link could lead anywhere."""
    listing = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    listing += [] if generated else ["--", *_NOT_GENERATED]
    if any((each / ".git").exists() for each in (folder, *folder.parents)):
        names = git(folder, *listing)
    else:
        with tempfile.TemporaryDirectory() as empty:
            git(folder, "init", "--quiet", "--bare", empty)
            names = git(folder, f"--git-dir={empty}", "--work-tree=.", *listing)
    paths = {folder / os.fsdecode(name) for name in names.split(b"\0") if name} - {folder}
    # git goes on listing the files of a folder that a link has replaced.
    top = Path(os.path.realpath(folder))
    linked = {
        each
        for each in {path.parent for path in paths}
        if Path(os.path.realpath(each)) != top / each.relative_to(folder)
    }
    for path in paths:
        if path.is_symlink() or path.parent in linked:
            continue
        if path.is_dir():
            yield from unignored(path, generated)
        elif path.is_file():
            yield path


class GitError(MezzoError):
    def __init__(self, folder: Path, reason: str) -> None:
        super().__init__(f"git cannot list {folder} ({reason}); mend that first")
        self.reason = reason


def git(folder: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    # A repository's own settings could otherwise name a program to run: to watch its files, or to
    # fetch what a partial clone lacks.
    command = ["git", "-c", "core.fsmonitor=false", *arguments]
    offline = os.environ | {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1"}
    try:
        return subprocess.run(
            command, cwd=folder, env=offline, input=stdin, capture_output=True, check=True
        ).stdout
    except FileNotFoundError:
        raise MezzoError("git is needed to tell which files are ignored; install it") from None
    except subprocess.CalledProcessError as error:
        raise GitError(folder, error.stderr.decode(errors="replace").partition("\n")[0]) from None
