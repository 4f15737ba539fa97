"""The text of a built prelude: a module whose names are the exports."""

import keyword
from collections.abc import Collection
from typing import Final
from unicodedata import normalize

from ptc_runtime.built import ARGUMENTS_INPUT, EXPORT_INPUT
from ptc_runtime.run.library import Export
from ptc_runtime.values.printing import show
from ptcc.api import static_request
from ptcc.builder.annotations import IMPORTS
from ptcc.builder.code import text_of
from ptcc.builder.layout import Block, Page, bracketed
from ptcc.builder.literals import scalar
from ptcc.builder.module import opening, program_sections
from ptcc.compiler.diagnostics import CompileError, error
from ptcc.compiler.pipeline import Compilation
from ptcc.compiler.syntax.forms import Name, Vector, is_name
from ptcc.prelude import Prelude

_OPTIONS: Final = {
    "context": "Any",
    "tools": "Mapping[str, Any] | None",
    "limits": "_built.Limits | None",
    "runtime": "Any",
}
_TAKEN: Final = frozenset({*IMPORTS, "str"})
"""What the module's annotations name. All else of its own starts with an underscore."""


def exports_text(prelude: Prelude, optimize: bool = True) -> str:
    """Raises `CompileError` if two exports would have one name in Python."""
    named = _named(prelude)
    functions = {name: export for name, export in named.items() if export.kind == "function"}
    # One small program makes every call, so that each has limits and isolation as any run has.
    choices = "".join(f"\n  {show(export.ref)} {export.ref}" for export in functions.values())
    caller = f"(apply (case data/{EXPORT_INPUT}{choices}\n  identity) data/{ARGUMENTS_INPUT})"
    constants = [
        f"{name}: Any = _program.constant({scalar(export.ref)})"
        for name, export in named.items()
        if name not in functions
    ]
    sections = [
        opening("A compiled PTC-Lisp prelude. Its functions raise `ptc_runtime.ProgramError` for a failure."),
        text_of(bracketed("__all__ = [", [scalar(name) for name in named], "]")),
        *[
            _function(name, export, prelude._declared(export)[1].parameters)
            for name, export in functions.items()
        ],
        *program_sections(Compilation(static_request(caller, None, None, prelude, None, optimize))),
        text_of(*constants),
    ]
    return "\n\n".join(filter(None, sections))


def _named(prelude: Prelude) -> dict[str, Export]:
    named: dict[str, Export] = {}
    for export in prelude.exports:
        name = _python_name(export.name if len(prelude.namespaces) == 1 else export.ref, _TAKEN)
        if (rival := named.setdefault(name, export)) is not export:
            source, declared = prelude._declared(export)
            message = f"`{rival.ref}` and `{export.ref}` would both be `{name}` in Python"
            raise CompileError(source, [error("duplicate_ref", message, declared.at, "rename one")])
    return named


def _python_name(name: str, taken: Collection[str]) -> str:
    letters = [c if f"x{c}".isidentifier() else "_" for c in normalize("NFKC", name.replace("->", "-to-"))]
    name = "".join(letters).lstrip("_")
    name = name if name.isidentifier() else f"x{name}"
    while keyword.iskeyword(name) or name in taken:
        name += "_"
    return name


def _function(name: str, export: Export, arities: list[Vector]) -> str:
    names = _parameters(arities[0]) if len(arities) == 1 else ["*arguments"]
    parameters = [f"{each}: Any" for each in names] + (
        ["*"] if not names or not names[-1].startswith("*") else []
    )
    parameters += [f"{option}: {annotation} = None" for option, annotation in _OPTIONS.items()]
    page = Page()
    page.add(0, Block(f"def {name}", bracketed("(", parameters, ")"), " -> Any:"))
    if export.doc:
        page.add(1, scalar(export.doc))
    page.add(
        1,
        bracketed("return _program.call(", [scalar(export.ref), bracketed("[", names, "]"), *_OPTIONS], ")"),
    )
    return "\n".join(page.lines) + "\n"


def _parameters(vector: Vector) -> list[str]:
    patterns = [pattern for pattern in vector.items if not is_name(pattern, "&")]
    names: list[str] = []
    for pattern in patterns:
        names.append(_python_name(pattern.name if type(pattern) is Name else "argument", [*_OPTIONS, *names]))
    return names if len(patterns) == len(vector.items) else [*names[:-1], f"*{names[-1]}"]
