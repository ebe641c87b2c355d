"""Calling an engine, on this machine or another."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from types import SimpleNamespace
from typing import Any, Self, cast

import aiohttp
import msgspec
import psutil
from aiohttp.http_exceptions import LineTooLong

from diffusion.api import PROTOCOL, Request, Status, Task, Value
from diffusion.errors import MezzoError
from diffusion.events import Event, Listener, Update, follow
from diffusion.service import registry, watchdog
from diffusion.settings.addresses import is_private
from diffusion.settings.settings import Settings

SILENT_LOOKS, COMPUTING_LOOKS = 12, 90
"""How long a status may take. Only of a local engine can it be seen that it still computes."""
PROBE_SECONDS, IDLE_PROBE_SECONDS = 1, 5


class UnreachableError(MezzoError):
    """The engine did not answer, or went away before it had."""


class UnresponsiveError(UnreachableError):
    """The engine is there and says nothing, and it is not ours to end."""


@dataclass
class Client:
    url: str
    key: str = field(repr=False)
    certificate: str | None = None
    record: registry.Record | None = None
    _session: aiohttp.ClientSession | None = field(default=None, init=False, compare=False)
    _answering: set[asyncio.Future[None]] = field(default_factory=set, init=False, compare=False)
    _closed: bool = field(default=False, init=False, compare=False)
    _compatible: bool = field(default=False, init=False, compare=False)
    _reads_excerpts: bool = field(default=False, init=False, compare=False)

    @classmethod
    def local(cls, record: registry.Record) -> "Client":
        return cls(record.url, registry.key(), record=record)

    @classmethod
    def remote(cls, settings: Settings) -> "Client":
        settings.check()
        return cls(settings.remote, settings.remote_key, settings.remote_certificate or None)

    async def answer(self, task: Task[Value], listener: Listener | None = None) -> Value:
        """Cancelling this drops its connection, which is what stops the engine's work."""

        async def ask() -> Value:
            events, last = _event_decoder(task.answered_by), None
            unused = isinstance(task, Request) and not (self.record or self._reads_excerpts)
            sent = msgspec.structs.replace(task, passages=(), matches=()) if unused else task
            body = msgspec.json.encode(sent)
            async with self._call("POST", f"{task.name}/events", body) as response:
                # A connection is used again only if its response was read to the end.
                async for line in response.content:
                    if isinstance(event := events.decode(line), Update):
                        follow(event, listener)
                    else:
                        last = event
            if last is None:
                raise UnreachableError("the engine stopped")
            return cast(Value, follow(last, listener))

        self._answering.add(answered := asyncio.get_running_loop().create_future())
        try:
            await self._check_protocol()
            return await self._watched(ask())
        finally:
            self._answering.remove(answered)
            answered.set_result(None)

    async def opened(self) -> Self:
        """Wait for the engine's model to load. After that, the client has to be closed."""
        try:
            while not (await self.status(wait=True)).ready:
                await asyncio.sleep(0.05)
        except BaseException:
            await self.aclose()
            raise
        return self

    async def aclose(self) -> None:
        """Close the connections, once the answers that are under way have come."""
        while self._answering:
            await asyncio.wait(self._answering)
        self._closed = True
        if self._session:
            await self._session.close()

    async def status(self, wait: bool = False) -> Status:
        return await self._watched(self._status(wait))

    async def attach(self) -> None:
        """Return when the engine is stopped, and raise if it dies or falls silent."""

        async def hold() -> None:
            async with self._call("GET", "attach") as response:
                await response.read()

        await self._watched(hold(), IDLE_PROBE_SECONDS)

    async def _check_protocol(self) -> None:
        """A local engine is of this very build. Another is sent no code until it has answered."""
        if not self.record and not self._compatible:
            await self.status()

    async def _status(self, wait: bool = False) -> Status:
        async with self._call("GET", "status?wait" if wait else "status") as response:
            body = await response.read()
            if (protocol := msgspec.json.decode(body, type=_Versioned).protocol) != PROTOCOL:
                age, where = ("an older", "there") if protocol < PROTOCOL else ("a newer", "here")
                raise MezzoError(
                    f"the engine at {self.url} is {age} Mezzo, with another protocol; "
                    f"upgrade Mezzo {where}, and restart it"
                )
            status = msgspec.json.decode(body, type=Status)
            self._compatible, self._reads_excerpts = True, status.reads_excerpts
            return status

    async def _watched(
        self, work: Coroutine[Any, Any, Value], pause: float = PROBE_SECONDS
    ) -> Value:
        """Wait for work of any length, as long as the engine gives its status meanwhile."""
        task, silence = asyncio.create_task(work), asyncio.create_task(self._until_silent(pause))
        try:
            await asyncio.wait([task, silence], return_when=asyncio.FIRST_COMPLETED)
            if task.done():
                return task.result()
            silence.result()
        finally:
            _abandon(task)
            _abandon(silence)
        raise await self._give_up()

    async def _until_silent(self, pause: float) -> None:
        watching = watchdog.Watchdog(SILENT_LOOKS, COMPUTING_LOOKS)
        while True:
            await asyncio.sleep(pause)
            probe = asyncio.create_task(self._status())
            try:
                await asyncio.wait([probe], timeout=watchdog.LOOK_SECONDS)
                while not probe.done():
                    if self._is_hung(watching):
                        return
                    await asyncio.wait([probe], timeout=watchdog.LOOK_SECONDS)
            finally:
                _abandon(probe)
            if not isinstance(probe.exception(), UnreachableError):
                watching.reset()
            elif self._is_hung(watching):
                return

    def _is_hung(self, watching: watchdog.Watchdog) -> bool:
        with suppress(psutil.Error):
            if process := self.record and self.record.process():
                suspended = process.status() == psutil.STATUS_STOPPED
                return suspended or watching.is_hung(sum(process.cpu_times()[:2]))
        return watching.is_hung(0)

    async def _give_up(self) -> UnreachableError:
        if not self.record:
            return UnresponsiveError(self._no_answer())
        if self.record.by_hand:
            return UnresponsiveError(
                f"`mezzo serve`, process {self.record.pid}, does not answer; "
                "resume it, or run `mezzo stop`"
            )
        await asyncio.to_thread(registry.kill, self.record)
        return UnreachableError("the engine did not answer, and has been ended; try again")

    def _no_answer(self) -> str:
        return f"the engine at {self.url} does not answer; check that `mezzo serve` runs there"

    def _connections(self) -> aiohttp.ClientSession:
        """Keep connections open between requests. A session takes no proxy from the environment."""
        if self._closed:
            raise UnreachableError("the connection to the engine was closed")
        if self._session is None:
            tracing = aiohttp.TraceConfig()
            tracing.on_connection_reuseconn.append(_note_reuse)
            tls = ssl.create_default_context(cafile=self.certificate) if self.certificate else True
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(ssl=tls),
                headers={"Authorization": f"Bearer {self.key}"},
                timeout=aiohttp.ClientTimeout(sock_connect=None if self.record else 5),
                read_bufsize=2**20,
                trace_configs=[tracing],
            )
        return self._session

    @asynccontextmanager
    async def _call(
        self, method: str, route: str, body: bytes | None = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        if not is_private(self.url):
            raise MezzoError("a remote engine needs an https:// address or an SSH tunnel")
        try:
            async with await self._send(method, route, body) as response:
                if response.status != 200:
                    failure = msgspec.json.decode(await response.read(), type=_Failure)
                    raise MezzoError(failure.error.message)
                yield response
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, LineTooLong) as error:
            raise MezzoError(f"{self.url} is not an engine of this version of Mezzo") from error
        except (aiohttp.ClientSSLError, ssl.SSLError, FileNotFoundError) as error:
            raise MezzoError(
                f"no trusted TLS connection to {self.url}; set remoteCertificate to its PEM file"
            ) from error
        except (aiohttp.ClientError, OSError) as error:
            if self.record:
                raise UnreachableError("the engine stopped") from error
            raise UnreachableError(self._no_answer()) from error

    async def _send(self, method: str, route: str, body: bytes | None) -> aiohttp.ClientResponse:
        """A connection that was kept open may have died since, as when a tunnel is restarted.

        No request changes anything in the engine, so it is safe to send one again.
        """
        url = f"{self.url.rstrip('/')}/mezzo/{route}"
        while True:
            if self.record and not self.record.process():
                raise UnreachableError("the engine stopped")
            attempt = {"reused": False}
            try:
                # No redirect is followed: the text goes to this address alone.
                return await self._connections().request(
                    method, url, data=body, allow_redirects=False, trace_request_ctx=attempt
                )
            except aiohttp.ClientConnectionError:
                if not attempt["reused"]:
                    raise


async def _note_reuse(_: object, context: SimpleNamespace, __: object) -> None:
    context.trace_request_ctx["reused"] = True


@cache
def _event_decoder(value: type) -> "msgspec.json.Decoder[Event[Any]]":
    return msgspec.json.Decoder(cast(Any, Event)[value])


def _abandon(task: "asyncio.Task[Any]") -> None:
    """Cancel a task. asyncio would log an error of it that nobody had looked at."""
    task.cancel()
    task.add_done_callback(lambda _: task.cancelled() or task.exception())


class _Versioned(msgspec.Struct):
    protocol: int = 0


class _Message(msgspec.Struct):
    message: str


class _Failure(msgspec.Struct):
    error: _Message
