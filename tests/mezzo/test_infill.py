"""`mezzo infill`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import assert_refused
from processes import mezzo

EXAMPLE = Path(__file__).parents[2] / "examples" / "add_all.py"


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
    assert_refused(mezzo("infill", *arguments, cwd=tmp_path, torch=True), *words)


@pytest.mark.parametrize("name", ["model.safetensors", "tokenizer.json", "config.json"])
def test_a_truncated_or_missing_file_of_the_model_is_named(tiny_folder, tmp_path, name):
    folder = shutil.copytree(tiny_folder, tmp_path / "model")
    os.truncate(folder / name, (folder / name).stat().st_size // 2)
    assert_refused(
        mezzo("infill", PLACE, "--model", folder, torch=True), name, "truncated", "copy it again"
    )
    (folder / name).unlink()
    assert_refused(mezzo("infill", PLACE, "--model", folder, torch=True), f"has no {name}")
