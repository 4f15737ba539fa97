"""What is unwise in a valid plan, judged from its shape alone."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from math import floor
from typing import Final

from ptcc.plan.graph import Graph
from ptcc.plan.issues import PlanIssue
from ptcc.plan.schema import PlanTask

_WIDEST: Final = 10
_WORTH_A_GATE: Final = 3
_OUTSIDE: Final = re.compile(r"\b(?:search|fetch|api|web|http|request|quer[yi]|external)", re.IGNORECASE)
_COSTS: Final = {"critical": 3, "warning": 1, "info": 0.5}
_ADVICE: Final = {
    "parallel_explosion": "Give one task several items, and let its program use `pmap`.",
    "missing_gate": "Bring parallel results together in a `synthesis_gate`.",
    "optimism_bias": "Give tasks that reach outside `retry` or `replan`, or make them not critical.",
    "disconnected_flow": "Say in a task's input what each dependency is for.",
    "orphan_task": "Use each early result in a later task, unless the task is there for its effects.",
}


@dataclass(frozen=True, slots=True)
class Critique:
    score: int
    """From 1 to 10."""
    issues: list[PlanIssue]
    summary: str
    recommendations: list[str]


def critique(graph: Graph) -> Critique:
    levels = graph.levels()
    issues = [*_of_levels(levels), *_of_tasks(graph, levels)]
    score = max(1, floor(10 - sum(_COSTS[issue.severity] for issue in issues) + 0.5))
    counts = Counter(issue.severity for issue in issues)
    found = ", ".join(f"{severity}: {count}" for severity, count in counts.items()) or "nothing found"
    advice = [_ADVICE[category] for category in dict.fromkeys(issue.category for issue in issues)]
    return Critique(score, issues, f"score {score} of 10 ({found})", advice)


def _of_levels(levels: list[list[PlanTask]]) -> Iterator[PlanIssue]:
    for number, level in enumerate(levels, 1):
        wide = f"level {number} has {len(level)} parallel tasks"
        if len(level) > _WIDEST:
            yield PlanIssue("critical", "parallel_explosion", wide)
        later = (task for each in levels[number:] for task in each)
        if len(level) >= _WORTH_A_GATE and all(task.type != "synthesis_gate" for task in later):
            yield PlanIssue("warning", "missing_gate", f"{wide}, and no gate follows")


def _of_tasks(graph: Graph, levels: list[list[PlanTask]]) -> Iterator[PlanIssue]:
    needed = {need for needs in graph.needs.values() for need in needs}
    for level in levels:
        for task in level:
            if task.type == "task":
                yield from _of_work(task)
            if task.id not in needed and level is not levels[-1]:
                yield PlanIssue("info", "orphan_task", "no task uses its result", task.id)


def _of_work(task: PlanTask) -> Iterator[PlanIssue]:
    gives_up = task.on_failure == "stop" and task.on_verification_failure != "retry"
    if task.critical and gives_up and _OUTSIDE.search(task.input):
        message = "it seems to reach outside, and one failure stops the plan"
        yield PlanIssue("warning", "optimism_bias", message, task.id)
    if unnamed := [f"`{need}`" for need in task.depends_on if need not in task.input]:
        message = f"its input does not mention {', '.join(unnamed)}"
        yield PlanIssue(
            "warning" if len(unnamed) == len(task.depends_on) else "info",
            "disconnected_flow",
            message,
            task.id,
        )
