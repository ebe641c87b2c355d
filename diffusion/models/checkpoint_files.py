"""Reading a checkpoint's files. One that cannot be read is reported by its name."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from diffusion.errors import MezzoError
from diffusion.models import checkpoint, qwen2
from diffusion.models.vocabulary import Vocabulary

_UNREADABLE = (
    json.JSONDecodeError,
    msgspec.ValidationError,
    RecursionError,
    SafetensorError,
    UnicodeError,
)

Content = TypeVar("Content")
Id = Annotated[int, msgspec.Meta(ge=0)]


class _Token(msgspec.Struct):
    content: str


class _AddedToken(_Token):
    id: Id


class _Pieces(msgspec.Struct):
    vocab: dict[str, Id]


class _Tokenizer(msgspec.Struct):
    added_tokens: list[_AddedToken]
    model: _Pieces


class _TokenizerConfig(msgspec.Struct):
    added_tokens_decoder: dict[Id, _Token] = {}


class Files:
    def __init__(self, model: str) -> None:
        self._model, self._folder = model, checkpoint.locate(model)
        self._shards: dict[str, str] = {}
        self._matrices: list[str] = []

    def damaged(self, name: str) -> checkpoint.DamagedError:
        return checkpoint.DamagedError(self._model, name)

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        """Blame the file for what its readers raise, and never for a mistake in our own code."""
        try:
            yield
        except OSError as error:
            raise MezzoError(
                f"cannot read {name} of {self._model} ({error.strerror or 'no access'})"
            ) from error
        except _UNREADABLE as error:
            raise self.damaged(name) from error
        except Exception as error:
            # The tokenizers library has no class of its own for its errors.
            if type(error) is Exception:
                raise self.damaged(name) from error
            raise

    def json(self, name: str, kind: type[Content]) -> Content:
        """An absent file counts as empty."""
        file = self._folder / name
        with self._reading(name):
            content = json.loads(file.read_bytes()) if file.exists() else {}
            return msgspec.convert(content, kind, str_keys=True)

    def vocabulary(self, size: int) -> Vocabulary:
        """Read tokenizer.json, with any tokens that were added in the files beside it."""
        listed = self.json(checkpoint.TOKENIZER_CONFIG, _TokenizerConfig).added_tokens_decoder
        added = {token.content: id_ for id_, token in listed.items()}
        added |= self.json(checkpoint.ADDED_TOKENS, dict[str, Id])
        whole = (self._folder / checkpoint.TOKENIZER).exists()
        with self._reading(checkpoint.TOKENIZER if whole else checkpoint.VOCABULARY):
            description = self._described(added) if whole else self._assembled(added)
            checked = msgspec.convert(description, _Tokenizer)
            ids = [*checked.model.vocab.values(), *(token.id for token in checked.added_tokens)]
            if max(ids, default=0) >= size:
                raise self.damaged(f"the tokenizer or {checkpoint.CONFIG}")
            return Vocabulary(description, size)

    def _described(self, added: Mapping[str, int]) -> dict[str, Any]:
        description = self.json(checkpoint.TOKENIZER, dict[str, Any])
        known = {token.content for token in msgspec.convert(description, _Tokenizer).added_tokens}
        more = [{"content": text, "id": id_} for text, id_ in added.items() if text not in known]
        return {**description, "added_tokens": description["added_tokens"] + more}

    def _assembled(self, added: Mapping[str, int]) -> dict[str, Any]:
        pieces = self.json(checkpoint.VOCABULARY, dict[str, Id])
        with self._reading(checkpoint.MERGES):
            lines = (self._folder / checkpoint.MERGES).read_text(encoding="utf-8").split("\n")
            pairs = [line.split() for line in lines if line and not line.startswith("#version")]
            return qwen2.tokenizer(pieces, msgspec.convert(pairs, list[tuple[str, str]]), added)

    def index(self) -> None:
        """Note which file holds each tensor."""
        for shard in checkpoint.weight_files(self._model, self._folder):
            with self._reading(shard), safe_open(self._folder / shard, "pt") as file:
                names = file.keys()
                self._shards |= dict.fromkeys(names, shard)
                self._matrices += [n for n in names if len(file.get_slice(n).get_shape()) == 2]
        if not self._matrices:
            raise self.damaged(checkpoint.WEIGHTS)

    def shards(self) -> list[Path]:
        return sorted({self._folder / shard for shard in self._shards.values()})

    def tensor(self, name: str) -> Tensor:
        """Map one tensor. Its pages go when it does, so no second copy of the model builds up."""
        if not (shard := self._shards.get(name)):
            raise self.damaged(checkpoint.WEIGHTS)
        with self._reading(shard), safe_open(self._folder / shard, "pt") as file:
            tensor: Tensor = file.get_tensor(name)
            return tensor

    def fingerprint(self) -> str:
        """Hash one row of one weight matrix, rounded to bfloat16 so that a 16-bit copy matches."""
        row = self.tensor(max(self._matrices))[0].to(torch.bfloat16).float()
        return hashlib.sha256(row.numpy().tobytes()).hexdigest()[:16]
