"""One source of a prelude, through the pipeline."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from types import FunctionType
from typing import Any, Final, Literal

from ptc_runtime import Limits
from ptc_runtime.budget.census import parts_of
from ptc_runtime.builtins.functions import _memoized
from ptc_runtime.effects.upstreams import CALL
from ptc_runtime.locks import cached_property
from ptc_runtime.run.execute import execute
from ptc_runtime.run.grants import TOOL, UPSTREAM
from ptc_runtime.run.library import Export
from ptc_runtime.run.request import Executable, RunRequest
from ptc_runtime.values import PLAIN_SCALARS, Function, Keyword, Stream
from ptcc.compiler import ir
from ptcc.compiler.diagnostics import START, CompileError, Diagnostic, Span, error
from ptcc.compiler.ir import Const, Local, Node
from ptcc.compiler.outline import Outline
from ptcc.compiler.pipeline import Compilation, CompileRequest, check_size
from ptcc.compiler.reach import tool_called
from ptcc.compiler.syntax.forms import Form, write
from ptcc.prelude.checking import check_alone, mark_foreign
from ptcc.prelude.declarations import Namespace, read_namespaces
from ptcc.prelude.definitions import Definition, expand_definitions, in_order

_TOOL: Final = ir.record_of("#tool")
_PRELUDE_TOOL: Final = ir.record_of("#prelude-tool")
_MEMOIZED: Final = _memoized.__code__.co_consts


@dataclass(frozen=True, eq=False)
class Part:
    """One source, compiled and evaluated."""

    source: str
    limits: Limits
    namespaces: list[Namespace]
    definitions: list[Definition]
    """For checking programs against. No pass may change them."""
    values: Mapping[str, Any]
    exports: Mapping[str, Export]
    sources: Mapping[str, str]
    warnings: list[Diagnostic]


class PreludeCompilation(Compilation):
    """Its unit defines each `namespace/name`."""

    def __init__(self, source: str, *, optimize: bool = True) -> None:
        super().__init__(CompileRequest(source, keeps_result=True, optimize=optimize))

    @cached_property
    def namespaces(self) -> list[Namespace]:
        program = self.forms
        with self._stage():
            return read_namespaces(program, self.request.source)

    def _analyse(self, forms: list[Form]) -> tuple[Outline, list[Diagnostic]]:
        definitions, found = expand_definitions(self.namespaces)
        if any(each.severity == "error" for each in found):
            program: Node = Const(START, None)
        else:
            found += check_alone(definitions)
            program = _as_program(definitions)
        return Outline(program), [replace(each, _reason="compile_error") for each in found]

    def fresh_definitions(self) -> list[Definition]:
        """The passes have used up the first ones."""
        with self._stage():
            return expand_definitions(self.namespaces)[0]


def compile_part(source: str, limits: Limits) -> Part:
    check_size(source, limits)
    compilation = PreludeCompilation(source)
    inline = replace(limits, isolation="inline")
    step = execute(RunRequest(Executable(compilation.load()), {}, limits=inline, span_name=None))
    if (fail := step.fail) is not None:
        line, column = fail.details.get("line", 1), fail.details.get("column", 1)
        message = f"a constant cannot be evaluated: {fail.message.partition(chr(10))[0]}"
        hint = "a constant is evaluated once, with no tools or inputs; make it a function with `defn`"
        at = Span(line, column, line, column + 1)
        raise CompileError(source, [error(fail.reason, message, at, hint, reason="compile_error")])
    definitions, values = compilation.fresh_definitions(), step.memory._values
    if faults := [fault for each in definitions if (fault := _unfit(each, values[each.declared.ref]))]:
        raise CompileError(source, faults)
    exports = describe_exports(definitions, values)
    for each in definitions:
        mark_foreign(each)
    shown = {used for each in definitions if not each.declared.private for used in each.closure}
    sources = {each.declared.ref: each.declared.source for each in definitions if each in shown}
    namespaces, warnings = compilation.namespaces, compilation.diagnostics
    return Part(source, limits, namespaces, definitions, values, exports, sources, warnings)


def _as_program(definitions: list[Definition]) -> Node:
    for definition in definitions:
        _trust(definition.node)
    stores: list[ir.Binding] = [
        (None, ir.Def(each.declared.at, Local(each.declared.at, each.var), each.declared.ref))
        for each in definitions
    ]
    # From the inside out, as each function of a cycle must be in scope for all that follows.
    program: Node = Const(START, None)
    bindings, placed = stores[::-1], set[Definition]()
    for each in reversed(in_order(definitions)):
        if each not in each.reach:
            bindings.append((each.var, each.node))
        elif each not in placed:
            placed.update(cycle := in_order(other for other in each.reach if each in other.reach))
            functions = [(other.var, ir.as_one_fn(other.node, other.declared.ref)) for other in cycle]
            program, bindings = ir.LetFn(START, functions, ir.let(bindings[::-1], program)), []
    return ir.let(bindings[::-1], program)


def _trust(root: Node) -> None:
    """Lets this code call private tools. A program's function that it calls gains nothing by that."""
    for node in ir.walk(root):
        if type(node) is ir.Prim and node.builtin is _TOOL:
            node.builtin = _PRELUDE_TOOL
        elif type(node) is ir.Ref and node.record is _TOOL:
            node.record = _PRELUDE_TOOL


def _unfit(definition: Definition, value: Any) -> Diagnostic | None:
    """All runs share a constant, so it can hold nothing that one of them fills in for the next."""
    if definition.is_function:
        return None
    if _reads_input(definition.node):
        problem = "reads an input, and there is none until a program runs"
    elif _remembers(value):
        problem = "holds a lazy sequence or a memoized function, which all runs would share"
    else:
        return None
    declared = definition.declared
    message = f"the constant `{declared.ref}` {problem}"
    return error("compile_error", message, declared.at, "make it a function with `defn`")


def _reads_input(root: Node) -> bool:
    pending = [root]
    while pending:
        if ir.prim_name(node := pending.pop()) == "#input":
            return True
        pending += () if type(node) is ir.Fn else node.children()
    return False


def _remembers(value: Any) -> bool:
    pending, seen = [value], set()
    while pending:
        value = pending.pop()
        if type(value) is Stream or (type(value) is FunctionType and value.__code__ in _MEMOIZED):
            return True
        if type(value) not in PLAIN_SCALARS and type(value) is not Keyword and id(value) not in seen:
            seen.add(id(value))
            pending += parts_of(value) or ()
    return False


def describe_exports(definitions: list[Definition], values: Mapping[str, Any]) -> dict[str, Export]:
    own = {each: {*each.declared.requires, *_inferred(each.node)} for each in definitions}
    return {
        each.declared.ref: _export(each, values[each.declared.ref], own)
        for each in definitions
        if not each.declared.private
    }


def _export(definition: Definition, value: Any, own: Mapping[Definition, set[str]]) -> Export:
    declared = definition.declared
    requires = tuple(sorted({requirement for used in definition.closure for requirement in own[used]}))
    literal = {requirement for requirement in _inferred(definition.node) if requirement.startswith(UPSTREAM)}
    provider_ref = declared.provider_ref or (literal.pop() if len(literal) == 1 else None)
    parameters = [[write(item) for item in vector.items] for vector in declared.parameters]
    if isinstance(value, Function) and not parameters:
        parameters = [value.params.split()]
    return Export(
        ref=declared.ref,
        kind="function" if isinstance(value, Function) else "constant",
        doc=declared.doc,
        arglists=tuple(f"({' '.join([declared.ref, *names])})" for names in parameters),
        visibility=declared.visibility,
        effect=_effect(declared.effect, bool(requires or provider_ref)),
        provider_ref=provider_ref,
        requires=requires,
    )


def _effect(declared: str | None, backed: bool) -> Literal["read", "write", "unknown"]:
    match declared:
        case "read" | "write" | "unknown":
            return declared
    return "read" if backed else "unknown"


def _inferred(root: ir.Node) -> Iterator[str]:
    for node in ir.walk(root):
        if (name := tool_called(node)) is None:
            continue
        if name != CALL:
            yield TOOL + name
        elif {"server", "tool"} <= (target := _literal_arguments(node)).keys():
            yield f"{UPSTREAM}{target['server']}/{target['tool']}"


def _literal_arguments(call: ir.Node) -> dict[str, str]:
    """Of a tool call, the arguments that are written as text, in a map or one after another."""
    _, *args = call.children()
    if len(args) == 1 and ir.prim_name(args[0]) == "hash-map":
        args = list(args[0].children())
    return {
        str(key.value): str(value.value)
        for key, value in zip(args[::2], args[1::2])
        if type(key) is ir.Const and type(value) is ir.Const and isinstance(value.value, str)
    }
