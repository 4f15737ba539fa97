"""Why a model gave no usable reply."""

from typing import Final, Literal

from ptcc.llm.messages import LLMResponse
from ptcc.tracing.secrets import redact

Cause = Literal[
    "unknown_model",
    "missing_extra",
    "missing_key",
    "key_refused",
    "bad_request",
    "rate_limit",
    "server_error",
    "timeout",
    "connection",
    "cut_off",
    "empty_reply",
    "refused",
    "bad_reply",
    "exception",
]

TRANSIENT: Final[frozenset[Cause]] = frozenset({"rate_limit", "server_error", "timeout", "connection"})


class LLMError(Exception):
    """A failed call of a model. A function that stands for a model raises it to ask for a retry."""

    def __init__(
        self,
        cause: Cause,
        message: str,
        *,
        status: int | None = None,
        retry_after: float | None = None,
        response: LLMResponse | None = None,
    ) -> None:
        self.cause, self.message = cause, redact(message)
        super().__init__(cause, self.message)
        self.status = status
        self.retry_after = retry_after
        """Seconds that the provider asked us to wait."""
        self.response = response
        """The reply that was cut off, empty or refused. Its tokens were spent."""
        self.attempts = 1

    def __str__(self) -> str:
        return self.message if self.attempts == 1 else f"{self.message} (after {self.attempts} attempts)"
