"""`mezzo train`."""

import math
import signal
import sys
import time
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from msgspec import structs
from tqdm import tqdm

from diffusion.api import EngineSpec
from diffusion.errors import MezzoError
from diffusion.models.calibration import SUFFIX, Calibration, read_calibration, write_calibration
from diffusion.text.source import Source
from diffusion.training.run import Plan, Run, RunSettings, Split
from mezzo import corpus, engines, options

if TYPE_CHECKING:
    from diffusion.models.model import Model
    from diffusion.training.trainer import Trainer

DEFAULT_MINUTES = 15
SECONDS_BETWEEN_SAVES = 60


def run(arguments: Namespace) -> int:
    output = Path(arguments.output).resolve()
    if output.exists():
        raise MezzoError(f"{output} exists; remove it, or choose another --output")
    settings = options.settings(arguments)
    spec = settings.spec()
    sources = corpus.gather(arguments.folders, settings, data=True)
    engines.fetch(spec.model)

    from diffusion.models.hardware import memory_errors

    folder = Run(output.with_name(f"{output.name}.run"))
    with memory_errors():
        begin = _resume if folder.checkpoint.exists() else _start
        trainer, kept = begin(folder, spec, sources, arguments)
        if not _train(trainer, folder):
            print("Interrupted. Run the same command again to resume.", file=sys.stderr)
            return 130
        if kept.calibration:
            write_calibration(output.with_suffix(SUFFIX), kept.calibration)
        trainer.save(output)
        before, after = kept.bound_before, trainer.held_out_bound()
        folder.log(step=trainer.steps, held_out_bound=after)
    print(
        f"Held-out bound on the negative log-likelihood: {before:.3f} nats a token before, "
        f"{after:.3f} after {trainer.steps} steps and {trainer.tokens:,} tokens read."
    )
    if after < before:
        print(f"To use it, give --adapter or the setting adapter this path: {output}")
    else:
        print(f"That is no better, so {output} is not worth using. Try more code or more minutes.")
    return 0


def _start(
    folder: Run, spec: EngineSpec, sources: Sequence[Source], arguments: Namespace
) -> tuple["Trainer", RunSettings]:
    from diffusion.training.trainer import Trainer

    split = Split.of(sources)
    plan = _plan(arguments, Plan(DEFAULT_MINUTES, None, arguments.seed))
    trainer = Trainer(spec, sources, split, plan)
    output = Path(arguments.output).resolve()
    calibration = _inherited_calibration(trainer.model, spec.adapter, output)
    counts = f"{len(trainer.sources)} files, and measuring on {len(trainer.held_out)} more"
    print(f"Training on {counts}.", file=sys.stderr)
    kept = RunSettings(spec.model, _uris(arguments), plan, trainer.held_out_bound(), calibration)
    folder.write(kept, split)
    folder.log(step=0, held_out_bound=kept.bound_before)
    return trainer, kept


def _resume(
    folder: Run, spec: EngineSpec, sources: Sequence[Source], arguments: Namespace
) -> tuple["Trainer", RunSettings]:
    from diffusion.training.trainer import Trainer

    kept, split = folder.read()
    if kept.folders != _uris(arguments):
        raise MezzoError(
            f"{folder.folder} is a run on other folders; remove it, or choose another --output"
        )
    kept = structs.replace(kept, plan=_plan(arguments, kept.plan))
    spec = structs.replace(spec, adapter=str(folder.checkpoint))
    trainer = Trainer(spec, sources, split, kept.plan)
    trainer.resume(folder.checkpoint)
    folder.write(kept, split)
    print(f"Resuming at step {trainer.steps}.", file=sys.stderr)
    return trainer, kept


def _plan(arguments: Namespace, otherwise: Plan) -> Plan:
    if arguments.minutes or arguments.steps:
        return Plan(arguments.minutes, arguments.steps, otherwise.seed)
    return otherwise


def _uris(arguments: Namespace) -> list[str]:
    return sorted(Path(folder).resolve().as_uri() for folder in arguments.folders)


def _inherited_calibration(model: "Model", setting: str, output: Path) -> Calibration | None:
    """Return the starting adapter's own calibration, if it has one."""
    from diffusion.models import adapter_notes

    start, beside = adapter_notes.choose(setting, model.base), output.with_suffix(SUFFIX)
    own = model.calibration if start and start.with_suffix(SUFFIX).exists() else None
    # One that an earlier adapter left there would be lost, or pass for the new adapter's.
    if beside.exists() and read_calibration(beside) != own:
        raise MezzoError(f"{beside} exists; remove it, or choose another --output")
    return own


def _train(trainer: "Trainer", folder: Run) -> bool:
    """Train to the plan's end, or to the end of the step in which a signal arrives."""
    interrupted = Event()
    handlers = {
        each: signal.signal(each, lambda *_: interrupted.set())
        for each in (signal.SIGINT, signal.SIGTERM)
    }
    trainer.suspend(folder.checkpoint)
    saved, recent = time.monotonic(), math.nan
    layout = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
    with tqdm(total=1, initial=trainer.progress, bar_format=layout) as bar:
        while trainer.progress < 1 and not interrupted.is_set():
            loss = trainer.step()
            folder.log(step=trainer.steps, seconds=round(trainer.seconds, 1), bound=round(loss, 4))
            recent = loss if math.isnan(recent) else 0.97 * recent + 0.03 * loss
            bar.set_postfix_str(f"step {trainer.steps}, bound {recent:.2f}", refresh=False)
            bar.update(trainer.progress - bar.n)
            if time.monotonic() - saved > SECONDS_BETWEEN_SAVES:
                trainer.suspend(folder.checkpoint)
                saved = time.monotonic()
    trainer.suspend(folder.checkpoint)
    for each, handler in handlers.items():
        signal.signal(each, handler)
    return trainer.progress == 1
