"""What an SDK's exception means."""

from typing import Final

from pydantic_ai import exceptions as ai

from ptcc.llm.catalog import Endpoint
from ptcc.llm.errors import Cause, LLMError, cause_of_status
from ptcc.tracing.secrets import redact

_LONGEST: Final = 500

# The first that fits counts.
_CAUSES: Final[list[tuple[type[Exception] | tuple[type[Exception], ...], Cause]]] = [
    (ai.ModelAuthenticationError, "key_refused"),
    (ai.ModelQuotaExceededError, "quota"),
    (ai.ModelRateLimitError, "rate_limit"),
    (ai.ModelNotFoundError, "unknown_model"),
    ((ai.ModelTimeoutError, ai.ModelRequestTimeout, TimeoutError), "timeout"),
    ((ai.ModelConnectionError, ConnectionError), "connection"),
    ((ai.ModelUnavailableError, ai.ModelServerError, ai.ModelEmptyResponseError), "server_error"),
    ((ai.ModelRequestRejectedError, ai.UserError), "bad_request"),
    (ai.ContentFilterError, "refused"),
    (ai.OutputTokenLimitExceeded, "cut_off"),
    ((ai.UnexpectedModelBehavior, ai.ModelAPIError), "bad_reply"),
]
_SAYINGS: Final[dict[Cause, str]] = {
    "key_refused": "refused the key",
    "quota": "has no credit or quota left for this key",
    "rate_limit": "is limiting the rate of requests",
    "unknown_model": "was not found",
    "timeout": "did not answer in time",
    "connection": "could not be reached, or the connection broke",
    "server_error": "had a server error",
    "bad_request": "refused the request",
    "refused": "declined to answer",
    "cut_off": "was cut off at its limit on output tokens",
    "bad_reply": "gave a reply that could not be read",
}


def explain(error: Exception, at: Endpoint) -> LLMError:
    status = error.status_code if isinstance(error, ai.ModelHTTPError) else None
    cause: Cause = next((cause for kinds, cause in _CAUSES if isinstance(error, kinds)), "exception")
    if cause == "bad_reply" and status is not None:
        cause = cause_of_status(status) or cause
    message = f"`{at}`{f' at {at.url}' if at.url else ''} {_SAYINGS.get(cause, 'failed')}"
    if cause == "key_refused":
        message += (
            f" in {at.key_source}" if at.key or at.provider == "bedrock" else f": {at.key_source} is not set"
        )
    if status is not None:
        message += f" (HTTP {status})"
    if type(error) is TimeoutError and at.timeout:
        message += f": the model's timeout is {at.timeout:g} s"
    elif detail := " ".join(redact(_detail(error)).split()):
        message += f": {detail[:_LONGEST]}"
    return LLMError(cause, message, status=status, retry_after=getattr(error, "retry_after", None))


def _detail(error: Exception) -> str:
    """The provider's own sentence, where its body has one."""
    body = getattr(error, "body", None)
    while isinstance(body, dict):
        body = next(filter(None, map(body.get, ("error", "Error", "message", "Message"))), None) or str(body)
    if isinstance(error, ai.ModelHTTPError):
        return str(body or "")
    return str(error) if isinstance(error, ai.AgentRunError) else f"{type(error).__name__}: {error}"
