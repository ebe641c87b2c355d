"""`mezzo setup`, and downloads on first use."""

import os
import re
from pathlib import Path

import huggingface_hub.constants
from harness import assert_refused
from processes import mezzo

from diffusion.models import checkpoint

EXAMPLE = Path(__file__).parents[2] / "examples" / "add_all.py"


PLACE = f"{EXAMPLE}:2:5"


def test_setup_asks_first_and_then_downloads_or_repairs(hub):
    refused = mezzo("setup", input="n\n", torch=True)
    assert refused.returncode == 1 and "726 MB" in refused.stderr and not hub.requests

    first_use = mezzo("infill", PLACE, "--steps=1", torch=True)
    assert first_use.returncode == 0 and re.search(r"model.safetensors: 100%", first_use.stderr)
    hub.requests.clear()
    assert mezzo("setup", torch=True).returncode == 0 and not hub.requests

    os.truncate(next(hub.cache.glob("*/snapshots/*/model.safetensors")), 1000)
    assert_refused(mezzo("infill", PLACE, torch=True), "truncated", "`mezzo setup`")
    assert "is ready" in mezzo("setup", "--yes", torch=True).stdout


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
