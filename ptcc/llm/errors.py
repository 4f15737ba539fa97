"""Why a model gave no usable reply."""

from typing import Final, Literal

from ptcc.llm.messages import LLMResponse
from ptcc.tracing.secrets import redact

Cause = Literal[
    "unknown_model",
    "missing_extra",
    "missing_key",
    "key_refused",
    "quota",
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

_LONGEST: Final = 2000
_STATUSES: Final[dict[int, Cause]] = {
    401: "key_refused",
    402: "quota",
    403: "key_refused",
    404: "unknown_model",
    408: "timeout",
    429: "rate_limit",
}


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


def cause_of_status(status: int) -> Cause | None:
    if status >= 400:
        return _STATUSES.get(status, "server_error" if status >= 500 else "bad_request")
    return None


def from_exception(error: Exception) -> LLMError:
    """Of a function that stands for a model. The SDKs that it may call give their errors a `status_code`."""
    status = getattr(error, "status_code", None)
    status = status if isinstance(status, int) else None
    cause = None if status is None else cause_of_status(status)
    if isinstance(error, TimeoutError | ConnectionError):
        cause = "timeout" if isinstance(error, TimeoutError) else "connection"
    message = f"the model raised {type(error).__name__}: {redact(str(error))[:_LONGEST]}".removesuffix(": ")
    return LLMError(cause or "exception", message, status=status, retry_after=_retry_after(error))


def _retry_after(error: Exception) -> float | None:
    try:
        return float(error.response.headers["retry-after"])  # type: ignore[attr-defined]
    except (AttributeError, LookupError, TypeError, ValueError):
        return None
