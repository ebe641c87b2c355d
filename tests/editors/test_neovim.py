"""The plugin, and stock Neovim, in the real editor."""

import re
import shutil
import time

import pytest
from drive_neovim import ROOT
from harness import ADD_ALL, QUICK_INSTALLER, bare_path, wait_until
from process_fixtures import CHAIN


def test_ghost_text_from_the_real_model_in_a_crlf_file_with_emoji(real, launch_neovim):
    text = 'greeting = "hello"\r\nprint("ж🦊", gr▮)\r\nprint(greeting)\r\n'
    neovim = launch_neovim()
    neovim.edit(text)
    neovim.press("e")
    neovim.shows("greeting)\nprint(greeting)")
    assert neovim.api.current.line == 'print("ж🦊", gre)'
    neovim.press("<Tab>")
    assert neovim.saved() == text.replace("▮", "eeting")
    timed = re.compile(r"\S+SmolLM2-360M on \S+, last [\d.]+ s")
    wait_until(lambda: timed.fullmatch(neovim.status("ready")))

    neovim.edit(ADD_ALL, "other.py")
    neovim.press("<M-\\>")
    neovim.shows("    total = 0")
    neovim.press("<Tab>")
    assert neovim.saved() == ADD_ALL.replace("▮", "total = 0")


def test_accepting_a_word_a_line_and_the_rest(script, launch_neovim):
    script.gives("größe = f(1)\nsecond\nthird")
    neovim = launch_neovim(root=ROOT / "editors" / "nvim")
    neovim.edit("▮\nend\n", "notes.txt")
    neovim.shows("größe = f(1)\nsecond\nthird\nend")
    script.gives("!")
    for keys, lines in [
        ("<M-Right>", ["größe"]),
        ("<M-Right>", ["größe ="]),
        ("<M-Down>", ["größe = f(1)"]),
        ("<M-Down>", ["größe = f(1)", "second"]),
        ("<Tab>", ["größe = f(1)", "second", "third"]),
    ]:
        neovim.press(keys)
        wait_until(lambda lines=lines: neovim.api.current.buffer[:] == [*lines, "end"])
    neovim.shows("third!")


def test_typing_and_accepting_at_once(script, launch_neovim):
    script.gives("urn x")
    neovim = launch_neovim()
    neovim.edit("ret▮\n")
    neovim.shows("return x")
    neovim.press("u<Tab>")
    assert neovim.saved() == "return x\n"


def test_a_request_follows_the_edits_of_fast_typing(script, launch_neovim):
    script.gives("!")
    neovim = launch_neovim()
    neovim.edit("slow ▮\n")
    wait_until(lambda: script.requests)
    for key in "quick":
        neovim.press(key)
        time.sleep(0.04)
    time.sleep(0.4)
    script.release()
    neovim.shows("slow quick!")
    assert script.requests[-1]["prefix"] == "slow quick"


def test_a_load_too_short_to_be_seen_is_followed_by_a_suggestion(script, launch_neovim):
    script.gives("ghost")
    neovim = launch_neovim(
        "require('mezzo').setup({ debounce = 1, settings = { manualOnly = true } })"
    )
    neovim.edit("a ▮\n")
    wait_until(lambda: "only when asked" in neovim.status("idle"))
    # The editor sleeps while the server turns this request away, and connects.
    neovim.lua("""
        require('mezzo').setup({ settings = { manualOnly = false } })
        require('mezzo.suggest').request(false)
        vim.uv.sleep(1000)
    """)
    neovim.shows("a ghost")


def test_tab_keeps_its_old_meaning_without_ghost_text(script, launch_neovim):
    script.gives("ghost")
    neovim = launch_neovim()
    neovim.edit("a ▮\n")
    neovim.shows("a ghost")
    neovim.press("<C-]>")
    wait_until(lambda: "ghost" not in neovim.screen())
    neovim.lua("vim.keymap.set('i', '<Tab>', 'OLD', { buffer = true })")
    neovim.press("<Tab>")
    neovim.shows("a OLDghost")
    neovim.press("z<Tab>")
    neovim.shows("a OLDzOLDghost")
    neovim.press("<C-c>")
    wait_until(lambda: "ghost" not in neovim.screen())
    assert neovim.api.funcs.maparg("<Tab>", "i") == "OLD"


def test_alternatives(script, launch_neovim):
    script.gives(("a + b", 0.5), ("a + c", 0.3), ("a + d", 0.2))
    neovim = launch_neovim()
    neovim.edit("x = ▮\n")
    neovim.shows("x = a +\n")
    for keys, shown in [("<M-]>", "b  (1/3)"), ("<M-]>", "c  (2/3)"), ("<M-[><M-[>", "d  (3/3)")]:
        neovim.press(keys)
        neovim.shows(shown)
    neovim.press("<Tab>")
    assert neovim.saved() == "x = a + d\n"


def test_a_reply_for_an_earlier_place_is_not_shown(script, launch_neovim):
    script.gives("ghost")
    neovim = launch_neovim()
    neovim.edit("slow ▮\n")
    wait_until(lambda: script.requests)
    neovim.press("<Esc>")
    wait_until(lambda: script.status["running"] == 0)
    script.release()
    time.sleep(0.2)
    assert "ghost" not in neovim.screen()


def test_the_status_explains_silence(script, launch_neovim):
    neovim = launch_neovim("require('mezzo').setup({ debounce = 0 })")
    neovim.edit("A=▮\n", ".env")
    wait_until(lambda: "secrets" in neovim.status("off"))
    neovim.saved()
    neovim.edit("a = ▮\n")
    neovim.status("ready")
    for command, reason in [("toggle .", "python"), ("toggle", "turned off")]:
        neovim.api.command(f"Mezzo {command}")
        assert reason in neovim.status("off")
        assert neovim.lua("return require('mezzo').statusline()") == "Mezzo: off"
        neovim.api.command(f"Mezzo {command}")
        neovim.status("ready")
    assert neovim.api.funcs.getcompletion("Mezzo to", "cmdline") == ["toggle"]
    neovim.saved()
    neovim.api.command("help mezzo")
    assert neovim.api.current.buffer.name.endswith("mezzo.txt")
    neovim.api.command("checkhealth mezzo")
    neovim.shows("program:")
    assert any("sample" in line for line in neovim.api.current.buffer)


def test_a_missing_model_is_asked_about_outside_insert_mode(hub, launch_neovim):
    neovim = launch_neovim(
        "vim.ui.select = function(choices, options, answer)\n"
        "  asked = { options.prompt, vim.fn.mode() }\n"
        "  answer(choices[1])\n"
        "end"
    )
    neovim.edit("a = ▮\n")
    wait_until(lambda: neovim.lua("return vim.lsp.get_clients()[1] ~= nil"))
    time.sleep(2)
    assert hub.requests == []
    neovim.press("<Esc>")
    neovim.status("ready")
    question, mode = neovim.lua("return asked")
    assert "726 MB" in question and mode == "n"


def test_a_missing_server_is_offered_and_installed_from_the_clone(
    script, launch_neovim, tmp_path, monkeypatch
):
    clone = tmp_path / "clone"
    shutil.copytree(ROOT / "editors" / "nvim", clone / "editors" / "nvim")
    (clone / "install.py").write_text(QUICK_INSTALLER)
    monkeypatch.setenv("PATH", bare_path(tmp_path))
    answer = "vim.ui.select = function(_, _, answer) reply = answer end"
    neovim = launch_neovim(answer, root=clone / "editors" / "nvim")
    neovim.edit("a = ▮\n")
    assert ":Mezzo install" in neovim.status("error")
    neovim.press("<Esc>")
    wait_until(lambda: neovim.lua("return reply ~= nil"))
    neovim.lua("reply('Install')")
    neovim.status("ready")
    neovim.press("A")
    neovim.shows("a = x")


def test_stock_neovim_with_the_set_up_in_the_docs(script, launch_neovim):
    page = (ROOT / "docs" / "editors.md").read_text(encoding="utf-8")
    lua = re.search(r"(?s)## Neovim 0.12 with no plugin.*?```lua\n(.*?)```", page)[1]
    neovim = launch_neovim(f"if vim.lsp.inline_completion then\n{lua}\nend", root=None)
    if not neovim.lua("return vim.lsp.inline_completion ~= nil"):
        pytest.skip("this Neovim has no inline completion of its own")
    script.gives("urn x")
    neovim.edit("# ж🦊\r\n'🦊'; r▮\r\n")

    def retype():
        neovim.press("<BS>r")
        time.sleep(0.5)
        return script.requests

    wait_until(retype)
    neovim.press("et")
    neovim.shows("return x")
    neovim.press("u<Tab>")
    wait_until(lambda: neovim.api.current.line.endswith("x"))
    assert neovim.saved() == "# ж🦊\r\n'🦊'; return x\r\n"

    script.gives("a, g(b")
    neovim.edit("f(▮)\n", "other.py")
    neovim.shows("f(a, g)")
    neovim.press("<Tab>")
    wait_until(lambda: "g" in neovim.api.current.line)
    assert neovim.saved() == "f(a, g)\n"


def test_repair_and_rewrite_with_the_real_model(real, launch_neovim):
    right = "# ж🦊\n" + ADD_ALL.replace("▮", "total = 0")
    wrong = right.replace("in items", "items").replace("\n", "\r\n")
    neovim = launch_neovim()
    neovim.edit(wrong.replace("+=", "▮+="))
    neovim.press("<Esc>:Mezzo repair<CR>")
    neovim.shows("+    for item in items:")
    neovim.press("<CR>")
    assert neovim.saved() == right.replace("\n", "\r\n")

    neovim.press("3G^C0 = total<Esc>^v$h:Mezzo rewrite<CR>")
    neovim.shows("+    total = 0")
    neovim.press("<CR>")
    assert neovim.saved() == right.replace("\n", "\r\n")


def test_a_revision_is_previewed_and_undone_in_one_step(script, launch_neovim):
    text = "s = 'ж🦊' + one + é + two\n"
    neovim = launch_neovim("require('mezzo').setup({ settings = { manualOnly = true } })")
    neovim.edit("▮" + text)
    neovim.status("idle")
    script.revises("six + é + ten", "one - é")
    neovim.press("<Esc>0fov$h:Mezzo rewrite strength=0.5 be brief<CR>")
    neovim.shows("+s = 'ж🦊' + six + é + ten")
    [asked] = script.requests
    assert [asked[key] for key in ("selection", "strength", "instruction")] == [
        "one + é + two",
        0.5,
        "be brief",
    ]
    neovim.press("<Tab>")
    neovim.shows("+s = 'ж🦊' + one - é")
    neovim.press("q")
    assert neovim.saved() == text

    neovim.lua("vim.ui.select = function(items, _, choose) choose(items[1]) end")
    neovim.press("0fov$hgra")
    neovim.shows("(1/2)")
    neovim.press("<CR>")
    assert neovim.saved() == "s = 'ж🦊' + six + é + ten\n"
    neovim.press("u")
    assert neovim.saved() == text


def test_closers_are_taken_in_and_added(script, launch_neovim):
    script.gives('uire("path");')
    neovim = launch_neovim("vim.keymap.set('i', '(', '()<Left>')")
    neovim.edit("p = req▮\n", "app.js")
    neovim.shows('p = require("path");')
    script.gives("")
    neovim.press("uire(")
    wait_until(lambda: neovim.api.current.line == "p = require()")
    neovim.shows('p = require("path");\n')
    neovim.press("<M-Right><M-Right><Tab>")
    assert neovim.saved() == 'p = require("path");\n'

    script.gives("m({ $a")
    neovim.edit("f(su▮)\n", "other.js")
    neovim.shows("f(sum({ $a}))")
    script.gives("")
    neovim.press("<Tab>!")
    assert neovim.saved() == "f(sum({ $a!}))\n"


def test_tab_follows_a_rename_and_a_new_parameter_and_each_is_one_undo(script, launch_neovim):
    script.gives()
    neovim = launch_neovim()
    neovim.edit(CHAIN.format(name="w", parameter="").replace("w =", "▮w ="))
    neovim.status("ready")
    neovim.press("<Esc>lciwparts<Esc>")
    neovim.shows("print(wparts)")
    neovim.press("<Tab><Tab>")
    neovim.shows("Next edit: ↓ line 64")
    neovim.press("<Tab>")
    neovim.shows("return wparts")
    neovim.press("<Tab>")
    neovim.shows("return parts")

    neovim.press("ggf)i, max_lines")
    neovim.shows("Next edit: ↓ line 68")
    neovim.press("<Tab><Tab>")
    neovim.shows("wrap('b', max_lines)")
    neovim.press("<Tab><Tab>")
    assert neovim.saved() == CHAIN.format(name="parts", parameter=", max_lines")
    neovim.press("u")
    wait_until(
        lambda: neovim.api.current.buffer[-2:] == ["    wrap('a', max_lines)", "    wrap('b')"]
    )


def test_tab_jumps_to_another_file_and_escape_gives_the_key_back(script, launch_neovim, tmp_path):
    script.gives()
    (tmp_path / "pyproject.toml").touch()
    neovim = launch_neovim()
    neovim.edit("▮from shapes import area\n\nprint(area())\n", "main.py")
    neovim.status("ready")
    neovim.saved()
    neovim.edit("def a▮rea():\n    pass\n", "shapes.py")
    neovim.status("ready")
    neovim.press("<Esc>ciwsurface<Esc>")
    neovim.shows("Next edit: main.py line 1")
    neovim.press("<Tab><Tab>")
    neovim.shows("print(areasurface())")
    neovim.press("<Esc>")
    neovim.shows("import surface\n\nprint(area())")
    assert neovim.api.funcs.maparg("<Tab>", "n") == ""
