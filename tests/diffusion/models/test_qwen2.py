"""The Qwen2 families, on small checkpoints: no real weights of theirs are run here."""

from pathlib import Path

import pytest
import qwen
import tiny
import torch
from asking import credulous
from qwen import FILL, PREFIX, SUFFIX, Checkpoint

from diffusion.api import Request, Revision
from diffusion.engine import Engine
from diffusion.evaluation import checkup
from diffusion.runtime.kv_cache import ExactContext, FrozenContext
from diffusion.settings.settings import Settings, combine, read_user_file
from diffusion.text import edits
from diffusion.text.source import Source
from diffusion.training.run import Plan, Split
from diffusion.training.trainer import Trainer
from mezzo import setup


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
    assert max(vocabulary.encode(" ".join(qwen.CONTROLS[untrained.family]))) < qwen.WORDS
    assert not vocabulary.writable[qwen.WORDS :].any() and vocabulary.joins_line_feeds


@pytest.mark.parametrize("family", qwen.CONTROLS)
def test_a_trained_model_fills_its_hole(trained, family):
    engine = Engine.load(tiny.spec(trained[family]))
    assert engine.answer(Request(prefix=PREFIX, suffix=SUFFIX, language="python")).fill == FILL
    holed = FILL.replace("not", "<FILL>")
    [[edit]] = engine.answer(
        Revision(action="fill", prefix=PREFIX, selection=holed, suffix=SUFFIX)
    ).alternatives
    assert edit.text and holed[edit.start : edit.end] == "<FILL>"


def test_every_family_can_be_revised_and_trained(untrained, monkeypatch):
    # Random weights would mostly write broken characters.
    vocabulary = untrained.model.vocabulary
    plain = vocabulary.select(id_ for id_, piece in enumerate(vocabulary.pieces) if piece.isascii())
    monkeypatch.setattr(vocabulary, "writable", vocabulary.writable & plain)
    engine = Engine(credulous(untrained.model))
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
    sources = [Source(Path(f"{n}.py"), f"x = {n}\n" + PREFIX + FILL + SUFFIX) for n in range(3)]
    trainer = Trainer(tiny.spec(untrained.folder), sources, Split.of(sources), Plan(None, 6, 0))
    before = trainer.held_out_bound()
    while trainer.progress < 1:
        trainer.step()
    assert trainer.held_out_bound() < before


def test_setup_keeps_the_better_model_and_records_whether_frozen_agrees(
    trained, monkeypatch, capsys
):
    monkeypatch.setattr(checkup, "HOLES", {"python": [f"{PREFIX}«{FILL}»{SUFFIX}"]})
    monkeypatch.setattr(checkup, "LONG_HOLES", 1)
    good, other = (
        str(trained["dreamon"]),
        str(Checkpoint("dream", 0.2).save(trained["dream"] / "x")),
    )
    assert setup.upgrade(Settings(model=good), other, ask=False).model == good
    assert "model" not in read_user_file() and "stays as it was" in capsys.readouterr().out
    assert setup.upgrade(Settings(model=other), good, ask=False).model == good
    remembered = combine([read_user_file()])[0].spec()
    frozen = checkup.run(Engine.load(tiny.spec(good, frozen=True)))
    assert (remembered.model, remembered.frozen) == (good, frozen.right == 1)
