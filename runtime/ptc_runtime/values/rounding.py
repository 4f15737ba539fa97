"""An agent's `float_precision`, which its compiled and saved programs keep."""

from typing import Any


def rounded(value: Any, digits: int | None) -> Any:
    """`value` is exported."""
    if digits is None:
        return value
    if type(value) is dict:
        return {key: rounded(item, digits) for key, item in value.items()}
    if type(value) is list:
        return [rounded(item, digits) for item in value]
    return round(value, digits) if type(value) is float else value
