"""What a tool can learn about the call that it is serving."""

from dataclasses import dataclass
from typing import cast

from ptc_runtime.concurrency.scheduler import BRANCH
from ptc_runtime.effects.hooks import INVOCATION, Caller
from ptc_runtime.effects.log import EffectLog
from ptc_runtime.effects.replay import Replay, replay_of


@dataclass(frozen=True, slots=True)
class CallInfo:
    name: str
    key: str
    """An idempotency key: the same when this call is made again, and that of no other call."""
    approved: bool
    """Whether a decision has approved this call."""


def current_call() -> CallInfo:
    """Inside a tool, the call that it is serving. Raises `RuntimeError` anywhere else."""
    replay, position, name = _current()
    call = INVOCATION.get()
    if call is not None and call.key and replay_of(call.caller.gateway) is replay:
        return CallInfo(name, call.key, call.approved)
    return CallInfo(name, replay.key_of(position), False)


def nested_log() -> tuple[EffectLog, str] | None:
    """For a tool that is an agent: the log of the run that called it, and its own prefix there."""
    if BRANCH.get(None) is None:
        return None
    replay, position, _ = _current()
    return replay.log, f"{replay.prefix}{position}>"


def _current() -> tuple[Replay, str, str]:
    caller, call = cast(Caller | None, BRANCH.get(None)), INVOCATION.get()
    if caller is not None and call is not None and call.caller.gateway is caller.gateway:
        return replay_of(caller.gateway), call.position, call.name
    if caller is None or not caller.calls:
        raise RuntimeError("current_call() works only inside a tool that a program has called")
    # The gateway's short way sets nothing up, and is taken only where one call is made at a time.
    return replay_of(caller.gateway), f"{caller.path}{caller.count}", caller.calls[-1][0]
