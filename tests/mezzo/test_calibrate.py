"""The command runs in this process, as starting another would take most of the time."""

import gzip
import json
import shutil
import sys
from types import SimpleNamespace

import pytest
from huggingface_hub import constants
from msgspec import structs

from diffusion.api import EngineSpec
from diffusion.decoding.decoder import Hypothesis
from diffusion.engine import Engine
from diffusion.evaluation.names import HUMANEVAL
from diffusion.evaluation.recording import Choice, GhostText, Ranking, Recorder, Repairs
from diffusion.models import adapter_notes
from diffusion.models.calibration import BORROWED, SUFFIX, read_calibration, write_calibration
from diffusion.settings.paths import user_file
from mezzo import cli, train


@pytest.fixture
def command(monkeypatch, capsys, tiny_folder, code_folder):
    """Return a function that runs a command, and gives its status or its error, and its output."""

    def run(name, *flags, folder=code_folder, model=tiny_folder):
        arguments = [name, folder, "--model", model, "--precision=float32", "--device=cpu", *flags]
        monkeypatch.setattr(sys, "argv", ["mezzo", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        return stopped.value.code, capsys.readouterr().out

    return run


@pytest.fixture
def own(tiny_adapter, tmp_path):
    (tmp_path / "own").mkdir()
    return shutil.copy(tiny_adapter.file, tmp_path / "own" / "own.safetensors")


@pytest.fixture
def calibrate(command, monkeypatch):
    """Calibrate a model that is always right, and too unsure of it for the borrowed calibration."""

    def ghost_text(recorder, cut):
        seen.add(cut.source.path.name)
        features = {}
        for each in read_calibration(BORROWED).decoders.values():
            features |= dict.fromkeys(each.weights, 0)
        fills = [Hypothesis(text, features) for text in ("abc", "xyz")]
        return GhostText(fills, "abc", lambda *_: [("abc", -1.0)], str)

    seen = set()
    monkeypatch.setattr(Recorder, "ghost_text", ghost_text)
    monkeypatch.setattr(Recorder, "ranking", lambda *_: Ranking([], frozenset()))
    monkeypatch.setattr(Recorder, "repairs", lambda *_: Repairs(Choice([], []), []))
    # A coarser grid keeps these tests quick.
    monkeypatch.setattr("diffusion.evaluation.fitting.PROBABILITIES", (0.35, 0.9))

    def run(*flags, **places):
        status, output = command("calibrate", "--sample=60", "--selections=30", *flags, **places)
        return SimpleNamespace(status=status, output=output, seen=seen)

    return run


def loaded(model, adapter="auto"):
    return Engine.load(EngineSpec(str(model), "cpu", "float32", str(adapter))).model.calibration


def files(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_it_writes_beside_the_adapter_once_and_reads_nothing_protected(calibrate, own, tiny_folder):
    user_file().write_text('exclude = ["part1.py"]')
    result = calibrate("--adapter", own)
    assert result.status == 0 and "20 shown, 100% of them right" in result.output
    assert "part2.py" in result.seen and "part1.py" not in result.seen
    new, old = loaded(tiny_folder, own), read_calibration(BORROWED)
    assert new.decoders["beam search"].thresholds.lowest == 0.35
    assert (new.repair, new.decoders["dreamon"]) == (old.repair, old.decoders["dreamon"])
    written = own.with_suffix(SUFFIX).stat()
    assert "nothing was written" in calibrate("--adapter", own).output
    assert own.with_suffix(SUFFIX).stat().st_ino == written.st_ino


def test_a_folder_without_an_adapter_is_written_unless_it_is_in_the_cache(
    calibrate, tiny_folder, tmp_path, monkeypatch
):
    folder = shutil.copytree(tiny_folder, tmp_path / "models" / "tiny")
    with monkeypatch.context() as patch:
        patch.setattr(constants, "HF_HUB_CACHE", str(folder.parent))
        assert "hub's cache; give --output" in calibrate(model=folder).status
    assert files(folder) == files(tiny_folder)
    assert calibrate(model=folder).status == 0
    assert loaded(folder).decoders["length search"].quorum == 0.35


def test_a_model_without_an_adapter_gets_an_empty_one(calibrate, tiny_folder, tmp_path):
    assert calibrate("--output", tmp_path / "a.safetensors").status == 0
    spec = EngineSpec(str(tiny_folder), "cpu", "float32", str(tmp_path / "a.safetensors"))
    model = Engine.load(spec).model
    assert model.end_predictor is None
    assert model.calibration.decoders["length search"].quorum == 0.35


def test_a_shipped_adapter_is_copied_unless_a_flag_names_it(
    calibrate, own, tiny_folder, tmp_path, monkeypatch
):
    monkeypatch.setattr(adapter_notes, "SHIPPED", own.parent)
    shipped, copy = files(own.parent), tmp_path / "copy.safetensors"
    assert "ships with Mezzo" in calibrate("--adapter=auto").status
    assert str(copy) in calibrate("--output", copy).output
    assert copy.read_bytes() == own.read_bytes()
    assert loaded(tiny_folder, copy) != read_calibration(BORROWED)
    assert "exists" in calibrate("--output", copy).status
    user_file().write_text(f"adapter = '{own}'")
    assert "ships with Mezzo" in calibrate().status
    assert files(own.parent) == shipped
    assert calibrate("--adapter", own).status == 0 and own.with_suffix(SUFFIX).exists()


@pytest.mark.parametrize("copied", [False, True])
def test_an_interruption_while_writing_loses_nothing(calibrate, own, monkeypatch, copied):
    def interrupt(_):
        raise KeyboardInterrupt

    shutil.copy(BORROWED, own.with_suffix(SUFFIX))
    before = files(own.parent)
    monkeypatch.setattr("os.fsync", interrupt)
    flags = ["--output", own.with_name("copy.safetensors")] if copied else []
    assert calibrate("--adapter", own, *flags).status == 130
    assert files(own.parent) == before


def test_what_cannot_work_is_refused_before_any_recording(calibrate, own, tmp_path):
    (tmp_path / "code").mkdir()
    for lines, reason in [(20, "it has 20 holes"), (90, "or --selections 0")]:
        for name in ("a.py", "copy.py"):
            (tmp_path / "code" / name).write_text("total = sum(items)\n" * lines)
        assert reason in calibrate(folder=tmp_path / "code").status
    assert "at least 60" in calibrate("--sample=59").status
    assert "at least 30" in calibrate("--selections=-1").status
    assert calibrate("--right=0.8").status == 2
    assert "in .safetensors" in calibrate("--output", tmp_path / "a.json").status
    result = calibrate("--adapter", own, "--output", tmp_path / "missing" / "a.safetensors")
    assert "cannot write in" in result.status and not result.seen


def test_humaneval_gives_only_its_tuning_problems(calibrate, own, tmp_path, monkeypatch):
    texts = dict.fromkeys(["entry_point", "prompt", "suffix", "test"], "")
    tasks = [
        {"task_id": f"Set/HumanEval/{number}/0", "canonical_solution": "a\nb\n", **texts}
        for number in range(9)
    ]
    for name in HUMANEVAL.values():
        content = gzip.compress("\n".join(map(json.dumps, tasks)).encode())
        (tmp_path / f"HumanEval-{name}.jsonl.gz").write_bytes(content)

    def ranking(recorder, task):
        problems.add(task.problem)
        return Ranking([], frozenset())

    problems = set()
    monkeypatch.setattr(Recorder, "humaneval_ranking", ranking)
    assert calibrate("--adapter", own, "--humaneval", tmp_path).status == 0
    assert problems == {0, 4, 8}


def test_training_hands_on_a_calibration_even_across_an_interruption(command, own, monkeypatch):
    def stop_at_once(trainer, folder):
        trainer.suspend(folder.checkpoint)
        return next(finished)

    finished = iter([True, False, True])
    monkeypatch.setattr(train, "_train", stop_at_once)
    monkeypatch.setattr("diffusion.training.trainer.HELD_OUT_STEPS", 1)
    first, second = own.with_name("first.safetensors"), own.with_name("second.safetensors")
    assert command("train", "--adapter", own, "-o", first)[0] == 0
    assert not first.with_suffix(SUFFIX).exists()

    borrowed = read_calibration(BORROWED)
    fitted = structs.replace(borrowed, repair=structs.replace(borrowed.repair, shown=0.77))
    write_calibration(own.with_suffix(SUFFIX), fitted)
    write_calibration(second.with_suffix(SUFFIX), borrowed)
    assert f"{SUFFIX} exists" in command("train", "--adapter", own, "-o", second)[0]
    second.with_suffix(SUFFIX).unlink()
    assert command("train", "--adapter", own, "-o", second)[0] == 130
    assert command("train", "-o", second)[0] == 0
    assert read_calibration(second.with_suffix(SUFFIX)) == fitted
