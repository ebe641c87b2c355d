"""`mezzo eval --benchmark typist`: retyping a project's new lines through the language server."""

import asyncio
import tempfile
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import AbstractAsyncContextManager, contextmanager
from pathlib import Path

from tqdm import tqdm

from diffusion.errors import MezzoError
from diffusion.evaluation import added_lines, typist_scores
from diffusion.evaluation.added_lines import AddedLine
from diffusion.evaluation.typist import Line, Typist
from diffusion.evaluation.typist_scores import Result
from diffusion.service import registry
from diffusion.settings.settings import Settings
from mezzo import engines, lsp_client, options, versions

_NOT_FOR_EDITORS = ("lines", "steps", "seconds", "contexts", "explicit")


def measure(arguments: Namespace, settings: Settings) -> tuple[dict[str, str], list[Result]]:
    """Return a heading, and a result for each line under each setting of auto-closing."""
    if not arguments.since:
        raise MezzoError("the typist needs an older version; give --since a folder or a revision")
    for name in _NOT_FOR_EDITORS:
        if (value := getattr(arguments, name)) is not None and value is not False:
            raise MezzoError(f"the typist asks as an editor does, without --{name}; leave it out")
    old, new = versions.read(arguments.folder, arguments.since, settings)
    found = [each for each in added_lines.find(old, new) if settings.allows(each.language)]
    if not found:
        raise MezzoError(
            f"{arguments.folder} has no lines of code that were added since {arguments.since}, "
            "in files that are neither ignored nor protected; give an older version"
        )
    lines = added_lines.sample(found, arguments.sample, arguments.seed)
    if not settings.remote:
        engines.fetch(settings.spec().model)
    results = []
    for closing in dict.fromkeys(arguments.auto_closing):
        # A server or an engine that had met a line before would be quicker on it, or even know it.
        with _scratch(old) as (workspace, state):
            starting = lsp_client.start(workspace, state, *_launch(arguments, settings))
            engine, typed = asyncio.run(_run(starting, workspace, lines, closing))
        results += typed
    adapter = {} if settings.remote else {"adapter": settings.adapter}
    return {"model": engine, **adapter, "benchmark": "typist", "effort": settings.effort}, results


@contextmanager
def _scratch(old: versions.Version) -> Iterator[tuple[Path, Path]]:
    """Make a copy of the older version, and a state folder for an engine that no editor shares."""
    with tempfile.TemporaryDirectory(prefix="mezzo-typist-") as folder:
        workspace, state = Path(folder, "project"), Path(folder, "state")
        workspace.mkdir()
        for name, text in old.items():
            (workspace / name).parent.mkdir(parents=True, exist_ok=True)
            (workspace / name).write_bytes(text.encode())
        try:
            yield workspace, state
        finally:
            for record in filter(None, map(registry.read, state.glob("*.json"))):
                registry.stop(record)


def _launch(arguments: Namespace, settings: Settings) -> tuple[list[str], dict[str, object]]:
    """Return the server's flags and launch options. It reads the user's settings itself."""
    given = options.flags(arguments)
    flags = [f"--{name}={given[name]}" for name in sorted(given.keys() - {"effort", "remote"})]
    return flags, {"effort": settings.effort, "enabled": True, "manualOnly": False}


async def _run(
    starting: AbstractAsyncContextManager[lsp_client.Editor],
    workspace: Path,
    lines: Sequence[AddedLine],
    closing: str,
) -> tuple[str, list[Result]]:
    async with starting as editor:
        engine = await _warm_up(editor, lines[0].language)
        with tqdm(lines, desc=f"auto-closing {closing}", unit="line") as progress:
            return engine, [await _retype(editor, workspace, each, closing) for each in progress]


async def _warm_up(editor: lsp_client.Editor, language: str) -> str:
    """Keep the engine's start out of the first line's time, and return the engine's name."""
    editor.open("untitled:warm-up", language, "", Line("x"), "")
    await editor.settle()
    engine = await editor.ready()
    await editor.suggest(Line("x"))
    return engine


async def _retype(
    editor: lsp_client.Editor, workspace: Path, added: AddedLine, closing: str
) -> Result:
    typist, failure = Typist(added, closing == "on"), ""
    uri = (workspace / added.name).as_uri()
    try:
        editor.open(uri, added.language, added.above, typist.line, added.below)
        await editor.settle()
        while not typist.done:
            typist.respond(*await editor.suggest(typist.line))
    except MezzoError as error:
        failure = str(error)
    return typist_scores.result(added, closing, typist.steps, failure)
