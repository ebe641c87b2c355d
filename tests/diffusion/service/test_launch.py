"""Starting and sharing an engine."""

import os
import shutil
import subprocess
import sys

import psutil
import pytest
from harness import call, wait_until
from processes import stop

from diffusion.service import registry


def engine_processes():
    state = registry.folder().resolve()
    found = psutil.process_iter(["cwd"])
    return [process for process in found if process.info["cwd"] == str(state)]


def test_stop_holds_for_an_engine_that_is_loading(held, script, editors):
    editor = editors()
    waiting = editor.open("a▮").begin()
    wait_until(lambda: editor.progress)
    stop()
    assert editor.reply(waiting)["result"]["items"] == []
    assert (engine_processes(), editor.messages) == ([], [])


def test_three_editors_share_one_engine_which_ends_when_idle(tiny, editors):
    three = [editors(options={"idleMinutes": 0.05}) for _ in range(3)]
    buffers = [editor.open("x = ▮") for editor in three]
    for editor, id_ in [(buffer.editor, buffer.begin()) for buffer in buffers]:
        assert "result" in editor.reply(id_)
    [record] = registry.running()
    assert call(record.url, "/mezzo/status")[1]["requests"] == 3
    wait_until(lambda: [process.pid for process in engine_processes()] == [record.pid])
    if psutil.LINUX:
        libraries = psutil.Process(three[0].process.pid).memory_maps()
        assert not any("libtorch" in library.path for library in libraries)
    three[0].kill()
    assert [editor.close() for editor in three[1:]] == [0, 0]
    wait_until(lambda: not record.process())
    assert [editor.messages for editor in three] == [[], [], []]


@pytest.mark.slow
def test_a_project_cannot_put_code_in_the_engine(tiny, editors, tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("open(__file__ + '.ran', 'w')")
    monkeypatch.chdir(tmp_path)
    editor = editors(
        command=[shutil.which("mezzo", path=os.path.dirname(sys.executable))],
        spawn=subprocess.Popen,
    )
    editor.open("x = ▮").fills()
    assert (len(registry.running()), editor.messages) == (1, [])
    assert not (tmp_path / "torch.py.ran").exists()


def test_truncated_weights_get_one_message(tiny_folder, editors, tmp_path):
    folder = shutil.copytree(tiny_folder, tmp_path / "model")
    os.truncate(folder / "model.safetensors", 5000)
    editor = editors(options={"model": str(folder)})
    buffer = editor.open("x = ▮")
    assert buffer.fills() == buffer.fills(explicit=False) == []
    [message] = editor.messages
    assert "truncated" in message and "copy it again" in message
    assert registry.running() == []
