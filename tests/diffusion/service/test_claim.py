"""Being the one engine for a model, even if the state folder is deleted."""

import shutil

from harness import call, wait_until
from processes import free_port, mezzo, serve_by_hand, stop

from diffusion.service import registry


def test_one_started_by_hand_replaces_an_editors_and_is_found(tiny_folder, editors):
    editor = editors(options={"model": str(tiny_folder), "effort": "low"})
    editor.open("a▮").fills()
    port = free_port()
    process = serve_by_hand("--model", tiny_folder, "--port", port)
    editor.open("b▮").fills()
    assert call(f"http://127.0.0.1:{port}", "/mezzo/status")[1]["requests"] == 1
    assert (len(registry.running()), editor.messages) == (1, [])
    assert "already running" in mezzo("serve", "--model", tiny_folder).stderr
    assert (
        "--port"
        in mezzo("serve", "--model", tiny_folder, "--device=cpu", "--port", port, torch=True).stderr
    )
    stop()
    assert process.wait(10) == 0


def test_stop_finds_an_engine_whose_folder_was_deleted(tiny):
    process = serve_by_hand("--port", free_port())
    shutil.rmtree(registry.folder())
    assert "Stopped" in mezzo("stop").stdout
    assert process.wait(60) == 0


def test_old_and_new_editors_share_an_engine_whose_folder_was_deleted(script, editors):
    old = editors().open("a▮").ready()
    shutil.rmtree(registry.folder())
    assert wait_until(registry.running) == [script.record]
    assert old.fills() == editors().open("b▮").fills() == ["x"]
    assert registry.running() == [script.record]


def test_an_engine_gives_way_to_one_that_started_while_its_folder_was_gone(stalling):
    first = stalling()
    first.process().suspend()
    shutil.rmtree(registry.folder())
    second = stalling()
    first.process().resume()
    wait_until(lambda: not first.process())
    assert registry.running() == [second]
