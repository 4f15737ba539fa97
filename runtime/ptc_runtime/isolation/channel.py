"""Whole messages over a socket."""

import socket
from collections.abc import Callable
from math import inf
from typing import Final

OUT_OF_MEMORY: Final = 3
"""The exit status of a worker that has no memory left to say so in."""

_HEADER: Final = 8
_CHUNK: Final = 2**16
_QUIETLY: Final = getattr(socket, "MSG_NOSIGNAL", 0)  # the host may have made SIGPIPE fatal again


class Channel:
    """If the socket has a timeout, `send` calls `meanwhile` each time that passes with no progress."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self._received = bytearray()

    def send(self, message: bytes, meanwhile: Callable[[], object] = bool) -> None:
        unsent = memoryview(len(message).to_bytes(_HEADER) + message)
        while unsent:
            try:
                unsent = unsent[self.connection.send(unsent, _QUIETLY) :]
            except TimeoutError:
                meanwhile()

    def receive(self, longest: float = inf) -> bytes:
        """Raises EOFError if the other end is gone, and TimeoutError, after which one can try again."""
        received = self._received
        while True:
            if len(received) >= _HEADER:
                end = _HEADER + int.from_bytes(received[:_HEADER])
                if end > longest:
                    raise MemoryError
                if len(received) >= end:
                    message = bytes(memoryview(received)[_HEADER:end])
                    del received[:end]
                    return message
            if not (chunk := self.connection.recv(_CHUNK)):
                raise EOFError
            received += chunk
