"""`mezzo rewrite`, `repair` and `fill`."""

import json
import os
import subprocess

import pytest
from fork_server import Fork
from harness import MEZZO, assert_refused, wait_until
from process_fixtures import NEW
from processes import mezzo


def test_the_diff_applies_and_write_gives_the_same_bytes(script, file):
    script.revises(NEW)
    before = file.read_bytes()
    with open("change.diff", "wb") as printed:
        place = f"{file.name}:11:15-12:13"
        assert Fork([*MEZZO, "repair", place], stdout=printed).wait() == 0
    assert file.read_bytes() == before
    subprocess.run(["git", "apply", "-p0", "change.diff"], check=True)
    assert file.read_bytes() == before.replace(b"+", b"*")

    file.write_bytes(before)
    file.chmod(0o751)
    os.symlink(file.name, "link.py")
    assert mezzo("rewrite", "link.py:11:15-12:13", "--write").returncode == 0
    assert file.read_bytes() == before.replace(b"+", b"*")
    assert file.stat().st_mode & 0o777 == 0o751 and os.path.islink("link.py")


def test_write_keeps_the_original_unless_a_doubtful_change_is_picked(script, file):
    script.revises("    return a", "    return 2", preferred=False)
    before = file.read_bytes()
    result = mezzo("rewrite", f"{file}:12", "--write")
    assert (file.read_bytes(), result.stdout) == (before, "") and "not sure" in result.stderr
    assert json.loads(mezzo("rewrite", f"{file}:12", "--json").stdout)["texts"][1] == "    return 2"
    assert_refused(mezzo("rewrite", f"{file}:12", "--write", "--pick=3"), "no alternative 3")
    mezzo("rewrite", f"{file}:12", "--write", "--pick=2")
    assert file.read_bytes() == before[:-1] + b"2"


def test_a_file_that_changes_meanwhile_is_not_overwritten(script, file):
    script.revises("y")
    file.write_text("slow\nx\n")
    command = [*MEZZO, "repair", f"{file}:2", "--write"]
    process = Fork(command, stderr=subprocess.PIPE)
    wait_until(lambda: script.requests)
    file.write_text("mine\n")
    script.release()
    assert b"changed meanwhile" in process.stderr.read()
    assert file.read_text() == "mine\n" and not list(file.parent.glob(".mezzo*"))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["repair", "my app.py:12-11"], "ends before it starts"),
        (["repair", "my app.py:99"], "no line 99"),
        (["rewrite", "my app.py:12", "--strength=0"], "bad --strength"),
        (["fill", "my app.py"], "write <FILL>"),
        (["fill", "my app.py:12", "--at=1:1"], "outside the selection"),
    ],
)
def test_bad_commands(file, arguments, words):
    assert_refused(mezzo(*arguments), words)
