"""The log of an engine that an editor started. It outlasts restarts, and its size is bounded."""

from pathlib import Path

LARGEST_BYTES = 2**20


def trim(log: Path) -> None:
    """Drop the older lines of a full log. It stays the same file, as an engine may have it open."""
    if log.exists() and (size := log.stat().st_size) > LARGEST_BYTES:
        with log.open("r+b") as file:
            file.seek(size - LARGEST_BYTES // 2)
            kept = file.read().partition(b"\n")[2]
            file.seek(0)
            file.write(kept)
            file.truncate()


def last_error(log: Path, offset: int) -> str | None:
    """Return the last message that was written past this offset."""
    try:
        lines = log.read_bytes()[offset:].decode(errors="replace").splitlines()
    except OSError:
        return None
    return next((line.partition("mezzo: ")[2] for line in lines[::-1] if "mezzo: " in line), None)
