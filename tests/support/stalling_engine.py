"""The real service around a model that stalls as a request says, and a watchdog in a hurry."""

import sys
import threading
import time
from types import SimpleNamespace

from diffusion.api import Revised
from diffusion.events import Result
from diffusion.service import watchdog, worker
from diffusion.service.process import Address, serve
from diffusion.settings.settings import Settings

watchdog.LOOK_SECONDS = 0.02
worker.RUNNING_LOOKS = 30


class StallingEngine:
    model = SimpleNamespace(
        hardware=SimpleNamespace(device="cpu", precision="none", notes=list),
        conventions=SimpleNamespace(causal=False),
    )

    def warm_up(self):
        pass

    def run(self, revision, stop):
        if revision.selection == "block":
            threading.Event().wait()
        while revision.selection == "spin":
            pass
        # One long pass, whose layers look at the stop event.
        for _ in range(2 * worker.RUNNING_LOOKS if revision.selection == "crawl" else 0):
            time.sleep(watchdog.LOOK_SECONDS)
            stop.is_set()
        yield Result(Revised("stalling", [], False, 0.0))


address = Address("127.0.0.1", int(sys.argv[1])) if sys.argv[1:] else None
serve(Settings().spec(), address, None, lambda _: StallingEngine())
