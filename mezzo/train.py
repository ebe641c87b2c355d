"""`mezzo train`."""

import math
import signal
import sys
import time
from argparse import Namespace
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from msgspec import json, structs
from tqdm import tqdm

from diffusion.errors import MezzoError
from diffusion.models.calibration import SUFFIX, Calibration, read_calibration, write_calibration
from mezzo import corpus, engines, options

if TYPE_CHECKING:
    from diffusion.models.model import Model
    from diffusion.training.trainer import Trainer

DEFAULT_MINUTES = 15
SECONDS_BETWEEN_SAVES = 60


def run(arguments: Namespace) -> int:
    output = Path(arguments.output).resolve()
    state = output.with_name(f"{output.name}.resume")
    if output.exists():
        raise MezzoError(f"{output} exists; remove it, or choose another --output")
    settings = options.settings(arguments)
    spec = settings.spec()
    sources = corpus.gather(arguments.folders, settings)
    engines.fetch(spec.model)

    from diffusion.models.hardware import memory_errors
    from diffusion.training.trainer import Plan, Trainer

    minutes = arguments.minutes or (math.inf if arguments.steps else DEFAULT_MINUTES)
    plan = Plan(minutes * 60, arguments.steps or math.inf, arguments.seed)
    folders = repr(sorted(Path(folder).resolve().as_uri() for folder in arguments.folders))
    with memory_errors():
        if state.exists():
            trainer = Trainer(structs.replace(spec, adapter=str(state)), sources, plan)
            notes = trainer.resume(state)
            if notes["folders"] != folders:
                raise MezzoError(
                    f"{state} is a run on other folders; remove it, or choose another --output"
                )
            before, calibration = float(notes["before"]), notes.get("calibration", "")
            print(f"Resuming at step {trainer.steps}.", file=sys.stderr)
        else:
            trainer = Trainer(spec, sources, plan)
            calibration = _inherited_calibration(trainer.model, spec.adapter, output)
            counts = f"{len(trainer.sources)} files, and measuring on {len(trainer.held_out)} more"
            print(f"Training on {counts}.", file=sys.stderr)
            before = trainer.held_out_bound()
        if not _train(trainer, state, folders=folders, before=str(before), calibration=calibration):
            print("Interrupted. Run the same command again to resume.", file=sys.stderr)
            return 130
        if calibration:
            inherited = json.decode(calibration, type=Calibration)
            write_calibration(output.with_suffix(SUFFIX), inherited)
        trainer.save(output)
        state.unlink()
        after = trainer.held_out_bound()
    print(
        f"Held-out bound on the negative log-likelihood: {before:.3f} nats a token before, "
        f"{after:.3f} after {trainer.steps} steps and {trainer.tokens:,} tokens read."
    )
    if after < before:
        print(f"To use it, give --adapter or the setting adapter this path: {output}")
    else:
        print(f"That is no better, so {output} is not worth using. Try more code or more minutes.")
    return 0


def _inherited_calibration(model: "Model", setting: str, output: Path) -> str:
    """Return the starting adapter's own calibration, if any, as JSON that outlasts a resumption."""
    from diffusion.models import adapter

    start, beside = adapter.choose(setting, model.base), output.with_suffix(SUFFIX)
    own = model.calibration if start and start.with_suffix(SUFFIX).exists() else None
    # One that an earlier adapter left there would be lost, or pass for the new adapter's.
    if beside.exists() and read_calibration(beside) != own:
        raise MezzoError(f"{beside} exists; remove it, or choose another --output")
    return json.encode(own).decode() if own else ""


def _train(trainer: "Trainer", state: Path, **notes: str) -> bool:
    """Train to the plan's end, or to the end of the step in which a signal arrives."""
    interrupted = Event()
    handlers = {
        each: signal.signal(each, lambda *_: interrupted.set())
        for each in (signal.SIGINT, signal.SIGTERM)
    }
    trainer.suspend(state, **notes)
    saved, recent = time.monotonic(), math.nan
    layout = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
    with tqdm(total=1, initial=trainer.progress, bar_format=layout) as bar:
        while trainer.progress < 1 and not interrupted.is_set():
            loss = trainer.step()
            recent = loss if math.isnan(recent) else 0.97 * recent + 0.03 * loss
            bar.set_postfix_str(f"step {trainer.steps}, bound {recent:.2f}", refresh=False)
            bar.update(trainer.progress - bar.n)
            if interrupted.is_set() or time.monotonic() - saved > SECONDS_BETWEEN_SAVES:
                trainer.suspend(state, **notes)
                saved = time.monotonic()
    for each, handler in handlers.items():
        signal.signal(each, handler)
    return trainer.progress == 1
