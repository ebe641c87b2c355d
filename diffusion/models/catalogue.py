"""The models that Mezzo knows by name, and which of them suits a machine."""

from dataclasses import dataclass


@dataclass(frozen=True)
class HubModel:
    short_name: str
    family: str
    revision: str
    megabytes: int
    """The download's size."""
    parameters: float
    """In billions."""
    licence: str = "Apache-2.0"
    published: str = ""
    """Its makers' pass@1 on HumanEval single-line infilling."""
    run: bool = False
    """Whether this project has run its real weights."""


HUB_MODELS = {
    "answerdotai/ModernBERT-base": HubModel(
        "base", "modernbert", "8949b909ec900327062f0ebf497f51aef5e6f0c8", 601, 0.15, run=True
    ),
    "answerdotai/ModernBERT-large": HubModel(
        "large", "modernbert", "45bb4654a4d5aaff24dd11d4781fa46d39bf8c13", 1586, 0.4, run=True
    ),
    "HuggingFaceTB/SmolLM2-360M": HubModel(
        "smol", "causal", "f8027fd0eaeea54caa13c31d31b9fdc459c38b49", 726, 0.36, run=True
    ),
    "HuggingFaceTB/SmolLM2-135M": HubModel(
        "fast", "causal", "93efa2f097d58c2a74874c7e644dbc9b0cee75a2", 271, 0.135, run=True
    ),
    "fredzzp/open-dcoder-0.5B": HubModel(
        "dcoder",
        "dcoder",
        "d0d86d5b99960c05258bb1f8265dd91564dbac67",
        1260,
        0.63,
        published="32.5; 77.4 told the length",
    ),
    "Dream-org/DreamOn-v0-7B": HubModel(
        "dreamon",
        "dreamon",
        "8ccc74750e43177327f29dab9e91882ba759e194",
        15200,
        7.6,
        published="92.1",
    ),
    "Dream-org/Dream-Coder-v0-Base-7B": HubModel(
        "dream-coder",
        "dream",
        "2346ccd3be517d0d314152b988a3b9bafa7d6d63",
        15200,
        7.6,
        published="55.3",
    ),
    "apple/DiffuCoder-7B-Base": HubModel(
        "diffucoder", "dream", "main", 15200, 7.6, "Apple, research only", "54.8"
    ),
}
RANKED = (
    "HuggingFaceTB/SmolLM2-360M",
    "HuggingFaceTB/SmolLM2-135M",
    "answerdotai/ModernBERT-large",
    "answerdotai/ModernBERT-base",
)
"""The models that run on any machine, by the keystrokes that they save."""
DEFAULT_MODEL = RANKED[0]
BITS = {"int4": 4.5, "int8": 8.2, "half": 16}
"""For each weight, with its scales."""


def hub_name(model: str) -> str | None:
    return next((name for name, hub in HUB_MODELS.items() if model in (name, hub.short_name)), None)


def gigabytes(parameters: float, kind: str = "half") -> float:
    """Estimate the memory that a model needs. A fourteenth of it is embeddings, kept in halves."""
    return parameters * (13 * BITS[kind] + 16) / 14 / 8 + 1.0


def precision_for_card(parameters: float, card_gigabytes: float) -> str | None:
    """Return the most exact kind of weights that leaves a fifth of a card's memory spare."""
    kinds = reversed(BITS)
    return next((k for k in kinds if gigabytes(parameters, k) <= 0.8 * card_gigabytes), None)


def challenger(card_gigabytes: float | None) -> str | None:
    """Return a model that may beat the default on a CUDA card of this size."""
    name = "Dream-org/DreamOn-v0-7B"
    return name if precision_for_card(HUB_MODELS[name].parameters, card_gigabytes or 0) else None
