"""`--write` on real files."""

import os
import resource
import signal
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from diffusion.errors import MezzoError
from mezzo import writing

OLD, NEW = b"old text\n", b"a new and longer text\n"


# The owner and user 1234 may write, and the group may only read.
ACL = struct.pack("<I" + "HHi" * 5, 2, 1, 6, -1, 2, 6, 1234, 4, 4, -1, 16, 6, -1, 32, 0, -1)


linux = pytest.mark.skipif(sys.platform != "linux", reason="Python has attributes only on Linux")


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home"))
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    Path("app.py").write_bytes(OLD)
    return Path("app.py")


def facts(path):
    status = path.stat()
    attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return status.st_uid, status.st_gid, status.st_mode, status.st_nlink, attributes


@linux
@pytest.mark.parametrize("linked", [False, True])
@pytest.mark.parametrize("holder", ["file", "folder"])
def test_only_the_content_changes(file, linked, holder):
    if os.geteuid() == 0:
        os.chown(file, 4321, 4321)
    file.chmod(0o4750)
    os.setxattr(file, "user.note", b"kept")
    if holder == "file":
        os.setxattr(file, "system.posix_acl_access", ACL)
    else:
        os.setxattr(".", "system.posix_acl_default", ACL)
    if linked:
        os.link(file, "other.py")
    before, inode = facts(file), file.stat().st_ino
    writing.write(file, OLD, NEW)
    assert facts(file) == before and (file.stat().st_ino == inode) == linked
    assert [each.read_bytes() for each in Path().iterdir()] == [NEW] * (1 + linked)


@linux
def test_a_file_whose_owner_cannot_be_given_is_written_in_place(file, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "chown", refuse)
    inode = file.stat().st_ino
    writing.write(file, OLD, b"x")
    assert (file.read_bytes(), file.stat().st_ino, os.listdir()) == (b"x", inode, ["app.py"])


@pytest.mark.parametrize("linked", [False, True])
def test_a_failed_or_stale_write_leaves_the_file_as_it_was(file, linked):
    if linked:
        os.link(file, "other.py")
    with pytest.raises(MezzoError, match="changed meanwhile"):
        writing.write(file, OLD[:-1], NEW)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(OLD) + 2, limits[1]))
    try:
        with pytest.raises(MezzoError, match="it is as it was"):
            writing.write(file, OLD, NEW)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [each.read_bytes() for each in Path().iterdir()] == [OLD] * (1 + linked)


def test_a_crash_in_the_middle_leaves_a_backup_that_the_user_is_told_of(file):
    os.link(file, "other.py")
    crash = f"""
import pathlib, resource, signal
from mezzo import writing
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (12, 12))
writing.write(pathlib.Path("app.py"), {OLD}, {NEW})
"""
    assert subprocess.run([sys.executable, "-B", "-c", crash]).returncode == -signal.SIGXFSZ
    backup = Path("app.py.mezzo-backup")
    assert (file.read_bytes(), backup.read_bytes()) == (NEW[:12], OLD)
    assert backup.stat().st_mode & 0o077 == 0
    with pytest.raises(MezzoError, match=f"cut off.*{backup}"):
        writing.write(file, NEW[:12], NEW)
    file.write_bytes(OLD)
    writing.write(file, OLD, NEW)
    assert file.read_bytes() == NEW and not backup.exists()
