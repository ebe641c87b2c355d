"""Driving a real Neovim, for tests and benchmarks."""

from pathlib import Path

import pynvim
from harness import wait_until

ROOT = Path(__file__).parents[2]
SCREEN = """
vim.cmd.redraw()
local rows = {}
for row = 1, vim.o.lines do
  rows[row] = ""
  for column = 1, vim.o.columns do
    rows[row] = rows[row] .. vim.fn.screenstring(row, column)
  end
  rows[row] = rows[row]:gsub(" +$", "")
end
return table.concat(rows, "\\n")
"""


class Neovim:
    def __init__(self, executable, folder, lua):
        self.folder = folder
        (folder / "init.lua").write_text(
            "vim.o.swapfile = false\n"
            "notes = {}\n"
            "vim.notify = function(note) table.insert(notes, note) end\n" + lua
        )
        command = [
            executable,
            "--embed",
            "--headless",
            "-i",
            "NONE",
            "-u",
            str(folder / "init.lua"),
        ]
        self.api = pynvim.attach("child", argv=command)
        self.lua = self.api.exec_lua

    def edit(self, text, name="app.py"):
        """Open a file, and start inserting at the ▮ once the model has loaded."""
        self.file = self.folder / name
        self.file.write_bytes(text.replace("▮", "").encode())
        self.api.command(f"edit {self.file}")
        *above, start = text.partition("▮")[0].split("\n")
        self.lua("vim.o.virtualedit = 'onemore'")
        self.api.current.window.cursor = (len(above) + 1, len(start.encode()))
        self.press("i")

    def press(self, keys):
        self.api.input(keys)

    def screen(self):
        return self.lua(SCREEN)

    def shows(self, text):
        try:
            wait_until(lambda: text in self.screen())
        except AssertionError as error:
            error.add_note(f"{self.screen()}\n{self.lua('return notes')}")
            raise

    def status(self, state):
        wait_until(lambda: self.lua("return require('mezzo').status().state") == state)
        return self.lua("return require('mezzo').status().detail")

    def saved(self):
        self.press("<Esc>")
        wait_until(lambda: self.api.api.get_mode()["mode"] == "n")
        self.api.command("silent write")
        assert "mezzo" not in self.api.vvars["errmsg"]
        return self.file.read_bytes().decode()
