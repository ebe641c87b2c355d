"""Atomic writes: the old file or the new one, and nothing left beside it."""

import errno
import os
import stat

import pytest

from diffusion.files import write_atomically


@pytest.fixture
def target(tmp_path):
    (tmp_path / "folder").mkdir()
    file = tmp_path / "folder" / "ж file.txt"
    file.write_bytes(b"old")
    return file


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize("content", [b"", b"\xef\xbb\xbfnew\r\n\x00\xff"])
def test_a_file_is_replaced_or_made_byte_for_byte(target, content):
    longest = target.with_name("n" * 255)
    for file in (target, longest):
        write_atomically(file, content)
    assert contents(target.parent) == {target.name: content, longest.name: content}


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot replace a file that is open")
def test_a_reader_that_began_earlier_gets_all_of_the_old_file(target):
    with target.open("rb", buffering=0) as reader:
        start = reader.read(1)
        write_atomically(target, b"new")
        assert start + reader.read() == b"old"


def test_finish_is_given_the_whole_draft_before_the_target_changes(target):
    seen = []
    write_atomically(
        target, b"new", finish=lambda draft: seen.extend([draft.read_bytes(), target.read_bytes()])
    )
    assert seen == [b"new", b"old"] and target.read_bytes() == b"new"


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "disk full"), KeyboardInterrupt()])
@pytest.mark.parametrize("step", ["finish", "fsync", "replace"])
def test_a_write_that_fails_at_any_step_changes_nothing(target, monkeypatch, step, error):
    def fail(*_):
        raise error

    with monkeypatch.context() as patch, pytest.raises(type(error)):
        if step != "finish":
            patch.setattr(os, step, fail)
        write_atomically(target, b"new", finish=fail if step == "finish" else None)
    assert contents(target.parent) == {target.name: b"old"}


def test_a_missing_folder_is_an_error_and_is_not_made(tmp_path):
    with pytest.raises(FileNotFoundError):
        write_atomically(tmp_path / "absent" / "file", b"new")
    assert not (tmp_path / "absent").exists()


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
@pytest.mark.parametrize(("private", "mode"), [(True, 0o600), (False, 0o644)])
def test_a_private_file_is_private_from_the_start(target, request, private, mode):
    umask, modes = os.umask(0o022), []
    request.addfinalizer(lambda: os.umask(umask))
    write_atomically(target, b"", private=private, finish=lambda f: modes.append(f.stat().st_mode))
    assert [stat.S_IMODE(each) for each in (*modes, target.stat().st_mode)] == [mode, mode]


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot sync a folder")
@pytest.mark.parametrize(
    ("durable", "expected"), [(True, [("file", b"old"), ("folder", b"new")]), (False, [])]
)
def test_a_durable_write_syncs_the_file_before_it_is_named_and_the_folder_after(
    target, monkeypatch, durable, expected
):
    def note(descriptor):
        kind = "folder" if stat.S_ISDIR(os.fstat(descriptor).st_mode) else "file"
        synced.append((kind, target.read_bytes()))

    synced = []
    monkeypatch.setattr(os, "fsync", note)
    write_atomically(target, b"new", durable=durable)
    assert synced == expected


def test_a_folder_that_cannot_be_synced_does_not_fail_the_write(target, monkeypatch):
    def refuse_folders(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "not supported")

    monkeypatch.setattr(os, "fsync", refuse_folders)
    write_atomically(target, b"new")
    assert contents(target.parent) == {target.name: b"new"}
