import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import huggingface_hub
import pytest
from harness import MEZZO, assert_refused, mezzo

from diffusion.models import checkpoint
from mezzo.source import File

EXAMPLE = Path(__file__).parents[1] / "examples" / "add_all.py"
PLACE = f"{EXAMPLE}:2:5"


def test_infill_prints_just_the_fill_and_uses_no_network(model_folder):
    program = (
        "import sys\n"
        "def refuse(event, _):\n"
        "    if event in ('socket.connect', 'socket.getaddrinfo'): print('network!')\n"
        "sys.addaudithook(refuse)\n"
        "from mezzo.cli import main\n"
        "main()"
    )
    command = [sys.executable, "-c", program, "infill", PLACE]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.stdout, result.stderr, result.returncode) == ("total = 0\n", "", 0)


def test_json_and_trace(model_folder):
    environment = {**os.environ, "FORCE_COLOR": "1", "TERM": "xterm"}
    environment.pop("NO_COLOR", None)
    arguments = ["--json", "--trace", "--length=4", f"--model={model_folder}"]
    result = mezzo("infill", PLACE, *arguments, env=environment)
    reply = json.loads(result.stdout)
    assert reply["model"] == str(model_folder)
    assert reply["candidates"] == [{"text": "total = 0", "score": 1, "adds_syntax_error": False}]
    assert reply["passes"] >= 2 and reply["seconds"] > 0
    assert "\x1b[32mtotal" in result.stderr
    plain = re.sub(r"\x1b\[[\d;?]*\w", "", result.stderr)
    assert re.search(r"pass  0  ░░░░\n.*total = 0\n", plain, re.DOTALL)


def test_infill_uses_a_running_engine_and_passes_its_options(script):
    script.gives(("total = 0", 0.6), ("total = 1", 0.4))
    assert mezzo("infill", PLACE).stdout == "total = 0\n"
    flags = ["--automatic", "--steps=3", "--temperature=0.5", "--seed=7", "--effort=high"]
    assert mezzo("infill", PLACE, *flags).stdout == "total =\n"
    sent = script.requests[-1]
    assert [sent[name] for name in ("steps", "temperature", "seed", "effort")] == [
        3,
        0.5,
        7,
        "high",
    ]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_columns_count_characters_however_the_file_is_saved(tmp_path, mark, ending):
    file = tmp_path / "my: ü.py"
    file.write_bytes((mark + "ж🦊\x0cab\ncd\n".replace("\n", ending)).encode())
    read = File.read(file)
    assert read.text[: read.offset(1, 5)] == "ж🦊\x0ca"
    assert read.text[read.offset(2, 2) :] == "d" + ending
    assert read.offset(3, 1) == len(read.text)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent.py:1:1"], ["absent.py", "No such file"]),
        ([".:1:1"], ["cannot read"]),
        (["a.py"], ["FILE:LINE:COL"]),
        (["a.py:3:1"], ["no line 3", "1 to 2"]),
        (["a.py:0:1"], ["no line 0"]),
        (["a.py:1:7"], ["no column 7", "1 to 6"]),
        (["a.bin:1:1"], ["binary", "UTF-8"]),
        (["latin.py:1:1"], ["UTF-8"]),
        ([".env:1:1"], ["secrets"]),
        (["a.py:1:1", "--steps=0"], ["--steps", ">= 1"]),
        (["a.py:1:1", "--length=9999"], ["--length", "256"]),
        (["a.py:1:1", "--temperature=nan"], ["--temperature"]),
        (["a.py:1:1", "--device=gpu"], ["--device"]),
        (["a.py:1:1", "--model=huge"], ["huge", "base, large"]),
        (["a.py:1:1", "--model=."], ["config.json"]),
    ],
)
def test_bad_input_gets_one_line(tmp_path, arguments, words):
    files = {"a.py": b"x = 1\n", "a.bin": b"ELF\0\1", "latin.py": b"caf\xe9", ".env": b"A=1"}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    assert_refused(mezzo("infill", *arguments, cwd=tmp_path), *words)


@pytest.mark.parametrize("name", ["model.safetensors", "tokenizer.json", "config.json"])
def test_a_truncated_or_missing_file_of_the_model_is_named(tiny_folder, tmp_path, name):
    folder = shutil.copytree(tiny_folder, tmp_path / "model")
    os.truncate(folder / name, (folder / name).stat().st_size // 2)
    assert_refused(mezzo("infill", PLACE, "--model", folder), name, "truncated", "copy it again")
    (folder / name).unlink()
    assert_refused(mezzo("infill", PLACE, "--model", folder), f"has no {name}")


def test_setup_asks_first_and_then_downloads_or_repairs(hub):
    refused = mezzo("setup", input="n\n")
    assert refused.returncode == 1 and "1586 MB" in refused.stderr and not hub.requests

    first_use = mezzo("infill", PLACE, "--steps=1")
    assert first_use.returncode == 0 and re.search(r"model.safetensors: 100%", first_use.stderr)
    hub.requests.clear()
    assert mezzo("setup").returncode == 0 and not hub.requests

    os.truncate(next(hub.cache.glob("*/snapshots/*/model.safetensors")), 1000)
    assert_refused(mezzo("infill", PLACE), "truncated", "`mezzo setup`")
    assert "is ready" in mezzo("setup", "--yes").stdout


def test_a_model_without_a_pinned_commit_is_found_where_the_hub_puts_it(tmp_path, monkeypatch):
    name, commit = checkpoint.resolve("diffucoder"), "0123456789" * 4
    repository = tmp_path / "models--apple--DiffuCoder-7B-Base"
    for file in (checkpoint.CONFIG, checkpoint.TOKENIZER, checkpoint.WEIGHTS, "../../refs/main"):
        path = (repository / "snapshots" / commit / file).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(commit)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    theirs = huggingface_hub.try_to_load_from_cache(name, checkpoint.CONFIG, tmp_path)
    assert str(checkpoint.locate(name) / checkpoint.CONFIG) == theirs


def test_no_network_and_no_weights_names_the_fix(hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    result = mezzo("infill", PLACE)
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert re.match(r"mezzo: could not download.*`mezzo setup`", result.stderr.splitlines()[-1])


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}


def import_all(package):
    walk = f"pkgutil.walk_packages({package}.__path__, '{package}.')"
    return imported_by("-c", f"import pkgutil, {package}\nfor m in {walk}: __import__(m.name)")


def test_the_layers_stay_apart():
    server, engine = import_all("lsp_server"), import_all("diffusion")
    assert "pygls" in server and "torch" not in server
    assert "torch" in engine and not engine & {"pygls", "lsprotocol", "lsp_server", "transformers"}
    assert "torch" not in imported_by(*MEZZO[1:], "--help")
