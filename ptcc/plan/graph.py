"""Which tasks wait for which."""

from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter

from ptcc.plan.references import references_in
from ptcc.plan.schema import PlanTask, is_program


class Graph:
    def __init__(self, tasks: Iterable[PlanTask]) -> None:
        self.tasks = {task.id: task for task in tasks}
        self.needs = {task_id: self._needs(task) for task_id, task in self.tasks.items()}
        """What each task depends on, and what its input refers to."""

    def _needs(self, task: PlanTask) -> list[str]:
        named = [] if is_program(task) else [each.task_id for each in references_in(task.input, self.tasks)]
        return [task_id for task_id in dict.fromkeys([*task.depends_on, *named]) if task_id in self.tasks]

    def cycles(self) -> Iterator[list[str]]:
        """In each, a task needs the next, and the last is the first again. No two share a task."""
        left = dict(self.needs)
        while True:
            try:
                TopologicalSorter(left).prepare()
                return
            except CycleError as found:
                cycle = found.args[1][::-1]
            yield cycle
            left |= {task_id: [] for task_id in cycle}

    def levels(self) -> list[list[PlanTask]]:
        """The tasks by the length of the longest chain before them."""
        depths: dict[str, int] = {}
        for task_id in TopologicalSorter(self.needs).static_order():
            depths[task_id] = max((depths[need] + 1 for need in self.needs[task_id]), default=0)
        levels: list[list[PlanTask]] = [[] for _ in set(depths.values())]
        for task in self.tasks.values():
            levels[depths[task.id]].append(task)
        return levels

    def ancestors(self, task_id: str) -> set[str]:
        found, waiting = set(), list(self.needs[task_id])
        while waiting:
            if (each := waiting.pop()) not in found:
                found.add(each)
                waiting += self.needs[each]
        return found
