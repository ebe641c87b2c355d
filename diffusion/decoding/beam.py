"""One beam of the block beam search: decoded tokens, with a block of open masks ahead of them."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile

from torch import Tensor

from diffusion.decoding.sampler import Commit
from diffusion.decoding.token_healing import HealingCanvas
from diffusion.models.model import Conventions

LEAST_FORK = 0.04
"""A runner-up needs this share of the chosen token's probability to start a beam of its own."""
LEAST_END = 0.15
"""The model is a poor judge of whether a fill ends with a line, so it always may."""
LEAST_DRAFT = 0.1
"""A less likely draft is not worth its rows, nor the block that is lost when it is remasked."""


@dataclass(eq=False)
class Beam(HealingCanvas):
    """Its slots are the decoded tokens, the masks, one open mask that stays, and the right edge."""

    conventions: Conventions = field(kw_only=True)
    shortest: int = field(kw_only=True)
    """Until the fill has this many non-space bytes it may not end, and takes `early_tokens`."""
    early_tokens: Tensor = field(kw_only=True)
    opening: bytes = b""
    """What its fill has to start with. Like the left edge, this costs it no probability."""
    extended_at: int = 0
    """How many decoded tokens it had before the latest pass."""
    anchored = True

    @property
    def tokens(self) -> list[int]:
        """Return the tokens before the first mask or end token."""
        stops = (None, self.conventions.end_token)
        return [id_ for id_ in takewhile(lambda s: s not in stops, self.slots) if id_ is not None]

    @property
    def decoded(self) -> bytes:
        return self.hole.new_text(self.tokens)

    @property
    def ended(self) -> bool:
        end = len(self.tokens), self.conventions.end_token
        return any((commit.position, commit.token) == end for commit in self.commits)

    def fill(self) -> str:
        return self.decoded.decode(errors="ignore")

    def constraint(self) -> tuple[int, Tensor] | None:
        vocabulary, edge = self.hole.vocabulary, self.hole.unspelled(self.tokens, self.opening)
        if self.ended or len(self.tokens) not in self.masks:
            return None
        if not edge:
            short = len(b"".join(self.decoded.split())) < self.shortest
            return (self.masks[0], self.early_tokens) if short else None
        # A token that ends among typed letters mostly begins some other word, and is seldom right.
        unlikely = {
            id_
            for id_ in vocabulary.forward.within(edge)[:-1]
            if id_ not in self.hole.left_edge and edge[len(vocabulary.pieces[id_]) :][:1].isalpha()
        }
        matching = vocabulary.forward.matching(edge)
        return self.masks[0], vocabulary.select(id_ for id_ in matching if id_ not in unlikely)

    def extend(self, masks: int | None = None, draft: Iterable[int] = ()) -> None:
        """Put a whole block, or so many masks, ahead of the decoded tokens and any draft."""
        start, right_edge = len(self.tokens), self.hole.right_edge
        ahead = self.slots[start : len(self.slots) - len(right_edge) - 1]
        if any(slot is not None for slot in ahead):
            ahead += [None] * (self.conventions.block - len(ahead))
        else:
            self.draft = list(draft)
            ahead = [None] * (len(self.draft) + (masks or self.conventions.block))
        self.slots[start:] = [*ahead, self.conventions.open_mask, *right_edge]
        self.extended_at = start

    def likely_guesses(self) -> Iterator[int]:
        """Yield what the last pass drew for the next masks, as far as that makes a draft."""
        total = 0.0
        for position, draw in enumerate(self.guesses.values(), len(self.tokens)):
            total += draw.log_probability
            if position not in self.guesses or total < math.log(LEAST_DRAFT):
                return
            yield draw.token

    def ended_after(self, count: int, log_probability: float) -> "Beam":
        """Return a copy that ends after so many of the decoded tokens."""
        end = self.conventions.end_token
        commits = [commit for commit in self.commits if commit.position < count]
        last = Commit(count, end, log_probability, 0.0, (), 0.0, self.commits[-1].step)
        return replace(self, slots=[*self.slots[:count], end], commits=[*commits, last])

    def forks(self, line_feeds: Tensor | None) -> Iterator["Beam"]:
        """Fork for each runner-up where the last pass knew the left, and at each line feed."""
        end_token = self.conventions.end_token
        earlier = sum(commit.step < self.commits[-1].step for commit in self.commits)
        for index, commit in enumerate(self.commits[earlier:], earlier):
            least = commit.log_probability + math.log(LEAST_FORK)
            exact = index <= earlier + self.confirmed
            others = {token: each for token, each in commit.runners_up if exact and each > least}
            in_order = commit.position == sum(
                c.position <= commit.position for c in self.commits[:index]
            )
            if line_feeds is not None and line_feeds[commit.token] and in_order:
                others[end_token] = max(others.get(end_token, -math.inf), math.log(LEAST_END))
            for token, log_probability in others.items():
                slots = [*self.slots]
                for later in self.commits[index:]:
                    slots[later.position] = None
                slots[commit.position] = token
                other = replace(commit, token=token, log_probability=log_probability)
                yield replace(self, slots=slots, commits=[*self.commits[:index], other], guesses={})

    def log_probabilities(self) -> list[float]:
        """Return the log-probability of each decoded token and of the end, given the left edge."""
        tokens = self.tokens

        def given_edge(commit: Commit) -> float:
            natural = tokens[: commit.position] == self.hole.left_edge[: commit.position]
            natural = natural or bool(self.opening)
            return commit.log_probability - natural * commit.log_allowed

        counted = [commit for commit in self.commits if commit.position <= len(tokens)]
        return [given_edge(commit) for commit in sorted(counted, key=lambda c: c.position)]

    @property
    def log_likelihood(self) -> float:
        return sum(self.log_probabilities())
