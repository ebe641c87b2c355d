"""Finding this user's engine for a model, or starting it."""

import asyncio
import os
import subprocess
import sys
import threading

import msgspec

from diffusion.api import EngineSpec
from diffusion.errors import MezzoError
from diffusion.service import logs, registry
from diffusion.service.build import BUILD
from diffusion.service.client import Client, UnreachableError, UnresponsiveError

STARTS = 3
"""A start that loses the race to another window's engine is repeated if that engine then fails."""
POLL_SECONDS = 0.05
MOST_POLLS = 2400
"""An engine writes its record before it loads anything, so two minutes without one is a hang."""


class StoppedError(MezzoError):
    pass


async def connect(spec: EngineSpec, idle_seconds: float) -> Client:
    """Return a client of the engine for this spec, once its model has loaded."""
    child: subprocess.Popen[bytes] | None = None
    starts = polls = logged = 0
    while True:
        if record := registry.find(spec):
            client = Client.local(record)
            try:
                return await client.opened()
            except UnresponsiveError:
                raise
            except UnreachableError as error:
                if registry.was_stopped(record):
                    raise StoppedError("the engine was stopped while it loaded") from error
        elif child is None or child.poll() is not None:
            if child and (child.returncode or starts == STARTS):
                raise MezzoError(
                    logs.last_error(registry.log_file(spec), logged)
                    or f"the engine ended with status {child.returncode} while it loaded; "
                    "run `mezzo doctor`"
                )
            child, logged = _start(spec, idle_seconds)
            starts += 1
        if (polls := polls + 1) > MOST_POLLS:
            if child:
                child.kill()
            raise MezzoError("the engine did not start; run `mezzo stop`, and try again")
        await asyncio.sleep(POLL_SECONDS)


def _start(spec: EngineSpec, idle_seconds: float) -> tuple[subprocess.Popen[bytes], int]:
    """Return the process, and where its part of the log starts."""
    # With -P and a folder of our own, no file in the user's project can be imported as a module.
    command = [sys.executable, "-P", "-m", "diffusion.service"]
    command += [msgspec.json.encode(spec).decode(), str(idle_seconds), BUILD]
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    with registry.using_folder():
        logs.trim(registry.log_file(spec))
        log = registry.log_file(spec).open("ab")
    with log:
        logged = log.tell()
        child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=registry.folder(),
            env={**os.environ, "MEZZO_STATE": str(registry.folder())},
            start_new_session=True,
            creationflags=flags,
        )
    threading.Thread(target=child.wait, daemon=True).start()
    return child, logged
