"""What a model family supplies: a network and its conventions. Nothing else is family-specific."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, cast

import torch
from torch import Tensor
from torch.nn import functional

from diffusion.models.adapter_notes import Base
from diffusion.models.block_adapter import BlockAdapter
from diffusion.models.calibration import Calibration
from diffusion.models.hardware import Hardware
from diffusion.models.vocabulary import Vocabulary

OPEN_MASKS = 6
"""The size of a block: how many open masks lie between a beam's decoded tokens and the suffix."""

Attend = Callable[[int, Tensor, Tensor, Tensor], Tensor]
"""Mix one layer's unrotated queries, keys and values, each [heads, rows, head size].

There may be fewer heads of keys and values, each shared by a run of query heads.
"""
Adapt = Callable[[str, Tensor, Tensor], Tensor]
"""Change a linear layer's outputs, given the layer's name, its inputs and those outputs."""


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


class AdaptableNetwork(Network, Protocol):
    def encode(self, x: Tensor, attend: Attend, adapt: Adapt | None = None) -> Tensor: ...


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
    block: int = OPEN_MASKS - 1
    """How many masks are predicted ahead of a beam's decoded tokens."""
    causal: bool = False
    """Whether it is a left-to-right model, in which only a block of masks sees both ways."""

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
    block_adapter: BlockAdapter | None = None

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
        return self._with_end(tokens, torch.where(ids == self.conventions.open_mask, ended, -1e4))

    def suffix_first(self, prefix: Sequence[int], suffix: Sequence[int]) -> list[int]:
        """Return a causal model's context: the lines below the cursor, and then all above it."""
        return [*self.lines_below(suffix), *self.conventions.opening, *prefix]

    def lines_below(self, suffix: Sequence[int]) -> Sequence[int]:
        pieces = self.vocabulary.pieces
        return suffix[next((n for n, t in enumerate(suffix) if b"\n" in pieces[t]), len(suffix)) :]

    def encode_blocks(
        self, ids: Sequence[int], blocks: Sequence[Sequence[int | None]], attend: Attend
    ) -> Tensor:
        """Run a causal model on some tokens as it is, and on the blocks after them adapted."""
        open_mask, send, count = self.conventions.open_mask, self.hardware.send, len(ids)
        slots = [(index, slot) for block in blocks for index, slot in enumerate(block)]
        tokens = send(torch.tensor([*ids, *(open_mask if s is None else s for _, s in slots)]))
        x = self.network.embeddings[tokens].float()
        if not blocks:
            return self.network.encode(x, attend)
        assert self.block_adapter and self.end_predictor
        adapter, masks = self.block_adapter, self.end_predictor.embedding
        numbers = [0] * count + [min(index, len(masks) - 1) for index, _ in slots]
        x = torch.where((tokens == open_mask)[:, None], masks[numbers], x)

        def adapt(name: str, inputs: Tensor, outputs: Tensor) -> Tensor:
            adapted = adapter(name, inputs[count:], outputs[count:])
            return torch.cat([outputs[:count], adapted]) if count else adapted

        return cast(AdaptableNetwork, self.network).encode(x, attend, adapt)

    def predict_next(self, hidden: Tensor) -> Tensor:
        """Return a causal model's own log-probabilities of the token after each row."""
        return self.network.logits(self.network.head_transform(hidden)).log_softmax(dim=-1)

    def predict_shifted(self, before: Tensor, own: Tensor) -> Tensor:
        """Predict a causal model's masks: the token from the row before, the end from their own."""
        assert self.end_predictor
        states = self.network.head_transform(own)
        ended = states @ self.end_predictor.weight + self.end_predictor.bias
        return self._with_end(self.predict_next(before), ended)

    def _with_end(self, tokens: Tensor, ended: Tensor) -> Tensor:
        tokens = tokens + functional.logsigmoid(-ended)[:, None]
        tokens[:, self.conventions.end_token] = functional.logsigmoid(ended)
        return tokens
