"""`ptcc build`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from ptcc.api import as_prelude, static_request
from ptcc.builder.module import module_text
from ptcc.builder.outputs import as_pyc, is_replaceable, module_name
from ptcc.cli.console import FAILED, OK, UsageError, passes, report_diagnostics, warn
from ptcc.cli.files import STDIN, Source, read_source, write_file
from ptcc.cli.options import Files, Optimize, Strict
from ptcc.cli.preludes import PreludeFiles, is_prelude, load_prelude
from ptcc.compiler.diagnostics import CompileError
from ptcc.compiler.pipeline import Compilation, check_size

if TYPE_CHECKING:
    from ptcc.prelude import Prelude


def build(
    files: Files,
    /,
    *,
    output: Annotated[
        Path | None, Parameter(alias="-o", help="The directory to write to. By default, that of each source.")
    ] = None,
    emit: Annotated[Literal["py", "pyc"], Parameter(help="Python text, or this Python's bytecode.")] = "py",
    prelude: PreludeFiles = None,
    strict: Strict = False,
    optimize: Optimize = True,
) -> int:
    """Compile each file, a program or a prelude, to a Python module."""
    sources, attached = _by_target(files, output, emit), load_prelude(prelude)
    texts = {target: _compile(source, attached, strict, optimize) for target, source in sources.items()}
    modules = {target: text for target, text in texts.items() if text is not None}
    if len(modules) < len(texts):
        return FAILED
    for target, text in modules.items():
        write_file(target, as_pyc(text) if emit == "pyc" else text.encode())
    for target, source in sources.items():
        print(f"{source.origin} -> {target} (import {target.stem})")
        if emit == "pyc" and (shadow := target.with_suffix(".py")).exists():
            warn(f"Python will import {shadow}, not {target}")
    return OK


def _by_target(files: list[str], directory: Path | None, emit: str) -> dict[Path, Source]:
    if STDIN in files:
        raise UsageError("a module is named after its file, so `ptcc build` cannot read standard input")
    if directory and not directory.is_dir() and (directory.exists() or directory.suffix in (".py", ".pyc")):
        raise UsageError(
            f"-o takes a directory, not the file {directory}: a module is named after its source"
        )
    sources: dict[Path, Source] = {}
    claimed: dict[str, str] = {}
    for file in dict.fromkeys(files):
        source, path = read_source(file), Path(file)
        target = (directory or path.parent) / f"{module_name(path.stem)}.{emit}"
        # Some file systems ignore case.
        if (rival := claimed.setdefault(str(target.absolute()).casefold(), file)) != file:
            raise UsageError(f"{rival} and {file} would both be built as {target}: rename one")
        if not is_replaceable(target):
            raise UsageError(
                f"{target} exists and ptcc did not write it: move it, or choose a directory with -o"
            )
        sources[target] = source
    return sources


def _compile(source: Source, prelude: "Prelude | None", strict: bool, optimize: bool) -> str | None:
    """Reports what the compiler finds. None if that stops the build."""
    try:
        check_size(source.text)
        if is_prelude(source.text):
            from ptcc.builder.exports import exports_text

            own = as_prelude(source.text)
            text, diagnostics = exports_text(own, optimize), own.warnings
        else:
            compilation = Compilation(static_request(source.text, None, None, prelude, None, optimize))
            text, diagnostics = module_text(compilation), compilation.diagnostics
    except CompileError as refused:
        text, diagnostics = None, refused.diagnostics
    report_diagnostics(diagnostics, source.text, source.origin, sys.stderr)
    return text if passes(diagnostics, strict=strict) else None
