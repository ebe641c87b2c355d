"""Reading two versions of a project, with nothing changed and no protected file read."""

import io
import os
from pathlib import Path

from diffusion.errors import MezzoError
from diffusion.project.listing import GitError, git, unignored
from diffusion.settings.protection import ProtectionPolicy
from diffusion.settings.settings import Settings
from mezzo import corpus
from mezzo.source import absolute

Version = dict[str, str]
"""The text of each file, by its path in the project."""
_Read = dict[str, str | None]
"""The same, with None for a file that is left out."""


def read(name: str, since: str, settings: Settings) -> tuple[Version, Version]:
    """Return the older version, which is a folder or a git revision, and then the folder's own."""
    folder, reader = corpus.checked_folder(name), corpus.Reader()
    is_folder = os.path.isdir(since)
    policy = settings.policy([absolute(name), *[absolute(since)] * is_folder])
    files = _names(folder)
    if is_folder:
        other = corpus.checked_folder(since)
        # Where one folder lies in the other, its files belong to its own version alone.
        earlier, files = _outside(other, _names(other), folder), _outside(folder, files, other)
        both = {*earlier, *files}
        hidden = {each for each in both if policy.path_reason(str(other / each))}
        hidden |= {each for each in both if not reader.admits(folder / each, 0, policy)}
        files = [each for each in files if each not in hidden]
        old = {each: reader.read(other / each, policy) for each in earlier if each not in hidden}
    else:
        # A revision has none of the files of a submodule, so all of them would seem to be new.
        files = [
            each
            for each in files
            if not any((folder / above / ".git").exists() for above in Path(each).parents[:-1])
        ]
        old = _revision(folder, since, reader, policy)
    new = {each: reader.read(folder / each, policy) for each in files}
    reader.report()
    # A file that is left out of only the older version would seem to be new too.
    left_out = {each for version in (old, new) for each, text in version.items() if text is None}
    return _without(old, left_out), _without(new, left_out)


def _names(folder: Path) -> list[str]:
    return sorted(file.relative_to(folder).as_posix() for file in unignored(folder))


def _outside(folder: Path, names: list[str], other: Path) -> list[str]:
    nested = other.is_relative_to(folder)
    return [name for name in names if not (nested and (folder / name).is_relative_to(other))]


def _without(version: _Read, names: set[str]) -> Version:
    return {name: text for name, text in version.items() if text is not None and name not in names}


def _revision(
    folder: Path, revision: str, reader: corpus.Reader, policy: ProtectionPolicy
) -> _Read:
    """Read the stored objects themselves: a checkout or an archive would run filters."""
    try:
        found = git(folder, "rev-parse", "--verify", "--end-of-options", revision)
        listing = git(folder, "ls-tree", "-r", "-l", "-z", found.decode().strip())
    except GitError as error:
        raise MezzoError(
            f"{revision} is not a folder, and git cannot read it as a revision of {folder} "
            f"({error.reason}); check --since"
        ) from None
    version: _Read = {}
    objects = {}
    for entry in listing.split(b"\0")[:-1]:
        fields, _, path = entry.partition(b"\t")
        (mode, _, identifier, size), name = fields.split(), os.fsdecode(path)
        # A stored tree can hold names that would lead out of the copy, or make it a repository.
        unsafe = Path(name).anchor or {"..", ".git"} & set(Path(name.lower()).parts)
        if unsafe or not mode.startswith(b"100"):
            continue
        if not size.isdigit():
            raise MezzoError(f"this clone lacks some files of {revision}; fetch them first")
        version[name] = None
        if reader.admits(folder / name, int(size), policy):
            objects[name] = identifier + b"\n"
    stream = io.BytesIO(git(folder, "cat-file", "--batch", stdin=b"".join(objects.values())))
    for name in objects:
        length = int(stream.readline().split()[-1])
        version[name] = reader.decode(folder / name, stream.read(length + 1)[:-1], policy)
    return version
