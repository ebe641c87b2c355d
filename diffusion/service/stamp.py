"""Noticing that the user has replaced a file that an engine loads. Nothing here loads torch."""

import os
from pathlib import Path

from diffusion.api import EngineSpec
from diffusion.errors import MezzoError
from diffusion.models import calibration, catalogue, checkpoint


def stamp(spec: EngineSpec) -> list[object] | None:
    """Return what changes with the model's, adapter's or calibration's files. None: one is gone."""
    adapter = None if spec.adapter in ("auto", "none") else Path(spec.adapter)
    try:
        weights = [*([adapter] if adapter else []), *_model_files(spec.model)]
        # A calibration goes by its content, so that two installations still share an engine.
        calibrations = [file.read_bytes() for file in _calibrations(spec.model, adapter)]
        return [*map(_identity, weights), *calibrations]
    except (OSError, MezzoError):
        return None


def _model_files(model: str) -> list[Path]:
    if model in catalogue.HUB_MODELS:
        # The hub's cache never changes a revision's files.
        return []
    folder = checkpoint.locate(model)
    names = [checkpoint.CONFIG, checkpoint.TOKENIZER, *checkpoint.weight_files(model, folder)]
    return [folder / name for name in names if (folder / name).exists()]


def _calibrations(model: str, adapter: Path | None) -> list[Path]:
    """Only the weights tell which shipped adapter is in use, so all of theirs count."""
    shipped = sorted(calibration.BORROWED.parent.glob(f"*{calibration.SUFFIX}"))
    try:
        own = calibration.calibration_file(checkpoint.locate(model), adapter)
    except checkpoint.NotDownloadedError:
        return shipped
    return [own, *shipped] if own.exists() else shipped


def _identity(file: Path) -> tuple[int, ...]:
    status = os.stat(file)
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
