"""Being the one engine for a spec, and staying findable if the state folder is deleted."""

import os
import sys
from contextlib import suppress

import psutil
from filelock import FileLock, Timeout

from diffusion.api import EngineSpec
from diffusion.errors import MezzoError
from diffusion.service import registry
from diffusion.service.build import BUILD


class Claim:
    _record: registry.Record

    def __init__(self, spec: EngineSpec, by_hand: bool) -> None:
        self.spec, self._by_hand = spec, by_hand
        # The name is settled before the model is read, and holds whatever becomes of its files.
        self._file = registry.path(spec, ".json")
        self._lock = FileLock(self._file.with_suffix(".lock"))

    def take(self) -> bool:
        """Return False to give way. An engine started by hand replaces an editor's."""
        for _ in range(100):
            with registry.using_folder(), suppress(Timeout):
                self._lock.acquire(timeout=0.2)
                return True
            holder = registry.read(self._file)
            if not holder or holder.pid == os.getpid():
                continue
            if not self._by_hand:
                return False
            if holder.by_hand:
                break
            registry.stop(holder)
        raise MezzoError(
            f"an engine for {self.spec.model} is already running; `mezzo stop` ends it"
        )

    def announce(self, url: str) -> None:
        self._record = registry.new_record(self._file, self.spec, url, self._by_hand)
        registry.announce(self._record)

    def renew(self) -> bool:
        """Write the lock and the record again if they are gone. Return False to give way."""
        if not registry.is_announced(self._record) or not os.path.exists(self._lock.lock_file):
            self._lock.release()
            if not self.take():
                return False
            registry.announce(self._record)
        return True

    def withdraw(self) -> None:
        if registry.is_announced(self._record):
            registry.withdraw(self._record)

    @property
    def is_outdated(self) -> bool:
        return registry.is_outdated(self._record, self.spec)


def free_port(port: int) -> None:
    """Stop a `mezzo serve` of another build that listens on this port, as after an upgrade."""
    for record in registry.running():
        if record.by_hand and record.build != BUILD and _listens(record, port):
            registry.stop(record)
            print(f"Stopped the engine of another build of Mezzo on port {port}.", file=sys.stderr)


def _listens(record: registry.Record, port: int) -> bool:
    with suppress(psutil.Error):
        sockets = process.net_connections("tcp") if (process := record.process()) else []
        return any(s.status == psutil.CONN_LISTEN and s.laddr[1:] == (port,) for s in sockets)
    return False
