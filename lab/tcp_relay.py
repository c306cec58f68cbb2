"""Passes connections on to a port, until it is told to refuse or stall them."""

from __future__ import annotations

import contextlib
import socket
import sys
import threading

from .processes import reserved_port


class TcpRelay:
    def __init__(self, target_port: int, port: int | None = None) -> None:
        self.port = port or reserved_port()
        self._target = ("127.0.0.1", target_port)
        self._sockets: list[socket.socket] = []
        self._listener: socket.socket | None = None
        self._stalling = False
        # One event for each connection that is being stalled.
        self.waiting: list[threading.Event] = []
        self.revive()

    def admit_newcomers(self) -> None:
        self._stalling = False

    def revive(self) -> None:
        self.admit_newcomers()
        while self.waiting:
            self.waiting.pop().set()
        if not self._listener:
            self._listener = socket.create_server(("127.0.0.1", self.port))
            threading.Thread(target=self._accept, args=(self._listener,), daemon=True).start()

    def kill(self) -> None:
        """Refuse connections."""
        listener, self._listener = self._listener, None
        _close(*filter(None, [listener]))
        self.cut()

    def stall(self, *, cut: bool = True) -> None:
        """Accept new connections, and say nothing on them until revived."""
        self._stalling = True
        if cut:
            self.cut()

    def cut(self) -> None:
        sockets, self._sockets = self._sockets, []
        _close(*sockets)

    def _accept(self, listener: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while True:
                client = listener.accept()[0]
                self._sockets.append(client)
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        if self._stalling:
            self.waiting.append(admitted := threading.Event())
            admitted.wait()
        try:
            server = socket.create_connection(self._target)
        except OSError:
            _close(client)
            return
        self._sockets.append(server)
        threading.Thread(target=_pump, args=(server, client), daemon=True).start()
        _pump(client, server)


def _pump(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    _close(source, sink)


def _close(*sockets: socket.socket) -> None:
    for each in sockets:
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
        each.close()


if __name__ == "__main__":
    TcpRelay(*map(int, sys.argv[1:]))
    threading.Event().wait()
