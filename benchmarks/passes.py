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

CONTEXTS = (320, 512, 1024, 4096)
CANVAS = [*range(1000, 1014), *[None] * 6]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=catalogue.DEFAULT_MODEL)
    parser.add_argument("--precision", default="auto")
    arguments = parser.parse_args()
    name = checkpoint.resolve(arguments.model)
    model = load_engine(EngineSpec(name, "cpu", arguments.precision)).model
    # Loading comes first, so that torch's threads wait as the service's do.
    import torch

    from diffusion.runtime.kv_cache import FrozenContext

    config = json.loads((checkpoint.locate(name) / checkpoint.CONFIG).read_bytes())
    width, layers = config["hidden_size"], config["num_hidden_layers"]
    per_token = 2 * layers * width * (4 * width + 3 * config["intermediate_size"])

    product, rows = model.hardware.linear(torch.randn(4096, 4096)), torch.randn(512, 4096)
    limit = 2 * 512 * 4096**2 / fastest(partial(product, rows), 10)
    print(f"{model.hardware.precision} products: {limit / 1e9:.0f} billion operations a second")
    print("context      prefill   of the limit   a pass of 20 rows   of the limit")
    for size in CONTEXTS:
        ids = torch.randint(1000, 30000, [size]).tolist()
        prefill = partial(FrozenContext, model, ids[: size // 2], ids[size // 2 :], [None])
        filling = fastest(prefill, 1 + 1024 // size)
        passing = fastest(partial(prefill(), [CANVAS]), 10)
        print(
            f"{size:7}{1000 * filling:10.0f} ms{size * per_token / filling / limit:15.0%}"
            f"{1000 * passing:17.0f} ms{len(CANVAS) * per_token / passing / limit:15.0%}"
        )


def fastest(work: Callable[[], object], runs: int) -> float:
    timed = Stopwatch()
    for _ in range(runs):
        with timed("work"):
            work()
    return min(timed.times["work"])


if __name__ == "__main__":
    main()
