"""Block beam search, for a model that can predict where a fill ends.

Each beam keeps a block of masks ahead of its text, and grows until the model draws the end token.
Where the block's first mask could as well take another token, the beam forks. The most promising
beams go on, all in one forward pass.
"""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate

from diffusion.decoding.beam import LEAST_FORK, Beam
from diffusion.decoding.decoder import Decoder, Hypothesis
from diffusion.decoding.query import Query
from diffusion.decoding.sampler import Denoiser, Policy, unmask
from diffusion.models.model import Model

LONGEST_LINE, LONGEST_FILL = 48, 96
LENGTH_BONUS = 0.3
"""Nats for each token. Any text loses some, which a long beam should not be blamed for."""
BONUS_TOKENS = 32
"""The bonus ends here, or text that repeats itself would gain for ever."""
SAMPLING = 0.3
"""From this temperature on there are no forks, which would only find the likeliest fill again."""
FURTHER_LINE, REPEATED_LINE = 1.0, 2.5
"""What each costs, in nats. Further lines are free where the place calls for several."""
MISSING_NAME = 2.0
"""A fill that leaves a name unset is held to be this many nats worse, so the search goes on."""


class BlockBeamSearch(Decoder):
    name = "beam search"
    margin = 0.75
    """Its scores are true probabilities, so it scales the budget's pruning, in nats, by this."""
    canvases: list[Beam]

    def __init__(self, query: Query, model: Model) -> None:
        super().__init__(query)
        hole, conventions = query.hole, model.conventions
        writable = hole.vocabulary.writable
        self.allowed = writable | hole.vocabulary.select([conventions.end_token])
        self._several = query.request.lines == "several" or query.place.is_whole_body
        # Left alone, the model ends a long rewrite after a line or two.
        size = len("".join(query.original.split()))
        first = Beam(
            [conventions.open_mask, *hole.right_edge],
            hole=hole,
            conventions=conventions,
            shortest=min(size, 1) if query.one_line else size // 2,
            early_tokens=writable & ~hole.vocabulary.line_feeds if query.one_line else writable,
        )
        first.extend()
        self.canvases, self.placeholder = [first], [*first.slots]
        self._beams: dict[str, Beam] = {}
        """The likeliest beam behind each fill."""
        longest = LONGEST_LINE if query.one_line else LONGEST_FILL
        self._longest = max(longest, 2 * len(hole.tokenise(query.original)))
        # Ghost text is never shown below this, so decoding it further would be wasted.
        thresholds = model.calibration.decoders[self.name].thresholds
        gated = thresholds if query.request.automatic else None
        self._floor = math.log(gated.lowest) if gated else -math.inf

    def run(self, denoise: Denoiser, policy: Policy) -> Iterator[None]:
        single = self._is_single(policy)
        rows, waiting = 0, [*self.canvases]
        for active in unmask(denoise, self.canvases, policy, self.allowed):
            rows += sum(map(self._rows, active))
            forks = [] if single else [fork for beam in active for fork in self._forks(beam)]
            waiting = [beam for beam in waiting if beam not in active]
            waiting += [beam for beam in [*active, *forks] if not self.finish(beam)]
            waiting, going = self._select(waiting, rows)
            finished = [self._beams[fill] for fill in self._finalists()]
            self.canvases[:] = dict.fromkeys(finished + waiting)
            for beam in self.canvases:
                beam.stopped = beam not in going
            yield
        for beam in sorted(waiting, key=lambda each: not each.decoded.strip())[:1]:
            # The passes or the time ran out.
            self._record(beam, [beam.decoded], beam.log_likelihood, truncated=True)

    def hypotheses(self) -> list[Hypothesis]:
        return [self._hypothesis(fill, self._beams[fill]) for fill in self._finalists()]

    def finish(self, beam: Beam) -> bool:
        """Record the fill of a beam that is done and return True, or else extend the beam."""
        text, likelihood = beam.decoded, beam.log_likelihood
        if self.query.one_line and b"\n" in text:
            self._record(beam, [text.partition(b"\n")[0]], likelihood)
        elif beam.ended:
            self._record(beam, self._before_suffix(beam), likelihood)
        elif len(beam.tokens) >= self._longest:
            lines = text.rpartition(b"\n")[0] or text
            self._record(beam, [lines], likelihood + math.log(LEAST_FORK), truncated=True)
        elif beam.stopped or likelihood < self._floor:
            self._record(beam, [text], likelihood)
        else:
            beam.extend()
            return False
        return True

    def _is_single(self, policy: Policy) -> bool:
        return self.query.request.automatic or policy.temperature >= SAMPLING

    def _select(self, waiting: list[Beam], rows: int) -> tuple[list[Beam], list[Beam]]:
        """Return the beams to keep, best first, and those of them that the next pass extends."""
        budget, least = self.query.budget, self._least_score()
        waiting = [beam for beam in waiting if self._beam_score(beam) >= least]
        waiting.sort(key=self._beam_score, reverse=True)
        del waiting[1 if rows > budget.rows else 4 * budget.beams :]
        if rows > 1.6 * budget.rows:
            waiting = [beam for beam in waiting if self._is_ahead(beam)]
        return waiting, waiting[: budget.beams]

    def _hypothesis(self, fill: str, beam: Beam) -> Hypothesis:
        features = {
            "support": math.log(self.support[fill]),
            "length": min(len(beam.tokens), BONUS_TOKENS),
            "further lines": self._further_lines(fill),
        }
        truncated = fill in self.truncated
        return Hypothesis(fill, features, truncated, beam.tokens, beam.log_probabilities())

    def _finalists(self) -> list[str]:
        ranked = sorted(self.support, key=self._fill_score, reverse=True)
        least, sound = self._least_score(), self._well_formed()
        unchanged = ("", self.query.original)
        ranked = [
            fill for fill in ranked if fill in sound or fill.strip() in unchanged or not sound
        ]
        ranked = [fill for fill in ranked if self._fill_score(fill) >= least]
        return ranked[: self.query.budget.hypotheses]

    def _before_suffix(self, beam: Beam) -> list[bytes]:
        """List the fills that the text can mean: its last token may reach into the suffix."""
        hole, place, text = self.query.hole, self.query.place, beam.decoded
        if not text or not place.line_end:
            return [text]
        vocabulary = hole.vocabulary
        last, suffix = vocabulary.pieces[beam.tokens[-1]], place.suffix[:24].encode()
        line = vocabulary.spell([*hole.prefix[-4:], *beam.tokens])
        # The end of a word that the suffix finishes may take several tokens.
        rest = re.match(rb"\w*", suffix)
        if rest and rest[0] and re.search(rb"\w%s$" % rest[0], line):
            return [text.removesuffix(rest[0])]
        fills = []
        for size in range(min(len(last) - 1, len(text)), -1, -1):
            if text.endswith(suffix[:size]):
                natural = vocabulary.encode((line + suffix[size:]).decode(errors="ignore"))
                if len(line) in accumulate(len(vocabulary.pieces[id_]) for id_ in natural):
                    fills.append(text[: len(text) - size])
        return fills or [text]

    def _record(
        self, beam: Beam, texts: Sequence[bytes], likelihood: float, truncated: bool = False
    ) -> None:
        for fill in {self.query.place.tidy(text.decode(errors="ignore")): None for text in texts}:
            if fill not in self.support or likelihood > self._beams[fill].log_likelihood:
                self._beams[fill] = beam
            self.support[fill] += math.exp(max(likelihood, -500))
            if truncated:
                self.truncated.add(fill)

    def _forks(self, beam: Beam) -> Iterator[Beam]:
        query = self.query
        may_end = not (query.one_line or query.place.line_end or beam.shortest)
        may_end = may_end and bool(beam.decoded.strip())
        return beam.forks(query.hole.vocabulary.line_feeds if may_end else None)

    def _rows(self, beam: Beam) -> int:
        """Estimate how many rows a pass computes for a beam."""
        return min(len(beam.slots), 24)

    def _is_ahead(self, beam: Beam) -> bool:
        """Tell whether an unfinished beam is likelier, or scores higher, than every fill."""
        likelier = math.exp(beam.log_likelihood) > max(self.support.values(), default=-1)
        return likelier or self._beam_score(beam) > max(map(self._fill_score, self.support))

    def _beam_score(self, beam: Beam) -> float:
        return beam.log_likelihood + self._adjustment(beam, beam.fill())

    def _fill_score(self, fill: str) -> float:
        score = math.log(self.support[fill]) + self._adjustment(self._beams[fill], fill)
        return score - MISSING_NAME * self.query.names.missing(fill)

    def _adjustment(self, beam: Beam, text: str) -> float:
        return (
            LENGTH_BONUS * min(len(beam.tokens), BONUS_TOKENS)
            - FURTHER_LINE * self._further_lines(text)
            - REPEATED_LINE * self.query.place.repeats(text)
        )

    def _further_lines(self, text: str) -> int:
        return 0 if self._several else self._finished_lines(text)

    def _finished_lines(self, text: str) -> int:
        return len(re.findall(r"\S[ \t]*\n", self.query.place.line_start + text))

    def _least_score(self) -> float:
        best = max(map(self._fill_score, self._well_formed()), default=-math.inf)
        return best + math.log(self.query.budget.pruning) * self.margin
