"""Where a model's files are, and how they get there. Only `download` uses the network."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from diffusion.errors import MezzoError
from diffusion.models.catalogue import DEFAULT_MODEL, HUB_MODELS, hub_name

CONFIG, TOKENIZER, WEIGHTS = "config.json", "tokenizer.json", "model.safetensors"
INDEX = "model.safetensors.index.json"
VOCABULARY, MERGES = "vocab.json", "merges.txt"
ADDED_TOKENS, TOKENIZER_CONFIG = "added_tokens.json", "tokenizer_config.json"


class NotDownloadedError(MezzoError):
    """A hub model is not in the cache yet."""


class DamagedError(MezzoError):
    """One of a model's files cannot be read."""

    def __init__(self, model: str, name: str) -> None:
        fix = f"run `{setup_command(model)}`" if model in HUB_MODELS else "copy it again"
        super().__init__(f"{name} of {model} is truncated or damaged; {fix}")
        self.file = name


def resolve(model: str) -> str:
    """Return a model's one spelling: its hub name, or its folder's absolute path.

    Known names come first, so that a folder in the working directory cannot stand in for one.
    """
    if name := hub_name(model):
        return name
    folder = os.path.expanduser(model)
    if not os.path.isdir(folder):
        names = ", ".join(entry.short_name for entry in HUB_MODELS.values())
        raise MezzoError(
            f"the model {model!r} is neither a known name nor a folder; "
            f"use {names}, or a checkpoint's folder"
        )
    return os.path.realpath(folder)


def locate(model: str) -> Path:
    """Return the folder that holds all the files of a resolved model."""
    if model not in HUB_MODELS:
        if name := next(_missing(model, Path(model)), None):
            raise MezzoError(f"{model} has no {name}; copy the whole checkpoint into it")
        return Path(model)

    # The cache's layout is documented. The library's own look-up imports its HTTP client.
    from huggingface_hub.constants import HF_HUB_CACHE

    entry = HUB_MODELS[model]
    repository = Path(HF_HUB_CACHE, f"models--{model.replace('/', '--')}")
    branch = repository / "refs" / entry.revision
    folder = repository / "snapshots" / (branch.read_text() if branch.exists() else entry.revision)
    if next(_missing(model, folder), None):
        raise NotDownloadedError(
            f"{model} is not downloaded ({entry.megabytes} MB); run `{setup_command(model)}`"
        )
    return folder


def is_downloaded(model: str) -> bool:
    try:
        locate(model)
    except NotDownloadedError:
        return False
    return True


def weight_files(model: str, folder: Path) -> list[str]:
    if not (folder / INDEX).is_file():
        return [WEIGHTS]
    try:
        shards = json.loads((folder / INDEX).read_bytes())["weight_map"].values()
        return sorted({Path(shard).name for shard in shards})
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise DamagedError(model, INDEX) from error


def download(model: str, *, again: bool = False, progress_bar: Any = None) -> None:
    """Fetch a hub model's pinned revision. `progress_bar` is a tqdm class to report through."""
    from huggingface_hub import constants, errors, hf_hub_download, utils

    constants.HF_HUB_DISABLE_TELEMETRY = True
    # People write "never" as a huge number, and a wait of over 24 days overflows in the client.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 86_400)
    utils.logging.set_verbosity_error()
    entry = HUB_MODELS[model]

    def fetch(name: str) -> str:
        return hf_hub_download(
            model, name, revision=entry.revision, force_download=again, tqdm_class=progress_bar
        )

    try:
        folder = Path(fetch(CONFIG)).parent
        others = (VOCABULARY, MERGES, ADDED_TOKENS, TOKENIZER_CONFIG, INDEX)
        for name in (TOKENIZER, *(() if entry.family in ("modernbert", "causal") else others)):
            with suppress(errors.RemoteEntryNotFoundError):
                fetch(name)
        for name in weight_files(model, folder):
            fetch(name)
    except Exception as error:
        raise MezzoError(
            f"could not download {model} ({type(error).__name__}); check the connection to "
            f"huggingface.co and the free disk space, then run `{setup_command(model)}`"
        ) from error


def setup_command(model: str) -> str:
    if model == DEFAULT_MODEL:
        return "mezzo setup"
    return f"mezzo setup --model {HUB_MODELS[model].short_name}"


def _missing(model: str, folder: Path) -> Iterator[str]:
    in_parts = (folder / VOCABULARY).is_file() and not (folder / TOKENIZER).is_file()
    names = [CONFIG, MERGES if in_parts else TOKENIZER, *weight_files(model, folder)]
    return (name for name in names if not (folder / name).is_file())
