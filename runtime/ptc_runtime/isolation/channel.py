"""Whole messages over a socket."""

import socket
import struct
from collections.abc import Callable
from math import inf
from typing import Final

OUT_OF_MEMORY: Final = 3
"""The exit status of a worker that has no memory left to say so in."""

LOAD_JAVASCRIPT: Final = b"javascript"
"""Sent in place of a job. The worker says that it is ready once it has the engine."""

_HEADER: Final = 8
_CHUNK: Final = 2**16
_QUIETLY: Final = getattr(socket, "MSG_NOSIGNAL", 0)  # the host may have made SIGPIPE fatal again


class Channel:
    def __init__(self, connection: socket.socket, patience: float = 0) -> None:
        """With `patience`, no step blocks for longer than that fraction of a second."""
        # The socket's own timeouts save the call of `poll` that Python's would add to each step.
        connection.setblocking(True)
        for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
            connection.setsockopt(socket.SOL_SOCKET, option, struct.pack("ll", 0, int(patience * 1e6)))
        self.connection = connection
        self._received = bytearray()

    def send(self, message: bytes, meanwhile: Callable[[], object] = bool) -> None:
        """Calls `meanwhile` whenever patience runs out."""
        unsent: bytes | memoryview = len(message).to_bytes(_HEADER) + message
        while True:
            try:
                if (count := self.connection.send(unsent, _QUIETLY)) == len(unsent):
                    return
                unsent = memoryview(unsent)[count:]
            except BlockingIOError:
                meanwhile()

    def receive(self, longest: float = inf) -> bytes:
        """Raises EOFError if the other end is gone, and BlockingIOError, after which one can try again."""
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
            if not received and len(chunk) == _HEADER + int.from_bytes(chunk[:_HEADER]) <= longest:
                return chunk[_HEADER:]
            received += chunk
