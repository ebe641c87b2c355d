"""Downloading a model's files from a stand-in for the hub."""

from harness import assert_refused, mezzo
from qwen import FILL, PREFIX, SUFFIX


def test_a_sharded_model_without_tokenizer_json_downloads_and_fills(hub, trained, tmp_path):
    hub.folder = trained["dreamon"]
    assert "15200 MB" in mezzo("setup", "--model=dreamon", input="n\n").stderr and not hub.requests
    (tmp_path / "a.py").write_text(PREFIX + SUFFIX)
    assert mezzo("infill", f"{tmp_path / 'a.py'}:2:1", "--model=dreamon").stdout == FILL + "\n"
    assert_refused(mezzo("infill", f"{tmp_path / 'a.py'}:2:1", "--model=gpt"), "dreamon")
