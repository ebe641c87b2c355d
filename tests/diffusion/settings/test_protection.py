"""Protected files, by every route. A canary in their text must never reach the engine."""

import json
import os
import random
import re
import textwrap
from pathlib import Path, PurePath

import pytest
from harness import Buffer, assert_refused
from keys import BODY, FOOTER, HEADER, KEY, SECRETS, block
from processes import mezzo, write_settings

from diffusion.errors import MezzoError
from diffusion.settings import protection
from diffusion.settings.private_keys import find_private_key
from diffusion.settings.settings import Settings
from mezzo.corpus import gather
from mezzo.source import File


def reason(path, *roots, **settings):
    return Settings(**settings).policy([str(each) for each in roots]).path_reason(str(path))


def write(file, text="canary = 1\n"):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


ORDINARY = [
    *("environment.py", "credentials/provider.go", "key.py", "api.key.ts", "secrets_manager.py"),
    *("app.py.bak", "#app.py#", "copy.py", "old/app.py", "test_secrets/a.py", "config.toml", "~"),
]


@pytest.mark.parametrize("name", SECRETS + ORDINARY)
def test_which_names_are_secret(name):
    assert bool(reason(f"/project/{name}", "/project")) == (name in SECRETS)


def test_any_stack_of_backup_marks_keeps_a_secret():
    rng = random.Random(0)
    marks = ["{}.bak", "{}~", "{}.orig", ".{}.swp", "#{}#", "{} copy", "{}.OLD", "{}.2", "{} (1)"]
    reason = Settings().policy().path_reason
    for _ in range(2000):
        name, other = rng.choice([".netrc", "server.key", "id_rsa", "kubeconfig"]), "app.py"
        for mark in rng.choices(marks, k=rng.randint(1, 4)):
            name, other = mark.format(name), mark.format(other)
        assert reason(f"/p/{name}") and not reason(f"/p/{other}"), name


def test_no_secret_reaches_the_engine(script, editors, tmp_path):
    write_settings(
        tmp_path,
        remote=script.record.url,
        remoteKey=(tmp_path / "state" / "key").read_text(),
        secretFiles=["private/"],
    )
    editor = editors()
    for name in [*SECRETS, "private/a/b.py", "state/key", "config.toml", "config.toml~"]:
        buffer = editor.open("canary▮", name)
        assert buffer.fills() == [] and "notSecret" in buffer.status(), name
    for uri in [
        "untitled:/project/.env",
        "untitled:secrets.yaml",
        "git:/project/.ssh/keys/deploy?ref=HEAD",
        "vscode-remote://ssh-remote%2Bbox/home/me/%2Enetrc",
        "zipfile:///backup.zip::secrets/db.yaml",
    ]:
        assert editor.open_uri(uri).fills() == [], uri
    assert editor.open_uri("untitled:Untitled-1", language="dotenv").fills() == []
    assert editor.open_uri("untitled:Untitled-2", "a▮").fills() == ["x"]
    assert len(script.requests) == 1


@pytest.mark.parametrize(
    ("patterns", "name", "excluded"),
    [
        (["vendor/"], "a/vendor/b/c.go", True),
        (["vendor/"], "vendor", False),
        (["docs/**/*.md"], "docs/x/y.md", True),
        (["docs/**/*.md"], "a/docs/y.md", False),
        (["/build/"], "src/build/a.py", False),
        (["./build"], "build/a.py", True),
        (["/p/build"], "build/a.py", True),
        (["*.sql"], "DUMP.SQL.bak", True),
        (["caf\u00e9/"], "cafe\u0301/a.py", True),
        (["[!a-z]*.py"], "App.py", True),
        (["*.txt", "!docs/keep.txt"], "docs/keep.txt", False),
        (["*.txt", "!docs/keep.txt"], "docs/other.txt", True),
        (["*", "!p/"], "a.py", True),
        (["*a" * 30 + "*b"], "a" * 99, False),
        (["*a" * 30 + "*b"], "a" * 99 + "b", True),
        (["", "# a comment"], "a.py", False),
    ],
    ids=str,
)
def test_exclude_patterns(patterns, name, excluded):
    assert bool(reason(f"/p/{name}", "/p", exclude=tuple(patterns))) == excluded


def test_secret_files_match_all_that_the_end_of_a_path_does():
    rng, matched = random.Random(0), 0
    names = ["a", "B", "ab.c", "#a", "x y"]
    globs = [*names, "*", "**", "a*", "?", "[a-b]", "*.C", ".", "*b*?*", "*[a#]*a"]
    for _ in range(5000):
        path = "/" + "/".join(rng.choices(names, k=rng.randint(1, 4)))
        pattern = "/".join(rng.choices(globs, k=rng.randint(1, 3)))
        pattern = rng.choice(["{}", "{}", "/{}", "{}/"]).format(pattern)
        named = [part for part in PurePath(pattern).parts if part != "/"]
        if 0 < len(named) <= path.count("/") and PurePath(path.lower()).match(pattern.lower()):
            matched += 1
            assert reason(path, secret_files=(pattern,)), (path, pattern)
    assert matched > 500
    assert reason("/p/.env", secret_files=("!.env",))


@pytest.fixture
def project(tmp_path):
    write_settings(tmp_path, exclude=["src/private/"])
    write(tmp_path / "project" / "src" / "private" / "deep" / "a.py")
    write(tmp_path / "project" / "src" / "app.py", "a = 1\n")
    for link, target in {
        "alias": "project",
        "hidden": "project/src/private",
        "hop.py": "hidden/deep/a.py",
        "project/notes.py": "../hop.py",
        "project/src/private/out": "../../../elsewhere",
    }.items():
        (tmp_path / link).symlink_to(target)
    write(tmp_path / "elsewhere" / "b.py")
    return tmp_path / "project"


ROUTES = [
    *("project/src/private/deep/a.py", "alias/src/private/deep/a.py", "hidden/deep/a.py"),
    *("project/notes.py", "hidden/../private/deep/a.py", "alias/src/private/out/b.py"),
]


@pytest.mark.parametrize("root", ["project", "alias", "project/src", "hidden/deep", "elsewhere"])
def test_an_excluded_file_stays_so_under_any_root(script, editors, project, tmp_path, root):
    editor = editors(initialize=False)
    params = {"processId": None, "rootUri": (tmp_path / root).as_uri(), "capabilities": {}}
    editor.request("initialize", params)
    for name in ROUTES:
        buffer = editor.open("canary▮", name)
        assert buffer.fills() == [] and "src/private/" in buffer.status(), name
    assert editor.open("a▮", "alias/src/app.py").fills() == ["x"]
    assert len(script.requests) == 1


def test_commands_refuse_what_is_protected(script, project, tmp_path):
    for name in ROUTES:
        assert_refused(mezzo("infill", f"{name}:1:1", cwd=tmp_path), "exclude")
    for command in ("rewrite", "repair", "fill"):
        assert_refused(mezzo(command, "deep/a.py", cwd=tmp_path / "hidden"), "exclude")
    inside = project / "src" / "private" / "out"
    environment = {**os.environ, "PWD": str(inside)}
    assert_refused(mezzo("infill", "b.py:1:1", cwd=inside, env=environment), "exclude")
    for name in ("state/key", "config.toml", write(tmp_path / "c.py", "a\n" * 20000 + KEY)):
        assert_refused(mezzo("infill", f"{name}:1:1", cwd=tmp_path), "notSecret")
    assert mezzo("infill", "src/app.py:1:1", cwd=project).returncode == 0
    assert len(script.requests) == 1


def test_a_protected_file_is_not_even_opened(tmp_path, monkeypatch):
    monkeypatch.setattr(File, "read", lambda path: pytest.fail(f"{path} was read"))
    with pytest.raises(MezzoError, match="protected"):
        File.open(str(write(tmp_path / ".env")), Settings())


def test_the_corpus_leaves_out_what_is_protected(project, tmp_path):
    write(project / "src" / "fixture.py", f'KEY = """{KEY}"""')
    write(project / "src" / "secrets" / "b.py")
    settings = Settings(exclude=("src/private/",))
    for folder in (project, project / "src", tmp_path / "alias"):
        assert [each.path.name for each in gather([str(folder)], settings)] == ["app.py"]
    for folder in (tmp_path / "hidden" / "deep", project / "src" / "private" / "out"):
        with pytest.raises(MezzoError, match=r"protected.*src/private/"):
            gather([str(folder)], settings)


def test_a_pattern_holds_in_a_project_below_the_root(project, tmp_path):
    (project / ".git").mkdir()
    assert reason(project / "src/private/a.py", tmp_path, exclude=("src/private/",))
    assert not reason(project / "a.py", project, exclude=("/project/",))


def test_links_are_followed_afresh_and_every_name_counts(script, editors, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".ssh").symlink_to("dotfiles")
    (tmp_path / ".netrc").symlink_to("vault")
    link, editor = tmp_path / "current", editors()
    assert editor.open("canary▮", "dotfiles/config").fills() == []
    buffer = editor.open("a▮", "current")
    for target in ("app.py", ".env.prod", "app.py", ".netrc", "current"):
        link.unlink(missing_ok=True)
        link.symlink_to(target)
        assert buffer.fills() == (["x"] if target == "app.py" else []), target
    assert editor.open_uri(f"file://localhost{link}").fills() == []
    assert "canary" not in str(script.requests)


def test_the_status_says_how_to_exempt_one_file(script, editors, tmp_path):
    editor = editors()
    buffer = editor.open("a▮", "secrets.py")
    write_settings(tmp_path, notSecret=re.findall(r'add "(.+?)"', buffer.status()))
    assert buffer.fills() == ["x"]
    assert editor.open("canary▮", "other/secrets.py").fills() == []
    (tmp_path / "secrets.py").symlink_to(".env")
    assert buffer.fills() == []
    assert len(script.requests) == 1


@pytest.mark.parametrize("above", ["secrets", "private"])
def test_a_project_under_a_secret_folder_has_a_way_out(script, editors, tmp_path, above):
    project, editor = tmp_path / above / "project", editors()
    (project / ".git").mkdir(parents=True)
    write_settings(tmp_path, secretFiles=["private/"])
    buffer = editor.open("a▮", project / "app.py")
    assert buffer.fills() == [] and above in buffer.status()
    folder = re.findall(r'add "(.+?)"', buffer.status())[1]
    write_settings(tmp_path, secretFiles=["private/"], notSecret=[folder])
    assert buffer.fills() == ["x"]
    for name in (".env", "secrets/db.yaml", "private/a.py"):
        assert editor.open("canary▮", project / name).fills() == []
    assert len(script.requests) == 1


@pytest.mark.parametrize(
    "text",
    [
        *map(block, ["PRIVATE KEY", "EC PRIVATE KEY", "OPENSSH PRIVATE KEY"]),
        block(lines=["Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,0A1B", "", *BODY]),
        block("PGP PRIVATE KEY BLOCK", ["Comment: " + "a long one " * 15] * 3 + ["", *BODY]),
        block(lines=["c2hvcnQ="]),
        f"---- BEGIN SSH2 ENCRYPTED PRIVATE KEY ----\n{BODY[0]}",
        f"{HEADER}\n{BODY[0][:30]}",
        KEY.replace("\n", "\r\n"),
        KEY.replace("\n", "\r"),
        KEY.replace("\n", " "),
        KEY.replace("\n", ""),
        json.dumps({"key": KEY}).replace("/", "\\/"),
        textwrap.indent(KEY, "    # "),
        "".join(f'text.append("{line}\\n");\n' for line in KEY.splitlines()),
        f"PuTTY-User-Key-File-3: ssh-ed25519\nEncryption: none\nPublic-Lines: 1\n{BODY[0]}",
        f"Private-Lines: 1\r\n{BODY[0][:48]}\r\n",
        "AGE-SECRET-KEY-1" + "Q7" * 29,
    ],
    ids=lambda text: str(len(text)),
)
def test_private_keys(text):
    assert find_private_key(f"x = 1\n{text}") is not None


@pytest.mark.parametrize(
    "text",
    [
        f'if text.startswith("{HEADER}"):\n    return parsePkcs8PrivateKeyFromPemText(text)\n',
        f'BEGIN = "{HEADER}"\nEND = "{FOOTER}"\n',
        f'pem = f"{HEADER}\\n{{body}}\\n{FOOTER}"',
        f'pem = "{HEADER}\\n" + body + "\\n{FOOTER}"',
        f"# It starts with {HEADER}\nparsePrivateKeyFromPemText(text)\n",
        f'HEADER = "{HEADER}"\nSHA256 = "{"0a1b" * 16}"\n',
        'if line.startswith("Private-Lines: ") or "PuTTY-User-Key-File-2: " in line:',
        block(lines=["..."]),
        block(lines=["..."]) + block("CERTIFICATE"),
        block("PUBLIC KEY"),
        Path(protection.__file__).read_text(),
    ],
    ids=lambda text: str(len(text)),
)
def test_mentions_are_not_keys(text):
    assert find_private_key(text) is None


def open_notebook(editor, uri, *texts):
    cells = [Buffer(editor, f"cell:{uri[-7:]}-{n}", text) for n, text in enumerate(texts)]
    listed = [{"kind": 2, "document": cell.uri} for cell in cells]
    notebook = {"uri": uri, "notebookType": "jupyter-notebook", "version": 1, "cells": listed}
    items = [cell.item() for cell in cells]
    editor.notify(
        "notebookDocument/didOpen", {"notebookDocument": notebook, "cellTextDocuments": items}
    )
    return cells


def test_cells_follow_their_notebook_and_a_key_is_no_context(script, editors, project):
    editor = editors()
    (project / ".git").mkdir()
    for name in ("src/private/a.ipynb", "secrets/b.ipynb"):
        [cell] = open_notebook(editor, (project.parent / "alias" / name).as_uri(), "canary▮")
        assert cell.fills() == []
    uri = (project / "c.ipynb").as_uri()
    _, keyed, cell, last = open_notebook(editor, uri, "a▮", f"canary▮\n{KEY}", "b▮", "c▮")
    assert keyed.fills() == [] and last.fills() == ["x"]
    change = {"range": {"start": last.cursor, "end": last.cursor}, "text": f"anary\n{KEY}"}
    content = [{"document": {"uri": last.uri, "version": 2}, "changes": [change]}]
    editor.notify(
        "notebookDocument/didChange",
        {
            "notebookDocument": {"uri": uri, "version": 2},
            "change": {"cells": {"textContent": content}},
        },
    )
    assert last.fills() == [] and cell.fills() == ["x"]
    assert [(each["prefix"], each["suffix"]) for each in script.requests] == [
        ("a\n\nb\n\nc", ""),
        ("a\n\nb", ""),
    ]
