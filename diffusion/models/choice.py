"""Which model to use when the settings name none. Nothing here loads torch."""

from pathlib import Path

from diffusion.errors import MezzoError
from diffusion.models import checkpoint
from diffusion.models.adapter_notes import base_name
from diffusion.models.catalogue import HUB_MODELS, RANKED


def wanted(adapter: str, family: str) -> list[str]:
    """List the models that go with these settings, best first."""
    if adapter not in ("auto", "none"):
        name = base_name(Path(adapter))
        if name not in HUB_MODELS and not (Path(name).is_absolute() and Path(name).is_dir()):
            raise MezzoError(f"{adapter} adapts {name}, which is not there; name the model to use")
        return [checkpoint.resolve(name)]
    # A causal model can do nothing without its adapter.
    masked = adapter == "none" or family == "modernbert"
    return [name for name in RANKED if not masked or HUB_MODELS[name].family == "modernbert"]


def first_on_disk(models: list[str]) -> str:
    """Return the first that needs no download, or else the first."""
    return next(filter(checkpoint.is_downloaded, models), models[0])
