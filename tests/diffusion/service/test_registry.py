"""The state folder."""

from harness import assert_refused
from processes import mezzo


def test_an_unwritable_state_folder_gets_one_line(tiny, place, editors, tmp_path, monkeypatch):
    monkeypatch.setenv("MEZZO_STATE", str(tmp_path / "a.py" / "state"))
    for arguments in (["key"], ["stop"], ["serve"], ["infill", place], ["repair", place]):
        assert_refused(mezzo(*arguments), "state folder", "MEZZO_STATE")
    assert "MEZZO_STATE" in mezzo("doctor").stdout
    editor = editors()
    assert editor.open("a▮").fills() == []
    assert editor.status()["state"] == "error" and "MEZZO_STATE" in editor.status()["detail"]
    assert editor.log.read_text() == ""
