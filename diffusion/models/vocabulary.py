"""Text to tokens, tokens to bytes, and which tokens fit beside given bytes."""

import json
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor

# Control characters other than tab and line feed, U+FFFD, and the byte order mark.
_UNWRITABLE = re.compile(rb"[\x00-\x08\x0b-\x1f\x7f]|\xef\xbf\xbd|\xef\xbb\xbf")


class Vocabulary:
    """A byte-level BPE vocabulary in which source text can never spell a control token."""

    def __init__(self, description: Mapping[str, Any], size: int) -> None:
        # Every added token is a control token, flagged or not, except the runs of spaces.
        added = {token["content"]: token["id"] for token in description["added_tokens"]}
        self.controls: dict[str, int] = {text: id_ for text, id_ in added.items() if text.strip()}
        runs = [token for token in description["added_tokens"] if token["content"].isspace()]
        plain = {"added_tokens": runs, "normalizer": None, "padding": None, "truncation": None}
        self._tokenizer = Tokenizer.from_str(json.dumps({**description, **plain}))

        self.pieces = [b""] * size
        alphabet = _byte_alphabet()
        for text, id_ in description["model"]["vocab"].items():
            if text not in added:
                self.pieces[id_] = text.translate(alphabet).encode("latin-1")
        # The runs are split off before merging, so a token that contains one never occurs.
        shortest_run = min((token["content"].encode() for token in runs), key=len, default=None)
        if shortest_run:
            self.pieces = [b"" if shortest_run in piece else piece for piece in self.pieces]
        for token in runs:
            self.pieces[token["id"]] = token["content"].encode()

        usable = [(p, id_) for id_, p in enumerate(self.pieces) if p and not _UNWRITABLE.search(p)]
        self.writable = self.select(id_ for _, id_ in usable)
        self.line_feeds = self.select(id_ for piece, id_ in usable if piece.startswith(b"\n"))
        self.joins_line_feeds = any(re.search(rb"[!-~]\n", piece) for piece, _ in usable)
        """Whether a line's last sign and its line feed can be one token."""
        self.forward = TokenIndex(usable)
        self.backward = TokenIndex((piece[::-1], id_) for piece, id_ in usable)

    def encode(self, text: str, composed: bool = True) -> list[int]:
        """The models know composed accents. Without that step, tokens spell the text exactly."""
        text = unicodedata.normalize("NFC", text) if composed else text
        ids: list[int] = self._tokenizer.encode(text, add_special_tokens=False).ids
        return ids

    def is_word(self, name: str) -> bool:
        """Tell whether a name is common enough to have a token of its own."""
        return len(self.encode(f" {name}")) == 1

    def spell(self, ids: Iterable[int | None]) -> bytes:
        return b"".join(self.pieces[id_] for id_ in ids if id_ is not None)

    def select(self, ids: Iterable[int]) -> Tensor:
        """Return a boolean mask over the vocabulary."""
        mask = torch.zeros(len(self.pieces), dtype=torch.bool)
        mask[list(ids)] = True
        return mask


class TokenIndex:
    """Tokens in the order of their bytes, for look-up by what they start with."""

    def __init__(self, entries: Iterable[tuple[bytes, int]]) -> None:
        self._ids = dict(entries)
        self._sorted = sorted(self._ids)

    def matching(self, text: bytes) -> list[int]:
        """List the tokens that could spell the start of these bytes, or all of them and more."""
        return self.within(text) + self.extending(text)

    def extending(self, start: bytes) -> list[int]:
        """List the tokens that start with these bytes and go on."""
        low = bisect_left(self._sorted, start + b"\x00")
        high = bisect_left(self._sorted, start + b"\xff")
        return [self._ids[piece] for piece in self._sorted[low:high]]

    def within(self, text: bytes) -> list[int]:
        """List the tokens that these bytes start with, shortest first."""
        starts = (text[:end] for end in range(1, len(text) + 1))
        return [self._ids[start] for start in starts if start in self._ids]


def window(before: list[int], after: list[int], tokens: int) -> tuple[list[int], list[int]]:
    """Keep `tokens` tokens, two thirds of them before the cursor if both sides are long."""
    after = after[: max(tokens // 3, tokens - len(before))]
    return before[max(0, len(before) + len(after) - tokens) :], after


def _byte_alphabet() -> dict[int, int]:
    """Map the stand-in characters of byte-level BPE back to bytes; visible ones are their own."""
    hidden = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
    return {0x100 + index: byte for index, byte in enumerate(hidden)}
