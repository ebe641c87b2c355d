"""The real service around a model that stalls as a request says, and a watchdog in a hurry."""

import sys
import threading
import time
from types import SimpleNamespace

from diffusion import catalogue
from diffusion.api import EngineSpec, Revised
from diffusion.service import watchdog
from diffusion.service.process import Door, serve
from diffusion.service.worker import RUNNING_LOOKS

watchdog.LOOK_SECONDS = 0.02


class StallingEngine:
    model = SimpleNamespace(hardware=SimpleNamespace(device="cpu", precision="none", notes=list))

    def warm_up(self):
        pass

    def revision_steps(self, revision, stop):
        if revision.selection == "block":
            threading.Event().wait()
        while revision.selection == "spin":
            pass
        # One long pass, whose layers look at the stop event.
        for _ in range(2 * RUNNING_LOOKS if revision.selection == "crawl" else 0):
            time.sleep(watchdog.LOOK_SECONDS)
            stop.is_set()
        yield Revised("stalling", [], False, 0.0)


door = Door("127.0.0.1", int(sys.argv[1])) if sys.argv[1:] else None
serve(EngineSpec(catalogue.DEFAULT_MODEL), door, None, lambda _: StallingEngine())
