"""When to ask a model again."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from random import Random
from typing import Any, Final, Literal

from ptcc.llm.errors import TRANSIENT, Cause, LLMError
from ptcc.problems import require_known

_RETRYABLE: Final = TRANSIENT | {"empty_reply", "bad_reply", "exception"}
_JITTER: Final = Random()


@dataclass(frozen=True, slots=True)
class LLMRetry:
    """Times are in seconds. A provider's Retry-After wins over a shorter delay."""

    max_attempts: int = 3
    backoff: Literal["constant", "linear", "exponential"] = "exponential"
    base_delay: float = 1.0
    max_delay: float = 60.0
    """The longest wait. A provider that asks for a longer one is not tried again."""
    retryable_errors: Collection[Cause] = TRANSIENT

    def __post_init__(self) -> None:
        if type(self.max_attempts) is not int or self.max_attempts < 1:
            raise ValueError(f"max_attempts must be a whole number from 1, not {self.max_attempts!r}")
        if self.backoff not in ("constant", "linear", "exponential"):
            raise ValueError(f'backoff must be "constant", "linear" or "exponential", not {self.backoff!r}')
        for name in ("base_delay", "max_delay"):
            if not isinstance(seconds := getattr(self, name), int | float) or not seconds >= 0:
                raise ValueError(f"{name} must be a number of seconds, not {seconds!r}")
        if not _RETRYABLE.issuperset(self.retryable_errors):
            allowed = ", ".join(sorted(_RETRYABLE))
            raise ValueError(
                f"retryable_errors must be a list out of {allowed}; got {self.retryable_errors!r}"
            )

    @classmethod
    def of(cls, given: "LLMRetry | Mapping[str, Any] | int | None") -> "LLMRetry":
        """From the option `llm_retry`, where a number is the most attempts."""
        if given is None:
            return cls()
        if isinstance(given, LLMRetry):
            return given
        if isinstance(given, int):
            return cls(max_attempts=given)
        if isinstance(given, Mapping):
            require_known(given, [each.name for each in fields(cls)], "llm_retry")
            return cls(**given)
        raise TypeError(f"llm_retry must be a ptcc.LLMRetry, a dict or a number, not {type(given).__name__}")

    def delay(self, error: LLMError, attempt: int) -> float | None:
        """How long to wait after the failure of `attempt`, counted from 1. None says to give up."""
        asked = error.retry_after or 0.0
        if attempt >= self.max_attempts or error.cause not in self.retryable_errors or asked > self.max_delay:
            return None
        factor = {"constant": 1, "linear": attempt, "exponential": 1 << min(attempt - 1, 60)}[self.backoff]
        # Parallel agents that were turned away together should not come back together.
        spread = _JITTER.uniform(1, 1.25)
        return min(max(self.base_delay * factor, asked) * spread, self.max_delay)
