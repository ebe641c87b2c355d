"""What the handlers share: the settings in force, the open documents and the engine."""

from typing import TYPE_CHECKING

from pygls.exceptions import JsonRpcContentModified

# The build is noted when this is imported, which has to be before any upgrade.
import diffusion.service.build  # noqa: F401
from diffusion.settings.settings import Settings
from lsp_server.configuration import Configuration
from lsp_server.documents import Document, Documents
from lsp_server.editor import Editor
from lsp_server.guard import Guard
from lsp_server.projects import Projects
from lsp_server.suggestions import Suggester

if TYPE_CHECKING:
    from lsp_server.connection import EngineConnection


class State:
    def __init__(self, documents: Documents, editor: Editor, configuration: Configuration) -> None:
        self.documents, self.editor = documents, editor
        self.settings = Settings()
        self.guard = Guard(documents)
        self.projects = Projects(documents, editor, self.guard)
        self.suggester = Suggester()
        self._configuration = configuration
        self._connection: EngineConnection | None = None
        configuration.on_change = self._apply_settings

    async def begin_request(self, uri: str) -> tuple[Document | None, str | None]:
        """Supersede any suggestion under way. Return an open document, and why it is off limits."""
        document = self.documents.find(uri)
        version = document and document.version
        await self._configuration.settled()
        if document is not self.documents.find(uri) or version != (document and document.version):
            raise JsonRpcContentModified
        self.suggester.supersede()
        return await self.look_up(uri)

    async def look_up(self, uri: str) -> tuple[Document | None, str | None]:
        """Bring the settings up to date. Return an open document, and why it is off limits."""
        await self._configuration.settled()
        self._apply_settings()
        document = self.documents.find(uri)
        return document, self.guard.reason_off(document, self.settings) if document else None

    def engine(self) -> "EngineConnection":
        if self._connection is None:
            # The HTTP client is slow to import, and `initialize` should not wait for it.
            from lsp_server.connection import EngineConnection

            self._connection = EngineConnection(self.settings, self.editor)
        return self._connection

    def _apply_settings(self) -> None:
        settings = self._configuration.current()
        if settings == self.settings:
            return
        self.settings = settings
        self.suggester.forget()
        self.projects.forget()
        if connection := self._connection:
            if settings.fault or connection.settings.engine() != settings.engine():
                connection.close()
                self._connection = None
                if not settings.fault:
                    self.engine().start()
            else:
                connection.settings = settings
        self.editor.status_changed()
