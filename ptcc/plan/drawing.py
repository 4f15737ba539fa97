"""A plan as a graph, for a terminal and for Mermaid."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Final

from ptcc.agent.templates import as_json
from ptcc.plan.graph import Graph
from ptcc.plan.outcomes import TaskOutcome
from ptcc.plan.schema import PlanTask
from ptcc.tracing.secrets import redact
from ptcc.tracing.terminal import Line

STYLES: Final = {"ok": "green", "failed": "red", "rejected": "red", "skipped": "yellow", "waiting": "cyan"}

_LONGEST: Final = 60
_MARKS: Final = {"task": "●", "synthesis_gate": "◆", "human_review": "?"}
_JUNCTIONS: Final = {"left": "╰├", "between": "┴┼", "right": "╯┤"}
"""By where a lane is in the joining line: if it ends there, and if it goes on."""
_SHAPES: Final = {"task": '["{}"]', "synthesis_gate": '{{{{"{}"}}}}', "human_review": '[/"{}"/]'}
# Mermaid finds `direction LR` even in quotes, and reads labels as Markdown.
_SPECIAL: Final = re.compile(r"(?<=direction) |[^\w ,.-]|(?<![^\W_])[_.-]|[_.-](?![^\W_])")


def outline(graph: Graph, outcomes: Mapping[str, TaskOutcome]) -> list[Line]:
    """A row for each task, beside lanes that lead from a result to the tasks that need it."""
    rows = list(_rows(graph))
    lanes_width = max(len(lanes) for lanes, _ in rows)
    id_width = min(max(map(len, graph.tasks)), _LONGEST)
    return [
        [
            (f"{lanes:{lanes_width}} ", "blue"),
            (f"{task.id:{id_width}}  ", "bold"),
            (f"{_role(task)}: ", "dim"),
            (
                _caption(task, outcome := outcomes.get(task.id)),
                STYLES.get(outcome.status, "") if outcome else "",
            ),
        ]
        for lanes, task in rows
    ]


def mermaid(graph: Graph, outcomes: Mapping[str, TaskOutcome]) -> str:
    nodes = {task_id: f"t{number}" for number, task_id in enumerate(graph.tasks, 1)}
    lines = []
    for task in graph.tasks.values():
        parts = [task.id, _role(task), _caption(task, outcomes.get(task.id))]
        label = "<br>".join(_SPECIAL.sub(lambda sign: f"#{ord(sign[0])};", part) for part in parts)
        lines.append(nodes[task.id] + _SHAPES[task.type].format(label))
    lines += [f"{nodes[need]} --> {node}" for task_id, node in nodes.items() for need in graph.needs[task_id]]
    return "\n    ".join(["flowchart TD", *lines])


def brief(text: str) -> str:
    line = " ".join(redact(text).split())
    return line if len(line) <= _LONGEST else f"{line[:_LONGEST]}..."


def _role(task: PlanTask) -> str:
    if task.type == "human_review":
        return "review"
    return task.agent if task.type == "task" else f"gate, {task.agent}"


def _caption(task: PlanTask, outcome: TaskOutcome | None) -> str:
    if outcome is None:
        return brief(task.input)
    if outcome.status == "ok":
        return f"ok {brief(as_json(outcome.value))}"
    return f"{outcome.status} {brief(outcome.fail.message if outcome.fail else task.input)}"


def _rows(graph: Graph) -> Iterator[tuple[str, PlanTask]]:
    readers = Counter(need for needs in graph.needs.values() for need in needs)
    lanes: dict[int, str] = {}
    for task in (task for level in graph.levels() for task in level):
        readers.subtract(graph.needs[task.id])
        joined = {column for column, source in lanes.items() if source in graph.needs[task.id]}
        lanes = {column: source for column, source in lanes.items() if readers[source]}
        own = min(joined - lanes.keys() or set(range(len(lanes) + 1)) - lanes.keys())
        left, right = min(joined | {own}), max(joined | {own})
        row = ""
        for column in range(max([right, *lanes]) + 1):
            if column == own:
                row += _MARKS[task.type]
            elif column in joined:
                row += _JUNCTIONS["left" if column == left else "right" if column == right else "between"][
                    column in lanes
                ]
            else:
                row += "│" if column in lanes else "─" if left < column < right else " "
            row += "─" if left <= column < right else " "
        if readers[task.id]:
            lanes[own] = task.id
        yield row, task
