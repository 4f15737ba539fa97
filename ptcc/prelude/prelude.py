"""`Prelude`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from hashlib import sha256
from textwrap import shorten
from types import MappingProxyType
from typing import Any, Final, TypeAlias

from ptc_runtime import Failure, Limits
from ptc_runtime.effects.tools import Toolbox
from ptc_runtime.run.grants import TOOL, unmet
from ptc_runtime.run.library import Export, Library
from ptc_runtime.run.request import as_limits
from ptcc.compiler import ir
from ptcc.compiler.diagnostics import START, CompileError, Diagnostic, Span, error
from ptcc.compiler.ir import Const, Node, Variable, prim
from ptcc.compiler.outline import Outline
from ptcc.compiler.pipeline import CompileRequest
from ptcc.compiler.syntax.forms import Form
from ptcc.prelude.checking import check_with
from ptcc.prelude.compiling import Part, PreludeCompilation, compile_part
from ptcc.prelude.context import AttachContext
from ptcc.prelude.declarations import Declaration, repeated
from ptcc.prelude.definitions import Definition
from ptcc.prelude.linking import LinkedNames, Linker

Preludes: TypeAlias = "Prelude | str | Sequence[Prelude | str]"

_compiled = lru_cache(maxsize=32)(compile_part)
_MOST_LISTED: Final = 5
"""For each namespace."""
_LONGEST_DOC: Final = 200


class Prelude:
    """Made by `Prelude.compile`. It pickles as its sources, and is compiled again on arrival."""

    __slots__ = ("_by_var", "_digest", "_library", "_parts", "_variables")

    def __init__(self, parts: Sequence[Part]) -> None:
        if not all(isinstance(part, Part) for part in parts):
            raise TypeError("a prelude must be made by ptcc.Prelude.compile(source)")
        self._parts, self._library = tuple(parts), _joined(parts)
        self._digest = sha256(ascii(self.sources).encode()).digest()
        public = [each for part in parts for each in part.definitions if not each.declared.private]
        self._by_var = {each.var: each for each in public}
        self._variables: dict[str, dict[str, Variable]] = {name: {} for name in self._library.namespaces}
        for each in public:
            self._variables[self._library.exports[each.declared.ref].namespace][each.declared.name] = each.var

    @staticmethod
    def compile(source: Preludes, *, limits: Limits | None = None) -> "Prelude":
        """From source, or from a list of sources and preludes. Raises `CompileError` for a fault.

        `limits` bound the size of each source, and the evaluation of its constants.
        """
        parts: list[Part] = []
        for each in source if isinstance(source, list | tuple) else [source]:
            if not isinstance(each, Prelude | str):
                kind = type(each).__name__
                raise TypeError(
                    f"a prelude must be a ptcc.Prelude, its source, or a list of those, not {kind}"
                )
            parts += each._parts if isinstance(each, Prelude) else [_compiled(each, as_limits(limits))]
        return Prelude(parts)

    @property
    def sources(self) -> tuple[str, ...]:
        return self._library.texts

    @property
    def namespaces(self) -> Mapping[str, str]:
        """Each with its docstring."""
        return MappingProxyType(self._library.namespaces)

    @property
    def exports(self) -> tuple[Export, ...]:
        """In the order of the source."""
        return tuple(self._library.exports.values())

    @property
    def warnings(self) -> list[Diagnostic]:
        """What the compiler found, for each source in turn."""
        return [found for part in self._parts for found in part.warnings]

    def inventory(self) -> str:
        """The listing for a prompt. Empty if no export is visible there."""
        return inventory(self._library)

    def check(self, context: AttachContext) -> Failure | None:
        """The failure of any run with these grants, or None if they meet every requirement."""
        if not isinstance(context, AttachContext):
            raise TypeError(f"context must be a ptcc.AttachContext, not {type(context).__name__}")
        return self._unmet(context._granted())

    def _compilations(self, optimize: bool) -> list[PreludeCompilation]:
        return [PreludeCompilation(source, optimize=optimize) for source in self.sources]

    def _declared(self, export: Export) -> tuple[str, Declaration]:
        """The source that has it, and what that says of it."""
        part = next(part for part in self._parts if export.ref in part.exports)
        return part.source, self._by_var[self._variables[export.namespace][export.name]].declared

    def _unmet(self, tools: Toolbox) -> Failure | None:
        return unmet(self._library.exports.values(), tools)

    def _check_ahead(self, request: CompileRequest, *, tools_given: bool) -> None:
        """Raises `CompileError` for a miss that is known before there is a run."""
        exports = [
            replace(
                export, requires=tuple(r for r in export.requires if tools_given or not r.startswith(TOOL))
            )
            for export in self.exports
        ]
        if (fail := unmet(exports, Toolbox.of(request.tools), running=False)) is not None:
            miss = error(fail.reason, fail.message.partition("\n")[0], START, fail.details.get("hint"))
            raise CompileError(request.source, [miss])

    def _analyse(self, forms: list[Form], request: CompileRequest) -> tuple[Outline, list[Diagnostic]]:
        """Expands and checks a program that may use the exports."""
        linker = Linker(LinkedNames(forms, request.remembered, self._variables))
        root = ir.Let(START, [], linker.program(forms).program)
        uses: dict[Definition, Span] = {}
        for node in ir.walk(root):
            node.rewrite(self._uncalled)
            if (export := self._export_at(node)) is not None:
                uses[export] = min(node.at, uses.get(export, node.at))
        found = linker.diagnostics + check_with(root.body, uses, request.contract, request.tools)
        for node in ir.walk(root):
            node.rewrite(self._looked_up)
        return Outline(root.body), found

    def _definitions(self) -> dict[Variable | str, Node]:
        """By the variables that the prelude's own code reads, and by the names that a program's does."""
        definitions = [each for part in self._parts for each in part.definitions]
        return {key: each.node for each in definitions for key in (each.var, each.declared.ref)}

    def _export_at(self, node: Node) -> Definition | None:
        return self._by_var.get(node.var) if type(node) is ir.Local else None

    def _uncalled(self, node: Node) -> Node:
        """`(crm/page-size)` is another way to write the constant."""
        if type(node) is ir.Call and len(node.args) == 1 and (export := self._export_at(node.args[0])):
            return node.args[0] if self._library.exports[export.declared.ref].kind == "constant" else node
        return node

    def _looked_up(self, node: Node) -> Node:
        export = self._export_at(node)
        return node if export is None else prim(node.at, "#prelude", Const(node.at, export.declared.ref))

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (tuple((part.source, part.limits) for part in self._parts),)

    def __repr__(self) -> str:
        return f"<ptcc.Prelude of {', '.join(self.namespaces) or 'nothing'}>"


def _restored(parts: Sequence[tuple[str, Limits]]) -> Prelude:
    return Prelude([_compiled(*part) for part in parts])


def _joined(parts: Sequence[Part]) -> Library:
    namespaces: dict[str, str] = {}
    for part in parts:
        for namespace in part.namespaces:
            if namespace.name in namespaces:
                raise CompileError(part.source, [repeated(namespace).diagnostic])
            namespaces[namespace.name] = namespace.doc
    exports = {ref: export for part in parts for ref, export in part.exports.items()}
    values = {ref: part.values[ref] for part in parts for ref in part.exports}
    sources = {ref: source for part in parts for ref, source in part.sources.items()}
    return Library(namespaces, exports, values, sources, tuple(part.source for part in parts))


def inventory(library: Library) -> str:
    lines = []
    for namespace, doc in library.namespaces.items():
        exports = [export for export in library.exports.values() if export.namespace == namespace]
        if listed := [export for export in exports if export.visibility == "prompt"][:_MOST_LISTED]:
            lines += [_described(namespace, doc), *[f"  {_line(export)}" for export in listed]]
            if more := len(exports) - len(listed):
                lines.append(f"  and {more} more: (dir {namespace})")
    hint = 'Look further with (doc namespace/name), (source namespace/name) and (apropos "words").'
    return "\n".join([*lines, hint]) if lines else ""


def _line(export: Export) -> str:
    usage = " ".join(export.arglists) or export.ref
    return _described(f"{usage} [writes]" if export.effect == "write" else usage, export.doc)


def _described(label: str, doc: str) -> str:
    return f"{label} - {shorten(doc, _LONGEST_DOC, placeholder='...')}" if doc.strip() else label
