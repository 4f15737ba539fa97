"""What all the clients together may ask of a server."""

from dataclasses import dataclass

from ptc_runtime.budget.limits import KIB, MIB


@dataclass(frozen=True, kw_only=True)
class Caps:
    max_running: int = 8
    """Programs at once, each in a worker process."""
    max_waiting: int = 256
    """Requests that wait for their turn. Any more get `busy`."""
    max_reply: int = 32 * KIB
    """Bytes of text in a reply."""
    max_sessions: int = 64
    """Open REPL sessions."""
    session_idle: float = 900
    """Seconds for which an unused session is kept."""
    session_memory: int = 8 * MIB
    """Bytes that a session keeps between programs."""


class RequestRefused(Exception):
    """A request that the server does not carry out."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason, self.message = reason, message
