"""Getting an engine for a command: the one that is running, or a download and a load."""

import asyncio
import sys
from contextlib import aclosing
from typing import TYPE_CHECKING

from diffusion.api import EngineSpec, Task, Value
from diffusion.errors import MezzoError
from diffusion.events import Listener
from diffusion.models import catalogue, checkpoint
from diffusion.service import registry
from diffusion.settings.settings import Settings

if TYPE_CHECKING:
    from diffusion.engine import Engine


class DeclinedError(MezzoError):
    """The user did not agree to a download."""


def answer(task: Task[Value], settings: Settings, listener: Listener | None = None) -> Value:
    """Ask the engine that is set or running, or else load one for this task."""
    record = None if settings.remote else registry.find(settings.spec())
    if not settings.remote and not record:
        return load(settings.spec()).answer(task, listener)
    from diffusion.service.client import Client

    async def ask() -> Value:
        async with aclosing(Client.local(record) if record else Client.remote(settings)) as client:
            return await client.answer(task, listener)

    return asyncio.run(ask())


def load(spec: EngineSpec, ask: bool = False) -> "Engine":
    fetch(spec.model, ask)
    from diffusion.engine import Engine

    return Engine.load(spec)


def fetch(model: str, ask: bool = False) -> None:
    if not checkpoint.is_downloaded(model):
        download(model, ask)


def download(model: str, ask: bool, damaged: bool = False) -> None:
    from tqdm import tqdm

    what = f"{model} ({catalogue.HUB_MODELS[model].megabytes} MB) from huggingface.co"
    if ask:
        print(f"Download {what}? [Y/n] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().lower() not in ("\n", "y\n", "yes\n"):
            raise DeclinedError("nothing was downloaded; to download without asking, add --yes")
    else:
        print(f"Downloading {what}.", file=sys.stderr)
    checkpoint.download(model, again=damaged, progress_bar=tqdm)
