"""The settings in force, kept up to date from the user's file and from the editor."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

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


class Configuration:
    def __init__(self, flags: Mapping[str, Any], editor: Editor) -> None:
        self._flags = flags
        self._editor = editor
        self._options: dict[str, Any] = {}
        self._trust_workspace = False
        self._workspace: list[Source] = []
        self._overdue = False
        self._stamp: object = None
        self._settings: Settings | None = None
        self._problems: list[str] = []

    def set_options(self, options: object) -> None:
        """Take `initializationOptions`, which come from wherever the server's command does."""
        self._options = _section(options)
        self._trust_workspace = self._options.pop("trustWorkspace", None) is True

    def set_workspace(self, values: object) -> None:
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
        self._overdue, self._settings = False, None

    def set_overdue(self, overdue: bool) -> None:
        """Note whether the editor still owes settings, which may protect any file."""
        self._overdue, self._settings = overdue, None

    def current(self) -> Settings:
        stamp = [_stamp(user_file()), _stamp(setup_file())]
        if self._settings is None or stamp != self._stamp:
            self._stamp = stamp
            self._settings = self._combine()
        return self._settings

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
