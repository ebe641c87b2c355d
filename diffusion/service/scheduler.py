"""One engine shared between requests: loading it, taking turns on it, and knowing when it idles."""

import asyncio
import os
import time
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

from diffusion import __version__
from diffusion.api import PROTOCOL, EngineSpec, Status, Task, Value
from diffusion.errors import MezzoError
from diffusion.events import Event, Update, follow
from diffusion.service.startup import without_gc
from diffusion.service.worker import Worker

if TYPE_CHECKING:
    from diffusion.engine import Engine

MOST_REQUESTS = 8
UNATTACHED_IDLE_SECONDS = 30
"""How long an engine that no editor is attached to waits for one to come back."""
STATUS_WAIT_SECONDS = 5
"""A client that asked again and again would take time from the load that it waits for."""


class BusyError(MezzoError):
    pass


def load_engine(spec: EngineSpec) -> "Engine":
    # Threads that spin while they wait, however briefly, are 15% faster on an idle machine, and
    # twice as slow beside a build or a busy editor. torch reads this when it is imported.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    with without_gc():
        from diffusion.engine import Engine
        from diffusion.models.hardware import leave_a_core

        engine = Engine.load(spec)
    leave_a_core()
    return engine


class Scheduler:
    def __init__(self, spec: EngineSpec, load: Callable[[EngineSpec], "Engine"]) -> None:
        self.spec = spec
        self.stopping = asyncio.Event()
        self.worker = Worker()
        self._loaded = self.worker.load(partial(load, spec))
        self._loaded.add_done_callback(self._on_loaded)
        self._engine: Engine | None = None
        self._running = self._requests = self._steps = self._attached = 0
        self._last_used = self._last_attached = time.monotonic()
        self._changed = asyncio.Event()

    def _on_loaded(self, loaded: "asyncio.Future[Engine]") -> None:
        if not loaded.cancelled() and not loaded.exception():
            self._engine = loaded.result()
            self.worker.load(self._engine.warm_up)

    @property
    def is_busy(self) -> bool:
        return self._running > 0

    async def ready(self) -> "Engine":
        return await asyncio.shield(self._loaded)

    async def status(self, wait: bool) -> Status:
        if wait:
            await asyncio.wait([self._loaded], timeout=STATUS_WAIT_SECONDS)
        hardware = self._engine.model.hardware if self._engine else None
        return Status(
            protocol=PROTOCOL,
            version=__version__,
            model=self.spec.model,
            ready=hardware is not None,
            device=str(hardware.device) if hardware else None,
            precision=hardware.precision if hardware else None,
            notes=hardware.notes() if hardware else [],
            running=self._running,
            requests=self._requests,
            steps=self._steps,
            reads_excerpts=bool(self._engine and self._engine.model.conventions.causal),
        )

    async def answer(self, task: Task[Value]) -> Value:
        async with aclosing(self.run(task)) as events:
            while (value := follow(await anext(events), None)) is None:
                pass
        return value

    async def run(self, task: Task[Value]) -> AsyncGenerator[Event[Value], None]:
        """Yield a task's events. Closing or cancelling this cuts the pass under way short."""
        if self._running >= MOST_REQUESTS:
            raise BusyError(f"the engine already has {MOST_REQUESTS} requests; try again shortly")
        self._running += 1
        self._requests += 1
        ended = self.worker.stop_event()
        try:
            events = (await self.ready()).run(task, ended)
            while True:
                self._steps += 1
                yield (event := await self.worker.run(partial(next, events)))
                if not isinstance(event, Update):
                    return
        finally:
            ended.set()
            self._running -= 1
            self._last_used = time.monotonic()
            self._changed.set()

    @contextmanager
    def attached(self) -> Iterator[None]:
        self._attached += 1
        try:
            yield
        finally:
            self._attached -= 1
            self._last_attached = time.monotonic()
            self._changed.set()

    async def stop_when_idle(self, seconds: float) -> None:
        self._last_used = time.monotonic()
        while True:
            deadline = self._last_used + seconds
            if not self._attached:
                alone_since = max(self._last_used, self._last_attached)
                deadline = min(deadline, alone_since + UNATTACHED_IDLE_SECONDS)
            left = None if self._running else deadline - time.monotonic()
            if left is not None and left <= 0:
                self.stopping.set()
                return
            self._changed.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), left)
