"""Load a checkpoint as the family that it belongs to."""

from collections.abc import Callable
from functools import partial

from diffusion.api import EngineSpec
from diffusion.errors import MezzoError
from diffusion.models import adapter, adapter_notes, checkpoint, modernbert, qwen2
from diffusion.models.block_adapter import untrained
from diffusion.models.calibration import calibration_file, read_calibration
from diffusion.models.catalogue import HUB_MODELS
from diffusion.models.checkpoint_files import Files
from diffusion.models.config import Kind, ModernBertConfig, Qwen2Config
from diffusion.models.hardware import Hardware
from diffusion.models.model import Model, Network
from diffusion.models.vocabulary import Vocabulary
from diffusion.models.weight_cache import WeightCache
from diffusion.models.weights import Weights

_QWEN2 = ("Qwen2ForCausalLM", "DreamModel", qwen2.LLAMA)


def load_model(
    spec: EngineSpec, kind: type[Weights] = Weights, causal_kind: type[Weights] = Weights
) -> tuple[Model, Weights]:
    """The trainer passes its own kinds of weights, for a masked model and for a causal one."""
    files = Files(spec.model)
    config = _config(spec, files)
    vocabulary = files.vocabulary(config.vocab_size)
    build: Callable[[Weights], Network]
    if isinstance(config, ModernBertConfig):
        if not vocabulary.controls.keys() >= set(modernbert.CONTROLS):
            raise files.damaged(checkpoint.TOKENIZER)
        conventions = modernbert.conventions(config, vocabulary)
        build = partial(modernbert.ModernBert, config)
    else:
        if (family := _family(spec, config, vocabulary)) == "causal":
            conventions, kind = qwen2.causal_conventions(config, vocabulary), causal_kind
        else:
            conventions = qwen2.conventions(family, config, vocabulary)
        build = partial(qwen2.Qwen2, config)

    files.index()
    measured = isinstance(config, ModernBertConfig) or conventions.causal
    hardware = Hardware.choose(spec.device, spec.precision, config.parameters, measured)
    base = adapter_notes.Base(spec.model, files.fingerprint())
    chosen = adapter_notes.choose(spec.adapter, base)
    weight_cache = WeightCache([*files.shards(), *([chosen] if chosen else [])])
    weights = kind(
        files.tensor, hardware, adapter.read(chosen, base) if chosen else {}, weight_cache
    )
    network = build(weights)
    if network.embeddings.shape != (config.vocab_size, config.hidden_size):
        raise files.damaged(checkpoint.CONFIG)
    block_adapter = None
    if conventions.causal and isinstance(config, Qwen2Config):
        shapes = qwen2.linear_shapes(config)
        block_adapter = weights.block_adapter(partial(untrained, shapes, network.embeddings))
        if not block_adapter:
            raise MezzoError(
                f"{spec.model} is a left-to-right model; convert it with `mezzo train`, "
                "and give the adapter that makes"
            )
    model = Model(
        base=base,
        adapter=chosen.name if chosen else None,
        network=network,
        conventions=conventions,
        vocabulary=vocabulary,
        hardware=hardware,
        end_predictor=weights.end_predictor(network.embeddings[conventions.mask]),
        calibration=read_calibration(
            calibration_file(checkpoint.locate(spec.model), chosen), conventions.causal
        ),
        frozen=spec.frozen or measured,
        block_adapter=block_adapter,
    )
    return model, weights


def _config(spec: EngineSpec, files: Files) -> ModernBertConfig | Qwen2Config:
    architecture = files.json(checkpoint.CONFIG, Kind).architectures[0]
    if architecture == "ModernBertForMaskedLM" and spec.family in ("auto", "modernbert"):
        return files.json(checkpoint.CONFIG, ModernBertConfig)
    if architecture not in _QWEN2 or spec.family == "modernbert":
        wanted = "ModernBERT or a Llama or Qwen2" if spec.family == "auto" else spec.family
        raise MezzoError(f"{spec.model} is a {architecture}, not {wanted}; see `mezzo models`")
    return files.json(checkpoint.CONFIG, Qwen2Config)


def _family(spec: EngineSpec, config: Qwen2Config, vocabulary: Vocabulary) -> str:
    if spec.model in HUB_MODELS:
        return HUB_MODELS[spec.model].family
    if config.architectures[0] == qwen2.LLAMA:
        return "causal"
    if spec.family != "auto":
        return spec.family
    if config.architectures[0] == "DreamModel":
        return "dream" if config.expand_token_id is None else "dreamon"
    if qwen2.MASKS["dcoder"] in vocabulary.controls:
        return "dcoder"
    if qwen2.MASKS["dream"] in vocabulary.controls:
        raise MezzoError(f"{spec.model} does not say how it was trained; state it with --family")
    return "causal"
