"""`mezzo doctor`: take the path that an editor's request takes, and report on each part."""

import asyncio
import platform
import time
from argparse import Namespace
from contextlib import aclosing
from importlib import metadata

from diffusion import __version__
from diffusion.api import Request
from diffusion.errors import MezzoError
from diffusion.models import checkpoint
from diffusion.service import launch, registry
from diffusion.service.client import Client
from diffusion.settings.paths import user_file
from diffusion.settings.settings import Settings, combine, read_user_file
from mezzo import options

BEFORE = "def count_words(lines):\n    "
AFTER = "\n    for line in lines:\n        count += len(line.split())\n    return count\n"
EXPECTED = "count = 0"


def run(arguments: Namespace) -> int:
    _row(
        "mezzo",
        f"{__version__}, Python {platform.python_version()}, torch {metadata.version('torch')}",
    )
    _row("settings", f"{user_file()}{'' if user_file().exists() else ' (absent: defaults apply)'}")
    fixes: list[str] = []
    try:
        settings, fixes = combine([read_user_file(), options.flags(arguments)])
        if not settings.fault:
            fixes += asyncio.run(_try_engine(settings))
    except MezzoError as error:
        fixes.append(str(error))
    for fix in fixes:
        _row("to fix", fix)
    if not fixes:
        print("Nothing to fix.")
    return 1 if fixes else 0


async def _try_engine(settings: Settings) -> list[str]:
    if settings.remote:
        _row("engine", f"remote, at {settings.remote}")
        return await _try_fill(await Client.remote(settings).opened(), settings)
    spec = settings.spec()
    _row("files", str(checkpoint.locate(spec.model)))
    if (best := settings.models()[0]) != spec.model:
        _row("better", f"{best} saves more keystrokes; `mezzo setup` downloads it")
    was_running, started = registry.find(spec), time.monotonic()
    client = await launch.connect(spec, settings.idle_minutes * 60)
    how = "already running" if was_running else f"started in {time.monotonic() - started:.1f} s"
    if client.record and (process := client.record.process()):
        how += f", process {process.pid}, {process.memory_info().rss / 1e9:.1f} GB"
    _row("engine", how)
    return await _try_fill(client, settings)


async def _try_fill(client: Client, settings: Settings) -> list[str]:
    async with aclosing(client):
        status = await client.status()
        _row("model", status.model)
        _row("device", f"{status.device}, {status.precision}")
        started = time.monotonic()
        request = Request(prefix=BEFORE, suffix=AFTER, language="python", effort=settings.effort)
        reply = await client.answer(request)
    _row("sample", f"{reply.fill!r} in {time.monotonic() - started:.2f} s, {reply.passes} passes")
    fixes = list(status.notes)
    if reply.fill != EXPECTED:
        fixes.append(f"the sample should be {EXPECTED!r}; try the precision float32")
    if status.version != __version__:
        fixes.append(f"the engine is version {status.version}; install the same on both machines")
    return fixes


def _row(name: str, value: str) -> None:
    print(f"{name:9} {value}", flush=True)
