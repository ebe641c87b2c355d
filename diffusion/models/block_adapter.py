"""What turns a causal model into a block-diffusion one, and leaves the causal model intact.

Its LoRA weights apply only to the rows of a block, so they cannot be merged. The base model alone
computes the context: its KV cache is exact, and training needs no gradient for it.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from diffusion.models.adapter import fresh_lora

BLOCK_MASKS = 4
PINNED_TOKENS = 3
"""How many tokens from after the hole stand in a block, behind its masks."""
RANK = 16


@dataclass(frozen=True)
class BlockAdapter:
    tensors: Mapping[str, Tensor]

    def __call__(self, name: str, inputs: Tensor, outputs: Tensor) -> Tensor:
        """Add the LoRA of one linear layer to its outputs."""
        down, up = self.tensors[f"{name}.down"], self.tensors[f"{name}.up"]
        return torch.addmm(outputs, inputs @ down.T, up.T)


def untrained(shapes: Mapping[str, tuple[int, int]], embeddings: Tensor) -> dict[str, Tensor]:
    """Return tensors that change nothing yet. `shapes` has each layer's outputs and inputs."""
    width = embeddings.shape[1]
    tensors = {
        "spare.embedding": embeddings.float().mean(dim=0).repeat(BLOCK_MASKS, 1).cpu(),
        "spare.weight": torch.zeros(width),
        "spare.bias": torch.tensor(-2.0),
    }
    for name, (outputs, inputs) in shapes.items():
        tensors[f"{name}.down"], tensors[f"{name}.up"] = fresh_lora(name, outputs, inputs, RANK)
    return tensors
