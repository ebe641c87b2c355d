"""The server's process."""

import subprocess
import sys


def test_the_server_ends_with_its_editor(editors):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as parent:
        editor = editors(parent=parent.pid)
        editor.request("mezzo/anything")
        parent.kill()
        assert editor.process.wait(60) == 1
    other = editors()
    other.process.stdin.close()
    assert other.process.wait(60) == 0


def test_stray_prints_stay_out_of_the_stream(script, editors):
    program = (
        "import os, lsp_server.documents as d, mezzo.cli\n"
        "split = d._split\n"
        "d._split = lambda text: (print('a', flush=True), os.write(1, b'b'), split(text))[2]\n"
        "mezzo.cli.main()"
    )
    editor = editors(command=[sys.executable, "-c", program])
    assert editor.open("a▮").fills() == ["x"]
    assert editor.log.read_text() == "a\nb"
