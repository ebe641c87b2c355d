"""Files that are replaced while an engine runs."""

import os
import shutil

import pytest
from harness import call, wait_until
from processes import write_settings

from diffusion.api import EngineSpec
from diffusion.models import calibration, catalogue, checkpoint
from diffusion.service import registry
from diffusion.service.stamp import stamp


def test_a_replaced_adapter_is_loaded_without_a_stop(tiny_folder, tiny_adapter, editors, tmp_path):
    adapter = shutil.copy(tiny_adapter.file, tmp_path / "a.safetensors")
    write_settings(tmp_path, model=str(tiny_folder), adapter=str(adapter), effort="low")
    editor = editors()
    editor.open("x = ▮").fills()
    [old] = registry.running()
    os.replace(shutil.copy(tiny_adapter.file, tmp_path / "b"), adapter)
    editor.open("y = ▮").fills()
    wait_until(lambda: not old.process())
    [new] = registry.running()
    assert call(new.url, "/mezzo/status")[1]["requests"] == 1 and editor.messages == []


@pytest.mark.parametrize("name", [f"mezzo{calibration.SUFFIX}", checkpoint.WEIGHTS])
def test_a_new_calibration_or_checkpoint_is_loaded_without_a_stop(
    tiny_folder, editors, tmp_path, name
):
    folder = shutil.copytree(tiny_folder, tmp_path / "model")
    editor = editors(options={"model": str(folder), "effort": "low"})
    editor.open("x = ▮").fills()
    [old] = registry.running()
    source = folder / name if name == checkpoint.WEIGHTS else calibration.BORROWED
    os.replace(shutil.copy(source, tmp_path / "new"), folder / name)
    editor.open("y = ▮").fills()
    [new] = [record for record in registry.running() if record != old]
    assert call(new.url, "/mezzo/status")[1]["requests"] == 1 and editor.messages == []


def test_an_engine_is_outdated_by_the_calibration_beside_its_adapter(tiny_folder, tmp_path):
    adapter, file = tmp_path / "a.safetensors", tmp_path / f"a{calibration.SUFFIX}"
    adapter.touch()
    spec = EngineSpec(str(tiny_folder), adapter=str(adapter))
    record = registry.new_record(registry.path(spec, ".json"), spec, "", by_hand=True)
    (tmp_path / f"other{calibration.SUFFIX}").write_text("{}")
    assert not registry.is_outdated(record, spec)
    file.write_text("{}")
    assert registry.is_outdated(record, spec)
    adapter.unlink()
    assert not registry.is_outdated(record, spec)


def test_a_shipped_calibration_counts_by_its_content(tmp_path, monkeypatch):
    spec = EngineSpec(catalogue.DEFAULT_MODEL)
    shipped = stamp(spec)
    copy = shutil.copytree(
        calibration.BORROWED.parent,
        tmp_path / "copy",
        ignore=shutil.ignore_patterns("*.safetensors"),
    )
    monkeypatch.setattr(calibration, "BORROWED", copy / calibration.BORROWED.name)
    assert stamp(spec) == shipped
    calibration.BORROWED.write_text("{}")
    assert stamp(spec) != shipped
