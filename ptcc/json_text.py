"""What the `json` module lacks: a way to write any Step's value, and to refuse a repeated key."""

import json
from collections import Counter
from datetime import timedelta
from math import isfinite
from typing import Any

from ptc_runtime.errors import Fault
from ptc_runtime.values import PLAIN_SCALARS
from ptc_runtime.values.printing import text


class RepeatedKey(ValueError):
    """Its text follows the name of the document: "has the key ... twice in one object"."""


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An `object_pairs_hook`, since `json` would keep the last value and say nothing."""
    if len(entries := dict(pairs)) < len(pairs):
        key = next(key for key, count in Counter(key for key, _ in pairs).items() if count > 1)
        raise RepeatedKey(f"has the key {json.dumps(key, ensure_ascii=False)} twice in one object")
    return entries


def writable(value: Any) -> Any:
    """Raises `Fault` if writing `value` would lose an entry of a map."""
    kind = type(value)
    if kind in PLAIN_SCALARS and (kind is not float or isfinite(value)):
        return value
    if kind is list or kind is tuple:
        return list(map(writable, value))
    if kind is timedelta:
        return f"PT{value.total_seconds():f}".rstrip("0").rstrip(".") + "S"
    if kind is not dict:
        return text(value)
    entries = {}
    for key, item in value.items():
        if type(name := writable(key)) is not str:
            name = json.dumps(name, ensure_ascii=False)
        if name in entries:
            message = f"two keys of a map in the result are both {json.dumps(name)} in JSON"
            raise Fault(
                "runtime_error", message, hint="give the keys one type, or convert them with `pr-str`"
            )
        entries[name] = writable(item)
    return entries
