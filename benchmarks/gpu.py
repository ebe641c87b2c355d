"""Check a GPU's results against the CPU's, and time it beside two peers. Nothing is downloaded.

    python benchmarks/gpu.py [--device cuda] [--shapes smol large 0.5B 7B] [--contexts N...]

The weights are random, so the canvases and the passes are fixed to those of real runs for a line of
10 tokens. Every time includes the prefill. The usual sampler makes one full pass for each token and
is told the length; a causal model writes left to right from its KV cache. Both run on transformers.
On CUDA, the frozen context's passes replay graphs, which the last column counts. The converted
model has one cache, which is exact, and it uses no graphs.
"""

import argparse
import gc
import json
import statistics
import time
from collections.abc import Callable
from dataclasses import replace

import msgspec
import torch
import transformers
from tokenizers import ByteLevelBPETokenizer

from diffusion.decoding.sampler import Canvas, Policy, unmask
from diffusion.models.adapter_notes import Base
from diffusion.models.block_adapter import BLOCK_MASKS, untrained
from diffusion.models.calibration import BORROWED, read_calibration
from diffusion.models.config import ModernBertConfig, Qwen2Config
from diffusion.models.hardware import Hardware
from diffusion.models.model import Conventions, Model
from diffusion.models.modernbert import ModernBert
from diffusion.models.qwen2 import Qwen2, linear_shapes
from diffusion.models.vocabulary import Vocabulary
from diffusion.models.weights import Weights
from diffusion.runtime.runtime import Runtime

LINE = 10
MASK = 5


def qwen(layers: int, width: int, mlp: int, heads: int, shared: int, size: int):
    return transformers.Qwen2Config(
        num_hidden_layers=layers,
        hidden_size=width,
        intermediate_size=mlp,
        num_attention_heads=heads,
        num_key_value_heads=shared,
        vocab_size=size,
    )


LARGE = transformers.ModernBertConfig(
    num_hidden_layers=28, hidden_size=1024, intermediate_size=2624, num_attention_heads=16
)
SMOL = transformers.LlamaConfig(
    num_hidden_layers=32,
    hidden_size=960,
    intermediate_size=2560,
    num_attention_heads=15,
    num_key_value_heads=5,
    vocab_size=49152,
)
# Each shape's config, the lengths of its canvases, and its passes, in an automatic request.
SHAPES = {
    "smol": (SMOL, [LINE], 6),
    "large": (LARGE, [LINE + 6], 8),
    "0.5B": (qwen(24, 896, 4864, 14, 2, 151936), range(1, 13), 7),
    "7B": (qwen(28, 3584, 18944, 28, 4, 152064), [LINE], 10),
    "tiny": (qwen(2, 64, 128, 4, 2, 500), [LINE], 10),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES)[:4])
    parser.add_argument("--contexts", nargs="+", type=int, default=[512, 1024, 2048])
    arguments = parser.parse_args()
    hardware = Hardware.choose(arguments.device)
    print(f"{hardware.device}, {hardware.precision}; median milliseconds")
    print("shape  context   frozen    exact  usual sampler  left to right  graphs")
    for name in arguments.shapes:
        check(SHAPES[name][0], hardware)
        measure(name, hardware, arguments.contexts)
        # A runtime's caches refer to themselves, and the next shape needs their memory.
        gc.collect()


def measure(name: str, hardware: Hardware, contexts: list[int]) -> None:
    config, lengths, passes = SHAPES[name]
    peer = build_peer(config, hardware)
    frozen = ours(config, peer, hardware)
    exact = Runtime(replace(frozen.model, frozen=False))
    for tokens in contexts:
        ids = torch.randint(10, 400, (tokens,)).tolist()
        prefix, suffix = ids[: 2 * tokens // 3], ids[2 * tokens // 3 :]
        times = [
            timed(hardware, fill, runtime, prefix, suffix, lengths, passes)
            for runtime in (frozen, exact)
        ]
        times.append(timed(hardware, usual_sampler, peer, prefix, suffix))
        causal = "-" if config is LARGE else f"{timed(hardware, left_to_right, peer, ids):.0f}"
        cells = "".join(f"{t:{w}.0f}" for t, w in zip(times, (9, 9, 15), strict=True))
        print(f"{name:6}{tokens:8}{cells}{causal:>15}{graph_count(frozen):8}", flush=True)


def graph_count(runtime: Runtime) -> int:
    """Count the CUDA graphs that have been captured so far."""
    return runtime.graphs._step.cache_info().currsize if runtime.graphs else 0


def build_peer(config, hardware: Hardware):
    masked = isinstance(config, transformers.ModernBertConfig)
    kind = transformers.AutoModelForMaskedLM if masked else transformers.AutoModelForCausalLM
    dtype = torch.float32 if hardware.device.type == "cpu" else hardware.dtype
    with hardware.device:
        return kind.from_config(config, dtype=dtype).eval()


def ours(config, peer, hardware: Hardware) -> Runtime:
    shifted = not isinstance(config, transformers.ModernBertConfig)
    network, kind = (Qwen2, Qwen2Config) if shifted else (ModernBert, ModernBertConfig)
    fields = msgspec.convert(config.to_dict() | {"architectures": [type(peer).__name__]}, kind)
    tokenizer = ByteLevelBPETokenizer()
    tokenizer.train_from_iterator([], show_progress=False)
    model = Model(
        base=Base("random", ""),
        adapter=None,
        network=network(fields, Weights(peer.state_dict().__getitem__, hardware, {})),
        conventions=Conventions(MASK, 6, (1,), (2,), 4096, int(shifted)),
        vocabulary=Vocabulary(json.loads(tokenizer.to_str()), config.vocab_size),
        hardware=hardware,
        end_predictor=None,
        calibration=read_calibration(BORROWED),
        frozen=True,
    )
    if isinstance(config, transformers.LlamaConfig):
        tensors = untrained(linear_shapes(fields), model.network.embeddings)
        weights = Weights(peer.state_dict().__getitem__, hardware, tensors)
        model = replace(
            model,
            conventions=replace(model.conventions, causal=True, block=BLOCK_MASKS),
            end_predictor=weights.end_predictor(model.network.embeddings[0]),
            block_adapter=weights.block_adapter(dict),
        )
    return Runtime(model)


def check(config, hardware: Hardware) -> None:
    """Compare packed canvases in three layers of the shape, which a CPU can hold in float32."""
    short = {**config.to_dict(), "num_hidden_layers": 3}
    if "layer_types" in short:
        short["layer_types"] = (short["layer_types"] * 3)[:3]
    config, cpu = type(config).from_dict(short), Hardware.choose("cpu", "float32")
    peer = build_peer(config, cpu)
    canvases = [[None] * 3, [7, None, 8, None], [None] * 20]
    runtimes = [ours(config, peer, each) for each in (cpu, hardware)]
    exact, rough = (
        each.prefill(range(10, 300), range(300, 400), [None] * 8)(canvases).cpu()
        for each in runtimes
    )
    graphed = hardware.device.type == "cuda" and not runtimes[1].model.conventions.causal
    if graphed and not graph_count(runtimes[1]):
        raise SystemExit("the pass used no CUDA graph")
    exact, rough = (each[exact.isfinite()] for each in (exact, rough))
    error = (exact - rough).std() / exact.std()
    if not error < 0.05:
        raise SystemExit(f"{hardware.device} differs from the CPU by {error:.1%} of the spread")


def fill(runtime: Runtime, prefix: list[int], suffix: list[int], lengths, passes: int) -> None:
    # A causal model's cache would outlast the run, and leave the prefill out of its time.
    runtime = Runtime(runtime.model) if runtime.model.conventions.causal else runtime
    context = runtime.prefill(prefix, suffix, [None] * 8)
    canvases = [Canvas([None] * length) for length in lengths]
    list(unmask(context, canvases, Policy(entropy_bound=-1, steps=passes)))


@torch.inference_mode()
def usual_sampler(peer, prefix: list[int], suffix: list[int]) -> None:
    ids = torch.tensor([prefix + [MASK] * LINE + suffix], device=peer.device)
    size, hole = ids.shape[1], slice(len(prefix), len(prefix) + LINE)
    everything = torch.zeros(1, 1, size, size, dtype=peer.dtype, device=peer.device)
    mask = None if isinstance(peer.config, transformers.ModernBertConfig) else everything
    for _ in range(LINE):
        probabilities = peer(ids, attention_mask=mask).logits[0, hole].float().softmax(-1)
        entropies = torch.special.entr(probabilities).sum(-1).where(ids[0, hole] == MASK, torch.inf)
        position = entropies.argmin().item()
        ids[0, hole.start + position] = probabilities[position].argmax()


def left_to_right(peer, ids: list[int]) -> None:
    prompt = torch.tensor([ids], device=peer.device)
    peer.generate(prompt, max_new_tokens=LINE, min_new_tokens=LINE, do_sample=False, pad_token_id=0)


def timed(hardware: Hardware, work: Callable[..., None], *arguments: object) -> float:
    times = []
    for _ in range(6):
        started = time.perf_counter()
        work(*arguments)
        if hardware.device.type != "cpu":
            torch.accelerator.synchronize()
        times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times[1:])


if __name__ == "__main__":
    main()
