"""The settings in force, kept up to date from the user's file and from the editor."""

import asyncio
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from diffusion.errors import MezzoError
from diffusion.settings.paths import setup_file, user_file
from diffusion.settings.settings import (
    LAUNCH_SETTINGS,
    PROJECT_SETTINGS,
    Settings,
    Source,
    as_fault,
    combine,
    read_user_file,
)
from lsp_server.editor import Editor

ANSWER_SECONDS = 5
"""How long requests wait for the editor's settings, before Mezzo says that it has none."""


class Configuration:
    def __init__(self, flags: Mapping[str, Any], options: object, editor: Editor) -> None:
        """`options` are `initializationOptions`, which come from wherever the command does."""
        self.on_change: Callable[[], None] = lambda: None
        self._flags = flags
        self._editor = editor
        self._options = _section(options)
        self._trust_workspace = self._options.pop("trustWorkspace", None) is True
        self._pulling: asyncio.Task[None] | None = None
        self._waiting: asyncio.Task[None] | None = None
        self._workspace: list[Source] = []
        self._overdue = False
        self._stamp: object = None
        self._settings: Settings | None = None
        self._problems: list[str] = []

    def pull(self) -> None:
        """Ask the editor for its settings, if it can be asked."""
        if self._editor.supports("workspace.configuration"):
            self._pulling = asyncio.create_task(self._ask())
            self._waiting = asyncio.create_task(self._wait_for(self._pulling))
        else:
            self.on_change()

    def did_change(self, params: types.DidChangeConfigurationParams) -> None:
        pushed = params.settings
        is_ours = isinstance(pushed, dict) and "mezzo" in pushed
        if self._editor.supports("workspace.configuration") and not is_ours:
            self.pull()
        elif pushed is not None:
            self._pulling = None
            self._set_workspace(pushed)

    async def settled(self) -> None:
        """Wait for settings that the editor is about to send: they may exclude any file."""
        while self._waiting and not self._waiting.done():
            await asyncio.shield(self._waiting)

    def current(self) -> Settings:
        stamp = [_stamp(user_file()), _stamp(setup_file())]
        if self._settings is None or stamp != self._stamp:
            self._stamp = stamp
            self._settings = self._combine()
        return self._settings

    async def _ask(self) -> None:
        try:
            values = await self._editor.workspace_settings()
        except JsonRpcException:
            self._changed(overdue=False)
        else:
            self._set_workspace(values)

    async def _wait_for(self, pulling: "asyncio.Task[None]") -> None:
        await asyncio.wait([pulling], timeout=ANSWER_SECONDS)
        if not pulling.done() and pulling is self._pulling:
            self._changed(overdue=True)

    def _set_workspace(self, values: object) -> None:
        """Take the workspace configuration, into which editors merge a repository's own files."""
        section = _section(values)
        section.pop("trustWorkspace", None)
        apart = section.pop("workspace", None)
        trusted = self._trust_workspace
        allowed = LAUNCH_SETTINGS if trusted else PROJECT_SETTINGS
        # Only a client that sends the workspace's values apart can vouch for the rest.
        self._workspace = [
            Source("the editor's settings", section, allowed, shared=not trusted or apart is None),
            Source("the workspace's settings", _section(apart), PROJECT_SETTINGS, shared=True),
        ]
        self._changed(overdue=False)

    def _changed(self, overdue: bool) -> None:
        """`overdue` says that the editor still owes settings, which may protect any file."""
        self._overdue, self._settings = overdue, None
        self.on_change()

    def _combine(self) -> Settings:
        launch = Source("the editor's launch options", self._options, LAUNCH_SETTINGS)
        try:
            if self._overdue:
                raise MezzoError("the editor has not answered the request for its settings")
            settings, problems = combine([read_user_file(), self._flags], launch, *self._workspace)
        except MezzoError as error:
            settings = Settings(fault=as_fault(str(error)))
            problems = [settings.fault]
        problems = list(dict.fromkeys(problems))
        for problem in problems:
            if problem not in self._problems:
                self._editor.tell(problem)
        self._problems = problems
        return settings


def _stamp(file: Path) -> tuple[int, ...]:
    try:
        status = file.stat()
    except OSError as error:
        return error.errno or 0, os.path.islink(file)
    return status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size


def _section(values: object) -> dict[str, Any]:
    """Editors send the settings bare, or under their section's name."""
    if isinstance(values, dict):
        values = values.get("mezzo", values)
    return dict(values) if isinstance(values, dict) else {}
