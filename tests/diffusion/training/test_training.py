"""The objective against exact sums, and `mezzo train` on a tiny model."""

import itertools
import math
import random
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import torch
from harness import ADD_ALL, MEZZO, assert_refused, mezzo, wait_until
from safetensors.torch import load_file, save_file

from diffusion.api import EngineSpec
from diffusion.errors import MezzoError
from diffusion.models import adapter
from diffusion.models.loading import load_model
from diffusion.runtime.kv_cache import ExactContext
from diffusion.settings.settings import Settings
from diffusion.text.source import Source
from diffusion.training import examples
from diffusion.training.lora import TrainableWeights
from diffusion.training.objective import corrupt
from diffusion.training.trainer import Plan, Trainer, split
from mezzo.corpus import gather

END = 9
LANGUAGE = {(0, 1, 1): 0.3, (1, 1, END): 0.25, (1, 0, 0): 0.2, (0, END, END): 0.15, (END,) * 3: 0.1}


def loss(word, masked, position, blur):
    """The cross-entropy of the true conditional, mixed with a share of noise."""
    fits = [w for w in LANGUAGE if all(w[i] == word[i] for i in range(3) if i not in masked)]
    chance = sum(LANGUAGE[w] for w in fits if w[position] == word[position])
    return -math.log((1 - blur) * chance / sum(map(LANGUAGE.get, fits)) + blur / 3)


def estimate(word, rates, blur):
    rng, count = random.Random(0), 12000
    draws = (corrupt(word, rates, END, rng) for _ in range(count))
    losses = (w * loss(word, masked, i, blur) for masked, each in draws for i, w in each.items())
    return sum(losses) / count


def integral(word, rates, blur):
    """Sum over every pattern of masks, and over time with the schedule's weight."""
    total, slices = 0, 2000
    for size in (1, 2, 3):
        for masked in itertools.combinations(range(3), size):
            shown = [i for i in range(3) if i not in masked]
            unknown = [i for i in masked if not any(word[j] == END and j < i for j in shown)]
            weighted = sum(rates[i] * loss(word, masked, i, blur) for i in unknown)
            for step in range(slices):
                # With t = u ** 4, the weight's dt / t is 4 du / u.
                u = (step + 0.5) / slices
                chances = [u ** (4 * rate) for rate in rates]
                pattern = math.prod(p if i in masked else 1 - p for i, p in enumerate(chances))
                total += pattern * weighted * 4 / u / slices
    return total


@pytest.mark.parametrize("rates", [(1, 1, 1), (1, 0.65, 0.42)])
@pytest.mark.parametrize("word", LANGUAGE)
def test_the_loss_is_the_bound_and_is_tight_for_true_conditionals(word, rates):
    assert estimate(word, rates, 0) == pytest.approx(-math.log(LANGUAGE[word]), rel=0.04)
    assert estimate(word, rates, 0.4) == pytest.approx(integral(word, rates, 0.4), rel=0.04)


@pytest.mark.parametrize("text", ["x\n", ADD_ALL * 30, 'print("ж🦊", e\u0301)\n\t\tf(x)\n' * 50])
def test_examples_hide_their_targets_and_only_open_holes_end(tiny_engine, text):
    model, rng = tiny_engine.model, random.Random(0)
    mask, spare = model.conventions.mask, model.conventions.spare
    hidden = set()
    for _ in range(100):
        example = examples.draw(model, [Source(Path("a.py"), text)], rng)
        assert example.rows and len(example.ids) < 2 * examples.PASSAGE_TOKENS
        pairs = zip(example.rows, example.targets, strict=True)
        hidden |= {(example.ids[row], target == spare) for row, target in pairs}
    assert hidden == {(mask, False), (spare, False), (spare, True)}


def test_training_lowers_the_bound_and_says_that_it_is_one(tiny_adapter, tiny_folder):
    before, after = map(float, re.findall(r"\d+\.\d{3}\b", tiny_adapter.report)[:2])
    assert "bound" in tiny_adapter.report and after < before - 0.2
    notes = adapter.notes(tiny_adapter.file)
    assert (notes["version"], notes["base"], notes["steps"]) == ("1", str(tiny_folder), "30")
    assert list(tiny_adapter.file.parent.iterdir()) == [tiny_adapter.file]


def test_merged_weights_predict_as_those_in_training_did(tiny_adapter, tiny_folder, tiny_engine):
    spec = EngineSpec(str(tiny_folder), "cpu", "float32", str(tiny_adapter.file))
    merged, apart = load_model(spec)[0], load_model(spec, TrainableWeights)[0]
    canvases = [[None, None, merged.conventions.spare], [None]]
    ours, theirs, bare = (
        ExactContext(model, [5, 6], [7])(canvases) for model in (merged, apart, tiny_engine.model)
    )
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=0)
    assert (ours - bare)[:, :50000].abs().max() > 0.1
    assert ours.exp().sum(-1).tolist() == pytest.approx([1, 1, 1], abs=1e-3)
    assert (ours[:, merged.conventions.spare] > -100).tolist() == [True, True, False]


def test_an_interrupted_run_ends_as_an_unbroken_one(tiny_adapter, code_folder, tmp_path):
    output, log = tmp_path / "again.safetensors", tmp_path / "log"
    arguments = ["train", code_folder, *tiny_adapter.arguments, output]
    with log.open("w") as stream:
        process = subprocess.Popen([*MEZZO, *map(str, arguments)], stderr=stream)
    wait_until(lambda: "step " in log.read_text())
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130 and "resume" in log.read_text() and not output.exists()
    assert re.search(r"Resuming at step [1-9]", mezzo(*arguments).stderr)
    torch.testing.assert_close(load_file(output), load_file(tiny_adapter.file), atol=2e-3, rtol=0)
    assert_refused(mezzo(*arguments), "exists")


def test_an_adapter_follows_its_weights_and_refuses_others(tiny_adapter, tiny_folder, tmp_path):
    moved = shutil.copytree(tiny_folder, tmp_path / "moved")
    spec = EngineSpec(str(moved), "cpu", "float32", str(tiny_adapter.file))
    assert load_model(spec)[0].adapter == "tiny.safetensors"
    file = moved / "model.safetensors"
    save_file({name: 2 * tensor for name, tensor in load_file(file).items()}, file)
    with pytest.raises(MezzoError, match=f"adapts {tiny_folder}, and .*moved has other weights"):
        load_model(spec)


def test_a_bad_adapter_is_named(tiny_adapter, tiny_folder, tmp_path):
    whole = tiny_adapter.file.read_bytes()
    for content, words in [
        (whole[:-9], "damaged"),
        (whole.replace(b'"version":"1"', b'"version":"2"'), "later Mezzo"),
        ((tiny_folder / "model.safetensors").read_bytes(), "not an adapter"),
    ]:
        (tmp_path / "bad").write_bytes(content)
        with pytest.raises(MezzoError, match=words):
            load_model(EngineSpec(str(tiny_folder), adapter=str(tmp_path / "bad")))


@pytest.mark.parametrize("repository", [True, False])
def test_secret_and_ignored_files_are_never_read(tmp_path, repository):
    project = tmp_path / "project"
    kept = ["a.py", "lib/b ü.js", "lib/keep.gen.py"]
    left = ["build/c.py", "lib/d.gen.py", "secrets.py", ".env.py", "private/e.py", "notes.txt"]
    for name in kept + left:
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_bytes(b"\xef\xbb\xbfx = 1\r\n")
    (project / ".gitignore").write_text("build/\n")
    (project / "lib" / ".gitignore").write_text("*.gen.py\n!keep.gen.py\n")
    (project / "latin.py").write_bytes(b"x = '\xe9'\n")
    (tmp_path / "outside.py").write_text("x = 1\n")
    (project / "link.py").symlink_to(tmp_path / "outside.py")
    if repository:
        subprocess.run(["git", "init", "-q", project], check=True)
    sources = gather([str(project)], Settings(exclude=("private/",)))
    assert [(str(each.path.relative_to(project)), each.text) for each in sources] == [
        (name, "x = 1\n") for name in kept
    ]


def test_no_copy_of_a_held_out_file_is_trained_on(tiny_folder):
    sources = [Source(Path(f"{n}.py"), f"x = {n % 20}\n") for n in range(60)]
    trained, held_out = ({each.text for each in part} for part in split(sources))
    assert (len(trained), len(held_out), trained & held_out) == (18, 2, set())
    with pytest.raises(MezzoError, match="one file is too little"):
        Trainer(EngineSpec(str(tiny_folder)), sources[:1], Plan(1, 1, 0))
