"""A TCP relay on loopback between fleetplan and the API server, whose line can be cut."""

import socket
from contextlib import suppress
from threading import Thread

from conformance.client import HOST

_CHUNK = 65_536


class Relay:
    """Passes bytes both ways, until it is cut."""

    def __init__(self, upstream_port: int) -> None:
        self._upstream, self._listener = (HOST, upstream_port), socket.create_server((HOST, 0))
        self.port: int = self._listener.getsockname()[1]
        self._is_cut = False
        self._links: list[socket.socket] = []
        Thread(target=self._accept, daemon=True).start()

    def cut(self) -> None:
        """Drop every connection, and each new one."""
        self._is_cut = True
        while self._links:
            with self._links.pop() as link, suppress(OSError):
                link.shutdown(socket.SHUT_RDWR)

    def restore(self) -> None:
        self._is_cut = False

    def close(self) -> None:
        self.cut()
        with self._listener, suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                if self._is_cut:
                    near.close()
                    continue
                far = socket.create_connection(self._upstream)
                self._links += [near, far]
                for source, sink in ((near, far), (far, near)):
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    Thread(target=self._copy, args=(source, sink), daemon=True).start()

    @staticmethod
    def _copy(source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while chunk := source.recv(_CHUNK):
                sink.sendall(chunk)
            sink.shutdown(socket.SHUT_WR)
