"""Writing a Step's value."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from ptc_runtime import Step
from ptc_runtime.errors import Stop
from ptc_runtime.values.printing import show
from ptcc.json_text import writable

Format = Annotated[
    Literal["table", "json", "jsonl", "csv", "lisp"], Parameter(help="How the result is written.")
]


def write_result(step: Step, format: Format) -> None:
    """Raises `Fault`, with nothing written, if writing would lose an entry of a map."""
    if format == "json":
        lines = [as_json(step.value, indented=sys.stdout.isatty())]
    elif format == "lisp":
        lines = [_as_lisp(step)]
    else:
        from ptcc.cli.data.writing import csv_lines, json_lines, table_lines

        lines = list({"jsonl": json_lines, "csv": csv_lines, "table": table_lines}[format](step.value))
    for line in lines:
        print(line)


def _as_lisp(step: Step) -> str:
    """The program's own value has keywords and sets, but a lazy part cannot be read after the run."""
    with suppress(Stop, LookupError):
        if step._result is not None:
            return show(step._result)
    return show(step.value)


def as_json(value: Any, *, indented: bool) -> str:
    """Of a Step's value. Raises `Fault` if writing it would lose an entry of a map."""
    with any_integer():
        return json.dumps(writable(value), ensure_ascii=False, indent=2 if indented else None)


@contextmanager
def any_integer() -> Iterator[None]:
    """JSON and PTC-Lisp have longer integers than Python converts by default."""
    most = sys.get_int_max_str_digits()
    sys.set_int_max_str_digits(0)
    try:
        yield
    finally:
        sys.set_int_max_str_digits(most)
