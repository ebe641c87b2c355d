"""A checkpoint that cannot be used is refused, with the cause."""

import json
import shutil

import pytest
import tiny
from qwen import Checkpoint

from diffusion.errors import MezzoError
from diffusion.models import checkpoint
from diffusion.models.loading import load_model


def test_a_causal_or_unknown_checkpoint_is_refused(tmp_path):
    folder = Checkpoint("dream").save(tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())

    def load(architecture, **options):
        (folder / "config.json").write_text(json.dumps({**config, "architectures": [architecture]}))
        return load_model(tiny.spec(folder, **options))[0]

    assert load("Qwen2ForCausalLM", family="dream").conventions.opening
    for architecture, family, words in [
        ("GPT2LMHeadModel", "auto", "is a GPT2LMHeadModel"),
        ("Qwen2ForCausalLM", "auto", "state it with --family"),
        ("DreamModel", "dcoder", "has no <M>"),
        ("DreamModel", "dreamon", "no expand_token_id"),
    ]:
        with pytest.raises(MezzoError, match=words):
            load(architecture, family=family)
    (folder / "added_tokens.json").unlink()
    with pytest.raises(MezzoError, match="left-to-right"):
        load("Qwen2ForCausalLM")
    shard = sorted(folder.glob("model-*"))[-1]
    shard.unlink()
    with pytest.raises(MezzoError, match=f"has no {shard.name}"):
        load("DreamModel")


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("config.json", {"architectures": []}),
        ("config.json", {"norm_eps": None}),
        ("config.json", {"hidden_size": "32"}),
        ("config.json", {"hidden_size": 64}),
        ("config.json", {"num_attention_heads": 0}),
        ("config.json", {"num_attention_heads": 5}),
        ("config.json", {"local_rope_theta": None}),
        ("config.json", {"layer_types": ["full_attention"] * 3, "rope_parameters": {}}),
        ("config.json", {"vocab_size": 100}),
        ("tokenizer.json", {"added_tokens": []}),
        ("tokenizer.json", {"added_tokens": [{"id": 1}]}),
        ("tokenizer.json", {"model": {}}),
        ("tokenizer.json", {"pre_tokenizer": 7}),
    ],
)
def test_a_file_that_parses_and_is_wrong_is_named(tiny_folder, tmp_path, name, change):
    file = shutil.copytree(tiny_folder, tmp_path / "model") / name
    file.write_text(json.dumps(json.loads(file.read_bytes()) | change))
    with pytest.raises(checkpoint.DamagedError, match=name):
        load_model(tiny.spec(file.parent))


@pytest.mark.parametrize("kind", [KeyError, TypeError, ValueError, AttributeError])
def test_our_own_mistake_is_not_blamed_on_a_file(tiny_folder, monkeypatch, kind):
    def mistaken(*_):
        raise kind

    for target in (
        "modernbert.ModernBert",
        "modernbert.conventions",
        "checkpoint_files.Vocabulary",
    ):
        with monkeypatch.context() as patch, pytest.raises(kind):
            patch.setattr(f"diffusion.models.{target}", mistaken)
            load_model(tiny.spec(tiny_folder))
