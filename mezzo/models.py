"""`mezzo models`."""

from argparse import Namespace

from diffusion.models.catalogue import HUB_MODELS, gigabytes

HEADINGS = ("name", "hub name", "download", "memory", "licence", "published pass@1", "weights run")


def run(_: Namespace) -> None:
    rows = [HEADINGS]
    for name, model in HUB_MODELS.items():
        memory = f"{gigabytes(model.parameters):.1f} GB"
        if model.parameters > 1:
            memory += f", {gigabytes(model.parameters, 'int4'):.1f} in 4 bits"
        size, run = f"{model.megabytes / 1000:.1f} GB", "yes" if model.run else "no"
        rows.append(
            (model.short_name, name, size, memory, model.licence, model.published or "-", run)
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    print(
        "\nMemory is an estimate. The published figures are for HumanEval single-line infilling."
        "\nThe last column says whether this project has run the model's real weights."
    )
