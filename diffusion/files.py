"""Atomic writes: a reader, or a crash, finds the old file or the new one, and never a part."""

import os
import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path


def write_atomically(
    target: Path,
    content: bytes,
    *,
    private: bool = False,
    durable: bool = True,
    finish: Callable[[Path], object] | None = None,
) -> None:
    """Only its owner can read a `private` file, and a `durable` one is on disk on return.

    `finish` is given the new file just before it takes the target's name, and may raise to stop it.
    """
    draft = target.with_name(f".mezzo-{secrets.token_hex(8)}")
    mode = 0o600 if private else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            stream.write(content)
            stream.flush()
            if finish:
                finish(draft)
            if durable:
                os.fsync(stream.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)
    if durable:
        sync_folder(target.parent)


def sync_folder(folder: Path) -> None:
    """Windows and some network file systems cannot sync a folder."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
