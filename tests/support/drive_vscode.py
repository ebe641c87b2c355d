"""Driving real VS Code, as code-server in Chromium, for tests and benchmarks."""

import json
import os
import re
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from harness import PATIENCE, program, wait_until
from playwright.sync_api import expect, sync_playwright

EXTENSION = Path(__file__).parents[2] / "editors" / "vscode"
QUIET = {
    "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "chat.disableAIFeatures": True,
    "files.autoSave": "off",
    "telemetry.telemetryLevel": "off",
    "extensions.autoCheckUpdates": False,
    "extensions.ignoreRecommendations": True,
    "security.workspace.trust.enabled": False,
}
IN_READING_ORDER = """spans => spans
    .sort((a, b) => a.getBoundingClientRect().top - b.getBoundingClientRect().top)
    .map(span => span.textContent).join("")"""
DECORATIONS = r"""() => [...document.querySelectorAll('.view-line [class*="ced-"]')]
    .map(span => getComputedStyle(span, "::after").content).filter(text => text[0] == '"')
    .map(text => text.slice(1, -1).replaceAll("\u00a0", " "))"""
expect.set_options(timeout=PATIENCE * 1000)


def install(folder):
    """Build the package as the README says, and return the folder that it is installed in."""
    code_server, npm = program("code-server"), program("npm")
    if not (EXTENSION / "node_modules").exists():
        subprocess.run([npm, "ci"], cwd=EXTENSION, check=True, stdout=subprocess.DEVNULL)
    subprocess.run([npm, "run", "package"], cwd=EXTENSION, check=True, stdout=subprocess.DEVNULL)
    flags = [*_folders(folder, folder / "extensions"), "--install-extension", "mezzo.vsix"]
    subprocess.run([code_server, *flags], cwd=EXTENSION, check=True, stdout=subprocess.DEVNULL)
    return folder / "extensions"


def _folders(folder, extensions):
    places = {"config": folder / "server.yaml", "user-data-dir": folder / "data"}
    return [f"--{name}={path}" for name, path in {**places, "extensions-dir": extensions}.items()]


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        # The workbench would otherwise look for its marketplace and its CDN.
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=program("chromium"), args=[offline])


@contextmanager
def window(code_server, browser, folder, extensions, settings):
    """Open the folder's `project`."""
    (folder / "data" / "User").mkdir(parents=True)
    (folder / "data" / "User" / "settings.json").write_text(json.dumps({**QUIET, **settings}))
    command = [code_server, "--auth=none", "--bind-addr=127.0.0.1:0", "--disable-telemetry"]
    command += ["--disable-update-check", *_folders(folder, extensions)]
    # Without VSCODE_CLI, extensions get the PATH of a login shell.
    variables = {**os.environ, "VSCODE_CLI": "1", "EXTENSIONS_GALLERY": "{}"}
    log = folder / "code-server.log"
    with log.open("w") as output:
        server = psutil.Popen(command, stdout=output, stderr=output, env=variables)
    page = browser.new_page(viewport={"width": 1000, "height": 500})
    try:
        url = wait_until(lambda: re.search(r"listening on (http://\S+)", log.read_text()))[1]
        page.set_default_timeout(PATIENCE * 1000)
        page.goto(f"{url}?folder={folder / 'project'}")
        code = Code(page, folder / "project")
        expect(code.status).to_be_visible()
        yield code
    finally:
        page.screenshot(path=folder / "last.png")
        page.close()
        # The engine that a language server started is shared with other windows.
        for process in [*server.children(recursive=True), server]:
            with suppress(psutil.Error):
                if "diffusion.service" not in process.cmdline():
                    process.kill()


class Code:
    def __init__(self, page, project):
        self.page, self.project = page, project
        self.press, self.type = page.keyboard.press, page.keyboard.type
        self.status = page.locator('[id="mezzo.mezzo.status"]')
        self.ghost = page.locator(
            ".ghost-text-decoration, .ghost-text-decoration-preview, .ghost-text"
        )

    def pick(self, keys, text, label):
        """Click the row with exactly this label: others that contain it may come first."""
        self.press(keys)
        self.page.locator(".quick-input-box input").fill(text)
        self.choose(re.compile(f"^{re.escape(label)}(:[0-9:]+)?$"))

    def choose(self, label):
        self.page.locator(".quick-input-list .label-name", has_text=label).first.click()

    def run(self, command):
        self.pick("F1", f">{command}", command)

    def focused_on(self, uri):
        """Wait for an editor to take keys. VS Code sets up its ghost text once it is idle."""
        expect(self.page.locator(f'.monaco-editor.focused[data-uri*="{uri}"]')).to_be_visible()
        self.page.evaluate("new Promise(done => requestIdleCallback(() => done()))")

    def edit(self, text, name="app.py"):
        """Open a file with the cursor at the ▮."""
        self.file = self.project / name
        self.file.write_bytes(text.replace("▮", "").encode())
        *above, start = text.partition("▮")[0].split("\n")
        column = len(start.encode("utf-16-le")) // 2 + 1
        self.pick("Control+p", f"{self.file}:{len(above) + 1}:{column}", name)
        self.focused_on(name)
        expect(self.page.locator('[id="status.editor.selection"]')).to_contain_text(
            f"Ln {len(above) + 1},"
        )

    def says(self, pattern):
        expect(self.status).to_have_attribute("aria-label", re.compile(pattern))

    def ghost_text(self):
        return self.ghost.evaluate_all(IN_READING_ORDER).replace("\xa0", " ")

    def shows(self, text):
        wait_until(lambda: self.ghost_text() == text)

    def decorates(self, *texts):
        """Wait until the extension's decorations add just these texts."""
        wait_until(lambda: self.page.evaluate(DECORATIONS) == list(texts))

    def holds(self, text):
        """Wait until the diff has closed, and the file's own editor has this text."""
        expect(self.page.locator(".monaco-diff-editor:visible")).to_have_count(0)
        self.focused_on(self.file.name)
        expect(self.page.locator(".monaco-editor.focused .view-lines")).to_contain_text(text)

    def saved(self):
        before = self.file.read_bytes()
        self.press("Control+s")
        wait_until(lambda: self.file.read_bytes() not in (before, b""))
        return self.file.read_bytes().decode()
