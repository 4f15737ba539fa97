"""What a run gives back."""

from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Final, Generic, Literal, TypeAlias

from ptc_runtime.budget.limits import DEFAULT_LIMITS
from ptc_runtime.budget.reading import ReadingBudget
from ptc_runtime.effects.approvals import WAITING, PendingCall
from ptc_runtime.effects.hooks import LoggedCall
from ptc_runtime.effects.log import EffectLog
from ptc_runtime.effects.replay import Replay
from ptc_runtime.run.diagnostic import Diagnostic
from ptc_runtime.run.memory import NO_MEMORY as NO_MEMORY
from ptc_runtime.run.memory import Memory as Memory
from ptc_runtime.run.review import Undecided

if TYPE_CHECKING:  # `typing` has no defaults before Python 3.13, and built modules import only that
    from typing_extensions import TypeVar

    Value = TypeVar("Value", default=Any)
    """The class that was given as `signature=`, if one was."""
else:
    from typing import TypeVar

    Value = TypeVar("Value")

MaybeNone: TypeAlias = Any
"""As in typeshed: for a None that callers rule out in a way that checkers cannot follow, here by `ok`."""

_NOT_PICKLED: Final = ("_exception", "_reading", "_result")
"""`_result` serves a Session, which stays in its process."""


@dataclass(frozen=True, slots=True)
class Failure:
    reason: str
    """A stable name, such as "type_error" or "timeout"."""
    message: str
    """For a person or a model: the cause, the place in the source, and often a hint."""
    details: dict[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.reason}: {self.message}"


@dataclass(frozen=True, slots=True)
class ToolCall:
    name: str
    args: dict[str, Any]
    result: Any
    error: str | None
    duration: float
    """Seconds."""


@dataclass(frozen=True, slots=True)
class Usage:
    duration: float = 0.0
    """Seconds from start to end, waits for tools included."""
    tool_time: float = 0.0
    """Seconds spent waiting for tools."""
    tool_calls: int = 0


class Step(Generic[Value]):
    """The outcome of one run. A failure is a value here, never an exception."""

    __slots__ = (
        "_calls",
        "_exception",
        "_limits",
        "_log",
        "_pending",
        "_reading",
        "_result",
        "_returned",
        "_review",
        "_times",
        "_warnings",
        "fail",
        "journal",
        "memory",
        "prints",
        "summaries",
        "value",
    )

    def __init__(
        self,
        value: Any = None,
        fail: Failure | None = None,
        memory: Memory = NO_MEMORY,
        prints: list[str] | None = None,
    ) -> None:
        self.value: Value = value
        """None unless it is `ok`."""
        self.fail: Failure | MaybeNone = fail
        self.memory = memory
        """The definitions after the run. After a failure, those from before it."""
        self.prints = [] if prints is None else prints
        self.journal: dict[str, Any] = {}
        """The results of finished `task` forms, by id, as plain data."""
        self.summaries: dict[str, str] = {}
        """What `step-done` recorded, by id."""
        self._calls: list[LoggedCall] | tuple[()] = ()
        self._times = (0.0, 0.0)
        self._exception: Exception | None = None
        self._pending: Sequence[PendingCall] = ()
        self._log: Replay | str | dict[str, Any] = ""
        """Whence the state comes: a log, or the source of a run that needed none, or the state itself."""
        self._limits = DEFAULT_LIMITS
        self._reading: ReadingBudget | None = None
        self._result: Any = None
        self._returned = False
        self._warnings: Sequence[Diagnostic] = ()
        self._review: tuple[Any, ...] | None = None
        """Until the warnings are first read: a `Review`, then the arguments of its `against`."""

    @property
    def ok(self) -> bool:
        return self.fail is None

    @property
    def status(self) -> Literal["ok", "error", "waiting"]:
        return "ok" if self.fail is None else "waiting" if self.fail.reason == WAITING else "error"

    @property
    def pending(self) -> list[PendingCall]:
        """The calls that a waiting run needs decisions on."""
        return list(self._pending)

    @property
    def state(self) -> dict[str, Any]:
        """JSON data. Given as `state=`, it has the same program go on from here, and repeat no effect."""
        if isinstance(self._log, str):
            self._log = Replay(EffectLog(self._log))
            self._log.log.unentered.append(partial(self._log.absorb, self._calls, self._budget))
        return deepcopy(self._log) if isinstance(self._log, dict) else self._log.log.state()

    @property
    def exception(self) -> Exception | None:
        """What a tool raised, with its traceback, if that ended the run. It is not pickled."""
        return self._exception

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [ToolCall(*call[:5]) for call in self._calls]

    @property
    def usage(self) -> Usage:
        return Usage(*self._times, len(self._calls))

    @property
    def warnings(self) -> list[Diagnostic]:
        """Signs that the value is wrong or empty by mistake."""
        self._settle()
        return list(self._warnings)

    @property
    def _budget(self) -> ReadingBudget:
        """Made when first needed, unless the run has made one for its memory."""
        self._reading = self._reading or ReadingBudget(self._limits, self._times[0] - self._times[1])
        return self._reading

    def _settle(self, *, at_a_glance: bool = False) -> None:
        """Looks at the run's data now, and lets go of it."""
        if (pending := self._review) is not None:
            found = pending[0].against(*pending[1:], self._budget, at_a_glance=at_a_glance)
            self._warnings, self._review = list(dict.fromkeys([*found, *self._warnings])), None

    def _glance(self) -> None:
        """Settles the warnings if the first rows are enough for that."""
        if self._review is not None:
            with suppress(Undecided):
                self._settle(at_a_glance=True)

    def unwrap(self) -> Value:
        """The value, or else raises `ProgramError`."""
        if self.fail is not None:
            raise ProgramError(self) from self._exception
        return self.value

    def __getstate__(self) -> tuple[None, dict[str, Any]]:
        self._settle()
        kept = {name: getattr(self, name) for name in Step.__slots__} | dict.fromkeys(_NOT_PICKLED)
        return None, kept | {"_log": self.state} if isinstance(self._log, Replay) else kept

    def __setstate__(self, state: tuple[dict[str, Any] | None, dict[str, Any]]) -> None:
        Step.__init__(self)  # the pickle of an earlier release lacks the newer fields
        for name, value in ((state[0] or {}) | state[1]).items():
            setattr(self, name, value)

    def __repr__(self) -> str:
        return f"Step(value={self.value!r})" if self.fail is None else f"Step(fail={self.fail!r})"


class ProgramError(Exception):
    """A failed step, for callers who want an exception."""

    def __init__(self, step: Step) -> None:
        if step.fail is None:
            raise ValueError("this step did not fail")
        super().__init__(step)
        self.step = step
        self.reason = step.fail.reason
        self.message = step.fail.message
        self.details = step.fail.details

    def __str__(self) -> str:
        return str(self.step.fail)
