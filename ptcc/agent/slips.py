"""Holds back a result that a warning shows to be empty or wrong by mistake, until the model confirms it."""

import re
from dataclasses import dataclass, replace
from functools import partial
from typing import Final

from ptc_runtime import Failure, Limits
from ptc_runtime.values import Opaque
from ptcc.agent.carried import slips_in
from ptcc.agent.drivers import Driver
from ptcc.agent.runner import ProgramRunner
from ptcc.codemode.feedback import Attempt
from ptcc.compiler.diagnostics import CompileError
from ptcc.compiler.pipeline import Compilation, CompileRequest, check_size
from ptcc.compiler.syntax.forms import write

HELD: Final = "suspect_result"
_WORD: Final = re.compile(r"[^\s()\[\]{}]+")
_HISTORY_NAMES: Final = frozenset({"*1", "*2", "*3"})


@dataclass(frozen=True, slots=True)
class _Held:
    attempt: Attempt
    turn: int
    steps: int
    """How many the runner had run by then."""


class HeldResults:
    def __init__(self, runner: ProgramRunner, driver: Driver) -> None:
        self._runner, self._driver = runner, driver
        self._by_program: dict[str, _Held] = {}

    async def find(self, source: str) -> Attempt | None:
        """What this program gave when it was held, unless something that it reads has changed since."""
        held = self._by_program.get(program := await self._normalised(source)) if self._by_program else None
        return None if held is None or self._is_stale(held, program) else replace(held.attempt, fail=None)

    async def hold(self, attempt: Attempt, turn: int) -> None:
        """Fails `attempt` if it has a slip that the model has not been shown for the same program."""
        if not (slips := slips_in(attempt)):
            return
        earlier = self._by_program.pop(program := await self._normalised(attempt.source), None)
        # One reply can hold the same call twice, and the model has then seen nothing yet.
        shown = (
            {slip.message for slip in slips_in(earlier.attempt)} if earlier and earlier.turn < turn else ()
        )
        if any(slip.message not in shown for slip in slips):
            message = f"the result is probably empty or wrong by mistake: {'; '.join(map(str, slips[:3]))}"
            attempt.fail = Failure(HELD, message, {"diagnostics": slips, "value": attempt.step.value})
            self._by_program[program] = _Held(attempt, turn, len(self._runner.steps))

    async def _normalised(self, source: str) -> str:
        return await self._driver.compute(partial(_without_layout, source, self._runner.options.run_limits))

    def _is_stale(self, held: _Held, program: str) -> bool:
        words, now = set(_WORD.findall(program)), self._runner.memory._values
        if words & _HISTORY_NAMES and len(self._runner.steps) > held.steps:
            return True
        before, after = held.attempt.before._values, held.attempt.after._values
        inherited = {name: value for name, value in before.items() if after.get(name) is value}
        named = words & inherited.keys()
        # A function of an earlier turn can read any definition.
        read = inherited if any(isinstance(inherited[name], Opaque) for name in named) else named
        return any(now.get(name) is not inherited[name] for name in read)


def _without_layout(source: str, limits: Limits) -> str:
    """Spacing and comments do not make another program."""
    try:
        check_size(source, limits)
        return " ".join(map(write, Compilation(CompileRequest(source), limits).forms))
    except CompileError:
        return source
