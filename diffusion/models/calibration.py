"""The weights and thresholds that were fitted to a model, and the file that carries them."""

from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from diffusion.errors import MezzoError
from diffusion.files import write_atomically

Probability = Annotated[float, Meta(gt=0, le=1)]
Cost = Annotated[float, Meta(ge=0, le=100)]
Weights = dict[str, Annotated[float, Meta(ge=-1000, le=1000)]]
SUFFIX = ".calibration.json"
BORROWED = Path(__file__).with_name("adapters") / f"ModernBERT-large{SUFFIX}"
BORROWED_CAUSAL = BORROWED.with_name(f"SmolLM2-360M{SUFFIX}")
"""What a model uses until it has a calibration of its own."""
SHARED_FEATURES = (
    "support",
    "pseudo-log-likelihood",
    "line ends",
    "syntax error",
    "unknown name",
    "needed name",
    "missing name",
    "seen elsewhere",
    "repeated line",
    "blank line",
    "stub",
)
FEATURES = {
    "beam search": (*SHARED_FEATURES, "length", "further lines"),
    "length search": (*SHARED_FEATURES, "first-pass probability", "log length"),
    "dreamon": SHARED_FEATURES,
    "causal beam search": (
        *SHARED_FEATURES,
        "length",
        "further lines",
        "fill likelihood",
        "suffix likelihood",
    ),
}
"""For each decoder, the features that its fills have."""
GUIDE_SCOPES = ("read", "file", "project")
GUIDE_FEATURES = (
    "occurs",
    "log order",
    "log count",
    "share",
    "share by log order",
    "longest in scope",
    "longest of all",
    "continues a word",
    "is a word",
    "surprise",
    "surprise by log order",
    "surprise in a word",
)
GUIDE_WEIGHTS = tuple(f"{scope}: {each}" for scope in GUIDE_SCOPES for each in GUIDE_FEATURES)
"""A token has each feature in each scope."""


class Thresholds(Struct, frozen=True, forbid_unknown_fields=True):
    """What ghost text has to be worth. The costs are in Tabs that each save one keystroke."""

    wrong: Cost
    """Of showing a prefix that turns out wrong."""
    reading: Cost
    """Of showing any."""
    lowest: Probability
    """Nothing less likely is shown, so decoding stops there."""


class DecoderCalibration(Struct, frozen=True, forbid_unknown_fields=True):
    weights: Weights
    """Of the ranker's features, by name."""
    thresholds: Thresholds | None = None
    quorum: Probability | None = None
    """The share of the ranked fills that must start with a prefix for it to be shown."""
    guide: dict[str, Annotated[float, Meta(ge=-100, le=100)]] = {}
    """The weights of the project's n-grams, which only the causal beam search has."""


class RepairCalibration(Struct, frozen=True, forbid_unknown_fields=True):
    shortlist: Weights
    """They choose the changes that repair has the model score."""
    weights: Weights
    """They give a scored change its log-odds against leaving the code alone."""
    shown: Probability
    """How likely a change must be for repair to offer it."""
    applied: Probability
    """How likely it must be to be made unseen."""


class Calibration(Struct, frozen=True, forbid_unknown_fields=True):
    decoders: dict[str, DecoderCalibration]
    repair: RepairCalibration

    def __post_init__(self) -> None:
        if unknown := self.decoders.keys() - FEATURES.keys():
            raise ValueError(f"there is no decoder {min(unknown)!r}")
        for name, decoder in self.decoders.items():
            if unknown := decoder.weights.keys() - set(FEATURES[name]):
                raise ValueError(f"the decoder {name!r} has no feature {min(unknown)!r}")
            if unknown := decoder.guide.keys() - set(GUIDE_WEIGHTS):
                raise ValueError(f"the guide has no feature {min(unknown)!r}")
            if name == "length search" and decoder.thresholds:
                raise ValueError(f"the decoder {name!r} takes a quorum, and no thresholds")


def calibration_file(model_folder: Path, adapter: Path | None) -> Path:
    """Name the file beside a model's adapter or, if it has none, beside its weights."""
    return adapter.with_suffix(SUFFIX) if adapter else model_folder / f"mezzo{SUFFIX}"


def read_calibration(file: Path, causal: bool = False) -> Calibration:
    """What the file lacks, or all if there is none, is borrowed from the nearest shipped model."""
    files = [BORROWED, BORROWED_CAUSAL][:: 1 if causal else -1] + [file] * file.exists()
    layers = [_read(each) for each in files]
    decoders = {name: decoder for each in layers for name, decoder in each.decoders.items()}
    return Calibration(decoders, layers[-1].repair)


def _read(file: Path) -> Calibration:
    try:
        return msgspec.json.decode(file.read_text(encoding="utf-8-sig"), type=Calibration)
    except (OSError, UnicodeDecodeError, msgspec.DecodeError) as error:
        reason = " ".join(str(error).split())
        raise MezzoError(f"cannot use {file} ({reason}); correct it, or delete it") from None


def write_calibration(file: Path, calibration: Calibration) -> None:
    try:
        write_atomically(file, msgspec.json.format(msgspec.json.encode(calibration)) + b"\n")
    except OSError as error:
        raise MezzoError(f"cannot write {file} ({error.strerror}); choose another path") from None
