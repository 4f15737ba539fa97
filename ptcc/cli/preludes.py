"""`--prelude`, and files that are preludes themselves."""

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Final

from cyclopts import Parameter

from ptc_runtime.effects.upstreams import Runtime
from ptcc import api
from ptcc.cli.console import UsageError, report_diagnostics
from ptcc.cli.files import STDIN, read_source
from ptcc.compiler.diagnostics import CompileError, Diagnostic
from ptcc.compiler.header import declared_in
from ptcc.compiler.pipeline import Compilation, CompileRequest, check_size
from ptcc.compiler.syntax.forms import head_of

if TYPE_CHECKING:
    from ptcc.prelude import Prelude

_DEFINING: Final = frozenset({"ns", "def", "defn", "defn-", "defonce", "declare"})

PreludeFiles = Annotated[
    list[str] | None, Parameter(help="A file of namespaces that programs can call. Can be repeated.")
]


def load_prelude(paths: list[str] | None) -> "Prelude | None":
    prelude = None
    for path in paths or ():
        if path == STDIN:
            raise UsageError("--prelude takes a file, and cannot read standard input")
        source = read_source(path)
        try:
            prelude = api.as_prelude([source.text] if prelude is None else [prelude, source.text])
        except CompileError as refused:
            report_diagnostics(refused.diagnostics, source.text, source.origin, sys.stderr)
            raise UsageError(f"--prelude: {source.origin} does not compile") from None
    return prelude


def is_prelude(source: str) -> bool:
    """Whether it opens a namespace and ends in a definition, so that as a program it would have no result.

    What stands between does not count: a form that no prelude may have is then reported.
    """
    try:
        check_size(source)
        if declared_in(source).signature is not None:
            return False
        heads = [head_of(form) for form in Compilation(CompileRequest(source)).forms]
    except CompileError:
        return False
    heads = [head for head in heads if head != "comment"]
    return heads[:1] == ["ns"] and heads[-1] in _DEFINING


def check_prelude(
    source: str, tools: Mapping[str, Any] | None, runtime: Runtime | None = None
) -> list[Diagnostic]:
    """Its own faults, and then whether `tools` and `runtime` grant what it requires."""
    try:
        prelude = api.as_prelude(source)
    except CompileError as refused:
        return refused.diagnostics
    return [*api.check("", None, tools, prelude, runtime=runtime), *prelude.warnings]
