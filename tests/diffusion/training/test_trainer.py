"""`mezzo train` on a tiny model."""

import io
import json
import re
import signal
import subprocess
from contextlib import redirect_stdout
from types import SimpleNamespace

import pytest
import tiny
import torch
from asking import run_here
from harness import MEZZO, assert_refused, mezzo, wait_until
from safetensors.torch import load_file

from diffusion.api import EngineSpec
from diffusion.models import adapter_notes
from diffusion.models.loading import load_model
from diffusion.runtime.kv_cache import ExactContext
from diffusion.training.lora import TrainableWeights


@pytest.fixture(scope="module")
def run(tiny_folder, code_folder, tmp_path_factory):
    file = tmp_path_factory.mktemp("trained") / "tiny.safetensors"
    arguments = ["--model", tiny_folder, "--precision=float32", "--steps=30", "--output"]
    with redirect_stdout(io.StringIO()) as report:
        assert run_here("train", code_folder, *arguments, file) == 0
    return SimpleNamespace(file=file, report=report.getvalue(), arguments=arguments)


def test_training_lowers_the_bound_and_says_that_it_is_one(run, tiny_folder):
    before, after = map(float, re.findall(r"\d+\.\d{3}\b", run.report)[:2])
    assert "bound" in run.report and after < before - 0.2
    notes = adapter_notes.notes(run.file)
    assert (notes["version"], notes["base"], notes["steps"]) == ("1", str(tiny_folder), "30")
    folder = run.file.with_name("tiny.safetensors.run")
    assert set(run.file.parent.iterdir()) == {run.file, folder}
    log = [json.loads(line) for line in (folder / "log.jsonl").read_text().splitlines()]
    assert [each["step"] for each in log] == [*range(31), 30]
    assert round(log[-1]["held_out_bound"], 3) == after


def test_merged_weights_predict_as_those_in_training_did(run, tiny_folder, tiny_engine):
    spec = EngineSpec(str(tiny_folder), "cpu", "float32", str(run.file))
    merged, apart = load_model(spec)[0], load_model(spec, TrainableWeights)[0]
    canvases = [[None, None, merged.conventions.open_mask], [None]]
    ours, theirs, bare = (
        ExactContext(model, [5, 6], [7])(canvases) for model in (merged, apart, tiny_engine.model)
    )
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=0)
    assert (ours - bare)[:, : tiny.WORDS].abs().max() > 0.1
    assert ours.exp().sum(-1).tolist() == pytest.approx([1, 1, 1], abs=1e-3)
    assert (ours[:, merged.conventions.end_token] > -100).tolist() == [True, True, False]


@pytest.mark.slow
def test_an_interrupted_run_ends_as_an_unbroken_one(run, code_folder, tmp_path):
    output, log = tmp_path / "again.safetensors", tmp_path / "log"
    arguments = ["train", code_folder, *run.arguments, output]
    with log.open("w") as stream:
        process = subprocess.Popen([*MEZZO, *map(str, arguments)], stderr=stream)
    wait_until(lambda: "step " in log.read_text())
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130 and "resume" in log.read_text() and not output.exists()
    # The run's folder knows how long it was to be.
    arguments.remove("--steps=30")
    assert re.search(r"Resuming at step [1-9]", mezzo(*arguments).stderr)
    torch.testing.assert_close(load_file(output), load_file(run.file), atol=2e-3, rtol=0)
    assert_refused(mezzo(*arguments), "exists")
