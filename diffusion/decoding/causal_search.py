"""Block beam search for a converted causal model, which writes on past the end of a hole.

A fill may end wherever a beam's text meets the suffix, and the ranker chooses by how well the
suffix follows. The project's n-grams guide the predictions, and drafts come from them or from
what the masks of the last pass guessed.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from torch import Tensor

from diffusion.decoding.beam import Beam
from diffusion.decoding.beam_search import BlockBeamSearch
from diffusion.decoding.decoder import Hypothesis
from diffusion.decoding.guide import Guide
from diffusion.decoding.query import SURE_OF_LINES, Query
from diffusion.decoding.sampler import Denoiser, Policy
from diffusion.models.block_adapter import BLOCK_MASKS
from diffusion.models.model import Model
from diffusion.runtime.causal import CausalContext, never_ending
from diffusion.runtime.slots import Draft, Slots
from diffusion.text.ngrams import KEY_CHARACTERS
from diffusion.text.place import loop_start

REJOINED_BYTES = 16
"""A beam that has written so much of the suffix again has nothing more to add."""
MOST_LINES = 4
"""Unless several are called for, or the syntax needs more."""
LONGEST_BODY, BRACKETED_TOKENS = 192, 8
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
        self._end_token = model.conventions.end_token
        self._guide = Guide.of(query, model.calibration.decoders[self.name].guide)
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
        several = not (query.one_line or query.request.automatic)
        unranked = self._single or bool(query.original)
        self._predicts_end = bool(query.place.line_end) or (several and unranked)
        self._only_confirmed = query.request.automatic and not self._predicts_end
        if self._only_confirmed:
            # The decision to show needs exact probabilities, and a draft costs no more rows than
            # a commit. The fill is then the same whatever was cached, too.
            policy = replace(policy, entropy_bound=-math.inf)
        self._lay_out(self.canvases)
        return super().run(self._denoise, policy)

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
        elif self.query.request.automatic and b"\n" in text and not self._may_run_on(beam):
            fill = text.rpartition(b"\n")[0] if text.partition(b"\n")[0].strip() else b""
        else:
            return super().finish(beam)
        self._record(beam, [fill], beam.log_likelihood)
        sound = place.tidy(fill.decode(errors="ignore")) in self._well_formed()
        if sound:
            doubt = OPENING_COST * bool(beam.opening)
            self._complete = max(self._complete, self._beam_score(beam) - doubt)
        return True

    def _hypothesis(self, fill: str, beam: Beam) -> Hypothesis:
        """Inside brackets, a bonus for length would favour lists that merely count on."""
        found = super()._hypothesis(fill, beam)
        if self.query.before_hidden_closers:
            found.features["length"] = min(found.features["length"], BRACKETED_TOKENS)
        return found

    def _may_run_on(self, beam: Beam) -> bool:
        """Ghost text goes on to further lines only while it is sure, and never past a blank one."""
        lines = beam.decoded.split(b"\n")
        sure = beam.log_likelihood >= math.log(SURE_OF_LINES)
        return sure and len(lines) <= MOST_LINES and all(map(bytes.strip, lines[:-1]))

    def _denoise(self, canvases: Sequence[Slots]) -> Tensor:
        """Predict, and let the guide shift each prediction that has all of its left in view."""
        rows, number = self._context(canvases).clone(), 0
        if not self._predicts_end:
            rows = never_ending(rows, self._end_token)
        for slots in canvases:
            drafted = [place for place, slot in enumerate(slots) if isinstance(slot, Draft)]
            for row, place in enumerate([*drafted, slots.index(None)], number):
                self._guide.shift(rows[row], *self._cursor(slots[:place]))
            number += len(drafted) + slots.count(None)
        return rows

    def _cursor(self, tokens: Slots) -> tuple[str, str]:
        """Return the text up to the end of these tokens, and the typed text that they lack."""
        hole = self.query.hole
        before = hole.vocabulary.spell([*hole.prefix[-KEY_CHARACTERS // 2 :], *tokens])
        return before.decode(errors="ignore"), hole.unspelled(tokens).decode(errors="ignore")

    def _select(self, waiting: list[Beam], rows: int) -> tuple[list[Beam], list[Beam]]:
        kept, going = self._prune(waiting, rows)
        self._lay_out(going)
        return kept, going

    def _prune(self, waiting: list[Beam], rows: int) -> tuple[list[Beam], list[Beam]]:
        return super()._select(waiting, rows)

    def _lay_out(self, beams: Sequence[Beam]) -> None:
        """A block costs as many rows as eight beams, so only the beam that leads gets one.

        It needs none where the project has a long draft, or where an earlier request has left
        its next prediction in the KV cache.
        """
        leader = max(beams, key=lambda each: (len(each.tokens), each.log_likelihood), default=None)
        for beam in () if self._predicts_end else beams:
            if beam is not leader or (self._only_confirmed and self._context.has_read(beam.tokens)):
                beam.extend(masks=1)
                continue
            draft = self._guide.draft(*self._cursor(beam.tokens))
            beam.extend(1 if len(draft) > BLOCK_MASKS else None, draft or beam.likely_guesses())

    def _rows(self, beam: Beam) -> int:
        ahead = len(beam.slots) - len(beam.tokens)
        return ahead + 2 if ahead > 1 + len(beam.hole.right_edge) else 1

    def _forks(self, beam: Beam) -> Iterator[Beam]:
        """A fork that only spaces or quotes the same code otherwise would be a wasted beam."""
        if self._body and b"\n" in beam.decoded.lstrip():
            # Bodies differ from their first line on.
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
        if self.query.one_line and self._suffix.startswith(b"\n"):
            return
        # The suffix's space may be cut differently, so only a line feed has to be there.
        start = b"\n" if self._suffix.startswith(b"\n") else self._suffix
        tokens, pieces = beam.tokens, beam.hole.vocabulary.pieces
        edge = len(beam.hole.vocabulary.spell(beam.hole.left_edge))
        offsets = list(accumulate((len(pieces[id_]) for id_ in tokens), initial=-edge))
        text, log_probabilities = beam.decoded, beam.log_probabilities()
        for index in range(beam.extended_at, len(tokens)):
            for at in range(max(0, offsets[index]), offsets[index + 1]):
                meets = start.startswith(text[at : offsets[index + 1]][: len(start)])
                if meets and len(b"".join(text[:at].split())) >= beam.shortest:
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
