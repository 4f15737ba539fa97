"""Runs that keep an effect log: opening it, replaying it, and saying in the Step what waits."""

import re
from collections.abc import Callable, Mapping
from typing import Any, Final, TypedDict

from ptc_runtime.effects.approvals import WAITING, Decision, OnEvent, PendingCall, checked_decisions
from ptc_runtime.effects.hooks import Escalation
from ptc_runtime.effects.log import EffectLog, LogStore
from ptc_runtime.effects.replay import Replay
from ptc_runtime.errors import Stop
from ptc_runtime.run.report import failure
from ptc_runtime.run.step import Failure, Step

_LEAVES_IT_UNFINISHED: Final = ("cancelled", "store_error", "replay_diverged")
ENDS_THE_RUN: Final = frozenset({WAITING, "replay_diverged", "store_error"})
"""The failures that no model is asked to mend."""


class EffectOptions(TypedDict, total=False):
    """What every way to run takes, to pause and resume."""

    state: Mapping[str, Any] | None
    decisions: Mapping[str, Decision] | None
    store: LogStore | None
    run_id: str | None
    on_event: OnEvent | None


def check_options(options: Mapping[str, Any]) -> None:
    if unknown := options.keys() - EffectOptions.__annotations__.keys():
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
    store, run_id, on_event = options.get("store"), options.get("run_id"), options.get("on_event")
    if store is not None and not hasattr(store, "_hold"):
        raise TypeError(f"store must be a ptcc.Store, not {type(store).__name__}")
    if (store is None) != (run_id is None):
        raise TypeError("store and run_id go together: the id names the run in the store")
    if run_id is not None and not (isinstance(run_id, str) and run_id):
        raise TypeError(f"run_id must be a string that is not empty, not {run_id!r:.80}")
    if store is not None and options.get("state") is not None:
        raise TypeError("give a state or a store, not both: the store has the run's state")
    if on_event is not None and not callable(on_event):
        raise TypeError(f"on_event must be a function, not {type(on_event).__name__}")
    if options.get("decisions") is not None:
        checked_decisions(options["decisions"])


def open_log(program: str, options: EffectOptions) -> EffectLog:
    """Raises `Stop` for a run that cannot be resumed. Whoever opens a log must close it."""
    state, store, run_id = options.get("state"), options.get("store"), options.get("run_id")
    log = EffectLog(
        program, is_resumable=state is not None or store is not None, on_event=options.get("on_event")
    )
    try:
        if state is not None:
            log.load_state(state)
        if store is not None and run_id is not None:
            log.open_in(store, run_id)
        if decisions := options.get("decisions"):
            log.decide(decisions)
    except Stop:
        log.abandon()
        raise
    return log


def close_log(log: EffectLog, step: Step) -> None:
    if step.status == WAITING:
        step._pending = pending_under(log, "")
        step.fail, step._log = _waiting(step.pending), Replay(log)
        log.catch_up()  # now, since the host may go on to change what its tools returned
    is_cut_short = step.fail is not None and step.fail.reason in _LEAVES_IT_UNFINISHED
    try:
        log.close("interrupted" if is_cut_short else step.status, step.pending)
    except Stop as unsaved:
        step.value, step.fail, step._pending = None, failure(unsaved), ()


def as_tool_result(step: Step) -> Any:
    """For a tool that ran a program in its caller's log. What waits or cannot go on there does so here."""
    if step.fail is not None and step.fail.reason in ENDS_THE_RUN:
        raise Escalation(Stop(step.fail.reason, step.fail.message))
    return step.unwrap()


def pending_under(log: EffectLog, prefix: str) -> list[PendingCall]:
    """In the order of the program, whichever branch came first."""
    keys = [key for key in log.pending if key.startswith(prefix)]
    keys.sort(key=lambda key: re.sub(r"\d+", lambda digits: digits[0].zfill(12), key))
    return [log.pending[key] for key in keys]


def _waiting(pending: list[PendingCall]) -> Failure:
    names = ", ".join(dict.fromkeys(f"`{call.name}`" for call in pending))
    count = "a call" if len(pending) == 1 else f"{len(pending)} calls"
    hint = "run it again with `decisions=`, and with `state=step.state` or the same store and run id"
    return Failure(WAITING, f"the run waits for a decision on {count} of {names}\n  hint: {hint}")


def replayed(replay: Replay, attempt: Callable[[], Step]) -> Step:
    step = _caught_up(replay, attempt)
    if step.status != WAITING or replay.is_final:
        for key in [key for key in list(replay.log.pending) if key.startswith(replay.prefix)]:
            del replay.log.pending[key]
    return step


def _caught_up(replay: Replay, attempt: Callable[[], Step]) -> Step:
    """Parallel branches may reach a new call before all the log is checked. Those wait for a second pass."""
    step = attempt()
    if replay.is_final or step.status == "error":
        return step
    if replay.unreplayed and (replay.has_deferred or not replay.log.has_finished):
        step.value, step.fail = None, failure(replay.divergence())
    elif replay.has_deferred:
        replay.has_deferred = False
        return attempt()
    return step
