"""Everything that can be known to be wrong before a task runs."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ptc_runtime import Signature
from ptc_runtime.effects.tools import Toolbox
from ptc_runtime.errors import did_you_mean
from ptc_runtime.signatures.types import canonical
from ptcc.plan.graph import Graph
from ptcc.plan.issues import PlanIssue, hinted
from ptcc.plan.programs import RESULTS, names_in, program_issues
from ptcc.plan.references import references_in, type_at
from ptcc.plan.schema import DEFAULT, DIRECT, PlanAgent, PlanTask, is_program, needs_model, result_type


@dataclass(frozen=True, slots=True)
class Resources:
    """What a plan will be run with. Where that is None, it is not yet known, and any name will do."""

    tools: Toolbox | None = None
    inputs: Collection[str] | None = None
    finished: Collection[str] = ()
    """These tasks need nothing any more."""


def issues_of(
    tasks: Sequence[PlanTask],
    agents: Mapping[str, PlanAgent],
    resources: Resources,
    of_programs: Callable[[PlanTask, Graph, Toolbox | None], Iterator[PlanIssue]] = program_issues,
) -> Iterator[PlanIssue]:
    if not tasks:
        yield PlanIssue("error", "empty_plan", "the plan has no tasks: list them under `tasks`")
    yield from _duplicates(tasks)
    graph = Graph(tasks)
    for task in tasks:
        yield from _of_names(task, graph, agents)
        yield from _of_fields(task)
        yield from _of_references(task, graph)
        if task.id not in resources.finished:
            yield from _of_inputs(task, graph, resources.inputs)
            yield from of_programs(task, graph, resources.tools)
    for cycle in graph.cycles():
        yield PlanIssue("error", "cycle_detected", f"it waits for itself: {' -> '.join(cycle)}", cycle[0])
    if DIRECT in agents:
        yield PlanIssue(
            "warning", "unused_agent", f"the agent `{DIRECT}` is built in, so this one is ignored"
        )
    if resources.tools is not None:
        yield from _of_tools(
            [task for task in tasks if task.id not in resources.finished], agents, resources.tools
        )


def _duplicates(tasks: Sequence[PlanTask]) -> Iterator[PlanIssue]:
    seen: set[str] = set()
    for task in tasks:
        if canonical(task.id) in seen:
            message = "an earlier task has this id, or one that differs only in hyphens and underscores"
            yield PlanIssue("error", "duplicate_id", message, task.id)
        seen.add(canonical(task.id))


def _of_names(task: PlanTask, graph: Graph, agents: Mapping[str, PlanAgent]) -> Iterator[PlanIssue]:
    for need in task.depends_on:
        if need not in graph.tasks:
            message = hinted(f"it depends on `{need}`, which is no task", did_you_mean(need, graph.tasks))
            yield PlanIssue("error", "missing_dependency", message, task.id)
    prompt = agents.get(task.agent, PlanAgent()).prompt
    if needs_model(task) and task.agent != DEFAULT and task.agent not in agents:
        hint = did_you_mean(task.agent, [*agents, DIRECT]) or "declare it under `agents`"
        yield PlanIssue("error", "missing_agent", hinted(f"there is no agent `{task.agent}`", hint), task.id)
    elif needs_model(task) and task.type == "task" and not (task.input + prompt).strip():
        yield PlanIssue("error", "empty_input", "neither its input nor its agent says what to do", task.id)


def _of_fields(task: PlanTask) -> Iterator[PlanIssue]:
    if task.signature is not None:
        try:
            Signature.parse(task.signature)
        except ValueError as error:
            yield PlanIssue("error", "invalid_signature", str(error), task.id)
    if is_program(task) and not task.input.strip():
        yield PlanIssue("error", "empty_input", "a `direct` task's input must be a program", task.id)
    if "retry" in (task.on_failure, task.on_verification_failure) and task.max_retries < 2:
        message = f"`max_retries` counts the first attempt too, so {task.max_retries} never retries"
        yield PlanIssue("warning", "never_retries", message, task.id)


def _of_references(task: PlanTask, graph: Graph) -> Iterator[PlanIssue]:
    for written, task_id, path in references_in(task.input, graph.tasks):
        if is_program(task):
            message = f"{written} is not filled in in a program: read `data/results`"
        elif task_id not in graph.tasks:
            hint = did_you_mean(task_id, graph.tasks) or "it must be in `initial_results`"
            message = hinted(f"{written} names no task", hint)
        elif type_at(result_type(graph.tasks[task_id]), path) is None:
            message = f"{written} is not in the signature of `{task_id}`"
        else:
            continue
        yield PlanIssue("warning", "unresolved_reference", message, task.id)


def _of_inputs(task: PlanTask, graph: Graph, given: Collection[str] | None) -> Iterator[PlanIssue]:
    known = set(map(canonical, given or ()))
    for name in sorted(names_in(task.input).inputs - known) if is_program(task) else ():
        if name in map(canonical, graph.tasks):
            hint: str | None = f"that task's result is in `data/{RESULTS}`"
        else:
            hint = did_you_mean(name, [RESULTS, *(given or ())])
        if given is not None or hint:
            message = hinted(f"it reads `data/{name}`, which is not in the run's context", hint)
            yield PlanIssue("warning" if given is None else "error", "missing_input", message, task.id)


def _of_tools(
    tasks: Sequence[PlanTask], agents: Mapping[str, PlanAgent], tools: Toolbox
) -> Iterator[PlanIssue]:
    known = set(map(canonical, tools.public))
    at_work = {task.agent for task in tasks if needs_model(task) and task.type == "task"}
    for name, agent in agents.items():
        for tool in agent.tools:
            if canonical(tool) not in known:
                hint = did_you_mean(tool, tools.public) or (None if known else "no tools were given")
                message = hinted(f"agent `{name}`: there is no tool `{tool}`", hint)
                yield PlanIssue("error" if name in at_work else "warning", "unknown_tool", message)
