"""The weights and thresholds that were fitted to a model, and the file that carries them."""

from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from diffusion.errors import MezzoError

Probability = Annotated[float, Meta(gt=0, le=1)]
SUFFIX = ".calibration.json"
BORROWED = Path(__file__).with_name("adapters") / f"ModernBERT-large{SUFFIX}"
"""What a model uses until it has a calibration of its own."""


class Thresholds(Struct, frozen=True, forbid_unknown_fields=True):
    """How likely a prefix must be to be shown. A longer one saves more, so it needs less."""

    highest: Probability
    """For the shortest prefix."""
    easing: Annotated[float, Meta(ge=0, le=1)]
    """Taken off for each further character."""
    lowest: Probability


class DecoderCalibration(Struct, frozen=True, forbid_unknown_fields=True):
    weights: dict[str, float]
    """Of the ranker's features, by name."""
    thresholds: Thresholds | None = None
    quorum: Probability | None = None
    """The share of the ranked fills that must start with a prefix for it to be shown."""


class RevisionCalibration(Struct, frozen=True, forbid_unknown_fields=True):
    suspect_gap: float
    """The nats by which a word must lose to the model's own choice for repair to look into it."""
    repair_gain: float
    """The nats by which a repair must beat the original."""
    repair_probability: Probability
    """How likely a replacement must be: where others would do, the author's is as good as any."""
    mend_probability: Probability
    """The same in a rewrite, where the user has asked for a change."""
    rewrite_gain: float
    """The nats by which a rewrite must beat the original to replace it unseen."""


class Calibration(Struct, frozen=True, forbid_unknown_fields=True):
    decoders: dict[str, DecoderCalibration]
    revision: RevisionCalibration


def calibration_file(model_folder: Path, adapter: Path | None) -> Path:
    """Name the file beside a model's adapter or, if it has none, beside its weights."""
    return adapter.with_suffix(SUFFIX) if adapter else model_folder / f"mezzo{SUFFIX}"


def read_calibration(file: Path) -> Calibration:
    try:
        content = (file if file.exists() else BORROWED).read_text(encoding="utf-8-sig")
        return msgspec.json.decode(content, type=Calibration)
    except (OSError, UnicodeDecodeError, msgspec.DecodeError) as error:
        raise MezzoError(f"cannot use {file} ({error}); delete it, or calibrate again") from None
