"""Where a model's calibration is looked for, and what comes of a damaged one."""

import json
import shutil
from types import SimpleNamespace

import msgspec
import pytest
import tiny
from asking import PROSE, request

from diffusion.engine import Engine
from diffusion.errors import MezzoError
from diffusion.models.calibration import BORROWED, read_calibration
from diffusion.models.loading import load_model


def calibration(change=None):
    content = json.loads(BORROWED.read_bytes())
    if change:
        change(content)
    return json.dumps(content).encode()


def with_gain(gain):
    return calibration(lambda content: content["repair"]["weights"].update(typo=gain))


@pytest.fixture
def files(tiny_folder, tiny_adapter, tmp_path):
    folder = shutil.copytree(tiny_folder, tmp_path / "model")
    file = shutil.copy(tiny_adapter.file, tmp_path / "my.project.safetensors")
    return SimpleNamespace(
        bare=tiny.spec(folder),
        adapted=tiny.spec(folder, adapter=str(file)),
        in_folder=folder / "mezzo.calibration.json",
        beside_adapter=tmp_path / "my.project.calibration.json",
    )


def loaded(spec):
    return load_model(spec)[0].calibration


def test_a_model_without_a_calibration_borrows_the_shipped_one(files):
    for each in (files.bare, files.adapted):
        found = msgspec.to_builtins(loaded(each))
        del found["decoders"]["causal beam search"]
        assert not any(each.pop("guide") for each in found["decoders"].values())
        assert found == json.loads(BORROWED.read_bytes())


def test_a_decoder_that_a_file_lacks_is_borrowed(files):
    files.in_folder.write_bytes(calibration(lambda content: content["decoders"].pop("dreamon")))
    assert loaded(files.bare).decoders["dreamon"] == loaded(files.adapted).decoders["dreamon"]


def test_a_file_in_the_models_folder_is_for_the_bare_model_only(files):
    files.in_folder.write_bytes(with_gain(41))
    assert loaded(files.bare).repair.weights["typo"] == 41
    assert loaded(files.adapted) == read_calibration(BORROWED)


def test_a_file_beside_an_adapter_is_for_that_adapter_only(files):
    files.beside_adapter.write_bytes(with_gain(42))
    assert loaded(files.adapted).repair.weights["typo"] == 42
    assert loaded(files.bare) == read_calibration(BORROWED)


def test_a_file_as_windows_saves_it_is_read(files):
    files.in_folder.write_bytes(b"\xef\xbb\xbf" + with_gain(43).replace(b", ", b",\r\n"))
    assert loaded(files.bare).repair.weights["typo"] == 43


def test_the_files_weights_rank_the_fills(files):
    def first(weight):
        weights = {"log length": weight}
        files.in_folder.write_bytes(
            calibration(
                lambda content: content["decoders"]["length search"].update(weights=weights)
            )
        )
        return Engine.load(files.bare).answer(request("x = ▮\n", language=PROSE)).candidates[0].text

    assert len(first(-9)) < len(first(9))


DAMAGED = {
    "empty": b"",
    "cut": calibration()[:-9],
    "utf-16": calibration().decode().encode("utf-16"),
    "a list": b"[]",
    "a section missing": calibration(lambda content: content.pop("repair")),
    "an unknown field": calibration(lambda content: content.update(extra=1)),
    "text for a number": with_gain("3"),
    "out of range": calibration(lambda content: content["repair"].update(shown=0)),
    "an unknown feature": calibration(
        lambda content: content["decoders"]["length search"]["weights"].update(suport=1)
    ),
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_a_damaged_file_gets_one_line_that_names_the_fix(files, damage):
    files.in_folder.write_bytes(DAMAGED[damage])
    with pytest.raises(MezzoError, match="delete it") as raised:
        Engine.load(files.bare).answer(request("x = ▮\n"))
    [line] = str(raised.value).splitlines()
    assert str(files.in_folder) in line
