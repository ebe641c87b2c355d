"""Block beam search for a converted causal model, which writes on past the end of a hole.

Its end predictor sees only a few tokens of the suffix. So a fill may also end wherever a beam's
text meets the suffix, and the ranker chooses by how well the suffix follows.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate

from diffusion.decoding.beam import LEAST_END, Beam
from diffusion.decoding.beam_search import BlockBeamSearch
from diffusion.decoding.query import Query
from diffusion.models.model import Model
from diffusion.text.place import indent_of

REJOINED_BYTES = 16
"""A beam that has written so much of the suffix again has nothing more to add."""
_FIRST_LINE = re.compile(rb"(?s)^(\s*\S[^\n]{3,}).*")


class CausalBeamSearch(BlockBeamSearch):
    name = "causal beam search"
    margin = 1.5

    def __init__(self, query: Query, model: Model) -> None:
        """A name that only the suffix has is seldom drawn, so it gets a beam of its own."""
        super().__init__(query, model)
        place, [first] = query.place, self.canvases
        if not (query.request.automatic or place.line_start.strip() or place.line_end):
            indent = "" if place.line_start else indent_of(place.suffix.lstrip("\n"))
            for name in sorted(query.names.unbound, key=place.suffix.find)[:1]:
                opening = (indent + name).encode()
                self.canvases.append(
                    replace(first, slots=[*first.slots], commits=[], opening=opening)
                )

    def finish(self, beam: Beam) -> bool:
        suffix = _FIRST_LINE.sub(rb"\1", self._suffix)[:REJOINED_BYTES]
        if not beam.ended and len(suffix.strip()) > 3 and (at := beam.decoded.find(suffix)) >= 0:
            self._record(beam, [beam.decoded[:at]], beam.log_likelihood)
            return True
        return super().finish(beam)

    @property
    def _suffix(self) -> bytes:
        hole = self.query.hole
        return hole.vocabulary.spell([*hole.right_edge, *hole.suffix[:REJOINED_BYTES]])

    def _rows(self, beam: Beam) -> int:
        return len(beam.slots) - len(beam.tokens) + 2

    def _forks(self, beam: Beam) -> Iterator[Beam]:
        yield from beam.forks(None)
        if (self.query.one_line and self._suffix.startswith(b"\n")) or beam.shortest:
            return
        # The suffix's space may be cut differently, so only a line feed has to be there.
        start = b"\n" if self._suffix.startswith(b"\n") else self._suffix
        tokens, pieces = beam.tokens, beam.hole.vocabulary.pieces
        edge = len(beam.hole.vocabulary.spell(beam.hole.left_edge))
        offsets = list(accumulate((len(pieces[id_]) for id_ in tokens), initial=-edge))
        text = beam.decoded
        for index in range(beam.extended_at, len(tokens)):
            for at in range(max(0, offsets[index]), offsets[index + 1]):
                if start.startswith(text[at : offsets[index + 1]][: len(start)]):
                    yield beam.ended_after(index + (at > offsets[index]), math.log(LEAST_END))
                    break
