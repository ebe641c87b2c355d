"""What a model family supplies: a network and its conventions. Nothing else is family-specific."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn import functional

from diffusion.models.adapter import Base
from diffusion.models.calibration import Calibration
from diffusion.models.hardware import Hardware
from diffusion.models.vocabulary import Vocabulary

OPEN_MASKS = 6
"""The size of a block: how many open masks lie between a beam's decoded tokens and the suffix."""

Attend = Callable[[int, Tensor, Tensor, Tensor], Tensor]
"""Mix one layer's unrotated queries, keys and values, each [heads, rows, head size].

There may be fewer heads of keys and values, each shared by a run of query heads.
"""


@dataclass(frozen=True)
class Reach:
    """How one layer sees positions: its RoPE base, and its radius if it is local."""

    theta: float
    radius: int | None


class Network(Protocol):
    """A bidirectional transformer that leaves positions and visibility to its caller."""

    head_size: int
    reaches: Sequence[Reach]
    embeddings: Tensor

    def encode(self, x: Tensor, attend: Attend) -> Tensor:
        """Map embeddings [rows, width] to hidden states [rows, width]."""

    @property
    def head_transform(self) -> Callable[[Tensor], Tensor]:
        """Map hidden states to what the vocabulary's rows are compared with."""

    @property
    def logits(self) -> Callable[[Tensor], Tensor]:
        """Map transformed states [rows, width] to logits [rows, vocabulary]."""


class Resizing(NamedTuple):
    """The tokens with which a model turns a mask into two, or removes it."""

    expand: int
    delete: int


@dataclass(frozen=True)
class Conventions:
    mask: int
    open_mask: int
    """A mask that may stand for any token, or for none because the fill has ended."""
    opening: tuple[int, ...]
    closing: tuple[int, ...]
    positions: int
    shift: int = 0
    """How many rows before a position its prediction is read."""
    resizing: Resizing | None = None
    restores: bool = False
    """Whether its predictions mean something at positions that are not masked."""

    @property
    def end_token(self) -> int:
        """Return the output that ends a fill. It has the open mask's id, which is never drawn."""
        return self.open_mask


class EndPredictor(NamedTuple):
    """What an adapter adds: the open mask's embedding, and a linear layer for the end's logit."""

    embedding: Tensor
    weight: Tensor
    bias: Tensor


@dataclass(frozen=True)
class Model:
    base: Base
    adapter: str | None
    network: Network
    conventions: Conventions
    vocabulary: Vocabulary
    hardware: Hardware
    end_predictor: EndPredictor | None
    calibration: Calibration
    frozen: bool
    """Whether the context's KV cache is computed once, or again in every pass."""

    @property
    def name(self) -> str:
        return self.base.name

    def framed(self, prefix: Sequence[int]) -> list[int]:
        """Return the tokens before a canvas. With shifted logits there must be one."""
        ids = [*self.conventions.opening, *prefix]
        return self.vocabulary.encode("\n") if self.conventions.shift and not ids else ids

    def encode(self, ids: Tensor, attend: Attend) -> Tensor:
        x = self.network.embeddings[ids].float()
        if self.end_predictor:
            x = torch.where(
                (ids == self.conventions.open_mask)[:, None], self.end_predictor.embedding, x
            )
        return self.network.encode(x, attend)

    def predict(self, hidden: Tensor, ids: Tensor) -> Tensor:
        """Return log-probabilities [rows, vocabulary] for the slots that held these ids."""
        states = self.network.head_transform(hidden)
        tokens = self.network.logits(states).log_softmax(dim=-1)
        if not self.end_predictor:
            return tokens
        ended = states @ self.end_predictor.weight + self.end_predictor.bias
        ended = torch.where(ids == self.conventions.open_mask, ended, -1e4)
        tokens = tokens + functional.logsigmoid(-ended)[:, None]
        tokens[:, self.conventions.end_token] = functional.logsigmoid(ended)
        return tokens
