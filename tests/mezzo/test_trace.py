"""`mezzo infill --trace`."""

import json
import os
import re
import shutil
from pathlib import Path

from harness import call
from processes import free_port, mezzo, record_of, serve_by_hand

EXAMPLE = Path(__file__).parents[2] / "examples" / "add_all.py"


PLACE = f"{EXAMPLE}:2:5"


def test_json_and_trace(model_folder, tmp_path):
    alone = shutil.copy(EXAMPLE, tmp_path)
    environment = {**os.environ, "FORCE_COLOR": "1", "TERM": "xterm"}
    environment.pop("NO_COLOR", None)
    arguments = ["--json", "--trace", "--length=5", f"--model={model_folder}"]
    result = mezzo("infill", f"{alone}:2:5", *arguments, env=environment)
    reply = json.loads(result.stdout)
    assert reply["model"] == str(model_folder)
    assert reply["candidates"] == [{"text": "total = 0", "score": 1, "adds_syntax_error": False}]
    assert reply["passes"] >= 2 and reply["seconds"] > 0
    assert re.search(r"\x1b\[3\dm ?total", result.stderr)
    plain = re.sub(r"\x1b\[[\d;?]*\w", "", result.stderr)
    assert re.search(r"pass  0  ░░░░░\n.*total = 0\n", plain, re.DOTALL)


def test_a_running_engine_is_traced_as_one_that_the_command_loads(tiny):
    arguments = ["infill", PLACE, "--trace", "--length=4"]
    alone = mezzo(*arguments, torch=True)
    record = record_of(serve_by_hand("--port", free_port()))
    served = mezzo(*arguments)
    assert call(record.url, "/mezzo/status")[1]["requests"] == 1
    assert (served.returncode, served.stdout, served.stderr) == (0, alone.stdout, alone.stderr)
    assert re.search(r"pass  0  ░░░░\n  pass  1  .*entropy in nats", served.stderr, re.DOTALL)
