"""What a person's decision means."""

from typing import Any, Final

_YES: Final = frozenset({"true", "yes", "approve", "approved"})
_NO: Final = frozenset({"false", "no", "reject", "rejected", "deny", "denied", "decline", "declined"})


def is_rejection(decision: Any) -> bool:
    """Any other decision is the review's answer, and lets its dependents run."""
    if not isinstance(decision, dict):
        return _word(decision) in _NO
    return (
        any(_word(decision[key]) not in _YES for key in ("approved", "approve") if key in decision)
        or any(_word(decision.get(key)) in _NO for key in ("decision", "status"))
        or _word(decision.get("rejected")) in _YES
    )


def _word(value: Any) -> str | None:
    return str(value).strip().rstrip(".!").lower() if isinstance(value, str | bool) else None
