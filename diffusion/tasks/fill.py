"""Fill several holes. A masked model sees them all in each pass, and writes the surest first."""

import math
from collections.abc import Collection, Sequence

from torch import Tensor

from diffusion.api import Effort, Request
from diffusion.decoding.beam_search import BlockBeamSearch
from diffusion.decoding.decoder import Hypothesis
from diffusion.decoding.query import Query
from diffusion.decoding.sampler import Policy, unmask
from diffusion.decoding.token_healing import HealingCanvas, Hole
from diffusion.errors import MezzoError
from diffusion.ranking.ranker import rank
from diffusion.runtime.slots import Slots
from diffusion.tasks.job import Job, Work
from diffusion.tasks.pipeline import Pipeline
from diffusion.text.place import Place
from diffusion.text.selection import MARKER

CONTEXT_TOKENS = 512
LEAST_REACH = 24
"""However many holes there are, so many tokens are read on each side of each."""
SINGLE_WORDS = 10
NEAR_CHARACTERS = 200
"""Holes that are so near share what a causal model reads of the code below."""
LENGTHS = (1, 2, 3, 4, 6, 8)
TOGETHER = Policy(together=True)


def fill(job: Job, texts: Sequence[str]) -> Work[list[str]]:
    """Return the fill of each gap between the texts, which make up the selection."""
    if job.model.conventions.causal:
        return _in_turn(job, texts)
    decode = _with_beams if job.model.end_predictor else _at_chosen_lengths
    return decode(job, _JointCanvas(job, texts))


def _in_turn(job: Job, texts: Sequence[str]) -> Work[list[str]]:
    """A causal model takes the holes from the top down, since only a ranking shows it the right."""
    fills, prefix, front = list[str](), job.prefix + texts[0], None
    effort: Effort = "medium" if job.effort == "high" else "low"
    for index in range(1, len(texts)):
        suffix = "".join(texts[index:]) + job.suffix
        request = Request(
            prefix=prefix, suffix=suffix, language=job.language, lines="one", effort=effort
        )
        pipeline = Pipeline(job.runtime, request, job.stop, MARKER, front)
        for _ in pipeline.decode(Policy()):
            yield len(fills) / (len(texts) - 1)
        found = [each for each in pipeline.decoder.hypotheses() if each.text and not each.truncated]
        found += _single_words(pipeline, {each.text for each in found})
        if not found:
            raise MezzoError(f"no fill was found for hole {index}; type more of it")
        [best, *_] = rank(pipeline.with_features(found, True), pipeline.calibration.weights)
        fills.append(best.hypothesis.text)
        prefix += fills[-1] + texts[index]
        front = pipeline.front if len(texts[index]) < NEAR_CHARACTERS else None
    return fills


def _single_words(pipeline: Pipeline, known: Collection[str]) -> list[Hypothesis]:
    """Most holes are one name, which may be unlikely until the text after it is seen."""
    hole = pipeline.query.hole
    vocabulary, lead = hole.vocabulary, hole.tokenise("x")[: -1 - len(hole.right_edge)]
    typed = hole.unspelled(lead)
    if not vocabulary.spell(hole.left_edge).startswith(vocabulary.spell(lead)):
        return []
    allowed = vocabulary.select(vocabulary.forward.extending(typed))
    [row] = pipeline.context([[*lead, None]]).cpu()
    tokens = row.where(allowed, -math.inf).topk(min(4 * SINGLE_WORDS, int(allowed.sum()))).indices
    texts = (vocabulary.pieces[id_][len(typed) :].decode(errors="ignore") for id_ in tokens)
    words = [text for text in texts if text.isidentifier() and text not in known]
    features = {"support": 0.0, "length": len(lead) + 1.0, "further lines": 0.0}
    return [Hypothesis(word, features) for word in words[:SINGLE_WORDS]]


class _JointCanvas:
    """The holes and the text between them, as one canvas. Text far from any hole is left out."""

    def __init__(self, job: Job, texts: Sequence[str]) -> None:
        vocabulary, self._job = job.model.vocabulary, job
        reach = max(LEAST_REACH, CONTEXT_TOKENS // (2 * len(texts)))
        texts = [job.prefix + texts[0], *texts[1:-1], texts[-1] + job.suffix]
        self.places = [
            Place("".join(texts[:index]), "".join(texts[index:]), job.language)
            for index in range(1, len(texts))
        ]
        self.holes: list[Hole] = []
        before = texts[0][-4 * CONTEXT_TOKENS :]
        for text in texts[1:]:
            self.holes.append(Hole.between(vocabulary, before, text, 10**6))
            before = vocabulary.spell(self.holes[-1].suffix).decode(errors="replace")
        self._between = [
            ids if len(ids := hole.prefix) <= 2 * reach else ids[:reach] + ids[-reach:]
            for hole in self.holes[1:]
        ]
        self.canvases: list[HealingCanvas] = []
        self.finished: dict[int, str] = {}

    def prefill(self, canvases: Sequence[HealingCanvas]) -> None:
        self.canvases = list(canvases)
        before, after = self.holes[0].prefix, self.holes[-1].suffix
        self._context = self._job.prefill(
            before[-CONTEXT_TOKENS // 2 :], after[: CONTEXT_TOKENS // 4], self._slots()
        )

    def __call__(self, _: Sequence[Slots]) -> Tensor:
        """Predict the masks of all the unfinished holes, which are the canvases asked about."""
        return self._context([self._slots()])

    def _slots(self) -> list[int | None]:
        slots: list[int | None] = []
        for index, canvas in enumerate(self.canvases):
            slots += self._between[index - 1] if index else []
            done = index in self.finished
            slots += canvas.hole.tokenise(self.finished[index]) if done else canvas.slots
        return slots


def _with_beams(job: Job, joint: _JointCanvas) -> Work[list[str]]:
    """Decode one beam in each hole, until it ends."""
    request = Request(prefix="", suffix="", lines="one", effort=job.effort)
    decoders = [
        BlockBeamSearch(Query.at(request, place, hole, MARKER), job.model)
        for place, hole in zip(joint.places, joint.holes, strict=True)
    ]
    beams = [decoder.canvases[0] for decoder in decoders]
    joint.prefill(beams)
    for advanced in unmask(joint, beams, TOGETHER, decoders[0].allowed):
        for index, (decoder, beam) in enumerate(zip(decoders, beams, strict=True)):
            if beam in advanced and decoder.finish(beam):
                if decoder.truncated:
                    raise MezzoError(f"the fill of hole {index + 1} did not end; type more of it")
                beam.stopped = True
                joint.finished[index] = min(decoder.support, key=joint.places[index].unmatched)
        yield len(joint.finished) / len(beams)
    return [joint.finished[index] for index in range(len(beams))]


def _at_chosen_lengths(job: Job, joint: _JointCanvas) -> Work[list[str]]:
    """Give each hole the length at which a first pass is surest, allowing for short ones' ease."""
    writable = job.model.vocabulary.writable & ~job.model.vocabulary.line_feeds
    best = [(0.0, 0)] * len(joint.holes)
    for number, length in enumerate(LENGTHS):
        sizes = [length + max(0, h.edge_tokens - 1) for h in joint.holes]
        canvases = [hole.canvas(size) for hole, size in zip(joint.holes, sizes, strict=True)]
        joint.canvases = canvases
        if not number:
            joint.prefill(canvases)
        next(unmask(joint, canvases, Policy(steps=1), writable))
        # The bias of confidence by length, as fitted in arXiv 2602.00476.
        bias = math.exp(-1.77 * length) + 0.56 * math.exp(-0.06 * length) + 0.24
        for index, canvas in enumerate(canvases):
            merit = canvas.first_pass_probability / bias if canvas.fill() else 0
            best[index] = max(best[index], (merit, sizes[index]))
        yield number / len(LENGTHS) / 2

    joint.canvases = [hole.canvas(size) for hole, (_, size) in zip(joint.holes, best, strict=True)]
    masks = sum(size for _, size in best)
    for _ in unmask(joint, joint.canvases, TOGETHER, writable):
        if any(canvas.stopped for canvas in joint.canvases):
            break
        yield 1 - sum(len(canvas.masks) for canvas in joint.canvases) / masks / 2
    fills = []
    for number, (place, canvas) in enumerate(zip(joint.places, joint.canvases, strict=True), 1):
        if (text := canvas.fill()) is None:
            raise MezzoError(f"no fill was found for hole {number}; type more of it")
        fills.append(place.fit(text, "one"))
    return fills
