"""The user's private folder, through which processes find the running engines and their key."""

import hashlib
import os
import secrets
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
import psutil

from diffusion.api import EngineSpec
from diffusion.errors import MezzoError
from diffusion.files import write_atomically
from diffusion.service.build import BUILD
from diffusion.service.stamp import stamp
from diffusion.settings.paths import state_folder

RENEWAL_SECONDS = 0.5
"""How often an engine looks whether its record is still there."""


class Record(msgspec.Struct, frozen=True):
    """One engine's address. Its port may belong to anyone once its process is gone."""

    file: str
    model: str
    url: str
    pid: int
    started: float
    by_hand: bool
    build: str = ""

    def process(self) -> psutil.Process | None:
        try:
            process = psutil.Process(self.pid)
            same = abs(_start_time(process) - self.started) < 1
            return process if same and process.status() != psutil.STATUS_ZOMBIE else None
        except psutil.Error:
            return None


def find(spec: EngineSpec) -> Record | None:
    return read(path(spec, ".json"))


def running() -> list[Record]:
    """List this user's engines on this machine, of every version and model."""
    return [record for file in sorted(folder().glob("*.json")) if (record := read(file))]


def await_renewals() -> None:
    """If the folder is new, it may just have been deleted. Let the engines write to it again."""
    with using_folder() as state:
        file = state / "key"
        if not file.exists() or time.time() - file.stat().st_mtime < 3 * RENEWAL_SECONDS:
            time.sleep(3 * RENEWAL_SECONDS)


def new_record(file: Path, spec: EngineSpec, url: str, by_hand: bool) -> Record:
    started = _start_time(psutil.Process())
    return Record(str(file), spec.model, url, os.getpid(), started, by_hand, BUILD)


def announce(record: Record) -> None:
    with using_folder():
        write_atomically(
            Path(record.file), msgspec.json.encode(record), private=True, durable=False
        )


def is_announced(record: Record) -> bool:
    try:
        return Path(record.file).read_bytes() == msgspec.json.encode(record)
    except OSError:
        return False


def is_outdated(record: Record, spec: EngineSpec) -> bool:
    """Tell whether an engine's files have been replaced. If one is only gone, it serves on."""
    files = stamp(spec)
    return files is not None and Path(record.file).stem != _name(spec, files)


def withdraw(record: Record) -> None:
    with suppress(OSError):
        Path(record.file).unlink()


def was_stopped(record: Record) -> bool:
    """Tell a stop from a crash, which leaves the record behind."""
    return not os.path.exists(record.file)


def stop(record: Record) -> None:
    """End an engine, and return when its memory is free."""
    if process := record.process():
        # Windows ends a process without letting it say goodbye, so its record goes first.
        withdraw(record)
        with suppress(psutil.NoSuchProcess):
            process.terminate()
        with suppress(psutil.Error):
            # One that is suspended would not see the signal.
            process.resume()
        if not _ends(record, 3):
            kill(record)
        if is_announced(record):
            withdraw(record)


def kill(record: Record) -> None:
    """End an engine that does not answer. Its record stays, as after any crash."""
    if process := record.process():
        with suppress(psutil.NoSuchProcess):
            process.kill()
        if not _ends(record, 30):
            raise MezzoError(f"the engine, process {record.pid}, cannot be ended; check its device")


def key() -> str:
    """Return the secret that every request must carry, and make it on first use."""
    with using_folder() as state:
        file = state / "key"
        if not file.exists() or not file.stat().st_size:
            from filelock import FileLock

            with FileLock(state / "key.lock", timeout=10):
                if not file.exists() or not file.stat().st_size:
                    write_atomically(file, secrets.token_hex(24).encode(), private=True)
        return file.read_text(errors="replace").strip()


def path(spec: EngineSpec, suffix: str) -> Path:
    return folder() / (_name(spec, stamp(spec)) + suffix)


def log_file(spec: EngineSpec) -> Path:
    """All builds share a log, so that upgrades leave no pile of them."""
    return folder() / f"{_digest(spec)}.log"


def folder() -> Path:
    with using_folder() as state:
        return state


@contextmanager
def using_folder() -> Iterator[Path]:
    """Make the state folder if need be, and explain any failure to use it."""
    state = state_folder()
    try:
        state.mkdir(mode=0o700, parents=True, exist_ok=True)
        yield state.absolute()
    except OSError as error:
        raise MezzoError(
            f"cannot write to the state folder {state} ({error.strerror or 'it is locked'}); "
            "make it writable, or set MEZZO_STATE to another"
        ) from error


def _name(spec: EngineSpec, files: object) -> str:
    return _digest(spec, BUILD, files)


def _digest(*identity: object) -> str:
    # The host's name keeps apart machines that share a home folder.
    return hashlib.sha256(ascii([socket.gethostname(), *identity]).encode()).hexdigest()[:16]


def _ends(record: Record, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while record.process() and time.monotonic() < deadline:
        time.sleep(0.02)
    return not record.process()


def _start_time(process: psutil.Process) -> float:
    """Return a start time that holds when the clock is set. Linux derives its own from boot."""
    return process.create_time() - (psutil.boot_time() if psutil.LINUX else 0)


def read(file: Path) -> Record | None:
    try:
        record = msgspec.json.decode(file.read_bytes(), type=Record)
    except (OSError, msgspec.DecodeError):
        return None
    return record if record.process() else None
