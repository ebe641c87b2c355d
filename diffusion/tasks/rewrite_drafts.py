"""Two ways to draft a rewrite: from scratch, or by masking only the most doubtful words."""

import math
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from torch import Tensor

from diffusion.api import Request
from diffusion.decoding.length_search import LengthSearch
from diffusion.decoding.sampler import Canvas, Policy, unmask
from diffusion.errors import MezzoError
from diffusion.ranking.ranker import rank
from diffusion.runtime.kv_cache import PACKED_ROWS
from diffusion.tasks.job import Job, Work, within
from diffusion.tasks.passage import Passage
from diffusion.tasks.pipeline import Pipeline
from diffusion.text.words import words

ALTERNATIVES = 3
MOST_PASSES = 64
"""For canvases of a fixed length, each of whose passes computes all of the selection."""
LONGEST_SCORED = 55
"""A selection of more tokens than this is ranked without the pass that scores its drafts."""


def from_scratch(job: Job, likeness: float) -> Work[list[str]]:
    """Fill the selection's place. `likeness` is the weight of having the original's words."""
    request = Request(
        prefix=job.prefix,
        suffix=job.suffix,
        language=job.language,
        effort=job.effort,
        lines="several" if "\n" in job.text else "one",
    )
    pipeline = Pipeline(job.runtime, request, job.stop, original=job.text)
    decoder, size = pipeline.decoder, len(pipeline.query.hole.tokenise(job.text))
    policy = Policy(steps=MOST_PASSES if isinstance(decoder, LengthSearch) else None)
    for passes, _ in enumerate(pipeline.decode(policy), 1):
        yield 1 - math.exp(-passes / (size + 8))
    hypotheses = [each for each in decoder.hypotheses() if not each.truncated]
    if not hypotheses and decoder.truncated:
        raise MezzoError("the rewrite ran on past twice the selection's length; select less")
    if not hypotheses:
        return []
    hypotheses = pipeline.with_features(hypotheses, score=size <= LONGEST_SCORED)
    for each in hypotheses:
        features, new_words = each.features, words(each.text.strip())
        features["likeness"] = SequenceMatcher(None, words(job.text), new_words).ratio()
        if likeness and "length" in features:
            features["length"] = min(features["length"], size + 2)
    ranked = rank(hypotheses, {**pipeline.calibration.weights, "likeness": likeness})
    return [each.hypothesis.text.strip() for each in ranked]


@dataclass(eq=False)
class _Departure(Canvas):
    """A canvas with one position that must not take the token that it had."""

    position: int = field(kw_only=True)
    others: Tensor = field(kw_only=True)

    def constraint(self) -> tuple[int, Tensor] | None:
        return (self.position, self.others) if self.slots[self.position] is None else None


def remasked(job: Job, strength: float) -> Work[list[str]]:
    """Remask that share of the words. Each alternative must change one of the most doubtful."""
    passage, writable = Passage(job), job.model.vocabulary.writable
    parts, doubts = passage.parts(), dict[range, float]()
    for number, (part, own) in enumerate(parts):
        scan = passage.doubts(part, own)
        doubts |= yield from within(scan, 0.3 * number / len(parts), 0.3 / len(parts))
    masked = sorted(doubts, key=lambda word: -doubts[word])
    masked = masked[: max(1, round(strength * len(masked)))]

    whole = passage.around(passage.tokens.start, passage.tokens.stop)
    slots = passage.slots(whole, masked)
    canvases = [Canvas([*slots])]
    for word in masked[:ALTERNATIVES]:
        others = writable.clone()
        others[passage.ids[word.start]] = False
        canvases.append(_Departure([*slots], position=word.start - whole.start, others=others))
    steps = max(2, min(12, 1000 // len(slots)))
    context = passage.prefill(whole, slots)
    # Each mask takes a row as long as the vocabulary, so long canvases go one at a time.
    together = len(canvases) * len(slots) <= PACKED_ROWS
    groups = [canvases] if together else [[canvas] for canvas in canvases]
    passes = (_ for group in groups for _ in unmask(context, group, Policy(steps=steps), writable))
    for step, _ in enumerate(passes, 1):
        yield 0.3 + 0.7 * step / steps / len(groups)
    canvases.sort(key=lambda canvas: -canvas.log_probability)
    filled = ([id_ for id_ in canvas.slots if id_ is not None] for canvas in canvases)
    return [text for ids in filled if (text := passage.text_with({whole: ids})) is not None]
