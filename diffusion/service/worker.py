"""The one thread that runs the model, and noticing when it hangs."""

import asyncio
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from diffusion.errors import MezzoError
from diffusion.service import watchdog

BLOCKED_LOOKS, RUNNING_LOOKS = 20, 90
"""For one layer of the network. A large model or a slow machine gets more: see `_allowance`."""
LOADING_LOOKS = 120

Result = TypeVar("Result")


class HungError(MezzoError):
    pass


class Stop(threading.Event):
    """The network looks at its stop event before each layer, which shows that it is advancing."""

    def __init__(self, advance: Callable[[], None]) -> None:
        super().__init__()
        self._advance = advance

    def is_set(self) -> bool:
        self._advance()
        return super().is_set()


class Worker:
    def __init__(self) -> None:
        # One thread, fed one step at a time in order of arrival, makes the requests take turns.
        self._thread = ThreadPoolExecutor(1)
        self._waiting: set[asyncio.Future[Any]] = set()
        self._watchdog: watchdog.Watchdog | None = None
        self._allowance = 0.0
        """The looks that loading took. A layer is far less work than that, on any machine."""

    def stop_event(self) -> Stop:
        return Stop(self._advance)

    def load(self, work: Callable[[], Result]) -> "asyncio.Future[Result]":
        """Run work that shows no progress, and may take any time as long as it computes."""

        def timed() -> Result:
            started = time.monotonic()
            result = work()
            self._allowance += (time.monotonic() - started) / watchdog.LOOK_SECONDS
            return result

        return self._submit(timed, watchdog.Watchdog(LOADING_LOOKS, math.inf))

    def run(self, step: Callable[[], Result]) -> "asyncio.Future[Result]":
        looks = BLOCKED_LOOKS + self._allowance, RUNNING_LOOKS + 4 * self._allowance
        return self._submit(step, watchdog.Watchdog(*looks))

    async def until_hung(self) -> HungError:
        """Fail all who wait for the thread. Only a new process can be rid of it."""
        while True:
            await asyncio.sleep(watchdog.LOOK_SECONDS)
            watching = self._watchdog
            if watching and watching.is_hung(time.process_time() - time.thread_time()):
                break
        error = HungError("the engine hung, and has been ended; try again")
        for future in self._waiting:
            if not future.done():
                future.set_exception(error)
        return error

    def _submit(
        self, work: Callable[[], Result], watching: watchdog.Watchdog
    ) -> "asyncio.Future[Result]":
        def watched() -> Result:
            self._watchdog = watching
            try:
                return work()
            finally:
                self._watchdog = None

        future = asyncio.get_running_loop().run_in_executor(self._thread, watched)
        self._waiting.add(future)
        future.add_done_callback(self._waiting.discard)
        return future

    def _advance(self) -> None:
        if watching := self._watchdog:
            watching.reset()
