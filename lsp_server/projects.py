"""The project indexes of the open documents, and what they add to a request."""

import asyncio
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakKeyDictionary

from lsprotocol import types
from msgspec import structs

from diffusion.api import Excerpt, Request
from diffusion.errors import MezzoError
from diffusion.project.files import Entry, is_handwritten, kind_of
from diffusion.project.index import ProjectIndex
from diffusion.project.listing import project_of
from diffusion.project.lookup import OWN_CHARACTERS, Neighbourhood, spellings
from diffusion.settings.settings import Settings
from lsp_server.documents import Document, Documents, path_of
from lsp_server.editor import Editor
from lsp_server.guard import Guard

STABLE_LINES = 8
"""New passages cost a prefill, so they stay while the cursor is within so many lines."""
INDEXES_KEPT = 6
GLANCE_SECONDS = 0.3
"""A scan that is quicker than this shows no progress."""
LEAST_PAUSE, PAUSE_FACTOR = 3.0, 30
"""A request starts a new scan after so many seconds, or so many times what the last one took."""


@dataclass
class _Project:
    index: ProjectIndex
    scanning: "asyncio.Task[None] | None" = None
    scans: int = 0
    due: float = 0.0


@dataclass
class _Place:
    document: Document
    line: int
    state: object
    """All that its neighbourhood was made from, bar the document."""
    neighbourhood: Neighbourhood
    passages: list[Excerpt]
    complete: bool
    """Whether the project had been scanned when the passages were chosen."""


class Projects:
    """Nothing here waits for a scan, and only opening a document or a request starts one."""

    def __init__(self, documents: Documents, editor: Editor, guard: Guard) -> None:
        self._documents, self._editor, self._guard = documents, editor, guard
        self._projects: dict[tuple[Path, str], _Project] = {}
        self._roots = WeakKeyDictionary[Document, Path | None]()
        self._buffers = WeakKeyDictionary[Document, tuple[int | None, Entry | None]]()
        self._touched = WeakKeyDictionary[Document, float]()
        self._place: _Place | None = None

    @property
    def indexing(self) -> bool:
        return any(not each.scans for each in self._projects.values())

    def forget(self) -> None:
        """New settings may protect any file."""
        self._projects.clear()
        self._roots.clear()
        self._place = None

    def touch(self, document: Document | None) -> None:
        if document:
            self._touched[document] = time.monotonic()

    def prepare(self, document: Document, settings: Settings) -> _Project | None:
        """Return a document's project, and have it scanned if that is due."""
        if not settings.use_project or not (root := self._root(document)):
            return None
        path = Path(path_of(document.uri))
        key = root, kind_of(path.name)
        project = self._projects.pop(key, None) or _Project(ProjectIndex(*key))
        self._projects = dict([*self._projects.items(), (key, project)][-INDEXES_KEPT:])
        if not project.scanning and time.monotonic() >= project.due:
            project.scanning = asyncio.create_task(self._scan(project, path, settings))
        return project

    def inform(
        self, request: Request, document: Document, line: int, settings: Settings
    ) -> Request:
        project = self.prepare(document, settings)
        place = self._place_at(document, line, project, settings)
        passages, matches = place.passages, place.neighbourhood.matches(request.prefix)
        if project:
            names = {each.file for each in passages + matches} - {self.name(document)}
            if stale := {name for name in names if not project.index.is_current(name)}:
                project.due = 0
                self.prepare(document, settings)
                passages = [each for each in passages if each.file not in stale]
                matches = [each for each in matches if each.file not in stale]
        return structs.replace(request, passages=tuple(passages), matches=tuple(matches))

    def entries(self, document: Document, settings: Settings) -> list[Entry]:
        return self._files(document, self.prepare(document, settings), settings)

    def open_beside(self, document: Document) -> list[Document]:
        """List the other open files of a document's project that are of its kind."""
        others = self._others(document) if self._root(document) else ()
        return [e for e in others if kind_of(self.name(e)) == kind_of(self.name(document))]

    def spellings(
        self, document: Document, span: types.Range, settings: Settings
    ) -> tuple[Excerpt, ...]:
        """Find how the rest of the project spells the rare names in a span."""
        project, name = self.prepare(document, settings), self.name(document)
        above, below = (
            document.before(span.start, OWN_CHARACTERS),
            document.after(span.end, OWN_CHARACTERS),
        )
        files = self._files(document, project, settings)
        found = spellings(files, name, above, document.within(span), below)
        return tuple(
            each
            for each in found
            if each.file == name or (project and project.index.is_current(each.file))
        )

    async def _scan(self, project: _Project, near: Path, settings: Settings) -> None:
        started, done = time.monotonic(), [0]
        scan = asyncio.create_task(
            asyncio.to_thread(project.index.scan, near, settings, done.append)
        )
        try:
            await asyncio.wait([scan], timeout=GLANCE_SECONDS)
            if not (scan.done() or project.scans):
                async with self._editor.progress(f"Indexing {project.index.root.name}") as show:
                    while not scan.done():
                        await asyncio.wait([scan], timeout=GLANCE_SECONDS)
                        show(done[-1])
            await scan
        except (MezzoError, OSError) as error:
            if not project.scans:
                self._editor.tell(f"suggestions use only the current file: {error}")
        finally:
            now = time.monotonic()
            project.due = now + max(LEAST_PAUSE, PAUSE_FACTOR * (now - started))
            project.scanning, project.scans = None, project.scans + 1
            if project.scans == 1:
                self._editor.status_changed()

    def _place_at(
        self, document: Document, line: int, project: _Project | None, settings: Settings
    ) -> _Place:
        others = list(self._others(document)) if project else []
        state = project and project.index.changes, [(each.uri, each.version) for each in others]
        old = self._place
        if old and (old.document is not document or abs(line - old.line) > STABLE_LINES):
            old = None
        if old and old.state == state:
            return old
        files = self._files(document, project, settings)
        recent = [
            name for e in others if project and (name := self.name(e)) in project.index.entries
        ]
        start, end = types.Position(line, 0), types.Position(line + 1, 0)
        above, below = document.before(start, OWN_CHARACTERS), document.after(end, OWN_CHARACTERS)
        neighbourhood = Neighbourhood(files, self.name(document), above, below, recent)
        complete = not project or project.scans > 0
        if old and old.complete and all(map(neighbourhood.has, old.passages)):
            self._place = _Place(document, old.line, state, neighbourhood, old.passages, True)
        else:
            passages = neighbourhood.passages()
            self._place = _Place(document, line, state, neighbourhood, passages, complete)
        return self._place

    def _files(
        self, document: Document, project: _Project | None, settings: Settings
    ) -> list[Entry]:
        """Return a project's files, with the open ones as they are in the editor."""
        entries = project.index.entries if project else {}
        others = {name: e for e in self._others(document) if (name := self.name(e)) in entries}
        unsaved = {name: self._entry(each, settings) for name, each in others.items()}
        return [entry for entry in (entries | unsaved).values() if entry]

    def _others(self, document: Document) -> Iterator[Document]:
        """Yield the other open documents of a document's project, the latest edited first."""
        root = self._root(document)
        for each in sorted(self._documents.all(), key=lambda d: -self._touched.get(d, 0)):
            if each is not document and self._root(each) == root:
                yield each

    def _entry(self, document: Document, settings: Settings) -> Entry | None:
        if self._guard.reason_off(document, settings):
            return None
        version, entry = self._buffers.get(document, (-1, None))
        if version != document.version:
            text = document.text
            entry = Entry.of(self.name(document), text) if is_handwritten(text) else None
            self._buffers[document] = document.version, entry
        return entry

    def _root(self, document: Document) -> Path | None:
        if document not in self._roots:
            workspaces = list(map(Path, self._documents.roots()))
            on_disk = document.uri.startswith("file:")
            path = Path(path_of(document.uri))
            self._roots[document] = project_of(path, workspaces) if on_disk else None
        return self._roots[document]

    def name(self, document: Document) -> str:
        path, root = Path(path_of(document.uri)), self._root(document)
        return path.relative_to(root).as_posix() if root else path.name
