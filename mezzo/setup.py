"""`mezzo setup`: choose a model for the machine, get it, and try it before relying on it."""

import gc
import json
import sys
from argparse import Namespace
from dataclasses import replace

from msgspec import structs

from diffusion.api import EngineSpec
from diffusion.engine import Engine
from diffusion.errors import MezzoError
from diffusion.evaluation import checkup
from diffusion.files import write_atomically
from diffusion.models import catalogue, checkpoint
from diffusion.models.hardware import Hardware, card_gigabytes
from diffusion.settings.paths import setup_file, user_file
from diffusion.settings.settings import Settings, read_toml
from mezzo import engines, options

SLOWEST_SECONDS = 1.5
LEAST_AGREEMENT = 0.9


def run(arguments: Namespace) -> None:
    settings, ask = options.settings(arguments), not arguments.yes
    stated = (arguments.model or read_toml(user_file()).get("model", "auto")) != "auto"
    if (best := settings.models()[0]) != settings.spec().model:
        try:
            engines.download(best, ask)
        except engines.DeclinedError:
            print(f"Nothing was downloaded, so {settings.spec().model} stays.", file=sys.stderr)
    other = catalogue.challenger(card_gigabytes(Hardware.choose(settings.device).device))
    if other and not stated and settings.adapter == "auto" and other != settings.spec().model:
        settings = upgrade(settings, other, ask)
    engine = _load(settings.spec(), ask)
    if not engine.model.frozen and stated:
        _try(engine, settings)
    hardware = engine.model.hardware
    print(f"{engine.model.name} is ready, on {hardware.device} in {hardware.precision}.")


def upgrade(settings: Settings, model: str, ask: bool) -> Settings:
    """Make a model the default, if it beats the present one and is not too slow."""
    print(f"{model} suits this machine. It is tried before it is kept.", file=sys.stderr)
    old = checkup.run(_load(settings.spec(), ask))
    print(f"{settings.spec().model}: {old}")
    proposed = structs.replace(settings, model=model)
    try:
        new = _try(_load(proposed.spec(), ask), proposed)
    except MezzoError as error:
        print(f"The model stays as it was: {error}.")
        return settings
    finally:
        gc.collect()
    if new.right <= old.right or new.seconds > max(SLOWEST_SECONDS, old.seconds):
        print("That is no better or too slow, so the model stays as it was.")
        return settings
    _remember(model=model)
    return proposed


def _load(spec: EngineSpec, ask: bool) -> Engine:
    try:
        return engines.load(spec, ask)
    except checkpoint.DamagedError as error:
        if spec.model not in catalogue.HUB_MODELS:
            raise
        print(f"{error.file} is damaged.", file=sys.stderr)
        engines.download(spec.model, ask, damaged=True)
        return engines.load(spec)


def _try(engine: Engine, settings: Settings) -> checkup.Score:
    """Score the model, and turn its frozen context on if that gives what the exact one does."""
    model, score = engine.model, checkup.run(engine)
    print(f"{model.name}: {score}")
    if model.frozen:
        return score
    frozen = checkup.run(Engine(replace(model, frozen=True)))
    same = sum(a == b for a, b in zip(score.fills, frozen.fills, strict=True))
    agrees = same >= LEAST_AGREEMENT * len(score.fills) and frozen.right >= score.right - 1
    print(
        f"With a frozen context: {frozen}; {same} the same, so it is {'on' if agrees else 'off'}."
    )
    if agrees:
        _remember(frozenModels=[*settings.frozen_models, model.name])
    return frozen if agrees else score


def _remember(**found: object) -> None:
    file = setup_file()
    # Strings and lists of them are spelled in TOML as in JSON.
    lines = [
        f"{k} = {json.dumps(v, ensure_ascii=False)}" for k, v in (read_toml(file) | found).items()
    ]
    heading = "# Written by `mezzo setup`. config.toml overrides it."
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file.resolve(), "\n".join([heading, *lines, ""]).encode())
    except OSError as error:
        raise MezzoError(f"cannot write {file} ({error.strerror}); make it writable") from error
