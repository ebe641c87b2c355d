"""The time that the language server and the editors add to the model's.

    python benchmarks/keystrokes.py [--editors]

The engine is the real service with a script in place of the model. Over stdio, a keystroke is an
edit and an automatic request, timed until the reply. In an editor it is timed until the ghost text
shows, which needs nvim, code-server, chromium and mezzo on PATH.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from timing import SUPPORT, Stopwatch, harness, private_folder

from diffusion.service import registry

LINE = "value = compute(first, second)  # why\n"
FILES = {"50 lines": LINE * 25, "50,000 lines": LINE * 25_000}
HALVES = FILES | {"a 1 MB line": "f(a, b); " * 55_556, "the same with emoji": "f('🦊'); " * 45_455}
KEYSTROKES, EDITOR_KEYSTROKES = 200, 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--editors", action="store_true")
    arguments, timed = parser.parse_args(), Stopwatch()
    with private_folder() as folder:
        script = harness.Script(folder)
        subprocess.Popen([sys.executable, SUPPORT / "scripted_engine.py", folder])
        harness.wait_until(registry.running)
        over_stdio(timed, folder, script)
        if arguments.editors:
            in_editors(timed, folder, script)
    timed.print()


def over_stdio(timed: Stopwatch, folder: Path, script: harness.Script) -> None:
    for _ in range(5):
        with timed("from launch to the reply to initialize"):
            editor = harness.Editor(folder)
        editor.close()
    editor = harness.Editor(folder)
    for label, half in HALVES.items():
        buffer = editor.open(half + "▮" + half, "a.txt", "plaintext").ready()
        script.gives("a" * (KEYSTROKES + 1))
        buffer.fills(explicit=False)
        for letter, kind in [("a", "types along"), ("b", "departs")]:
            cursor = buffer.cursor
            for _ in range(KEYSTROKES):
                with timed(f"stdio, {label}, {kind}"):
                    buffer.change(cursor, cursor, letter)
                    cursor = {**cursor, "character": cursor["character"] + 1}
                    assert buffer.fills(explicit=False, at=cursor)
            buffer.before += letter * KEYSTROKES
    editor.close()


def in_editors(timed: Stopwatch, folder: Path, script: harness.Script) -> None:
    import drive_neovim
    import drive_vscode

    def depart(label: str, press: Callable[[str], None], seen: Callable[[], str]) -> None:
        for number in range(EDITOR_KEYSTROKES):
            time.sleep(0.3)
            script.gives(ghost := f"ghost{number}")
            with timed(label):
                press("-")
                while ghost not in seen():
                    time.sleep(0.002)

    path = f"vim.opt.runtimepath:append([[{drive_neovim.ROOT}]])"
    neovim = drive_neovim.Neovim(harness.program("nvim"), folder, path)
    for number, (label, half) in enumerate(FILES.items()):
        neovim.edit(f"{half}x ▮\n{half}", f"file{number}.py")
        neovim.status("ready")
        depart(f"Neovim, {label}", neovim.press, neovim.screen)
        neovim.saved()
    neovim.api.close()

    (folder / "project").mkdir()
    server, extensions = harness.program("code-server"), drive_vscode.install(folder / "vsix")
    with (
        drive_vscode.chromium() as browser,
        drive_vscode.window(server, browser, folder, extensions, {}) as code,
    ):
        for number, (label, half) in enumerate(FILES.items()):
            code.edit(f"{half}x ▮\n{half}", f"file{number}.py")
            code.says("SmolLM2-360M on")
            depart(f"VS Code, {label}", code.type, code.ghost_text)


if __name__ == "__main__":
    main()
