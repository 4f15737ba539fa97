"""One compiled source, as the parts of a built module that hold it."""

import ast
from collections.abc import Iterator
from itertools import groupby
from textwrap import wrap

from ptcc.builder.layout import INDENT, WIDTH, Mark, Page, Part
from ptcc.builder.literals import scalar
from ptcc.builder.python_text import write_statements
from ptcc.compiler.pipeline import Compilation


def text_of(*statements: Part) -> str:
    page = Page()
    for statement in statements:
        page.add(0, statement)
    return "".join(f"{line}\n" for line in page.lines)


def string_named(name: str, text: str) -> str:
    """A literal for each line, so that no line of the text starts a line of the file."""
    lines = [scalar(line) for line in text.splitlines(keepends=True) or [""]]
    return text_of(f"\n{INDENT}".join([f"{name} = (", *lines]) + "\n)")


def code_sections(compilation: Compilation, suffix: str = "") -> list[str]:
    """They define `_code` and `_POSITIONS`, each with `suffix`. Raises `CompileError` for a fault."""
    compilation.code  # noqa: B018 (only code that has passed both checks is written)
    code = _code(f"_code{suffix}", compilation.module)
    about = (
        "# Runs in a namespace of its own, with the names of `ptc_runtime.abi` as its only builtins.\n"
        f"# `_POSITIONS{suffix}` maps its lines and columns to the source's, so it must keep this layout.\n"
    )
    table = "\n".join(_filled(list(_positions(code.marks))))
    return [about + "\n".join(code.lines) + "\n", string_named(f"_POSITIONS{suffix}", table)]


def _filled(words: list[str]) -> list[str]:
    return wrap(" ".join(words), WIDTH - 20, break_long_words=False)


def _code(name: str, module: ast.Module) -> Page:
    """The module as the body of a function, in which what it defines is still global."""
    page = Page()
    page.add(0, f"def {name}():")
    for names in _filled([f"{each}," for each in dict.fromkeys(_defined(module))]):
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
