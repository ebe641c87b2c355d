"""The adapter file: LoRA weights for one model's linear layers, and its end predictor.

docs/training.md describes the format.
"""

import zlib
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor

from diffusion.errors import MezzoError
from diffusion.files import write_atomically
from diffusion.models.adapter_notes import FORMAT, VERSION, Base, notes


def read(file: Path, base: Base) -> dict[str, Tensor]:
    """Return an adapter's tensors, in float32. One with none only carries a calibration."""
    metadata = notes(file)
    if metadata.get("fingerprint") != base.fingerprint:
        raise MezzoError(
            f"{file} adapts {metadata.get('base')}, and {base.name} has other weights; "
            "choose that model, or train an adapter for this one"
        )
    with safe_open(file, "pt") as opened:
        names = opened.keys()
        tensors = {name: opened.get_tensor(name).float().clone() for name in names}
    needed = {"spare.embedding", "spare.weight", "spare.bias"} if tensors else set()
    needed |= {name.removesuffix("up") + "down" for name in tensors if name.endswith(".up")}
    if needed - tensors.keys() or not all(each.isfinite().all() for each in tensors.values()):
        raise MezzoError(f"the adapter {file} is damaged; train it again")
    return tensors


def encode(base: Base, tensors: Mapping[str, Tensor], **metadata: str) -> bytes:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    metadata |= {"format": FORMAT, "version": VERSION}
    metadata |= {"base": base.name, "fingerprint": base.fingerprint}
    return save(plain, metadata)


def write(file: Path, base: Base, tensors: Mapping[str, Tensor], **metadata: str) -> None:
    try:
        write_atomically(file, encode(base, tensors, **metadata))
    except OSError as error:
        raise MezzoError(f"cannot write {file} ({error.strerror}); choose another path") from None


def fresh_lora(name: str, outputs: int, inputs: int, rank: int) -> tuple[Tensor, Tensor]:
    """Return a linear layer's `down` and `up` as training starts. Its name seeds them."""
    generator = torch.Generator().manual_seed(zlib.crc32(name.encode()))
    down = torch.randn(rank, inputs, generator=generator) / (3 * inputs) ** 0.5
    return down, torch.zeros(outputs, rank)
