"""`mezzo eval`, its tasks, and the limits on the code that it runs."""

import gzip
import json
import random
import sys
from collections import Counter
from pathlib import Path

import psutil
import pytest
from asking import run_here
from harness import assert_refused, mezzo, wait_until

from diffusion.engine import Engine
from diffusion.errors import MezzoError
from diffusion.evaluation import bugs, execution, holes, humaneval
from diffusion.text.source import Source
from mezzo import engines, evaluate


def task(problem, expected):
    return {
        "task_id": f"SingleLineInfilling/HumanEval/{problem}/L0",
        "entry_point": "add_all",
        "prompt": "def add_all(items):\n",
        "suffix": "    for item in items:\n        total += item\n    return total\n",
        "canonical_solution": "    total = 0\n",
        "test": f"def check(candidate):\n    assert candidate([1, 2]) == {expected}\n",
    }


@pytest.fixture
def benchmark(tmp_path):
    lines = "\n".join(json.dumps(each) for each in (task(1, 3), task(2, 99), task(4, 3)))
    file = tmp_path / "HumanEval-SingleLineInfilling.jsonl.gz"
    file.write_bytes(gzip.compress(lines.encode()))
    return tmp_path


def test_eval_runs_the_fills_at_each_length(large_folder, benchmark):
    result = mezzo("eval", benchmark, "--json", "--effort=low", "--model=large")
    rows = json.loads(result.stdout)["rows"]
    assert list(rows) == ["unknown length", "oracle length", "fixed length"]
    assert [(row["tasks"], row["pass@1"]) for row in rows.values()][:2] == [(2, 50)] * 2
    assert "executes generated code" in result.stderr and "2/2" in result.stderr


def test_eval_cuts_holes_in_a_folder(tiny_folder, tmp_path, capsys):
    (tmp_path / "code").mkdir()
    (tmp_path / "code" / "a.lua").write_text("local value = compute(first, second)\n" * 9)
    arguments = ["--benchmark=holes", "--sample=4", "--model", tiny_folder]
    assert run_here("eval", tmp_path / "code", *arguments) == 0
    output, said = capsys.readouterr()
    rows = [line[:26].strip() for line in output.splitlines()[6:]]
    assert rows == [*holes.KINDS, ".lua", "all"]
    assert "executes" not in said


@pytest.mark.parametrize(
    "name", ["single-line", "repair", "rewrite", "fill", "holes", "instructions"]
)
@pytest.mark.parametrize("error", [MezzoError("out of memory"), KeyError("canary")])
def test_a_failed_request_is_neither_right_nor_wrong(
    tiny_engine, benchmark, monkeypatch, capsys, name, error
):
    def fail(*_):
        raise error

    whole = task(1, 3) | {
        "suffix": "",
        "canonical_solution": "    total = 0\n" + task(1, 3)["suffix"],
    }
    if name != "single-line":
        monkeypatch.setattr(humaneval, "load", lambda *_: [humaneval.Task(**whole)])
    (benchmark / "a.lua").write_text("local value = compute(first, second)\n" * 9)
    monkeypatch.setattr(engines, "load", lambda _: tiny_engine)
    monkeypatch.setattr(Engine, "run", fail)
    assert run_here("eval", benchmark, "--benchmark", name, "--json") == 1
    output, said = capsys.readouterr()
    rows = json.loads(output)["rows"].values()
    assert rows and all(row["failed"] and not row.get("tasks", row.get("holes")) for row in rows)
    assert all(row.get("pass@1", row.get("shown %")) is None for row in rows)
    assert "left out of the scores" in said and "canary" not in output + said


def test_a_failure_does_not_lower_the_score():
    right = {"passed": True, "seconds": 1.0}
    row = evaluate._summary([{"failure": "out of memory"}, right, right])
    assert (row["tasks"], row["pass@1"], row["failed"]) == (2, 100, 1)


def test_holes_are_cut_from_code_and_scored_by_their_start():
    text = '"""One.\nTwo words here.\n"""\n# a comment(here)\n' + "total = add(ж, 2)\n" * 40
    cuts = holes.cut([Source(Path("a.py"), text)], 24, 0)
    assert Counter(cut.kind for cut in cuts) == dict.fromkeys(holes.KINDS, 6)
    assert all(cut.prefix + cut.answer + cut.suffix == text for cut in cuts)
    assert all(cut.start >= text.index("total") and "\n" not in cut.answer for cut in cuts)
    offers = [("a + b", "a +"), ("a + b", "a + b"), ("a + b", "b"), ("a + b", "")]
    assert list(holes.score(offers).values()) == [4, 75, 66.7, 33.3, 3]


@pytest.mark.parametrize("kind", bugs.KINDS)
def test_a_planted_bug_is_one_token_that_the_tests_catch(kind):
    body = (
        "    total = 0\n    for item in items:\n        total += max(item, 0)\n    return total\n"
    )
    whole = humaneval.Task(**{**task(1, 3), "suffix": "", "canonical_solution": body})
    bug = bugs.plant(whole, kind, random.Random(0))
    assert whole.accepts(whole.answer) and not whole.accepts(bug.body)
    changed = set(bug.body.split("\n")) - set(body.split("\n"))
    assert changed == {bug.body[slice(*bug.line)]}
    assert "total".join(bugs.related_holes(whole, random.Random(0))) == whole.answer


def test_eval_samples_by_seed_within_a_split(benchmark):
    def problems(split, sample, seed):
        tasks = humaneval.load(benchmark, "single-line", split, sample, seed)
        return [each.problem for each in tasks]

    assert problems("tune", 9, 0) == [4]
    assert problems("all", 2, 3) == problems("all", 2, 3)
    assert {problems("report", 1, seed)[0] for seed in range(20)} == {1, 2}
    assert_refused(mezzo("eval", benchmark, "--benchmark=multi-line"), "does not exist")


@pytest.mark.parametrize(
    ("program", "passes"),
    [
        ("assert sorted('ba') == ['a', 'b']", True),
        ("assert False", False),
        ("exit_early = __import__('sys').exit(0)", False),
        ("while True: pass", False),
        ("hog = b'x' * 2**31; __import__('time').sleep(0.5)", False),
        ("input()", False),
    ],
)
def test_generated_code_runs_under_limits(program, passes):
    assert execution.passes(program, seconds=0.3 if "while" in program else 2) == passes


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit itself")
def test_generated_code_does_not_outlive_a_killed_evaluation():
    program = "from diffusion.evaluation.execution import passes; passes('while True: pass', 0.9)"
    parent = psutil.Popen([sys.executable, "-c", program])
    [child] = wait_until(parent.children)
    parent.kill()
    wait_until(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)
