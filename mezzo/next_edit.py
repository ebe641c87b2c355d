"""`mezzo eval --benchmark next-edit`."""

from argparse import Namespace

from tqdm import tqdm

from diffusion.errors import MezzoError
from diffusion.evaluation import next_edits, planted_edits
from diffusion.evaluation.next_edits import Buffer, Result
from diffusion.next_edit.search import LARGEST_FILE
from diffusion.project.files import Entry, kind_of
from diffusion.settings.settings import Settings
from diffusion.text.syntax import has_grammar
from mezzo import engines, versions


def measure(arguments: Namespace, settings: Settings) -> tuple[dict[str, str], list[Result]]:
    """Replay every file that changed, and then plant `--sample` edits in the newer version."""
    if not arguments.since:
        raise MezzoError("next-edit needs an older version; give --since a folder or a revision")
    old, new = (
        {
            name: text
            for name, text in each.items()
            if has_grammar(name) and len(text) <= LARGEST_FILE
        }
        for each in versions.read(arguments.folder, arguments.since, settings)
    )
    if not (
        changed := [name for name in sorted(old.keys() & new.keys()) if old[name] != new[name]]
    ):
        raise MezzoError(f"no code has changed since {arguments.since}; give an older version")
    engine, entries = engines.load(settings.spec()), [Entry.of(*each) for each in old.items()]

    def buffer(name: str, text: str) -> Buffer:
        project = [each for each in entries if kind_of(each.name) == kind_of(name)]
        return Buffer(name, text.split("\n"), project, engine.answer)

    results: list[Result] = []
    for name in tqdm(changed, unit="file"):
        results += next_edits.replay(buffer(name, old[name]), new[name].split("\n"))
    for each in tqdm(planted_edits.plant(new, arguments.sample, arguments.seed), unit="edit"):
        results.append(planted_edits.follow(each, buffer(each.name, each.text)))
    return {"model": engine.model.name, "benchmark": "next-edit"}, results
