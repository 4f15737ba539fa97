"""The text of a built module. `ptc_runtime.built` reads all that is written here."""

import ast
from collections.abc import Iterator
from itertools import groupby
from textwrap import wrap
from typing import Any, Final

from ptc_runtime.built import FORMAT
from ptc_runtime.signatures.types import ListOf, Optional, Record, Scalar, Signature, Type
from ptcc.builder.annotations import IMPORTS, Annotations
from ptcc.builder.layout import INDENT, WIDTH, Group, Mark, Page, Part, bracketed
from ptcc.builder.literals import literal, scalar
from ptcc.builder.python_text import write_statements
from ptcc.header import Declared, declared_in
from ptcc.pipeline import Compilation

FIRST_LINE: Final = "# Built by ptcc. Do not edit: change the PTC-Lisp source, and run `ptcc build` again."
"""Tells our files from the user's, those of earlier releases too."""

_OPENING: Final = f'''\
{FIRST_LINE}
# mypy: ignore-errors
# flake8: noqa
# fmt: off
"""A compiled PTC-Lisp program. Call `main`, `run` or `arun`."""

import ptc_runtime.built as _built

_built.require_format({FORMAT})

from typing import {", ".join(IMPORTS)}
'''

_RUN_PARAMETERS: Final = (
    "\n    context: Any = None, tools: Mapping[str, Any] | None = None, limits: _built.Limits | None = None\n"
)

_FUNCTIONS: Final = '''\
def main(**inputs: {inputs}) -> {result}:
    """The program's value, or else raises `ptc_runtime.ProgramError`."""
    return _program.run(inputs).unwrap()


def run({parameters}) -> _built.Step:
    """A fault of the program or of a tool gives a failed Step, never an exception."""
    return _program.run(context, tools, limits)


async def arun({parameters}) -> _built.Step:
    """`run` that never blocks the event loop, and awaits async tools on it."""
    return await _program.arun(context, tools, limits)
'''

_ABOUT_CODE: Final = """\
# Runs in a namespace of its own, with the names of `ptc_runtime.abi` as its only builtins.
# `_POSITIONS` maps its lines and columns to those of the source, so it must keep this layout.
"""


def module_text(compilation: Compilation) -> str:
    """Of a program whose only signatures are those in its source. Raises `CompileError` for a fault."""
    compilation.code  # noqa: B018 (only code that has passed both checks is written)
    declared = declared_in(compilation.request.source)
    annotations, code = Annotations(declared.signature), _code(compilation.module)
    sections = [
        _OPENING + "\n" + _text(_string("_SOURCE", compilation.request.source)),
        _text(*annotations.definitions),
        _FUNCTIONS.format(inputs=annotations.inputs, result=annotations.result, parameters=_RUN_PARAMETERS),
        _ABOUT_CODE + "\n".join(code.lines) + "\n",
        _text(_string("_POSITIONS", "\n".join(_filled(list(_positions(code.marks)))))),
        _text(_loading(declared, compilation.exports)),
    ]
    return "\n\n".join(filter(None, sections))


def _text(*statements: Part) -> str:
    page = Page()
    for statement in statements:
        page.add(0, statement)
    return "".join(f"{line}\n" for line in page.lines)


def _string(name: str, text: str) -> str:
    """A literal for each line, so that no line of the text starts a line of the file."""
    lines = [scalar(line) for line in text.splitlines(keepends=True) or [""]]
    return f"\n{INDENT}".join([f"{name} = (", *lines]) + "\n)"


def _filled(words: list[str]) -> list[str]:
    return wrap(" ".join(words), WIDTH - 20, break_long_words=False)


def _code(module: ast.Module) -> Page:
    """The module as the body of a function, in which what it defines is still global."""
    page = Page()
    page.add(0, "def _code():")
    for names in _filled([f"{name}," for name in dict.fromkeys(_defined(module))]):
        page.add(1, f"global {names.removesuffix(',')}")
    page.separate()
    return write_statements(module.body, page, 1)


def _defined(scope: ast.AST) -> Iterator[str]:
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, ast.FunctionDef):
            yield node.name
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        else:
            yield from _defined(node)


def _positions(marks: list[Mark]) -> Iterator[str]:
    """For each line, the position of its outermost part, then the parts that have another."""
    ordered = sorted(marks, key=lambda mark: (mark.line, mark.column, -mark.width))
    for line, (outermost, *others) in groupby(ordered, lambda mark: mark.line):
        yield "{}={}:{}".format(line, *outermost.at)
        for mark in others:
            if mark.at != outermost.at:
                yield "{}.{}.{}={}:{}".format(line, mark.column, mark.end_column, *mark.at)


def _loading(declared: Declared, exports: bool) -> Part:
    arguments: list[Part] = ["_code", "_SOURCE", "_POSITIONS", f"exports={exports}"]
    if declared.signature is not None:
        arguments.append(Group("signature=", literal(_plain_signature(declared.signature))))
    if declared.tools:
        tools = {name: _plain_signature(signature) for name, signature in declared.tools.items()}
        arguments.append(Group("tools=", literal(tools)))
    return bracketed("_program = _built.Program(", arguments, ")")


def _plain_signature(signature: Signature) -> tuple[Any, Any]:
    return _plain(Record(signature.params, closed=not signature.open)), _plain(signature.result)


def _plain(declared: Type) -> Any:
    match declared:
        case Scalar(name):
            return name
        case ListOf(item):
            return [_plain(item)]
        case Optional(inner):
            return "optional", _plain(inner)
        case Record(fields, closed):
            entries = {name: _plain(field) for name, field in fields}
            return ("closed", entries) if closed else entries
