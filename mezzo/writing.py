"""Changing a file's content and nothing else about it, so that a crash loses nothing."""

import hashlib
import os
import stat
from contextlib import suppress
from io import FileIO
from pathlib import Path

from diffusion.errors import MezzoError
from diffusion.files import sync_folder, write_atomically
from diffusion.settings.paths import state_folder

_BACKUP = ".mezzo-backup"
_LONGEST_NAME = 255


def write(path: Path, old: bytes, new: bytes) -> None:
    """Give a file new content, unless it no longer holds the old."""
    check_for_backup(path)
    target = path.resolve()
    try:
        if not stat.S_ISREG(target.stat().st_mode):
            raise MezzoError(f"{path} is not a regular file, so nothing was written")
        if not os.access(target, os.W_OK):
            raise MezzoError(f"{path} is read-only, so nothing was written")
        if not _replace(target, old, new):
            _overwrite(target, old, new)
    except OSError as error:
        raise MezzoError(f"cannot write {path} ({error.strerror}); it is as it was") from None


def check_for_backup(path: Path) -> None:
    """Refuse a file whose last write was cut off. Only its user knows what came after that."""
    target = Path(os.path.realpath(path))
    for backup in filter(os.path.lexists, _backups(target)):
        with suppress(OSError):
            if backup.is_file() and backup.read_bytes() == target.read_bytes():
                backup.unlink()
                continue
        raise MezzoError(_cut_off(path, backup))


def _replace(target: Path, old: bytes, new: bytes) -> bool:
    """Put a new file in the old one's place, if it can be made the same in all but content."""
    # Python reads ACLs and extended attributes on Linux only.
    if target.stat().st_nlink > 1 or not hasattr(os, "listxattr"):
        return False

    def finish(copy: Path) -> None:
        _copy_metadata(target, copy)
        if _metadata(copy) != _metadata(target):
            raise PermissionError
        _expect(target, old)

    try:
        write_atomically(target, new, private=True, finish=finish)
    except OSError:
        # An owner that is not ours to give, a closed folder and a mount point all end here.
        return False
    return True


def _overwrite(target: Path, old: bytes, new: bytes) -> None:
    """Write into the file itself, while a copy of its old content is safe on disk."""
    mode = target.stat().st_mode
    with FileIO(target, "r+") as stream:
        backup = _back_up(target, old)
        intact = True
        try:
            _expect(target, old)
            intact = False
            try:
                _fill(stream, new)
            except BaseException:
                _fill(stream, old)
                intact = True
                raise
            intact = True
        except OSError:
            if not intact:
                raise MezzoError(_cut_off(target, backup)) from None
            raise
        finally:
            if intact:
                backup.unlink()
                sync_folder(backup.parent)
    # A write clears the set-user-ID bit, which only the file's owner may set again.
    if target.stat().st_mode != mode:
        with suppress(PermissionError):
            target.chmod(stat.S_IMODE(mode))


def _backups(target: Path) -> tuple[Path, Path]:
    """Name the backup beside the file, and the one for a folder that takes no new file."""
    digest = hashlib.sha256(os.fsencode(target)).hexdigest()[:16]
    fits = len(os.fsencode(target.name + _BACKUP)) <= _LONGEST_NAME
    beside = target.parent / ((target.name if fits else digest) + _BACKUP)
    return beside, state_folder() / (digest + _BACKUP)


def _back_up(target: Path, old: bytes) -> Path:
    beside, elsewhere = _backups(target)
    backup = beside if os.access(target.parent, os.W_OK) else elsewhere
    backup.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # It gets its name only when it is whole, so whatever has that name can be trusted.
    write_atomically(backup, old, private=True)
    return backup


def _cut_off(path: Path, backup: Path) -> str:
    return (
        f"a write to {path} was cut off, and its text from before is in {backup}; "
        "copy that back if the file is damaged, and then delete it"
    )


def _expect(target: Path, old: bytes) -> None:
    with target.open("rb") as stream:
        if stream.read(len(old) + 1) != old:
            raise MezzoError(f"{target} changed meanwhile, so nothing was written")


def _fill(stream: FileIO, content: bytes) -> None:
    """Truncate last, so that a full disk cannot take the room that the old content needs."""
    stream.seek(0)
    rest = memoryview(content)
    while rest:
        rest = rest[stream.write(rest) :]
    stream.truncate()
    os.fsync(stream.fileno())


def _metadata(path: Path) -> tuple[int, int, int, dict[str, bytes]]:
    """Return the owner, group, mode and extended attributes, of which the ACL is one."""
    status = path.stat()
    attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode), attributes


def _copy_metadata(source: Path, copy: Path) -> None:
    owner, group, mode, attributes = _metadata(source)
    os.chown(copy, owner, group)
    *_, inherited = _metadata(copy)
    for name in inherited.keys() - attributes.keys():
        os.removexattr(copy, name)
    for name, value in attributes.items() - inherited.items():
        os.setxattr(copy, name, value)
    copy.chmod(mode)
