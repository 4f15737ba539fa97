"""Turns, tokens, money and time that several runs draw on together."""

from collections.abc import Callable, Iterable
from math import inf
from time import monotonic
from typing import Any, Final

from ptc_runtime import Failure
from ptc_runtime.locks import process_lock
from ptcc.agent.results import NANODOLLARS, AgentUsage
from ptcc.llm import LLMResponse

COST_UNKNOWN: Final = "cost_unknown"

_LOCK: Final = process_lock()
"""One for all budgets, so that a turn is taken from all of a run's or from none."""


class Budget:
    """Give one as `budget=` to any number of runs, on any threads.

    `timeout` is in seconds from now, and `cost` in US dollars.
    """

    def __init__(
        self,
        *,
        tokens: int | None = None,
        turns: int | None = None,
        timeout: float | None = None,
        cost: float | None = None,
    ) -> None:
        for name, most in (("tokens", tokens), ("turns", turns), ("timeout", timeout), ("cost", cost)):
            if most is not None and type(most) not in (int, float):
                raise TypeError(f"{name} must be a number, not {most!r}")
            if most is not None and not most >= 0:
                raise ValueError(f"{name} must be zero or more, not {most!r}")
        self._most_tokens = inf if tokens is None else tokens
        self._most_turns = inf if turns is None else turns
        self._timeout = inf if timeout is None else timeout
        self._most_nanodollars = inf if cost is None or cost == inf else round(cost * NANODOLLARS)
        self._started = monotonic()
        self._turns = self._input = self._output = self._cached = self._nanodollars = self._unpriced = 0
        self._callback: Callable[[AgentUsage], Any] | None = None
        self._vetoed = False

    @property
    def usage(self) -> AgentUsage:
        """What has been spent so far."""
        return AgentUsage(
            duration=monotonic() - self._started,
            turns=self._turns,
            llm_requests=self._turns,
            input_tokens=self._input,
            output_tokens=self._output,
            cached_tokens=self._cached,
            nanodollars=self._nanodollars,
            unpriced_requests=self._unpriced,
        )

    @property
    def seconds_left(self) -> float:
        return self._started + self._timeout - monotonic()

    @property
    def exhausted(self) -> Failure | None:
        """Why no further turn can be taken, if none can."""
        if self.seconds_left <= 0:
            return self._late()
        if self._vetoed or self._input + self._output >= self._most_tokens:
            return self._overspent()
        if (costly := self._too_costly(self._nanodollars >= self._most_nanodollars)) is not None:
            return costly
        if self._turns >= self._most_turns:
            message = f"all {self._most_turns} turns of the turn budget, which child agents share, are used"
            return Failure("turn_budget_exhausted", message)
        return None

    def _resume(self, *spent: int) -> None:
        """From what an earlier run spent, in the order of `AgentUsage`, before anything draws on this."""
        self._turns, self._input, self._output, self._cached, self._nanodollars, self._unpriced = spent

    def _too_costly(self, is_spent: bool) -> Failure | None:
        if self._unpriced and self._most_nanodollars != inf:
            hint = "use `token_limit`, or give a function that returns ptcc.LLMResponse(cost=...)"
            message = f"the cost limit cannot be enforced, as the price of a model's reply is unknown: {hint}"
            return Failure(COST_UNKNOWN, message)
        if not is_spent:
            return None
        used, most = self._nanodollars / NANODOLLARS, self._most_nanodollars / NANODOLLARS
        return Failure(
            "budget_callback_exceeded", f"${used:g} is spent, and the limit is ${most:g}", {"cost": used}
        )

    def _late(self) -> Failure:
        return Failure("mission_timeout", f"the mission took more than {self._timeout:g} s")

    def _overspent(self) -> Failure:
        used = self._input + self._output
        cause = "the budget function said to stop" if self._vetoed else f"the limit is {self._most_tokens:,}"
        return Failure("budget_callback_exceeded", f"{used:,} tokens are used, and {cause}", {"tokens": used})


class Budgets:
    """All that one run is held to: its own budget, its ancestors', and any that it was given."""

    def __init__(self, budgets: Iterable[Budget] = ()) -> None:
        self.all = tuple(dict.fromkeys(budgets))

    @property
    def seconds_left(self) -> float:
        return min((budget.seconds_left for budget in self.all), default=inf)

    @property
    def turns_left(self) -> float:
        return min((budget._most_turns - budget._turns for budget in self.all), default=inf)

    def late(self) -> Failure:
        return min(self.all, key=lambda budget: budget.seconds_left)._late()

    def take_turn(self) -> Failure | None:
        with _LOCK:
            for budget in self.all:
                if (failure := budget.exhausted) is not None:
                    return failure
            for budget in self.all:
                budget._turns += 1
        return None

    def charge(self, response: LLMResponse) -> Failure | None:
        """A failure if this reply went over some limit."""
        with _LOCK:
            for budget in self.all:
                budget._input += response.input_tokens
                budget._output += response.output_tokens
                budget._cached += response.cached_tokens
                budget._nanodollars += round((response.cost or 0) * NANODOLLARS)
                budget._unpriced += response.cost is None
        for budget in self.all:
            if budget._callback is not None and says_stop(budget._callback(budget.usage), "budget"):
                budget._vetoed = True
            if budget._vetoed or budget._input + budget._output > budget._most_tokens:
                return budget._overspent()
            if (costly := budget._too_costly(budget._nanodollars > budget._most_nanodollars)) is not None:
                return costly
        return None


def says_stop(answer: Any, option: str) -> bool:
    if answer is False or answer == "stop":
        return True
    if answer is None or answer is True or answer == "continue":
        return False
    raise ValueError(f'the {option} function must return "continue" or "stop", not {answer!r}')
