"""Running generated code under limits. This contains accidents; it is not a security boundary."""

import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from diffusion.errors import MezzoError

SECONDS = 5.0
MEMORY_BYTES = 2**30

# Linux enforces the limits itself, even if the parent is killed.
# Elsewhere the parent's polling is all there is.
_RUNNER = """
import runpy, sys
if sys.platform == "linux":
    import resource
    resource.setrlimit(resource.RLIMIT_AS, (int(sys.argv[1]),) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (int(sys.argv[2]),) * 2)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)
runpy.run_path("program.py")
open("finished", "w").close()
"""
_OTHERS = {
    "javascript": ("program.cjs", '\n;require("fs").writeFileSync("finished", "")', ["node"]),
    "lua": ("program.lua", '\nio.open("finished", "w"):close()', ["nvim", "--clean", "-l"]),
}


def passes(program: str, seconds: float = SECONDS, language: str = "python") -> bool:
    """Tell whether a program runs to its end, so that an early `exit(0)` does not count."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        name, ending, command = _way_to_run(language, seconds)
        Path(folder, name).write_text(program + ending, encoding="utf-8")
        child = psutil.Popen(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        deadline = time.monotonic() + seconds
        try:
            with suppress(psutil.Error):
                while child.poll() is None and time.monotonic() < deadline:
                    if child.memory_info().rss > MEMORY_BYTES:
                        break
                    time.sleep(0.005)
        finally:
            with suppress(psutil.Error):
                for process in [*child.children(recursive=True), child]:
                    process.kill()
            child.wait()
        return Path(folder, "finished").exists()


def _way_to_run(language: str, seconds: float) -> tuple[str, str, list[str]]:
    """Return the program's file name, what is added to it, and the command that runs it."""
    if language == "python":
        limits = str(MEMORY_BYTES), str(int(seconds) + 1)
        return "program.py", "", [sys.executable, "-I", "-S", "-c", _RUNNER, *limits]
    name, ending, command = _OTHERS[language]
    if not shutil.which(command[0]):
        raise MezzoError(f"{language} is run with {command[0]}, which is not on the PATH")
    return name, ending, [*command, name]
