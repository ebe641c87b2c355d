"""The life of an engine process: claiming its model, listening, and ending."""

import asyncio
import faulthandler
import logging
import os
import signal
import ssl
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, NoReturn

from aiohttp import web

from diffusion.api import EngineSpec
from diffusion.errors import MezzoError, log
from diffusion.service import logs, registry
from diffusion.service.claim import Claim, free_port
from diffusion.service.routes import application
from diffusion.service.scheduler import Scheduler, load_engine
from diffusion.service.stamp import stamp
from diffusion.settings.addresses import is_loopback

if TYPE_CHECKING:
    from diffusion.engine import Engine

FAILED_RENEWALS = 6
"""A folder that is being deleted refuses writes for a moment. One that goes on refusing ends the
engine, which nobody could find or stop."""


@dataclass(frozen=True)
class Address:
    """The stable address of an engine that is started by hand."""

    host: str
    port: int
    certificate: str | None = None
    private_key: str | None = None

    def tls(self) -> ssl.SSLContext | None:
        if self.certificate is None:
            if not is_loopback(self.host):
                raise MezzoError(
                    f"listening on {self.host!r} would carry source code in plain HTTP; "
                    "give --certificate and --private-key, or use an SSH tunnel to the default host"
                )
            return None
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            context.load_cert_chain(self.certificate, self.private_key)
        except OSError as error:
            raise MezzoError(
                f"cannot use the certificate and private key ({error.strerror}); "
                "give a matching pair of PEM files"
            ) from error
        return context


def serve(
    spec: EngineSpec,
    address: Address | None,
    idle_seconds: float | None,
    load: Callable[[EngineSpec], "Engine"] = load_engine,
) -> NoReturn:
    """Run an engine until it is stopped. With no address, it serves only this user's Mezzo."""
    # aiohttp's records can quote the bytes of a malformed request.
    logging.getLogger("aiohttp").setLevel(logging.CRITICAL + 1)
    # A crash in native code then leaves its place in the log: names and numbers, and no text.
    faulthandler.enable()
    loop = asyncio.new_event_loop()
    try:
        if loop.run_until_complete(_run(spec, address, idle_seconds, load)) and address:
            # No editor would bring back an engine that was started by hand.
            os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
    except Exception as error:
        log(error)
        os._exit(1)
    # A normal exit would wait for the step or the load under way.
    os._exit(0)


async def _run(
    spec: EngineSpec,
    address: Address | None,
    idle_seconds: float | None,
    load: Callable[[EngineSpec], "Engine"],
) -> bool:
    """Return whether the engine ended only so that a new process could take its place."""
    tls = address.tls() if address else None
    claim = Claim(spec, by_hand=address is not None)
    if not claim.take():
        return False
    if address:
        free_port(address.port)
    scheduler = Scheduler(spec, load)
    loop = asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(scheduler.stopping.set))
    runner = web.AppRunner(
        application(scheduler, registry.key()), handler_cancellation=True, shutdown_timeout=0.1
    )
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    if address:
        site = web.TCPSite(runner, address.host, address.port, ssl_context=tls)
        try:
            await site.start()
        except OSError as error:
            raise MezzoError(
                f"cannot listen on {address.host} port {address.port} ({error.strerror}); "
                "choose another with --host or --port"
            ) from error
        print(f"Serving {spec.model} at {site.name}; `mezzo key` prints the key.", flush=True)
    claim.announce(url)

    async def work() -> None:
        await scheduler.ready()
        await (
            scheduler.stopping.wait()
            if idle_seconds is None
            else scheduler.stop_when_idle(idle_seconds)
        )

    async def hang() -> None:
        log(await scheduler.worker.until_hung())
        faulthandler.dump_traceback()

    hung, outdated = (
        asyncio.create_task(hang()),
        asyncio.create_task(_until_outdated(claim, scheduler)),
    )
    others = [
        asyncio.create_task(each) for each in (work(), scheduler.stopping.wait(), _renew(claim))
    ]
    done, pending = await asyncio.wait([hung, outdated, *others], return_when="FIRST_COMPLETED")
    for task in pending:
        task.cancel()
    for task in done:
        task.result()
    scheduler.stopping.set()
    claim.withdraw()
    await runner.cleanup()
    return hung in done or outdated in done


async def _renew(claim: Claim) -> None:
    """Keep this engine's files in order. Return if another engine has taken its place."""
    failures = 0
    while True:
        await asyncio.sleep(registry.RENEWAL_SECONDS)
        try:
            if not claim.renew():
                return
            with suppress(OSError):
                logs.trim(registry.log_file(claim.spec))
            failures = 0
        except MezzoError:
            if (failures := failures + 1) == FAILED_RENEWALS:
                raise


async def _until_outdated(claim: Claim, scheduler: Scheduler) -> None:
    """Return once a file of the model has been replaced and is whole, and no request runs."""
    last = None
    while True:
        await asyncio.sleep(2 * registry.RENEWAL_SECONDS)
        files = stamp(claim.spec)
        if files == last and claim.is_outdated and not scheduler.is_busy:
            return
        last = files
