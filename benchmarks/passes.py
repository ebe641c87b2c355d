"""Time the two kinds of pass, and set each against the processor's best matrix product.

python benchmarks/passes.py [--model NAME] [--precision NAME]
"""

import argparse
import json
from collections.abc import Callable
from functools import partial

from timing import Stopwatch

from diffusion.api import EngineSpec
from diffusion.models import catalogue, checkpoint
from diffusion.service.scheduler import load_engine

CONTEXTS = (320, 512, 1024)
ROWS = 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=catalogue.DEFAULT_MODEL)
    parser.add_argument("--precision", default="auto")
    arguments = parser.parse_args()
    name = checkpoint.resolve(arguments.model)
    model = load_engine(EngineSpec(name, "cpu", arguments.precision)).model
    # Loading comes first, so that torch's threads wait as the service's do.
    import torch

    from diffusion.runtime.runtime import Runtime

    config = json.loads((checkpoint.locate(name) / checkpoint.CONFIG).read_bytes())
    width, layers = config["hidden_size"], config["num_hidden_layers"]
    heads = config["num_attention_heads"]
    keys = width * config.get("num_key_value_heads", heads) // heads
    per_token = 2 * layers * width * (2 * width + 2 * keys + 3 * config["intermediate_size"])
    # A causal model's block has three pinned tokens behind its masks.
    block = [None] * 4 + [model.conventions.open_mask] if model.conventions.causal else [None] * 7

    def prefill(ids: list[int]) -> Callable[..., object]:
        return Runtime(model).prefill(ids[: len(ids) // 2], ids[len(ids) // 2 :], [None])

    def one_pass(context: Callable[..., object]) -> None:
        context([[*torch.randint(1000, 30000, [ROWS - 7]).tolist(), *block]])

    product, rows = model.hardware.linear(torch.randn(4096, 4096)), torch.randn(512, 4096)
    limit = 2 * 512 * 4096**2 / fastest(partial(product, rows), 10)
    print(f"{model.hardware.precision} products: {limit / 1e9:.0f} billion operations a second")
    print("context      prefill   of the limit   a pass of 20 rows   of the limit")
    for size in CONTEXTS:
        ids = torch.randint(1000, 30000, [size]).tolist()
        filling = fastest(partial(prefill, ids), 1 + 1024 // size)
        passing = fastest(partial(one_pass, prefill(ids)), 10)
        print(
            f"{size:7}{1000 * filling:10.0f} ms{size * per_token / filling / limit:15.0%}"
            f"{1000 * passing:17.0f} ms{ROWS * per_token / passing / limit:15.0%}"
        )


def fastest(work: Callable[[], object], runs: int) -> float:
    timed = Stopwatch()
    for _ in range(runs):
        with timed("work"):
            work()
    return min(timed.times["work"])


if __name__ == "__main__":
    main()
