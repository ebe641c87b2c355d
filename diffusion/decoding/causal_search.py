"""Block beam search for a converted causal model, which writes on past the end of a hole.

A fill may end wherever a beam's text meets the suffix, and the ranker chooses by how well the
suffix follows. This is stack decoding: a beam competes only with those that have written as many
lines, so that neither a long fill nor the alternatives to a first line are crowded out.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from torch import Tensor

from diffusion.decoding.beam import Beam
from diffusion.decoding.beam_search import BlockBeamSearch
from diffusion.decoding.query import Query
from diffusion.decoding.sampler import Denoiser, Policy
from diffusion.models.model import Model
from diffusion.runtime.causal import CausalContext, never_ending
from diffusion.runtime.slots import Slots
from diffusion.text.place import loop_start

REJOINED_BYTES = 16
"""A beam that has written so much of the suffix again has nothing more to add."""
NARROWING = 0.6
"""Each stack is this much narrower than the one before."""
MOST_LINES = 4
"""Unless several are called for, or the syntax needs more."""
LONGEST_BODY = 192
OPENING_COST = 2.5
"""What a beam is charged, in nats, for the start that it is given."""
_FIRST_LINE = re.compile(rb"(?s)^(\s*\S[^\n]{3,}).*")


class CausalBeamSearch(BlockBeamSearch):
    name = "causal beam search"
    margin = 1.5

    def __init__(self, query: Query, model: Model) -> None:
        super().__init__(query, model)
        place, hole, [first] = query.place, query.hole, self.canvases
        self._suffix = hole.vocabulary.spell([*hole.right_edge, *hole.suffix[:REJOINED_BYTES]])
        self._body = place.is_whole_body and not (query.one_line or query.original)
        self._longest = max(self._longest, LONGEST_BODY * self._body)
        self._complete = -math.inf
        """The best score of a beam that wrote a fill and then went on as the suffix does."""
        if not (query.request.automatic or place.line_start.strip() or place.line_end):
            self.canvases += [
                replace(first, slots=[*first.slots], commits=[], opening=opening.encode())
                for opening in _openings(query)
            ]

    def run(self, denoise: Denoiser, policy: Policy) -> Iterator[None]:
        """Where a line feed tells that a fill may end, the end predictor would count it twice."""
        assert isinstance(denoise, CausalContext)
        query, self._context = self.query, denoise
        self._single = self._is_single(policy)
        unsure = not query.one_line and (self._single or query.original)
        self._predicts_end = bool(query.place.line_end or unsure)
        self._lay_out(self.canvases)
        return super().run(denoise if self._predicts_end else self._without_end, policy)

    def finish(self, beam: Beam) -> bool:
        text, place = beam.decoded, self.query.place
        if not (self._single or self._body or beam.ended):
            for ended in self._meetings(beam):
                super().finish(ended)
        if beam.ended or (self.query.one_line and b"\n" in text):
            return super().finish(beam)
        suffix = _FIRST_LINE.sub(rb"\1", self._suffix)[:REJOINED_BYTES]
        written = text.decode(errors="ignore")
        if len(suffix.strip()) > 3 and suffix in text:
            fill = text.partition(suffix)[0]
        elif (end := place.function_end(written)) is not None:
            fill = written[:end].encode()
        elif (start := loop_start(written)) is not None:
            self._record(beam, [written[:start].encode()], beam.log_likelihood, truncated=True)
            return True
        else:
            return super().finish(beam)
        self._record(beam, [fill], beam.log_likelihood)
        if fill.strip() and place.tidy(fill.decode(errors="ignore")) in self._well_formed():
            self._complete = max(self._complete, self._beam_score(beam))
        return True

    def _without_end(self, canvases: Sequence[Slots]) -> Tensor:
        return never_ending(self._context(canvases), self.canvases[0].conventions.end_token)

    def _select(self, waiting: list[Beam], rows: int) -> tuple[list[Beam], list[Beam]]:
        if self.query.original:
            kept, going = super()._select(waiting, rows)
        else:
            kept, going, spent = [], [], rows > self.query.budget.rows
            stacks = defaultdict[int, list[Beam]](list)
            for beam in sorted(waiting, key=self._beam_score, reverse=True):
                stacks[self._stack(beam.fill())].append(beam)
            for number, beams in stacks.items():
                least, width = self._least_in(number), 1 if spent else self._width(number)
                beams = [each for each in beams if self._beam_score(each) >= least]
                kept += beams[: 1 if spent else 3 * width]
                going += beams[:width]
        self._lay_out(going)
        return kept, going

    def _lay_out(self, beams: Sequence[Beam]) -> None:
        """A block costs as many rows as eight beams, so only the beam that leads gets one.

        It needs none where an earlier request has left its next prediction in the KV cache.
        """
        leader = max(beams, key=lambda each: (len(each.tokens), each.log_likelihood), default=None)
        for beam in beams:
            if self._predicts_end:
                continue
            if beam is leader and not self._context.has_read(beam.tokens):
                beam.extend(drafting=True)
            else:
                beam.extend(masks=1)

    def _stack(self, text: str) -> int:
        """Count the lines that the text has finished. Bodies differ from their first line on."""
        count = len(re.findall(r"\S[ \t]*\n", self.query.place.line_start + text))
        return min(count, 1) if self._body else count

    def _width(self, stack: int) -> int:
        beams = self.query.budget.beams
        widest = beams if self._predicts_end else 2 * beams - 1
        return max(1, round(widest * NARROWING**stack))

    def _best_in(self, stack: int) -> list[str]:
        fills = [fill for fill in self.support if fill.strip() and self._stack(fill) == stack]
        return sorted(fills, key=self._fill_score, reverse=True)[: self._width(stack)]

    def _least_in(self, stack: int) -> float:
        """Return the score below which a beam of this stack is not worth extending."""
        if stack >= MOST_LINES and not self._several and self._well_formed():
            return math.inf
        margin = math.log(self.query.budget.pruning) * self.margin
        scores = [self._fill_score(fill) for fill in self._best_in(stack)]
        full = scores[-1] if len(scores) == self._width(stack) else -math.inf
        return max(full, max([self._complete, *scores]) + margin)

    def _finalists(self) -> list[str]:
        if self.query.original or self._single:
            return super()._finalists()
        sound = self._well_formed()
        fills = [f for stack in {*map(self._stack, self.support)} for f in self._best_in(stack)]
        fills = [fill for fill in fills if fill in sound] or sound or fills
        fills.sort(key=self._fill_score, reverse=True)
        return [*fills[: 2 * self.query.budget.hypotheses], *[""] * ("" in self.support)]

    def _rows(self, beam: Beam) -> int:
        ahead = len(beam.slots) - len(beam.tokens)
        return ahead + 2 if ahead > 1 + len(beam.hole.right_edge) else 1

    def _forks(self, beam: Beam) -> Iterator[Beam]:
        """A fork that only spaces or quotes the same code otherwise would be a wasted beam."""
        if self._body and self._stack(beam.fill()):
            return
        pieces = beam.hole.vocabulary.pieces
        for fork in beam.forks(None):
            index = len(fork.commits) - 1
            new, old = (_bare(pieces[each.commits[index].token]) for each in (fork, beam))
            if new != old or not new or self._predicts_end:
                yield fork

    def _adjustment(self, beam: Beam, text: str) -> float:
        return super()._adjustment(beam, text) - OPENING_COST * bool(beam.opening)

    def _meetings(self, beam: Beam) -> Iterator[Beam]:
        """Yield the beam cut off at each of its newest tokens that could start the suffix."""
        if (self.query.one_line and self._suffix.startswith(b"\n")) or beam.shortest:
            return
        # The suffix's space may be cut differently, so only a line feed has to be there.
        start = b"\n" if self._suffix.startswith(b"\n") else self._suffix
        tokens, pieces = beam.tokens, beam.hole.vocabulary.pieces
        edge = len(beam.hole.vocabulary.spell(beam.hole.left_edge))
        offsets = list(accumulate((len(pieces[id_]) for id_ in tokens), initial=-edge))
        text, log_probabilities = beam.decoded, beam.log_probabilities()
        for index in range(beam.extended_at, len(tokens)):
            for at in range(max(0, offsets[index]), offsets[index + 1]):
                if start.startswith(text[at : offsets[index + 1]][: len(start)]):
                    inside = at > offsets[index]
                    yield beam.ended_after(index + inside, log_probabilities[index] * (not inside))
                    break


def _openings(query: Query) -> list[str]:
    """A name that only the suffix has is seldom drawn, so a beam is started on setting it."""
    indent = query.place.missing_indent
    starts = ["", "for "] if query.place.needs_header else [""]
    return [indent + start + name for name in query.names.wanted[:1] for start in starts]


def _bare(piece: bytes) -> bytes:
    return piece.strip(b" ").replace(b"'", b'"')
