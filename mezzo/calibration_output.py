"""Where `mezzo calibrate` writes: never into the package or the hub's cache, unless it is asked."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import constants

from diffusion.api import EngineSpec
from diffusion.errors import MezzoError
from diffusion.files import write_atomically
from diffusion.models import adapter, adapter_notes, checkpoint
from diffusion.models.calibration import SUFFIX, Calibration, calibration_file, write_calibration


@dataclass(frozen=True)
class Destination:
    file: Path
    copy: Path | None = None
    """Where a copy of the adapter goes, if there is to be one."""
    content: bytes = b""
    """The adapter's, from when the model was loaded."""

    @classmethod
    def choose(
        cls, spec: EngineSpec, base: adapter_notes.Base, output: str | None, named: bool
    ) -> "Destination":
        """Refuse now what would fail after the recording. `named` is for a flag, not a setting."""
        chosen = adapter_notes.choose(spec.adapter, base)
        if output is None:
            file = calibration_file(checkpoint.locate(spec.model), chosen)
            _check_own(file.parent.resolve(), asked=named and spec.adapter != "auto")
            destination = cls(file)
        else:
            copy = Path(os.path.realpath(os.path.expanduser(output)))
            if copy.suffix != ".safetensors":
                raise MezzoError("--output is a copy of the adapter; end its name in .safetensors")
            _check_free(copy)
            destination = cls(copy.with_suffix(SUFFIX), copy, _content(chosen, base))
            _check_free(destination.file)
        folder = destination.file.parent
        try:
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise MezzoError(
                f"cannot write in {folder} ({error.strerror}); give an --output elsewhere"
            ) from None
        return destination

    def write(self, calibration: Calibration) -> None:
        """The copy gets its name last, so that it is never found without its calibration."""
        if not self.copy:
            write_calibration(self.file, calibration)
            return
        try:
            write_atomically(
                self.copy,
                self.content,
                finish=lambda _: write_calibration(self.file, calibration),
            )
        except OSError as error:
            raise MezzoError(
                f"cannot write {self.copy} ({error.strerror}); choose another --output"
            ) from None


def _content(chosen: Path | None, base: adapter_notes.Base) -> bytes:
    """A model with no adapter gets an empty one, for the setting to name."""
    return chosen.read_bytes() if chosen else adapter.encode(base, {})


def _check_own(folder: Path, asked: bool) -> None:
    fix = "give --output FILE, such as calibrated.safetensors"
    if folder.is_relative_to(Path(constants.HF_HUB_CACHE).resolve()):
        raise MezzoError(f"the calibration would go into the hub's cache; {fix}")
    if folder == adapter_notes.SHIPPED.resolve() and not asked:
        raise MezzoError(f"this adapter ships with Mezzo, so only a copy is calibrated; {fix}")


def _check_free(file: Path) -> None:
    if file.exists():
        raise MezzoError(f"{file} exists; remove it, or choose another --output")
