"""Arguments and errors. Each command's module is imported only when it runs."""

import argparse
import importlib
import os
import sys
from typing import NoReturn, get_args

from diffusion import __version__
from diffusion.api import Effort, Family, Lines, Precision
from diffusion.errors import describe
from diffusion.evaluation.names import BENCHMARKS, LENGTHS, SPLITS
from diffusion.settings.addresses import DEFAULT_PORT


def main() -> NoReturn:
    arguments = _parser().parse_args()
    module, function = arguments.handler.split(":")
    try:
        status = getattr(importlib.import_module(f"mezzo.{module}"), function)(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        os._exit(141)
    except Exception as error:
        sys.exit(f"mezzo: {describe(error)}")
    sys.exit(status)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"mezzo: {message}; see `{self.prog} --help`\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="mezzo", description="Local code infilling with a masked-diffusion model."
    )
    parser.add_argument("--version", action="version", version=f"mezzo {__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")

    def command(
        name: str, handler: str, summary: str, engine: bool = True
    ) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary)
        added.set_defaults(handler=handler)
        if engine:
            added.add_argument("--model", help="a name from `mezzo models`, or a folder")
            added.add_argument("--adapter", help="auto (the default), none, or an adapter's file")
            added.add_argument("--family", choices=get_args(Family), help="a folder's conventions")
            added.add_argument("--device", help="auto (the default), cpu, cuda, cuda:N or mps")
            added.add_argument("--precision", choices=get_args(Precision), help="default: auto")
        return added

    infill = command("infill", "infill:run", "Print the fill for a place in a file.")
    infill.add_argument("place", metavar="FILE:LINE:COL", help="1-based, in characters")
    infill.add_argument("--json", action="store_true", help="print candidates, scores and costs")
    infill.add_argument("--trace", action="store_true", help="show the masks resolving, on stderr")
    infill.add_argument("--automatic", action="store_true", help="answer only with what is sure")
    infill.add_argument(
        "--length",
        type=int,
        metavar="N",
        help="force N masks, the tokens beside the cursor included",
    )
    infill.add_argument("--temperature", type=float, help="sample instead of taking the likeliest")
    infill.add_argument("--seed", type=int, help="for sampling (default: 0)")
    _search_options(infill)

    def revision(name: str, summary: str) -> argparse.ArgumentParser:
        added = command(name, "revise:run", f"{summary} Prints a diff.")
        added.set_defaults(action=name)
        added.add_argument(
            "place", metavar="FILE:L1:C1-L2:C2", help="or FILE:L1-L2, FILE:L, FILE:L:C or FILE"
        )
        added.add_argument("--write", action="store_true", help="change the file too")
        added.add_argument("--json", action="store_true", help="print all the alternatives")
        added.add_argument("--effort", choices=get_args(Effort), help="how widely to search")
        return added

    rewrite = revision("rewrite", "Write a selection again.")
    rewrite.add_argument("--instruction", "-i", help="what to change, such as 'use enumerate'")
    rewrite.add_argument("--strength", type=float, help="the share to mask, up to 1 (the default)")
    for added in (rewrite, revision("repair", "Mend what the context contradicts.")):
        added.add_argument("--pick", type=_count, metavar="N", help="take this alternative")
    fill = revision("fill", "Fill all the <FILL> markers together.")
    fill.add_argument("--at", type=_cursor, action="append", metavar="L:C", help="another hole")

    setup = command("setup", "setup:run", "Choose and download the model, or repair its files.")
    setup.add_argument("--yes", "-y", action="store_true", help="do not ask first")

    lsp = command("lsp", "services:lsp", "Run the language server on stdin and stdout.")
    lsp.add_argument(
        "--stdio", action="store_true", help="the only transport; some editors pass it"
    )

    serve = command("serve", "services:serve", "Run the engine as an HTTP service.")
    serve.add_argument("--host", default="127.0.0.1", help="other than loopback needs TLS")
    serve.add_argument("--port", type=_port, default=DEFAULT_PORT, help="default: %(default)s")
    serve.add_argument("--certificate", metavar="PEM", help="serve HTTPS with this certificate")
    serve.add_argument("--private-key", metavar="PEM", help="the certificate's private key")

    command("models", "models:run", "List the models.", False)
    command("stop", "services:stop", "Stop all of your engines and free their memory.", False)
    command("key", "services:key", "Print the key that other clients of the engine need.", False)
    command("doctor", "doctor:run", "Check the set-up, time a fill, and say what to fix.")

    train = command("train", "train:run", "Train an adapter on the code in some folders.")
    train.add_argument("folders", nargs="+", metavar="FOLDER")
    train.add_argument("--output", "-o", default="adapter.safetensors", help="default: %(default)s")
    train.add_argument("--minutes", type=_count, metavar="N", help="default: 15")
    train.add_argument("--steps", type=_count, metavar="N", help="end after N steps")
    train.add_argument("--seed", type=int, default=0, help="of the holes (default: 0)")

    calibrate = command(
        "calibrate", "calibrate:run", "Refit a model's thresholds on the code in some folders."
    )
    calibrate.add_argument("folders", nargs="+", metavar="FOLDER")
    calibrate.add_argument(
        "--output", "-o", metavar="FILE", help="calibrate a copy of the adapter, at this path"
    )
    for name, default, meaning in [
        ("--right", 80, "of the ghost text shown, at least this much is right"),
        ("--changed", 2, "of correct functions, repair changes at most this many"),
    ]:
        described = f"{meaning} (default: %(default)s)"
        calibrate.add_argument(
            name, type=_percent, default=default, metavar="PERCENT", help=described
        )
    calibrate.add_argument(
        "--sample", type=_count, default=450, metavar="N", help="holes (default: %(default)s)"
    )
    calibrate.add_argument(
        "--selections",
        type=int,
        default=150,
        metavar="N",
        help="functions for repair; 0 leaves it as it is (default: %(default)s)",
    )
    calibrate.add_argument(
        "--humaneval",
        metavar="FOLDER",
        help="fit the ranker on HumanEval's tuning split too, which executes generated code",
    )
    calibrate.add_argument("--effort", choices=get_args(Effort), help="how widely to search")
    calibrate.add_argument("--seed", type=int, default=0, help="of the sample (default: 0)")

    evaluate = command(
        "eval", "evaluate:run", "Measure quality. Most benchmarks execute generated code."
    )
    evaluate.add_argument(
        "folder",
        nargs="?",
        help="holds the HumanEval-*Infilling.jsonl.gz files or the code to measure on",
    )
    evaluate.add_argument("--benchmark", choices=BENCHMARKS, default=BENCHMARKS[0])
    evaluate.add_argument(
        "--split",
        choices=SPLITS,
        default=SPLITS[0],
        help="report (the default) leaves out the problems that Mezzo was tuned on",
    )
    evaluate.add_argument(
        "--lengths",
        nargs="+",
        choices=LENGTHS,
        default=LENGTHS,
        help="what the engine is told of a fill's length; by default, a row for each",
    )
    evaluate.add_argument(
        "--explicit", action="store_true", help="for holes: ask for whole fills, sure or not"
    )
    evaluate.add_argument("--sample", type=_count, default=200, metavar="N", help="default: 200")
    evaluate.add_argument("--seed", type=int, default=0, help="of the sample (default: 0)")
    evaluate.add_argument(
        "--contexts",
        nargs="+",
        choices=("frozen", "exact"),
        help="read the context once, or again in every pass; give both to compare them",
    )
    evaluate.add_argument(
        "--since",
        metavar="OLD",
        help="for typist and next-edit: the older version, as a folder or a git revision",
    )
    evaluate.add_argument(
        "--auto-closing",
        nargs="+",
        choices=("off", "on"),
        default=("off", "on"),
        help="for typist: whether the editor closes brackets; by default, a row for each",
    )
    evaluate.add_argument("--json", action="store_true", help="print each task's result too")
    _search_options(evaluate)
    return parser


def _search_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--effort", choices=get_args(Effort), help="how widely to search")
    parser.add_argument("--lines", choices=get_args(Lines), help="default: as the place calls for")
    parser.add_argument("--steps", type=int, metavar="N", help="unmask in at most N passes")
    parser.add_argument("--seconds", type=float, metavar="S", help="aim to answer in S seconds")


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("expected a whole number from 1")
    return int(text)


def _percent(text: str) -> int:
    number = text.removesuffix("%")
    if not number.isdecimal() or not 1 <= int(number) <= 99:
        raise argparse.ArgumentTypeError("expected a whole percentage from 1 to 99")
    return int(number)


def _cursor(text: str) -> tuple[int, int]:
    line, _, column = text.partition(":")
    return _count(line), _count(column)


def _port(text: str) -> int:
    if _count(text) > 65535:
        raise argparse.ArgumentTypeError("expected a port from 1 to 65535")
    return int(text)
