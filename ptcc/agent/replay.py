"""An agent's part of the effect log: the model's replies, and its programs, each with a log of its own."""

from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any, Final

from ptc_runtime import Failure, Step
from ptc_runtime.effects.codec import by_name, from_stored, to_stored
from ptc_runtime.effects.log import FACT, EffectLog
from ptc_runtime.effects.replay import Replay, diverged
from ptc_runtime.errors import Stop
from ptc_runtime.run.report import failure
from ptc_runtime.run.request import RunRequest
from ptc_runtime.run.resuming import ENDS_THE_RUN
from ptcc.agent.budget import Budgets
from ptcc.agent.drivers import Driver
from ptcc.codemode.previews import preview, untrusted
from ptcc.llm import LLMError, LLMResponse

_MOST_LISTED: Final = 100
_LONGEST_ARGUMENTS: Final = 200
_MOST_ITEMS: Final = 10


class AgentReplay:
    def __init__(self, log: EffectLog, prefix: str, driver: Driver, budgets: Budgets) -> None:
        self.log, self._prefix, self._driver, self._budgets = log, prefix, driver, budgets
        self._programs = 0
        self._latest: Replay | None = None
        self.latest_failed: Callable[[], bool] = bool
        """Asked when the next program starts, since an answer is judged after its program has ended."""

    def reply(self, turn: int) -> LLMResponse | LLMError | None:
        """What the model said in this turn, if it has been asked before."""
        return self._reply_at(f"{self._prefix}{FACT}reply{turn}")

    def _reply_at(self, key: str) -> LLMResponse | LLMError | None:
        if (logged := from_stored(self.log.fact(key))) is None:
            return None
        self.log.charged.add(key)
        response = logged["response"] and LLMResponse(**logged["response"])
        return LLMError(*logged["error"], response=response) if "error" in logged else response

    def _charge_finished_children(self, prefix: str) -> None:
        """The log answers for their calls, so they do not run, but what they spent still counts."""
        inside = [each for each in self.log.loaded if each.startswith(prefix)]
        for key in [each + rest for each in inside for rest in self.log.loaded[each]]:
            if f">{FACT}reply" in key and key not in self.log.charged:
                answer = self._reply_at(key)
                self._budgets.take_turn()
                if (response := answer.response if isinstance(answer, LLMError) else answer) is not None:
                    self._budgets.charge(response)

    def note_reply(self, turn: int, answer: LLMResponse | LLMError) -> None:
        response = answer.response if isinstance(answer, LLMError) else answer
        logged: dict[str, Any] = {"response": response and asdict(response)}
        if isinstance(answer, LLMError):
            logged["error"] = [answer.cause, str(answer)]
        self.log.put_fact(f"{self._prefix}{FACT}reply{turn}", to_stored(logged, by_name))

    async def save(self) -> Failure | None:
        try:
            if self.log.is_resumable:
                await self._driver.compute(partial(self.log.save, "the model's reply"))
        except Stop as unsaved:
            return failure(unsaved)
        return None

    async def execute(self, request: RunRequest) -> Step:
        """A program that has ended before ends as it did then, since the model has been told how."""
        if self._latest is not None and self.latest_failed():
            self._latest.offer_writes(self._prefix)
        self._programs += 1
        key = f"{self._prefix}{FACT}end{self._programs}"
        ended = self.log.fact(key)
        prefix = f"{self._prefix}t{self._programs}>"
        self._latest = request.replay = Replay(self.log, prefix, is_final=ended is not None)
        step = await self._driver.execute(request)
        self._charge_finished_children(prefix)
        self.latest_failed, fail = lambda: not step.ok, step.fail
        if ended is None:
            if fail is None or fail.reason not in (*ENDS_THE_RUN, "cancelled"):
                self.log.put_fact(key, [] if fail is None else [fail.reason, fail.message])
        elif not ended and fail is not None:
            step.fail = failure(diverged(f"a program that succeeded now ends with {fail}"))
        elif ended and (fail is None or fail.reason not in (ended[0], "replay_diverged")):
            step.value, step.fail, step.memory = None, Failure(*ended), request.session.memory
        return step

    def writes(self) -> str:
        """For the model: every write of this run, those of its children included."""
        entries = {entry.key: entry for _, entry in self.log.calls(self._prefix)}.values()
        made = [
            entry
            for entry in entries
            if entry.effect in ("write", "idempotent")
            and entry.status in ("done", "started")
            and entry.setback != "refused"
            and not entry.private
        ]
        lines = [
            f"(tool/{entry.name} {preview(from_stored(entry.args), _LONGEST_ARGUMENTS, _MOST_ITEMS)})"
            + (
                ""
                if entry.status == "done" and not entry.setback
                else " ; it began, and may or may not have been made"
            )
            for entry in made[:_MOST_LISTED]
        ]
        rest = Counter(entry.name for entry in made[_MOST_LISTED:])
        lines += [f"and {count} more of tool/{name}" for name, count in rest.items()]
        if not lines:
            return ""
        return (
            "These writes have been made. If you mend a failed program, keep the arguments of its writes as "
            f"they were: each then gives its earlier result, and is not made again.\n"
            f"{untrusted('writes', chr(10).join(lines))}"
        )
