"""`mezzo eval --benchmark typist`, through a real server and the scripted engine."""

import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from harness import MEZZO, assert_refused, mezzo, wait_until
from lsprotocol import types

from diffusion.errors import MezzoError
from diffusion.evaluation.typist import Completion
from diffusion.service import registry
from diffusion.settings.settings import Settings
from mezzo import lsp_client, typist, versions

KEY = "-----BEGIN PRIVATE KEY-----\n" + "Ab1" * 21 + "\n-----END PRIVATE KEY-----\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return folder


def git(folder, *arguments):
    command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *map(str, arguments)]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def commit(folder, files):
    git(write(folder, files), "init")
    git(folder, "add", "--all")
    git(folder, "commit", "--message=old")
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def run(folder, since, *options):
    return mezzo("eval", folder, "--benchmark=typist", "--since", since, *options)


@pytest.fixture
def remote(script, tmp_path):
    """The benchmark shares no local engine, so the scripted one is given as a remote one."""
    settings = f'remote = "{script.record.url}"\nremoteKey = "{registry.key()}"\n'
    (tmp_path / "config.toml").write_text(settings + "manualOnly = true\n")
    return script


def test_lines_are_retyped_from_the_top_down(remote, tmp_path):
    project = commit(tmp_path / "project", {"a.py": "top = 1\nreplaced = 1\nend = 1\n"})
    write(project, {"a.py": "\ufefftop = 1\r\n🦊 = print(a)\r\nend = 1\r\nlater\r\n"})
    before = contents(project)
    remote.gives("print(")
    result = run(project, "HEAD", "--json", "--effort=low")
    assert result.returncode == 0, result.stderr
    output = json.loads(result.stdout)
    for each in output["results"][::2]:
        assert [step["written"] for step in each["steps"]] == [*"🦊 = ", "print(", "a", ")"]
        assert each["steps"][-1]["line"] == ["🦊 = print(a", ")"]
    for closing in ("off", "on"):
        row = output["rows"][f"python, closing {closing}"]
        assert (row["lines"], row["saved %"], row["per Tab"]) == (2, round(100 * 5 / 17, 1), 6)
    seen = {(each["prefix"], each["suffix"]) for each in remote.requests}
    assert {("top = 1\n", "\nend = 1\n"), ("top = 1\n🦊 = print(a", ")\nend = 1\n")} <= seen
    assert {(each["automatic"], each["effort"]) for each in remote.requests} == {(True, "low")}
    assert "later" not in str(seen) and contents(project) == before


def test_a_failed_request_is_no_silence_when_projects_are_pooled(remote, tmp_path):
    files = {"a/new/a.py": "explode = 1\n", "b/new/b.js": "xy\n", "a/old/c": "", "b/old/c": ""}
    remote.gives("xy")
    script = Path(__file__).parents[2] / "benchmarks" / "releases.py"
    command = [sys.executable, script, "run", write(tmp_path / "role", files), "--auto-closing=off"]
    result = subprocess.run(command, capture_output=True, encoding="utf-8")
    cells = result.stdout.splitlines()[-1].split()
    assert (cells[:5], cells[-1]) == (["all,", "closing", "off", "1", "50.0"], "1")
    assert result.returncode == 1 and "1 failed, and left out" in result.stderr
    assert "explode" not in result.stderr


def test_an_engine_that_cannot_be_reached_gives_no_scores(remote, tmp_path):
    remote.process.kill()
    files = {"new/a.py": "x = 1\n", "old/a.py": ""}
    assert_refused(run(write(tmp_path, files) / "new", tmp_path / "old"), remote.record.url)


def test_a_server_that_dies_fails_the_lines_that_are_left(remote, tmp_path):
    write(tmp_path, {"new/a.py": "a\nslow = 1\nb\n", "old/a.py": ""})
    command = [*MEZZO, "eval", "new", "--benchmark=typist", "--since=old", "--auto-closing=off"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, encoding="utf-8", **pipes) as process:
        wait_until(lambda: any("slow" in each["prefix"] for each in remote.requests))
        psutil.Process(process.pid).children()[0].kill()
        errors = process.communicate()[1]
    assert process.returncode == 1
    assert "2 failed, and left out of the scores: the language server ended" in errors


def test_the_engine_is_its_own_and_ends_with_it(tiny_folder, tmp_path):
    write(tmp_path, {"new/a.py": "xy\n", "old/a.py": ""})
    result = run(tmp_path / "new", tmp_path / "old", "--model", tiny_folder, "--auto-closing=on")
    assert result.returncode == 0, result.stderr
    assert not list((tmp_path / "state").glob("*"))
    commands = [each.info["cmdline"] or [] for each in psutil.process_iter(["cmdline"])]
    mine = [each for each in commands if str(tiny_folder) in " ".join(each)]
    assert not [each for each in mine if "diffusion.service" in each]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--benchmark=typist"], "give --since"),
        (["--benchmark=holes", "--since=HEAD"], "add --benchmark typist"),
        (["--benchmark=typist", "--since=HEAD", "--steps=0"], "without --steps"),
        (["--benchmark=typist", "--since=HEAD"], "no lines of code that were added"),
        (["--benchmark=typist", "--since=--all"], "check --since"),
    ],
)
def test_bad_options_are_refused(tmp_path, options, words):
    assert_refused(mezzo("eval", commit(tmp_path / "a", {"a.py": "x\n"}), *options), words)


@pytest.mark.parametrize("since", ["HEAD", "folder"])
def test_the_workspace_is_the_older_version_less_what_is_protected(tmp_path, since):
    hidden = {".env": "canary", "private/b.py": "canary", "key.py": KEY, "c.bin": "\0"}
    older = {"src/a.py": "old\n", "notes.md": "notes\n", **hidden}
    project = commit(tmp_path / "project", older)
    write(project, {"src/a.py": "new\n", "key.py": "clean\n", "private/b.py": "canary 2"})
    commit(project / "nested", {"d.py": "nested\n"})
    (project / "link.py").symlink_to(project / ".env")
    if since == "folder":
        since = str(write(project / "old", older | {"nested/d.py": ".\0"}))
    old, new = versions.read(str(project), since, Settings(exclude=("private/",)))
    assert new == {"src/a.py": "new\n", "notes.md": "notes\n"}
    with typist._scratch(old) as (workspace, _):
        copied = {workspace / "src/a.py": b"old\n", workspace / "notes.md": b"notes\n"}
        assert contents(workspace) == copied
    assert not workspace.exists()


def test_a_folder_inside_a_repository_is_compared_with_its_own_past(tmp_path):
    project = commit(tmp_path / "project", {"src/é a.py": "old\n", "b.py": "other\n"})
    write(project, {"src/é a.py": "new\n"})
    found = versions.read(str(project / "src"), "HEAD", Settings())
    assert found == ({"é a.py": "old\n"}, {"é a.py": "new\n"})


@pytest.mark.skipif(os.name == "nt", reason="the programs are shell commands")
def test_git_runs_no_program_that_the_repository_names(tmp_path):
    project = commit(tmp_path / "project", {"a.py": "x\n", ".gitattributes": "* filter=f diff=f"})
    git(project, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--filter=blob:none", "--no-checkout", project.as_uri(), "partial")
    program = f"touch {tmp_path / 'ran'}; false"
    git(tmp_path / "partial", "config", "remote.origin.uploadpack", program)
    for name in ("core.fsmonitor", "filter.f.smudge", "filter.f.clean", "diff.f.textconv"):
        git(project, "config", name, program)
    assert versions.read(str(write(project, {"a.py": "y\n"})), "HEAD", Settings())[0]["a.py"]
    with pytest.raises(MezzoError, match="fetch"):
        versions.read(str(tmp_path / "partial"), "HEAD", Settings())
    assert not (tmp_path / "ran").exists()


def test_a_snippet_is_unescaped_around_its_cursor_and_plain_text_is_not():
    cursor = types.Position(3, 4)
    span = types.Range(cursor, types.Position(3, 5))
    snippet = types.InlineCompletionItem(types.StringValue(r"\$0\\{$0\})"), range=span)
    assert lsp_client.completion(snippet, cursor) == Completion(4, 5, "$0\\{", "})")
    plain = types.InlineCompletionItem(r"\$0")
    assert lsp_client.completion(plain, cursor) == Completion(4, 4, r"\$0")
