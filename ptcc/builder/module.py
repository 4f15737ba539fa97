"""The text of a built module. `ptc_runtime.built` reads all that is written here."""

from dataclasses import asdict, astuple
from typing import TYPE_CHECKING, Any, Final

from ptc_runtime.built import FORMAT
from ptc_runtime.signatures.signature import Signature
from ptc_runtime.signatures.types import ListOf, OneOf, Optional, Record, Scalar, Type
from ptcc.builder.annotations import IMPORTS, Annotations
from ptcc.builder.code import code_sections, string_named, text_of
from ptcc.builder.layout import Block, Part, bracketed
from ptcc.builder.literals import literal, scalar
from ptcc.compiler.header import declared_in
from ptcc.compiler.pipeline import Compilation, LinkedPrelude

if TYPE_CHECKING:
    pass

FIRST_LINE: Final = "# Built by ptcc. Do not edit: change the PTC-Lisp source, and run `ptcc build` again."
"""Tells our files from the user's, those of earlier releases too."""

_OPENING: Final = f'''\
{FIRST_LINE}
# mypy: ignore-errors
# flake8: noqa
# fmt: off
"""{{about}}"""

import ptc_runtime.built as _built

_built.require_format({FORMAT})

from typing import {", ".join(IMPORTS)}
'''

_RUN_PARAMETERS: Final = (
    "\n    context: Any = None,\n    tools: Mapping[str, Any] | None = None,\n"
    "    limits: _built.Limits | None = None,\n    *,\n    runtime: Any = None,\n    **effects: Any,\n"
)

_FUNCTIONS: Final = '''\
def main(**inputs: {inputs}) -> {result}:
    """The program's value, or else raises `ptc_runtime.ProgramError`."""
    return _program.run(inputs).unwrap()


def run({parameters}) -> _built.Step:
    """A fault of the program or of a tool gives a failed Step, never an exception."""
    return _program.run(context, tools, limits, runtime, **effects)


async def arun({parameters}) -> _built.Step:
    """`run` that never blocks the event loop, and awaits async tools on it."""
    return await _program.arun(context, tools, limits, runtime, **effects)
'''


def module_text(compilation: Compilation, **settings: Any) -> str:
    """Of a program whose only signatures are those in its source. Raises `CompileError` for a fault.

    `settings` are further arguments of `built.Program`, as plain data. An empty one is left out.
    """
    source = compilation.request.source
    annotations = Annotations(declared_in(source).signature)
    functions = _FUNCTIONS.format(
        inputs=annotations.inputs, result=annotations.result, parameters=_RUN_PARAMETERS
    )
    tools = text_of(bracketed("tools = frozenset([", list(map(scalar, sorted(compilation.tool_names))), "])"))
    about = "A compiled PTC-Lisp program. Call `main`, `run` or `arun`."
    sections = [opening(about), text_of(*annotations.definitions), tools, functions]
    sections += program_sections(compilation, **settings)
    return "\n\n".join(filter(None, sections))


def opening(about: str) -> str:
    return _OPENING.format(about=about)


def program_sections(compilation: Compilation, **settings: Any) -> list[str]:
    """They define `_program`."""
    request = compilation.request
    sections = [string_named("_SOURCE", request.source), *code_sections(compilation)]
    if request.prelude is not None:
        sections += _prelude_sections(request.prelude, request.optimize)
    return [*sections, text_of(_loading(compilation, settings))]


def _prelude_sections(prelude: LinkedPrelude, optimize: bool) -> list[str]:
    """They define `_prelude`."""
    sections: list[str] = []
    codes: list[Part] = []
    for number, compilation in enumerate(prelude._compilations(optimize), 1):
        sections.append(string_named(f"_SOURCE_{number}", compilation.request.source))
        sections += code_sections(compilation, f"_{number}")
        codes.append(f"(_code_{number}, _SOURCE_{number}, _POSITIONS_{number})")
    exports = [
        {name: list(field) if type(field) is tuple else field for name, field in asdict(export).items()}
        for export in prelude._library.exports.values()
    ]
    arguments: list[Part] = [
        bracketed("[", codes, "]"),
        Block("namespaces=", literal(dict(prelude._library.namespaces))),
        Block("exports=", literal(exports)),
        Block("sources=", literal(dict(prelude._library.sources))),
        f"version={FORMAT}",
    ]
    return [*sections, text_of(bracketed("_prelude = _built.prelude(", arguments, ")"))]


def _loading(compilation: Compilation, settings: dict[str, Any]) -> Part:
    declared, exports = declared_in(compilation.request.source), compilation.exports
    arguments: list[Part] = ["_code", "_SOURCE", "_POSITIONS", f"exports={exports}", f"version={FORMAT}"]
    if declared.signature is not None:
        arguments.append(Block("signature=", literal(_plain_signature(declared.signature))))
    if declared.tools:
        tools = {name: _plain_signature(signature) for name, signature in declared.tools.items()}
        arguments.append(Block("tools=", literal(tools)))
    if compilation.request.prelude is not None:
        arguments.append("prelude=_prelude")
    if (review := compilation.review) is not None:
        warnings = [_lists(astuple(found)[1:-1]) for found in review.diagnostics]
        expects = [_lists(astuple(expected)) for expected in review.expectations]
        settings = {"warnings": warnings or None, "expects": expects or None, **settings}
    arguments += [Block(f"{name}=", literal(to)) for name, to in settings.items() if to not in (None, {})]
    return bracketed("_program = _built.Program(", arguments, ")")


def _lists(fields: Any) -> Any:
    return list(map(_lists, fields)) if isinstance(fields, tuple) else fields


def _plain_signature(signature: Signature) -> tuple[Any, Any]:
    return _plain(Record(signature.params, closed=not signature.open)), _plain(signature.result)


def _plain(declared: Type) -> Any:
    match declared:
        case OneOf(choices=choices, types=types):
            return "one of", choices, [_plain(option) for option in types]
        case Scalar(name):
            return name
        case ListOf(item):
            return [_plain(item)]
        case Optional(inner):
            return "optional", _plain(inner)
        case Record(fields, closed):
            entries = {name: _plain(field) for name, field in fields}
            return ("closed", entries) if closed else entries
