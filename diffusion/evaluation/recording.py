"""Recording a model's predictions, so that any calibration can be tried on them without it."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from msgspec import structs

from diffusion.api import Effort, Request
from diffusion.decoding.choice import decoder_for
from diffusion.decoding.decoder import Hypothesis
from diffusion.decoding.query import Query
from diffusion.decoding.sampler import Policy
from diffusion.evaluation import humaneval
from diffusion.evaluation.holes import Cut
from diffusion.evaluation.selections import Selection
from diffusion.models.calibration import DecoderCalibration
from diffusion.models.model import Model
from diffusion.ranking.confidence import prefixes
from diffusion.runtime.runtime import Runtime
from diffusion.tasks.job import Job, finished
from diffusion.tasks.pipeline import Pipeline
from diffusion.tasks.reading import Reading
from diffusion.tasks.repair import Proposal, propose, weigh
from diffusion.text import edits
from diffusion.text.evidence import Evidence, Hints

LEAST_SHOWN = 0.05
"""No ghost text that is less likely is recorded, so no threshold can be fitted below this."""
MOST_PROPOSALS = 200


class Ranking(NamedTuple):
    """The fills that were proposed for a request that the user made."""

    hypotheses: Sequence[Hypothesis]
    right: frozenset[str]


class GhostText(NamedTuple):
    """The fills that were proposed for an automatic request."""

    hypotheses: Sequence[Hypothesis]
    answer: str
    prefixes: Callable[[Hypothesis, str], Iterable[tuple[str, float]]]
    shown: Callable[[str], str]
    """What is left of a confident prefix once its brackets are made sound."""


class Choice(NamedTuple):
    """Some of the changes that repair considered."""

    proposals: Sequence[Proposal]
    right: Sequence[bool]
    """For each, whether it gives back what the author wrote."""


class Repairs(NamedTuple):
    """What repair weighed for a function as it was written, and for the same with each bug."""

    correct: Choice
    broken: Sequence[Choice]
    proposed: Sequence[Choice] = ()
    """For each bug, what the shortlist was drawn from."""


class Recorder:
    def __init__(self, model: Model, effort: Effort) -> None:
        decoders = {name: _permissive(each) for name, each in model.calibration.decoders.items()}
        calibration = structs.replace(model.calibration, decoders=decoders)
        self._runtime, self._effort = Runtime(replace(model, calibration=calibration)), effort
        self.decoder = decoder_for(model, Query.of(model, Request(prefix="", suffix=""))).name
        """The name of the one that this model uses."""

    def ghost_text(self, cut: Cut) -> GhostText:
        request = structs.replace(self._request(cut), automatic=True, lines="one")
        query, hypotheses = self._propose(request)
        shown = cache(partial(_shown, query))
        return GhostText(hypotheses, cut.answer, partial(prefixes, query), shown)

    def ranking(self, cut: Cut) -> Ranking:
        """No hole has several lines, so such fills would teach the ranker that they never fit."""
        _, hypotheses = self._propose(structs.replace(self._request(cut), lines="one"))
        return Ranking(hypotheses, frozenset([cut.answer]))

    def humaneval_ranking(self, task: humaneval.Task) -> Ranking:
        """This executes each fill."""
        request = Request(
            prefix=task.prompt, suffix=task.after_cursor, language="python", effort=self._effort
        )
        _, hypotheses = self._propose(request)
        return Ranking(hypotheses, frozenset(filter(task.accepts, (h.text for h in hypotheses))))

    def repairs(self, selection: Selection) -> Repairs:
        cut, broken = selection
        found = [self._choices(cut, text) for text in (cut.answer, *broken.values())]
        proposed, weighed = zip(*found, strict=True)
        return Repairs(weighed[0], weighed[1:], proposed[1:])

    def _request(self, cut: Cut) -> Request:
        language = cut.source.path.name
        return Request(prefix=cut.prefix, suffix=cut.suffix, language=language, effort=self._effort)

    def _propose(self, request: Request) -> tuple[Query, list[Hypothesis]]:
        pipeline = Pipeline(self._runtime, request)
        deque(pipeline.decode(Policy()), maxlen=0)
        hypotheses = pipeline.decoder.hypotheses()
        return pipeline.query, pipeline.with_features(hypotheses, True) if hypotheses else []

    def _choices(self, cut: Cut, text: str) -> tuple[Choice, Choice]:
        language = cut.source.path.name
        job = Job(self._runtime, cut.prefix, text, cut.suffix, language, self._effort, None)
        reading, evidence = Reading(job), Evidence(language, cut.prefix, text, cut.suffix, Hints())

        def choice(proposals: Sequence[Proposal]) -> Choice:
            texts = (edits.apply(text, [each.change.edit]) for each in proposals)
            right = ["".join(each.split()) == "".join(cut.answer.split()) for each in texts]
            return Choice([replace(e, features={**e.features}) for e in proposals], right)

        proposals = finished(propose(job, reading, evidence))
        return choice(proposals[:MOST_PROPOSALS]), choice(finished(weigh(job, reading, proposals)))


def _permissive(calibration: DecoderCalibration) -> DecoderCalibration:
    """The beam search stops at the lowest threshold, and would hide what a lower one shows."""
    if not (thresholds := calibration.thresholds):
        return calibration
    lowered = structs.replace(thresholds, lowest=min(thresholds.lowest, LEAST_SHOWN))
    return structs.replace(calibration, thresholds=lowered)


def _shown(query: Query, prefix: str) -> str:
    """A cut keeps the author's closers, so one that a suggestion takes in is not counted."""
    suggest = query.editor_place.brackets.suggestion
    suggestion = suggest(prefix)
    return suggest(prefix, plain=True).text if suggestion.replaces else suggestion.typed
