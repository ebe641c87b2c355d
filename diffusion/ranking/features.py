"""The features by which fills are ranked, beyond those that their decoder supplies."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from diffusion.decoding.decoder import Hypothesis
from diffusion.decoding.query import Query
from diffusion.decoding.sampler import Denoiser
from diffusion.ranking.scoring import score_texts

PROBE_MASKS = 5


def with_features(
    query: Query,
    hypotheses: Sequence[Hypothesis],
    denoise: Denoiser | None,
    wanted: Collection[str],
) -> list[Hypothesis]:
    """Features that cost a forward pass are 0, unless they are wanted and there is a denoiser."""
    fills = [each.text for each in hypotheses]
    fewest_errors = min(map(query.syntax_errors, fills))
    likelihoods = endings = [0.0] * len(fills)
    if denoise and "pseudo-log-likelihood" in wanted:
        likelihoods = [max(score, -12) for score in score_texts(denoise, query.hole, fills)]
    if denoise and "line ends" in wanted and not query.place.line_end and not query.hole.right_edge:
        endings = [max(score, -8) for score in _line_ends(query, fills, denoise)]
    return [
        replace(
            each,
            features={
                **each.features,
                **_text_features(query, each.text),
                "syntax error": query.syntax_errors(each.text) > fewest_errors,
                "pseudo-log-likelihood": likelihood,
                "line ends": ending,
            },
        )
        for each, likelihood, ending in zip(hypotheses, likelihoods, endings, strict=True)
    ]


def _text_features(query: Query, fill: str) -> dict[str, float]:
    place = query.place
    line = place.line_start + fill
    stretch = line[-len(fill) - 4 :].strip()
    return {
        **query.names.features(fill),
        "seen elsewhere": len(fill) > 2 and stretch in place.prefix + place.suffix,
        "blank line": not line.strip() and not place.line_end,
        "stub": line.strip() in ("pass", "...", "return") and place.is_whole_body,
        "repeated line": place.repeats(fill),
    }


def _line_ends(query: Query, fills: Sequence[str], denoise: Denoiser) -> list[float]:
    """Return the log-probability that the line ends after each fill, given room to go on."""
    hole = query.hole
    rows = denoise([[*hole.tokenise(fill), *[None] * PROBE_MASKS] for fill in fills])
    scores: list[float] = rows[::PROBE_MASKS, hole.vocabulary.line_feeds].logsumexp(-1).tolist()
    return scores
