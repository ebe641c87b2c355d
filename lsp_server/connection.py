"""The server's hold on its engine: fetching, starting, watching and restarting it."""

import asyncio
import io
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from typing import Any

from lsprotocol import types

from diffusion.api import EngineSpec, Reply, Request, Revised, Revision, Task, Value
from diffusion.errors import MezzoError, describe
from diffusion.events import Listener
from diffusion.models import catalogue, checkpoint
from diffusion.service import launch, registry
from diffusion.service.client import Client, UnreachableError, UnresponsiveError
from diffusion.settings.settings import Settings
from lsp_server.editor import Editor

RETRY_SECONDS = 15
"""How long typing leaves a failed engine alone. An explicit request always tries again."""

IDLE = ("idle", "the engine starts with the next request")


class EngineConnection:
    """One engine's connection. A change of engine in the settings makes a new one."""

    def __init__(self, settings: Settings, editor: Editor) -> None:
        self.settings = settings
        self._editor = editor
        self._connecting: asyncio.Task[Client | None] | None = None
        self._watching: asyncio.Task[None] | None = None
        self._upgrading: asyncio.Task[None] | None = None
        self._closing: set[asyncio.Task[None]] = set()
        self._client: Client | None = None
        self._spec: EngineSpec | None = None
        self._retry_at = 0.0
        self._crashed_at = -float("inf")
        self._declined = False
        self._told: str | None = None
        self._engine = ""
        self.status = IDLE

    def start(self, explicit: bool = False) -> "asyncio.Task[Client | None] | None":
        """Connect in the background, where no cancelled request can interrupt it."""
        client, spec = self._client, self._spec
        if client and client.record and spec and registry.is_outdated(client.record, spec):
            self._lose(client, crashed=False)
        idle = self._connecting is None or self._connecting.done()
        if not self._client and idle and (explicit or time.monotonic() >= self._retry_at):
            if explicit:
                self._declined, self._told = False, None
            self._connecting = asyncio.create_task(self._connect())
        return self._connecting

    def close(self) -> None:
        """Let go of the engine. A request that is under way may still finish."""
        for task in filter(None, (self._connecting, self._upgrading)):
            task.cancel()
        self._release()

    async def infill(self, request: Request, wait: bool) -> Reply | None:
        """Return None if there is no answer; the user has then been told why, or sees progress."""
        for attempt in range(2):
            connecting = self.start(explicit=wait and not attempt)
            if wait and connecting and not self._client:
                await asyncio.shield(connecting)
            if not (client := self._client):
                return None
            started = time.monotonic()
            try:
                reply = await client.answer(request)
            except UnreachableError as error:
                await self._await_verdict(client, error)
            except MezzoError as error:
                self._tell_once(str(error))
                return None
            else:
                self._told = None
                sources = f", informed by {', '.join(reply.sources[:3])}" * bool(reply.sources)
                seconds = time.monotonic() - started
                self._show("ready", f"{self._engine}, last {seconds:.2f} s{sources}")
                return reply
            if time.monotonic() - self._crashed_at > 1:
                # It was stopped on purpose, and this request must not bring it back.
                return None
        return None

    async def if_ready(self, task: Task[Value]) -> Value | None:
        """Answer a task that the user did not ask for, and say nothing if that fails."""
        self.start()
        with suppress(MezzoError):
            return await self._client.answer(task) if self._client else None
        return None

    async def revise(self, revision: Revision, listener: Listener) -> Revised:
        connecting = self.start(explicit=True)
        if connecting and not self._client:
            await asyncio.shield(connecting)
        if not (client := self._client):
            raise MezzoError("nothing was changed, as there is no engine")
        try:
            return await client.answer(revision, listener)
        except UnreachableError as error:
            await self._await_verdict(client, error)
            raise

    async def _connect(self) -> Client | None:
        try:
            async with AsyncExitStack() as unless_it_works:
                client = await (self._remote() if self.settings.remote else self._local())
                unless_it_works.push_async_callback(client.aclose)
                status = await client.status()
                unless_it_works.pop_all()
        except launch.StoppedError:
            self._show(*IDLE)
            return None
        except Exception as error:
            self._fail(describe(error))
            return None
        self._client = client
        self._engine = f"{status.model} on {status.device}" + ("" if client.record else " (remote)")
        self._show("ready", self._engine)
        self._watching = asyncio.create_task(self._watch(client))
        if self._spec and not self._upgrading:
            self._upgrading = asyncio.create_task(self._offer_upgrade(self._spec.model))
        return client

    async def _remote(self) -> Client:
        client = Client.remote(self.settings)
        async with self._busy("loading", f"Connecting to {client.url}"):
            return await client.opened()

    async def _local(self) -> Client:
        self._spec = spec = self.settings.spec()
        if not registry.find(spec):
            try:
                await asyncio.to_thread(checkpoint.locate, spec.model)
            except checkpoint.NotDownloadedError:
                if not await self._download(spec.model):
                    raise
        async with self._busy("loading", f"Loading {spec.model}"):
            return await launch.connect(spec, self.settings.idle_minutes * 60)

    async def _download(self, model: str) -> bool:
        size = catalogue.HUB_MODELS[model].megabytes
        question = f"Mezzo needs {model} ({size} MB) from huggingface.co. Download it now?"
        if self._declined or not await self._editor.agrees(question, "Download"):
            self._declined = True
            return False
        async with self._busy("downloading", f"Downloading {model}") as report:
            await _fetch(model, report)
        return True

    async def _offer_upgrade(self, current: str) -> None:
        """Offer the best model once. The one on disk goes on working meanwhile."""
        try:
            best = self.settings.models()[0]
            if best == current or not await self._editor.agrees(_offer(best, current), "Download"):
                return
            async with self._editor.progress(f"Downloading {best}") as report:
                await _fetch(best, report)
        except MezzoError as error:
            self._editor.tell(str(error))
            return
        self._release()
        self.start()

    async def _watch(self, client: Client) -> None:
        try:
            await client.attach()
        except UnresponsiveError as error:
            await self._await_verdict(client, error)
        except MezzoError:
            self._lose(client, crashed=not client.record or not registry.was_stopped(client.record))
        else:
            self._lose(client, crashed=False)

    async def _await_verdict(self, client: Client, error: UnreachableError) -> None:
        """After a broken request, let the watcher say whether the engine crashed or was stopped."""
        if self._client is not client:
            return
        if isinstance(error, UnresponsiveError):
            self._lose(client, crashed=False)
            self._fail(str(error))
            return
        if self._watching:
            await asyncio.wait([self._watching], timeout=2)
        self._lose(client, crashed=True)

    def _lose(self, client: Client, crashed: bool) -> None:
        if self._client is not client:
            return
        self._release()
        # An engine that hangs says so and ends, and its words must stay to be read.
        if self.status[0] != "error":
            self._show(*IDLE)
        if not crashed:
            return
        now = time.monotonic()
        again, self._crashed_at = now - self._crashed_at < RETRY_SECONDS, now
        if again:
            self._fail("the engine keeps stopping; run `mezzo doctor`")
            return
        if client.record:
            self._editor.tell("the engine stopped unexpectedly, and is restarting")
        self.start()

    def _release(self) -> None:
        if self._watching:
            self._watching.cancel()
        if self._client:
            closing = asyncio.create_task(self._client.aclose())
            self._closing.add(closing)
            closing.add_done_callback(self._closing.discard)
            self._client = None

    def _show(self, state: str, detail: str) -> None:
        self.status = state, detail
        self._editor.status_changed()

    def _busy(self, state: str, detail: str) -> AbstractAsyncContextManager[Callable[[int], None]]:
        self._show(state, detail)
        return self._editor.progress(detail)

    def _fail(self, message: str) -> None:
        self._tell_once(message)
        self._retry_at = time.monotonic() + RETRY_SECONDS

    def _tell_once(self, message: str) -> None:
        self._show("error", message)
        if message != self._told:
            self._told = message
            self._editor.tell(message, types.MessageType.Error)


def _offer(best: str, current: str) -> str:
    size, name = catalogue.HUB_MODELS[best].megabytes, catalogue.HUB_MODELS[current].short_name
    return (
        f"Mezzo has a better model, {best} ({size} MB). Download it from huggingface.co now? "
        f'To stop this question, set the model to "{name}".'
    )


async def _fetch(model: str, report: Callable[[int], None]) -> None:
    loop, size = asyncio.get_running_loop(), catalogue.HUB_MODELS[model].megabytes
    bar = _bar(lambda percentage: loop.call_soon_threadsafe(report, percentage), size)
    await asyncio.to_thread(checkpoint.download, model, progress_bar=bar)


def _bar(report: Callable[[int], object], megabytes: int) -> Any:
    """Make a tqdm class that draws nothing, and reports the share of the model that has come."""
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[type-arg]
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **{**options, "file": io.StringIO(), "disable": False})

        def display(self, *_: Any, **__: Any) -> None:
            report(min(100, round(self.n / (megabytes * 1e4))))

    return Bar
