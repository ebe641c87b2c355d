"""Writing a new version of a text with a causal model, and with the old version as the draft.

Each pass confirms as much of the old text as the model would write again (prompt lookup). The
first text is greedy. Later ones branch off it where another token was nearly as likely.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch

from diffusion.models.vocabulary import Vocabulary
from diffusion.runtime.causal import CausalContext

RUNNERS_UP = 3
SHORTEST_DRAFT, LONGEST_DRAFT = 3, 24
WANTED_NATS = 4.0
"""How much less likely a branch may be if it starts a word that is wanted."""


@dataclass(eq=False)
class _Attempt:
    tokens: list[int] = field(default_factory=list)
    log_probability: float = 0.0
    regret: float = 0.0
    """What its branches have cost against the likeliest token at each."""
    confirmed: int = 0
    """How many tokens of its drafts in a row were kept."""


class _Branch(NamedTuple):
    priority: float
    attempt: _Attempt


class EditSearch:
    def __init__(
        self,
        context: CausalContext,
        vocabulary: Vocabulary,
        old: str,
        end: str,
        wanted: Sequence[str] = (),
    ) -> None:
        """The context ends where the new text starts, and `end` is what ends that."""
        self._context, self._vocabulary = context, vocabulary
        self._old, self._end = vocabulary.encode(old + end), end.encode()
        spellings = (space + word for word in wanted for space in ("", " "))
        self._wanted = sorted({vocabulary.encode(each)[0] for each in spellings})
        self._most_tokens = int(1.4 * len(self._old)) + 64
        self._branches = [_Branch(0, _Attempt())]
        self.rows = 0
        """How many tokens have gone through the network."""

    def more(self, count: int, found: list[tuple[str, float]]) -> Iterator[None]:
        """Write up to so many more texts side by side, and yield after each pass.

        Each that ends is added to `found`, with its log-probability.
        """
        self._branches.sort(key=lambda each: -each.priority)
        live = [each.attempt for each in self._branches[:count]]
        del self._branches[:count]
        while live:
            drafts = [self._draft(each) for each in live]
            sequences = [[*each.tokens, *draft] for each, draft in zip(live, drafts, strict=True)]
            predictions = self._context.predictions(sequences, [len(each.tokens) for each in live])
            self.rows += sum(map(len, drafts)) + len(live)
            for attempt, draft, rows in zip(live, drafts, predictions, strict=True):
                self._advance(attempt, draft, rows)
            for each in list(live):
                text, ended, _ = self._vocabulary.spell(each.tokens).partition(self._end)
                if ended:
                    found.append((text.decode(errors="ignore"), each.log_probability))
                if ended or len(each.tokens) >= self._most_tokens:
                    live.remove(each)
            yield

    def _advance(self, attempt: _Attempt, draft: list[int], rows: torch.Tensor) -> None:
        rows = rows.cpu().masked_fill(~self._vocabulary.writable, -torch.inf)
        values, ids = (each.tolist() for each in rows.topk(RUNNERS_UP + 1))
        for index, drafted in enumerate([*draft, None]):
            (best, *rest), (token, *others) = values[index], ids[index]
            choices = dict(zip(others, rest, strict=True))
            wanted = [e for e in self._wanted if e != token and e not in attempt.tokens]
            choices |= dict(zip(wanted, rows[index, wanted].tolist(), strict=True))
            for other, value in choices.items():
                regret = attempt.regret + best - value
                branch = _Attempt([*attempt.tokens, other], attempt.log_probability + value, regret)
                # A mere change of spacing or of quotes leads to the same text again.
                if self._essence(other) != self._essence(token):
                    self._branches.append(_Branch(WANTED_NATS * (other in wanted) - regret, branch))
            attempt.tokens.append(token)
            attempt.log_probability += best
            attempt.confirmed = (attempt.confirmed + 1) * (token == drafted or drafted is None)
            if token != drafted or self._end in self._vocabulary.spell(attempt.tokens[-8:]):
                return

    def _essence(self, token: int) -> bytes:
        piece = self._vocabulary.pieces[token]
        return piece if b"\n" in piece else piece.strip().replace(b"'", b'"')

    def _draft(self, attempt: _Attempt) -> list[int]:
        """Return what follows, in the old text, the longest ending of the new that it has."""
        old, new = self._old, attempt.tokens
        size = min(LONGEST_DRAFT, SHORTEST_DRAFT + attempt.confirmed)
        if not new:
            return old[:size]

        def shared(end: int) -> int:
            count = 0
            while count < min(end, len(new), 16) and old[end - 1 - count] == new[-1 - count]:
                count += 1
            return count

        end = max(range(1, len(old)), key=lambda end: (shared(end), -abs(end - len(new))))
        return old[end : end + size] if shared(end) else []
