"""The server's process: a protocol stream that nothing else can write to, and a sure end."""

import asyncio
import logging
import os
import sys
import threading
import time
from typing import NoReturn, cast

from pygls.lsp.server import LanguageServer

from lsp_server.protocol import Protocol

PARENT_CHECK_SECONDS = 2


def run(server: LanguageServer) -> NoReturn:
    sink = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    # pygls's records, at every level, can hold whole messages.
    logging.disable(logging.CRITICAL)
    protocol = cast(Protocol, server.protocol)
    reading = protocol.serve(sys.stdin.buffer, sink, protocol.reject_unreadable)
    status = 0
    try:
        asyncio.new_event_loop().run_until_complete(reading)
    except SystemExit as end:
        status = int(end.code or 0)
    except KeyboardInterrupt:
        status = 130
    # A normal exit would wait for the thread that reads stdin, and for any download.
    os._exit(status)


def end_with(editor: int | None) -> None:
    """Exit when the editor's process does, even if a child of it keeps our stdin open."""
    if editor and editor > 0:
        threading.Thread(target=_watch, args=(editor,), daemon=True).start()


def _watch(editor: int) -> None:
    import psutil

    try:
        process = psutil.Process(editor)
    except psutil.Error:
        # The editor is outside this container or on another machine.
        return
    try:
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(PARENT_CHECK_SECONDS)
    except psutil.NoSuchProcess:
        pass
    os._exit(1)
