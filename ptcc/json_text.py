"""What the `json` module lacks: a way to write any Step's value, and to read without losing anything."""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, Final

from ptc_runtime.errors import Fault
from ptc_runtime.text.json_writer import Style, json_text
from ptc_runtime.values.printing import text


class RepeatedKey(ValueError):
    """Its text follows the name of the document: "has the key ... twice in one object"."""


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An `object_pairs_hook`, since `json` would keep the last value and say nothing."""
    if len(entries := dict(pairs)) < len(pairs):
        key = next(key for key, count in Counter(key for key, _ in pairs).items() if count > 1)
        raise RepeatedKey(f"has the key {json.dumps(key, ensure_ascii=False)} twice in one object")
    return entries


@contextmanager
def any_integer() -> Iterator[None]:
    """JSON and PTC-Lisp have longer integers than Python converts by default."""
    most = sys.get_int_max_str_digits()
    sys.set_int_max_str_digits(0)
    try:
        yield
    finally:
        sys.set_int_max_str_digits(most)


def result_json(value: Any, *, pretty: bool = False) -> str:
    """Of a Step's value. Raises `Fault` if writing it would lose an entry of a map."""
    return json_text(value, RESULT, pretty=pretty)


def _other(value: Any) -> str:
    if type(value) is list:
        return result_json(value)
    if type(value) is timedelta:
        return f'"PT{value.total_seconds():f}'.rstrip("0").rstrip(".") + 'S"'
    return result_json(text(value))


def _refuse_repeat(name: str) -> None:
    message = f"two keys of a map in the result are both {name} in JSON"
    raise Fault("runtime_error", message, hint="give the keys one type, or convert them with `pr-str`")


RESULT: Final = Style(exported=True, space=" ", other=_other, on_repeated_key=_refuse_repeat)
