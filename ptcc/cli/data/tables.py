"""CSV and TSV files as rows of values, in the shape that a signature declares."""

import gc
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, repeat
from typing import Any

from ptc_runtime.signatures.types import ANY, STRING, ListOf, Optional, Record, Type, canonical, widened
from ptcc.cli.console import UsageError, quoted
from ptcc.cli.data.columns import Column, typed
from ptcc.cli.data.layout import find_table
from ptcc.cli.data.rows import split_rows
from ptcc.cli.data.settings import Settings
from ptcc.json_text import any_integer


def required(declared: Type | None) -> Type | None:
    """Without its `?`. None if it says nothing."""
    inner = declared.inner if isinstance(declared, Optional) else declared
    return None if inner is None or widened(inner) == ANY else widened(inner)


def item_of(declared: Type | None) -> Type | None:
    return required(whole.item) if isinstance(whole := required(declared), ListOf) else None


@contextmanager
def _without_collector() -> Iterator[None]:
    """It would go through all the rows again and again, though they hold no cycles."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_collector()
def parse_table(text: str, origin: str, usual: str, settings: Settings, declared: Type | None) -> list[Any]:
    """A map for each row, or a vector if there is no header. `usual` is the format's own delimiter."""
    rows, delimiter = split_rows(text, origin, settings.delimiter, usual)
    with any_integer():
        header, rows = find_table(rows, origin, settings)
        names = header or [str(number) for number in range(1, len(rows[0].cells) + 1)]
        row_type = item_of(declared)
        keys = names
        types: dict[str, Type | None] = dict.fromkeys(names, item_of(row_type))
        if header and isinstance(row_type, Record):
            keys = _as_declared(header, row_type, origin)
            types = {name: required(field) for name, field in row_type.fields}
        for wanted in settings.text_column:
            if not (chosen := [key for key, name in zip(keys, names, strict=True) if wanted in (key, name)]):
                raise UsageError(
                    f"--text-column: {origin} has no column {quoted(wanted)}, only {_listed(names)}"
                )
            types[chosen[0]] = STRING
        lines, nil = [row.line for row in rows], set(settings.nil)
        cells = list(chain.from_iterable([row.cells for row in rows]))
        if nil:
            cells = ["" if cell.strip() in nil else cell for cell in cells]
        columns = [
            Column(origin, name, cells[at :: len(names)], lines, types.get(key))
            for at, (key, name) in enumerate(zip(keys, names, strict=True))
            if key
        ]
        values = zip(*typed(columns, delimiter, settings), strict=True)
    if header is None:
        return list(map(list, values))
    keys = [*filter(None, keys)]
    return list(map(dict, map(zip, repeat(keys), values)))


def _as_declared(header: list[str], record: Record, origin: str) -> list[str]:
    """The header, in which a name such as `Unit Price` takes the declared spelling `unit_price`."""
    keys, fields = header.copy(), dict(record.fields)
    for field, declared in fields.items():
        if field in keys:
            continue
        free = [index for index, key in enumerate(keys) if key and key not in fields]
        alike = [index for index in free if canonical(keys[index]) == canonical(field)] or [
            index for index in free if _loosely(keys[index]) == _loosely(field)
        ]
        if len(alike) > 1:
            both = " and ".join(quoted(keys[index]) for index in alike)
            raise UsageError(
                f"{origin} has the columns {both}, and either could be the signature's `{field}`"
            )
        if alike:
            keys[alike[0]] = field
        elif not isinstance(declared, Optional):
            raise UsageError(f"{origin} has no column for the signature's `{field}`, only {_listed(header)}")
    return keys


def _listed(names: list[str]) -> str:
    return ", ".join(map(quoted, filter(None, names)))


def _loosely(name: str) -> str:
    return re.sub(r"[-_\s]+", "", unicodedata.normalize("NFKC", name).casefold())
