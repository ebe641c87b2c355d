"""The Qwen2 families, on small checkpoints: no real weights of theirs are run here."""

import json
import random
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from harness import assert_refused, mezzo
from qwen import CONTROLS, FILL, PREFIX, SUFFIX, WORDS, Checkpoint
from torch.utils._python_dispatch import TorchDispatchMode

from diffusion.api import EngineSpec, Request, Revision
from diffusion.decoding.dreamon import DreamOnCanvas
from diffusion.engine import Engine
from diffusion.errors import MezzoError
from diffusion.evaluation import checkup
from diffusion.models import catalogue, checkpoint
from diffusion.models.loading import load_model
from diffusion.models.model import Resizing
from diffusion.runtime.cuda_graphs import CudaGraphs
from diffusion.runtime.kv_cache import ExactContext, FrozenContext
from diffusion.settings.settings import Settings, combine, read_user_file
from diffusion.tasks import repair
from diffusion.text import edits
from diffusion.text.source import Source
from diffusion.training.trainer import Plan, Trainer
from mezzo import setup


def spec(folder, **options):
    return EngineSpec(str(folder), **{"device": "cpu", "precision": "float32", **options})


@pytest.fixture(scope="module", params=CONTROLS)
def untrained(request, tmp_path_factory):
    checkpoint = Checkpoint(request.param, spread=0.2)
    checkpoint.folder = checkpoint.save(tmp_path_factory.mktemp(request.param))
    checkpoint.model = load_model(spec(checkpoint.folder))[0]
    return checkpoint


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return {
        family: Checkpoint(family).learn_the_fill().save(tmp_path_factory.mktemp(family))
        for family in CONTROLS
    }


def test_logits_are_transformers_under_a_full_mask_read_one_row_early(untrained):
    prefix, suffix, canvas = [*range(5, 40)], [*range(50, 70)], [None, 9, None, None]
    ids = [*untrained.opening, *prefix, *(each or untrained.mask for each in canvas), *suffix]
    ids += untrained.closing
    with torch.no_grad():
        reference = untrained.predict([ids])[0][torch.tensor(ids[1:]) == untrained.mask]
    for kind in (ExactContext, FrozenContext):
        ours = kind(untrained.model, prefix, suffix, canvas)([canvas, [None]])[:3]
        torch.testing.assert_close(ours, reference.log_softmax(-1), atol=1e-3, rtol=0)
    assert not untrained.model.frozen
    assert ExactContext(untrained.model, [], [])([[None]]).isfinite().all()


def test_the_tokenizer_is_qwens_and_no_control_is_read_or_written(untrained):
    vocabulary = untrained.model.vocabulary
    text = "def f(x):\n\n    it's 1234 + ж🦊!  \r\n\treturn\n"
    assert vocabulary.encode(text) == untrained.encode(text)
    assert max(vocabulary.encode(" ".join(CONTROLS[untrained.family]))) < WORDS
    assert not vocabulary.writable[WORDS:].any() and vocabulary.joins_line_feeds


@pytest.mark.parametrize("seed", range(4))
def test_the_static_pass_is_the_packed_one(untrained, tiny_engine, seed):
    rng = random.Random(seed)
    for model in (untrained.model, tiny_engine.model):
        static = replace(model)
        static.__dict__["static"] = CudaGraphs(static)
        sides = [[rng.choices(range(2, WORDS), k=rng.randrange(200)) for _ in "ab"] for _ in "ab"]
        pairs = [[FrozenContext(m, *each, [None] * 6) for m in (model, static)] for each in sides]
        for packed, fixed in [*pairs, *pairs]:
            sizes = [rng.randrange(30) for _ in range(rng.randint(1, 4))]
            canvases = [[None, *rng.choices([None, 5, 6], k=size)] for size in sizes]
            torch.testing.assert_close(fixed(canvases), packed(canvases), atol=1e-3, rtol=0)
        assert static.static._step.cache_info().misses


def test_the_static_pass_does_nothing_that_a_graph_could_not_capture(untrained):
    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, arguments=(), options=None):
            seen.add(operation.overloadpacket.__name__)
            return operation(*arguments, **options or {})

    model, seen = replace(untrained.model), set()
    model.__dict__["static"] = static = CudaGraphs(model)
    FrozenContext(model, [5, 6], [7], [None])([[None] * 2])
    inputs = torch.zeros(17, 4, dtype=torch.long)
    with torch.inference_mode(), Watch():
        static._run(inputs, 256)
    assert "where" in seen
    assert not seen & {"item", "_local_scalar_dense", "is_nonzero", "nonzero", "lift_fresh"}


@pytest.mark.parametrize(("precision", "distance"), [("int8", 0.05), ("int4", 0.45)])
def test_a_gpus_quantised_weights_stay_close(untrained, monkeypatch, precision, distance):
    monkeypatch.setattr("diffusion.models.hardware._is_packable", lambda _: False)
    model = load_model(spec(untrained.folder, precision=precision))[0]
    exact, rough = (
        ExactContext(m, range(5, 40), [7])([[None] * 9]) for m in (untrained.model, model)
    )
    assert 0 < (exact.exp() - rough.exp()).abs().sum(-1).mean() / 2 < distance


@pytest.mark.parametrize("family", CONTROLS)
def test_a_trained_model_fills_its_hole(trained, family):
    engine = Engine.load(spec(trained[family]))
    assert engine.answer(Request(prefix=PREFIX, suffix=SUFFIX, language="python")).fill == FILL
    holed = FILL.replace("not", "<FILL>")
    [[edit]] = engine.answer(
        Revision(action="fill", prefix=PREFIX, selection=holed, suffix=SUFFIX)
    ).alternatives
    assert edit.text and holed[edit.start : edit.end] == "<FILL>"


def test_dreamon_expands_and_deletes(trained):
    engine = Engine.load(spec(trained["dreamon"]))
    sizes = []
    for step in engine.steps(Request(prefix=PREFIX, suffix=SUFFIX, automatic=True)):
        sizes += [len(step[0].slots)] if isinstance(step, list) else []
    assert step.fill == FILL
    assert sizes[0] < sizes[-1] < max(sizes)


def test_a_delete_takes_the_masks_to_its_right_and_leaves_the_tokens():
    canvas = DreamOnCanvas([0, None, 91, 5, 92, None, 6, 91], hole=None, resizing=Resizing(91, 92))
    canvas.resize()
    assert canvas.slots == [0, None, None, None, 5, 6]


def test_every_family_can_be_revised_and_trained(untrained, monkeypatch):
    # Random weights are sure of nothing, and would mostly write broken characters.
    monkeypatch.setattr(repair, "SURE", -99)
    vocabulary = untrained.model.vocabulary
    plain = vocabulary.select(id_ for id_, piece in enumerate(vocabulary.pieces) if piece.isascii())
    monkeypatch.setattr(vocabulary, "writable", vocabulary.writable & plain)
    engine = Engine(untrained.model)
    for action, strength in [("repair", 1), ("rewrite", 0.5)]:
        asked = Revision(
            action=action,
            prefix="",
            selection="y = 1",
            suffix="",
            strength=strength,
            language="plaintext",
        )
        found = [edits.apply("y = 1", made) for made in engine.answer(asked).alternatives]
        assert found and "y = 1" not in found
    sources = [Source(Path("a.py"), f"x = {n}\n" + PREFIX + FILL + SUFFIX) for n in range(3)]
    trainer = Trainer(spec(untrained.folder), sources, Plan(1e9, 25, 0))
    before = trainer.held_out_bound()
    while trainer.progress < 1:
        trainer.step()
    assert trainer.held_out_bound() < before


def test_a_causal_or_unknown_checkpoint_is_refused(trained, tmp_path):
    folder = shutil.copytree(trained["dream"], tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())

    def load(architecture, **options):
        (folder / "config.json").write_text(json.dumps({**config, "architectures": [architecture]}))
        return load_model(spec(folder, **options))[0]

    assert load("Qwen2ForCausalLM", family="dream").conventions.opening
    for architecture, family, words in [
        ("LlamaForCausalLM", "auto", "is a LlamaForCausalLM"),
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
        ("config.json", {"rope_parameters": {}}),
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
        load_model(spec(file.parent))


@pytest.mark.parametrize("kind", [KeyError, TypeError, ValueError, AttributeError])
def test_our_own_mistake_is_not_blamed_on_a_file(tiny_folder, monkeypatch, kind):
    def mistaken(*_):
        raise kind

    for target in ("modernbert.ModernBert", "modernbert.conventions", "files.Vocabulary"):
        with monkeypatch.context() as patch, pytest.raises(kind):
            patch.setattr(f"diffusion.models.loading.{target}", mistaken)
            load_model(spec(tiny_folder))


@pytest.mark.parametrize(
    ("card", "name", "kind"),
    [
        (None, "large", None),
        (2, "large", None),
        (6.4, "dcoder", "half"),
        (8.5, "dreamon", "int4"),
        (12.8, "dreamon", "int8"),
        (17.1, "dreamon", "int8"),
        (25.7, "dreamon", "half"),
    ],
)
def test_the_model_for_a_card(card, name, kind):
    model = catalogue.HUB_MODELS[catalogue.recommended(card)]
    assert model.short_name == name
    assert not kind or catalogue.precision_for_card(model.parameters, card) == kind


def test_setup_keeps_the_better_model_and_records_whether_frozen_agrees(
    trained, monkeypatch, capsys
):
    monkeypatch.setattr(checkup, "HOLES", {"python": [f"{PREFIX}«{FILL}»{SUFFIX}"]})
    good, other = (
        str(trained["dreamon"]),
        str(Checkpoint("dream", 0.2).save(trained["dream"] / "x")),
    )
    assert setup.upgrade(Settings(model=good), other, ask=False).model == good
    assert "model" not in read_user_file() and "stays as it was" in capsys.readouterr().out
    assert setup.upgrade(Settings(model=other), good, ask=False).model == good
    remembered = combine([read_user_file()])[0].spec()
    frozen = checkup.run(Engine.load(spec(good, frozen=True)))
    assert (remembered.model, remembered.frozen) == (good, frozen.right == 1)


def test_a_sharded_model_without_tokenizer_json_downloads_and_fills(hub, trained, tmp_path):
    hub.folder = trained["dreamon"]
    assert "15200 MB" in mezzo("setup", "--model=dreamon", input="n\n").stderr and not hub.requests
    (tmp_path / "a.py").write_text(PREFIX + SUFFIX)
    assert mezzo("infill", f"{tmp_path / 'a.py'}:2:1", "--model=dreamon").stdout == FILL + "\n"
    assert_refused(mezzo("infill", f"{tmp_path / 'a.py'}:2:1", "--model=gpt"), "dreamon")


def test_models_says_which_have_been_run():
    rows = {line.split()[0]: line.split()[-1] for line in mezzo("models").stdout.splitlines()[1:7]}
    assert [name for name, run in rows.items() if run == "yes"] == ["base", "large"]
    assert len(rows) == len(catalogue.HUB_MODELS)
