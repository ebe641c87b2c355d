import json
from dataclasses import replace

import pytest

from diffusion.api import Request
from diffusion.decoding.sampler import Policy
from diffusion.errors import MezzoError
from diffusion.models.calibration import BORROWED, FEATURES, read_calibration, write_calibration
from diffusion.models.model import Resizing
from diffusion.runtime.runtime import Runtime
from diffusion.tasks.pipeline import Pipeline

THRESHOLDS = {"wrong": 2, "reading": 1, "lowest": 0.5}


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda decoders: decoders.update(beam={"weights": {}}), "no decoder 'beam'"),
        (lambda decoders: decoders["dreamon"]["weights"].update(length=1), "no feature 'length'"),
        (lambda decoders: decoders["dreamon"]["weights"].update(stub=1e308), "<= 1000"),
        (lambda decoders: decoders["dreamon"].update({"a\nb": 1}), "unknown field"),
        (lambda decoders: decoders["length search"].update(thresholds=THRESHOLDS), "a quorum"),
    ],
)
def test_a_faulty_file_is_refused_in_one_line(tmp_path, spoil, reason):
    content, file = json.loads(BORROWED.read_text()), tmp_path / "a.calibration.json"
    spoil(content["decoders"])
    file.write_text(json.dumps(content))
    with pytest.raises(MezzoError, match=reason) as refusal:
        read_calibration(file)
    assert str(file) in str(refusal.value) and "\n" not in str(refusal.value)


def test_a_written_file_is_read_back_even_as_windows_saves_it(tmp_path):
    file, calibration = tmp_path / "a.calibration.json", read_calibration(BORROWED)
    calibration.decoders["dreamon"].weights["stub"] = -2.5
    write_calibration(file, calibration)
    file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert read_calibration(file) == calibration != read_calibration(BORROWED)


def test_the_listed_features_are_those_that_each_decoder_gives(tiny_engine, tiny_open_engine):
    bare = tiny_engine.model
    resizing = replace(bare, conventions=replace(bare.conventions, resizing=Resizing(590, 591)))
    found = {}
    for model in (bare, resizing, tiny_open_engine.model):
        pipeline = Pipeline(Runtime(model), Request(prefix="total = ", suffix="\n", effort="low"))
        list(pipeline.decode(Policy(steps=2)))
        first, *_ = pipeline.with_features(pipeline.decoder.hypotheses(), False)
        found[pipeline.decoder.name] = set(first.features)
    assert found == {name: set(FEATURES[name]) for name in FEATURES if "causal" not in name}
