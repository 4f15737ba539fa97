"""A task's part of the effect log. Each attempt is a program or an agent there, under a prefix of its own."""

from contextvars import ContextVar
from dataclasses import astuple
from typing import Any, Final

from ptc_runtime import Failure
from ptc_runtime.effects.arguments import task_path
from ptc_runtime.effects.log import FACT, EffectLog, Entry, digest, is_fact
from ptc_runtime.effects.replay import Replay
from ptcc.plan.schema import PlanAgent, PlanTask
from ptcc.plan.state import Spent, State

TASK_ID: Final = ContextVar[str | None]("ptcc_plan_task", default=None)
_LATEST: Final = f">{FACT}attempt"
_PATH_LENGTH: Final = len(task_path(""))


class Attempts:
    """One that has paused or was cut short is open, and is replayed. Any other is followed by a new one,
    which is given the outcomes of the writes that were made.
    """

    def __init__(self, log: EffectLog, task: PlanTask, agent: PlanAgent) -> None:
        self.log, self.path = log, task_path(task.id)
        self._work = digest(*(part.model_dump(exclude_defaults=True) for part in (task, agent)))
        latest = log.fact(self.path + _LATEST) or {}
        self._number: int = latest.get("number", 0)
        self.is_open = latest.get("open") == self._work
        self.failures: int = latest["failures"] if self.is_open else 0
        """Those that count toward `max_retries`."""
        self.replayed = Spent(*latest["spent"]) if self.is_open else Spent()
        """What the open attempt has been charged for already."""

    @property
    def prefix(self) -> str:
        return f"{self.path}{self._number}>"

    def begin(self) -> None:
        self._number += not self.is_open
        for number in range(1, self._number):
            Replay(self.log, f"{self.path}{number}>").offer_writes(self.path)
        # A log that is not kept as the calls are made has too little for a replay, until the task pauses.
        self._note(is_open=self.log.is_resumable)

    def pause(self, spent: Spent) -> None:
        with self.log.lock:
            self.log.catch_up()
            self._note(is_open=True, spent=spent)

    def end(self, fail: Failure | None) -> None:
        self.failures += fail is not None
        self._note(is_open=False)

    def _note(self, *, is_open: bool, spent: Spent = Spent()) -> None:  # noqa: B008 (frozen)
        self.is_open, self.replayed = is_open, Spent()
        latest: dict[str, Any] = {"number": self._number}
        if is_open:
            latest |= {"open": self._work, "failures": self.failures, "spent": astuple(spent)}
        self.log.put_fact(self.path + _LATEST, latest)


def prepare_log(state: State) -> None:
    """Before a pass. The writes of a task that a repair dropped or changed go to any task that asks."""
    log, tasks = state.log, state.plan._graph.tasks
    log.rewind()
    log.is_resumable |= bool(_open_attempts(log))
    earlier = (task for plan in state.plans[1:] for task in plan.tasks if task.id not in state.results)
    replaced = {task_path(task.id) for task in earlier if tasks.get(task.id) != task}
    for path in replaced:
        Replay(log, path).offer_writes("")
    for key, entry in log.calls() if log.made else ():
        if key[:_PATH_LENGTH] not in replaced:  # another task has had it
            log.made.get(entry.write, {}).pop(entry.key, None)


def prune(log: EffectLog) -> None:
    """Keeps a state small: of an attempt that has ended, only the writes and the decisions still matter."""
    still_open = _open_attempts(log)
    for key, text in list(log.entries.items()):
        if key.startswith("task:") and not key.endswith(_LATEST) and key.partition(">")[0] not in still_open:
            entry = None if is_fact(key) else Entry.read(text)
            if entry is None or not (
                entry.decided or entry.pending or entry.effect in ("write", "idempotent")
            ):
                log.put(key, None)


def _open_attempts(log: EffectLog) -> set[str]:
    latest = {key.removesuffix(_LATEST): log.fact(key) for key in log.entries if key.endswith(_LATEST)}
    return {f"{path}{each['number']}" for path, each in latest.items() if "open" in each}
