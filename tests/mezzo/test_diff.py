"""Printed diffs, in real `git apply` and `patch`."""

import random
import subprocess
from pathlib import Path

import pytest
from harness import program

from mezzo import diff


@pytest.fixture(autouse=True)
def in_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("seed", range(120))
def test_git_and_patch_take_every_diff(seed):
    rng = random.Random(seed)
    ends = rng.choice([[b"\n"], [b"\r\n"], [b"\n", b"\r\n"]])
    pieces = rng.choice([[b"x", b"x", b"x", b"y"], [b"", b"}", b"-- a", b"\\ b", b"@@", b"\x0c "]])

    def some(most):
        return [rng.choice(pieces) + rng.choice(ends) for _ in range(rng.randrange(most))]

    before = some(rng.choice([4, 40, 400]))
    after = [*before]
    for _ in range(rng.randint(1, 3)):
        at = rng.randint(0, len(after))
        after[at : at + rng.randrange(3)] = some(3)
    bom = rng.choice([b"", b"\xef\xbb\xbf"])
    old, new = (bom + b"".join(each) for each in (before, [*after, b"z\n"][: len(after) or 1]))
    old, new = (each.rstrip(b"\r\n") if rng.random() < 0.3 else each for each in (old, new))
    new += b"z" * (old == new)
    path = Path(rng.choice(["a.py", "my a.py", "src/a.py", "s c/é.py", 'a"\t\\.py', "a.py "]))
    path.parent.mkdir(exist_ok=True)
    printed = diff.unified(rng.choice([path, path.absolute()]), old, new)
    for command in ([program("git"), "apply"], [program("patch"), "-p0", "--fuzz=0"]):
        path.write_bytes(old)
        subprocess.run(command, input=printed, check=True, capture_output=True)
        assert path.read_bytes() == new


def test_a_diff_of_bare_cr_lines_is_shown_line_by_line():
    printed = diff.unified(Path("app.py"), b"a\rb\rc\r", b"a\rB\rc\r")
    assert printed.split(b"\n")[2:] == [b"@@ -1,3 +1,3 @@", b" a", b"-b", b"+B", b" c", b""]
