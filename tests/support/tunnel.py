"""A stand-in for an SSH tunnel to a port of this machine, which counts its connections."""

import select
import socket
import threading
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit


class Tunnel(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target = "127.0.0.1", urlsplit(url).port
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.connections, self.forgotten = [], []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def forget(self):
        """Lose the open connections as a router does: a client learns of it when it next sends."""
        self.forgotten = [*self.connections]

    def restart(self):
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def __exit__(self, *_):
        self.shutdown()
        self.restart()
        self.server_close()


class _Relay(BaseRequestHandler):
    def handle(self):
        near = self.request
        self.server.connections.append(near)
        with suppress(OSError), socket.create_connection(self.server.target) as far:
            for each in (near, far):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                source = select.select([near, far], [], [])[0][0]
                if not (data := source.recv(2**16)) or near in self.server.forgotten:
                    return
                (far if source is near else near).sendall(data)
