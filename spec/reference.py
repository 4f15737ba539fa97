"""Writes functions.md from the records of the builtins: `python spec/reference.py`."""

from collections import defaultdict
from pathlib import Path

import ptc_runtime.builtins  # noqa: F401
from ptc_runtime.registry import FORMS, REGISTRY, Arity, Builtin, Parameter

PAGE = Path(__file__).with_name("functions.md")

_INTRODUCTION = """\
# Functions

`python spec/reference.py` writes this page from the records of the builtins.

A parameter is `name:type`, or a bare name if it takes anything. `& name` takes the remaining arguments.

| Type | Meaning |
|---|---|
| `nil`, `bool`, `int`, `float`, `num`, `str`, `kw`, `regex` | A value of that kind |
| `time` | A date, an instant, a time of day or a duration |
| `vec(T)`, `set(T)`, `map(K,V)` | A collection |
| `seq(T)` | A vector, set, map, string, endless sequence or nil |
| `fn(A)->R` | Anything that can be called |
| `A\\|B`, `T?` | Either type; the type or nil |
| `a`, `b`, `k`, `v` and other letters | The same type wherever the letter stands |
| `any`, `never` | Any value; no result, because the call does not return |
"""


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _listed(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _parameter(parameter: Parameter) -> str:
    return parameter.name if parameter.type == "any" else f"{parameter.name}:{parameter.type}"


def _call(name: str, arity: Arity) -> str:
    rest = ["&", _parameter(arity.rest)] if arity.rest else []
    return f"`({' '.join([name, *map(_parameter, arity.params), *rest])})` → `{arity.result}`"


def _table(title: str, columns: tuple[str, str], rows: list[str]) -> str:
    return "\n".join([f"## {title}", "", _row(*columns), "|---|---|", *rows, ""])


def render() -> str:
    forms, functions, constants = defaultdict(list), defaultdict(list), []
    for form in FORMS.values():
        forms[form.topic].append(_row(f"`{form.usage}`", form.doc))
    for name, record in sorted(REGISTRY.items()):
        if name != record.name:
            continue
        if not isinstance(record, Builtin):
            constants.append(_row(_listed(record.names), record.doc))
        elif not record.hidden:
            calls = "<br>".join(_call(name, arity) for arity in record.signatures)
            aliases = f" Also {_listed(record.names[1:])}." if record.names[1:] else ""
            functions[record.topic.replace("_", " ")].append(_row(calls, record.doc + aliases))
    tables = [
        *(_table(f"Forms: {topic}", ("Form", "Meaning"), rows) for topic, rows in forms.items()),
        *(_table(f"Functions: {topic}", ("Call", "Result"), functions[topic]) for topic in sorted(functions)),
        _table("Constants", ("Name", "Value"), constants),
    ]
    return "\n".join([_INTRODUCTION, *tables])


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
