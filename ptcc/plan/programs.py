"""The PTC-Lisp in a plan: predicates and `direct` tasks, typed by the signatures of what they read."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Final, NamedTuple

from ptc_runtime import Signature
from ptc_runtime.effects.tools import Toolbox
from ptc_runtime.registry import Builtin
from ptc_runtime.signatures.types import ANY, BOOL, STRING, Record, Type, canonical
from ptcc import api
from ptcc.compiler import ir
from ptcc.compiler.diagnostics import CompileError, Diagnostic
from ptcc.compiler.pipeline import Compilation, CompileRequest, check_size
from ptcc.compiler.reach import tool_called
from ptcc.plan.graph import Graph
from ptcc.plan.issues import PlanIssue
from ptcc.plan.schema import PlanTask, is_program, result_type
from ptcc.program import Program

RESULTS: Final = "results"
_WRONG_RESULT: Final = "wrong_result"
_UNDECLARED: Final = "undeclared_input"


class Requirements(NamedTuple):
    """What a program needs from outside its plan, in canonical spelling."""

    tools: frozenset[str]
    inputs: frozenset[str]


@lru_cache(maxsize=256)
def names_in(source: str) -> Requirements:
    """There are none in a program that does not compile, since it never runs."""
    try:
        check_size(source)
        nodes = list(ir.walk(Compilation(CompileRequest(source)).core))
    except CompileError:
        nodes = []
    tools, inputs = (
        frozenset(canonical(name) for name in map(named, nodes) if name is not None)
        for named in (tool_called, _input_read)
    )
    return Requirements(tools, inputs - {RESULTS})


def _input_read(node: ir.Node) -> str | None:
    match node:
        case ir.Prim(builtin=Builtin(name="#input"), args=[ir.Const(value=str(name)), *_]):
            return name
    return None


def predicate_of(task: PlanTask, graph: Graph) -> Program | None:
    if task.verification is None:
        return None
    return api.compile(task.verification, _predicate_signature(task, graph, ANY), {})


def program_of(task: PlanTask, graph: Graph, tools: Toolbox) -> Program | None:
    return api.compile(task.input, _program_signature(task, graph), tools.tools) if is_program(task) else None


def program_issues(task: PlanTask, graph: Graph, tools: Toolbox | None) -> Iterator[PlanIssue]:
    if is_program(task):
        found = api.check(task.input, _program_signature(task, graph), None if tools is None else tools.tools)
        yield from (
            _issue("invalid_direct_input", each, task.input, task)
            for each in found
            if each.code != _UNDECLARED
        )
    if (source := task.verification) is None:
        return
    found = api.check(source, _predicate_signature(task, graph, BOOL), {})
    yield from (
        _issue("invalid_verification", each, source, task) for each in found if each.code != _WRONG_RESULT
    )
    # No type says "true or a string", so each is tried.
    if _misfits(found) and _misfits(api.check(source, _predicate_signature(task, graph, STRING), {})):
        message = "the predicate gives neither a boolean nor a string, and only true passes"
        yield PlanIssue("warning", "invalid_verification", message, task.id)


def compile_issues(task: PlanTask, graph: Graph, tools: Toolbox | None) -> Iterator[PlanIssue]:
    """The errors alone, by way of the compiler's cache, so that no run or attempt compiles them again."""
    try:
        program_of(task, graph, Toolbox.of(tools))
        predicate_of(task, graph)
    except CompileError as refused:
        category = "invalid_verification" if refused.source == task.verification else "invalid_direct_input"
        yield PlanIssue("error", category, refused.message, task.id)


def _misfits(found: list[Diagnostic]) -> bool:
    return any(each.code == _WRONG_RESULT for each in found)


def _issue(category: str, found: Diagnostic, source: str, task: PlanTask) -> PlanIssue:
    # Unlike a caller, a plan never passes a predicate more inputs than the signature names.
    severity = "error" if found.code == _UNDECLARED else found.severity
    return PlanIssue(severity, category, found.render(source), task.id)


def _predicate_signature(task: PlanTask, graph: Graph, verdict: Type) -> Signature:
    return Signature(
        (("result", result_type(task)), ("input", STRING), ("depends", _upstream(task, graph))), verdict
    )


def _program_signature(task: PlanTask, graph: Graph) -> Signature:
    inputs = [(name, ANY) for name in sorted(names_in(task.input).inputs)]
    return Signature(((RESULTS, _upstream(task, graph)), *inputs), result_type(task))


def _upstream(task: PlanTask, graph: Graph) -> Record:
    return Record(tuple((need, result_type(graph.tasks[need])) for need in graph.needs[task.id]))
