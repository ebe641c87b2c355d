"""The passages that are trained on, and the files that they come from."""

import random
import subprocess
from pathlib import Path

import pytest
from harness import ADD_ALL

from diffusion.api import EngineSpec
from diffusion.errors import MezzoError
from diffusion.settings.settings import Settings
from diffusion.text.source import Source
from diffusion.training import masked
from diffusion.training.run import Plan, Split
from diffusion.training.trainer import Trainer
from mezzo.corpus import gather


@pytest.mark.parametrize("text", ["x\n", ADD_ALL * 30, 'print("ж🦊", e\u0301)\n\t\tf(x)\n' * 50])
def test_examples_hide_their_targets_and_only_open_holes_end(tiny_engine, text):
    model, rng = tiny_engine.model, random.Random(0)
    mask, open_mask = model.conventions.mask, model.conventions.open_mask
    hidden = set()
    for _ in range(100):
        example = masked.draw(model, [Source(Path("a.py"), text)], rng)
        assert example.rows and len(example.ids) < 2 * masked.PASSAGE_TOKENS
        pairs = zip(example.rows, example.targets, strict=True)
        hidden |= {(example.ids[row], target == open_mask) for row, target in pairs}
    assert hidden == {(mask, False), (open_mask, False), (open_mask, True)}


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
    trained, held_out = ({each.text for each in part} for part in Split.of(sources).apply(sources))
    assert (len(trained | held_out), trained & held_out) == (20, set()) and 2 <= len(held_out) <= 6
    with pytest.raises(MezzoError, match="one file is too little"):
        Trainer(EngineSpec(str(tiny_folder)), sources[:1], Split.of(sources[:1]), Plan(1, 1, 0))
