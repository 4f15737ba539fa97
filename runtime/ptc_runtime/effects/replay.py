"""One program's part of the effect log, and the hook that replays, approves and records its calls."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from time import monotonic
from typing import Any, Final, cast

from ptc_runtime.budget.census import estimate
from ptc_runtime.budget.limits import Limits
from ptc_runtime.budget.meter import untimed
from ptc_runtime.budget.reading import ReadingBudget
from ptc_runtime.concurrency.scheduler import cancellation, scheduler_of
from ptc_runtime.effects.approvals import REJECTED, WAITING, Answer, CallEvent, Pause, Reject
from ptc_runtime.effects.arguments import (
    args_digest,
    detached,
    same_write,
    stored_args,
    stored_value,
    task_path,
)
from ptc_runtime.effects.codec import Unstored, by_name, from_stored
from ptc_runtime.effects.hooks import Gateway, Invocation, LoggedCall, describe_error
from ptc_runtime.effects.log import FACT, SHARED, EffectLog, Entry, digest
from ptc_runtime.errors import LimitExceeded, Stop, warn
from ptc_runtime.signatures.types import canonical

_MOST_READINGS: Final = 10_000
"""Later ones are not logged. If a call depends on one, a replay finds that it has diverged."""
FAILED: Final = "failed:"
FINISHED: Final = "finished:"
"""These begin the readings that say which branch of a `pmap` failed first, and which gave a result."""
_ALWAYS_LOGGED: Final = ("seed", FAILED, FINISHED, "held", "answered")
"""The last two say when the calls of a JavaScript program were answered."""
_LOST: Final = '{"$object":'
_LARGE_BYTES: Final = 4096
_SHORT_ENTRY: Final = 256
"""Characters. To note that such a result gave way would take as many."""
_NO_ROOM: Final = "its result was too large for the log"


class LoggedFailure(Exception):
    """The failure of a call that is replayed."""


class Readings:
    """A program's readings of the clock, and its seed, by their places."""

    def __init__(self, readings: dict[str, int]) -> None:
        self.readings = readings

    def reading(self, key: str, read: Callable[[], int]) -> int:
        if key in self.readings:
            return self.readings[key]
        self.note_reading(key, value := read())
        return value

    def note_reading(self, key: str, value: int) -> None:
        if len(self.readings) < _MOST_READINGS or key.startswith(_ALWAYS_LOGGED):
            self.readings[key] = value
            self.save_reading(key, value)

    def save_reading(self, key: str, value: int) -> None:
        raise NotImplementedError


class Replay(Readings):
    def __init__(self, log: EffectLog, prefix: str = "", *, is_final: bool = False) -> None:
        """`is_final` is for a turn that has ended before: it makes no call, and asks for no decision."""
        self.log, self.prefix, self.is_final = log, prefix, is_final
        loaded = log.loaded.get(prefix, ())
        super().__init__({key[1:]: log.fact(prefix + key) for key in loaded if key[0] == FACT})
        self.unreplayed = {key for key in loaded if not key.startswith((FACT, "cache:"))}
        """Until each of these has been asked for again, nothing new is done."""
        self.has_deferred = False
        """Whether a call had to wait for `unreplayed`. The program then runs once more."""
        self.is_eager = False
        """Whether calls are entered as they are made. If not, they are when the state is asked for."""
        self.last_failure: str | None = None
        self.seconds = 0.0
        """Spent on encoding arguments and results."""
        self._kept_bytes = 0
        """Of the arguments and outcomes that cannot give way."""
        self._lost: str | None = None
        """A tool that is not safe to call again, and whose result gave way."""

    def skip_tasks(self, finished: Iterable[str]) -> None:
        if self.unreplayed and (paths := set(map(task_path, finished))):
            self.unreplayed = {key for key in self.unreplayed if key[: key.rfind(":") + 1] not in paths}

    def divergence(self) -> Stop:
        """For a program that ended with `unreplayed` calls."""
        if self._lost is not None:
            message = f"the run cannot be resumed: its log had no room for a result of `{self._lost}`"
            hint = 'declare the tool with effect="read", or raise Limits(max_memory=...)'
            return Stop("replay_diverged", message, hint=hint)
        name = Entry.read(self.log.entries[self.prefix + min(self.unreplayed)]).name
        return diverged(f"it no longer calls `{name}`")

    def attach(self, gateway: Gateway, *, has_effects: bool) -> None:
        self.seconds, self._kept_bytes = 0.0, 0
        gateway.replay, self.is_eager = self, has_effects or self.log.is_resumable
        if self.is_eager:
            gateway.log_hooks, gateway.has_hooks = (self.hook,), True
        if self.log.on_event is not None:
            gateway.log_hooks, gateway.has_hooks = (*gateway.log_hooks, self.tell), True

    def save_reading(self, key: str, value: int) -> None:
        self.log.put_fact(f"{self.prefix}{FACT}{key}", value)
        if key.startswith(FAILED):
            self._drop_branches(key.removeprefix(FAILED))

    def _drop_branches(self, path: str) -> None:
        """A replay does not run those that were cut short, nor the work that they did for all."""
        if self.unreplayed:
            self.unreplayed = {key for key in self.unreplayed if not key.startswith((path, "task:", SHARED))}
        for key in [key for key in list(self.log.pending) if key.startswith(self.prefix + path)]:
            del self.log.pending[key]

    def key_of(self, position: str) -> str:
        return digest(self.log.run, self.prefix + position)

    def hook(self, call: Invocation, proceed: Callable[[], Any]) -> Any:
        with untimed():
            began = monotonic()
            entry, is_new = self._entry_for(call)
            self._charge(call, began)
            self._decide(call, entry, is_new)
            if entry.status == "done":
                return from_stored(entry.value)
            if entry.status == "failed":
                self.last_failure = call.position
                raise LoggedFailure(entry.note)
            if entry.status == "rejected":
                why = f": {entry.note}" if entry.note else ""
                raise Stop(REJECTED, f"the call of `{call.name}` was rejected{why}", tool=call.name)
            before = self.log.entries.get(self.prefix + call.position)
            call.key, call.approved = entry.key, entry.approved
            if entry.effect not in ("read", "nested"):
                entry.status, entry.note = "started", ""
                self._record(call, entry, before)
        return self._perform(call, entry, before, proceed)

    def _charge(self, call: Invocation, began: float) -> None:
        """Encoding is the program's work. Waits for a store or an approver are not."""
        self.seconds += (seconds := monotonic() - began)
        call.caller.meter.allowed -= seconds

    def _text_within_limits(self, call: Invocation, entry: Entry) -> str:
        """For an entry that keeps its arguments, before anything is done."""
        self._kept_bytes += len(text := entry.text())
        if self._kept_bytes > (most := call.caller.meter.limits.max_memory):
            message = f"the arguments and outcomes that the effect log must keep take over {most:,} bytes"
            hint = "make fewer or smaller calls to tools that may write, or raise Limits(max_memory=...)"
            raise LimitExceeded("memory_exceeded", message, hint=hint)
        return text

    def _entry_for(self, call: Invocation) -> tuple[Entry, bool]:
        """What the log has for this call. Waits, by raising, if more must be replayed before it goes on."""
        log, limits = self.log, call.caller.meter.limits
        asked = args_digest(call.args, limits)
        if (text := log.entries.get(self.prefix + call.position)) is None:
            self._require_live(call)
            entry = Entry(call.name, asked, call.effect, self.key_of(call.position), call.tool.private)
            if call.target._writes:
                entry.identity = call.tool._identity(call.keywords)
                if entry.identity is None and self.prefix:  # only an agent's program is mended
                    entry.identity = same_write(call.name, call.shown, call.tool._defaults(), limits)
            if (made := self._made_earlier(entry)) is not None:
                made = replace(made, name=call.name, args_digest=asked)
                log.put(self.prefix + call.position, made.text())
                return made, False
            return entry, True
        entry = Entry.read(text)
        if canonical(entry.name) != canonical(call.name) or entry.args_digest not in (asked, ""):
            how = "with other arguments" if entry.name == call.name else f"where the log has `{entry.name}`"
            raise diverged(f"the program calls `{call.name}` {how}")
        self.unreplayed.discard(call.position)
        if entry.status == "done" and entry.effect not in ("read", "nested"):
            self._kept_bytes += len(text)
        elif entry.note == _NO_ROOM and not entry.is_repeatable:
            self._lost = call.name
        with log.lock:
            log.made.get(entry.write, {}).pop(entry.key, None)
        if entry.status == "done" and entry.effect == "read" and _LOST in text:
            entry.status = "started"
        if entry.status == "started" and entry.effect == "read" and call.target._writes:
            self._require_live(call)  # its tool has been declared a write since
            return replace(entry, effect=call.effect), True
        if entry.status in ("waiting", "started") and not (
            entry.status == "started" and entry.effect == "read"
        ):
            self._require_live(call)
        return entry, False

    def _require_live(self, call: Invocation) -> None:
        if self.log.is_closed:
            raise cancellation()
        if self.unreplayed or self.has_deferred or self.is_final:
            self.has_deferred = True
            raise Stop(WAITING, "the replay has not caught up")
        if not call.caller.direct:
            scheduler_of(call.caller.meter).check(call.caller.scope)

    def _made_earlier(self, asked: Entry) -> Entry | None:
        with self.log.lock:
            candidates = self.log.made.get(asked.write, {})
            key = next((key for key, (owner, _) in candidates.items() if self.prefix.startswith(owner)), None)
            return None if key is None else candidates.pop(key)[1]

    def _decide(self, call: Invocation, entry: Entry, is_new: bool) -> None:
        """Asks for the decision that the call needs, or acts on the one that it has been given."""
        if entry.status not in ("waiting", "started"):
            return
        entry.args = stored_args(call.shown, call.caller.meter.limits, _refuse_unstored)
        if is_new and self._needs_approval(call, entry):
            self._text_within_limits(call, entry)
            entry.status, is_new = "waiting", False
        if is_new or (pending := entry.pending) is None:
            return
        if (decision := self.log.decisions.get(pending.id)) is None:
            raise self._wait(call, entry)
        entry.decided += 1
        if isinstance(decision, Answer):
            entry.status, entry.value = "done", stored_value(decision.value, call.caller.meter.limits)
        elif decision is True:
            entry.status, entry.approved = "started", entry.approved or pending.kind == "approval"
        else:
            entry.status, entry.note = "rejected", decision.reason if isinstance(decision, Reject) else ""
        if decision is not True:
            self.log.put(self.prefix + call.position, entry.text())

    def _needs_approval(self, call: Invocation, entry: Entry) -> bool:
        """A fault in `approve` is logged, since the program may catch it and go on."""
        try:
            return call.needs_approval(entry.args)
        except RuntimeError as error:
            entry.status, entry.note, entry.is_unmade = "failed", describe_error(error), True
            self.log.put(self.prefix + call.position, entry.text())
            self.last_failure = call.position
            raise

    def _wait(self, call: Invocation, entry: Entry) -> Stop:
        key, pending = self.prefix + call.position, entry.pending
        assert pending is not None
        self.log.put(key, entry.text())
        self.log.pending[key] = pending
        return Stop(WAITING, f"the call of `{call.name}` waits for a decision", tool=call.name)

    def paused(self, call: Invocation, pause: Pause, entry: Entry | None = None) -> Stop:
        limits = call.caller.meter.limits
        has_intent = entry is not None and entry.effect not in ("read", "nested")
        entry = entry or Entry(
            call.name, args_digest(call.args, limits), call.effect, self.key_of(call.position)
        )
        entry.status, entry.note, entry.args = "waiting", str(pause), stored_args(call.shown, limits)
        if not has_intent:
            self._text_within_limits(call, entry)
        return self._wait(call, entry)

    def _record(self, call: Invocation, entry: Entry, before: str | None) -> None:
        """The intent of a write. If that cannot be saved, the log is as it was and the write is not made."""
        self.log.put(self.prefix + call.position, self._text_within_limits(call, entry))
        try:
            self.log.save(f"the intent to call `{call.name}`, so it was not called")
        except Stop:
            self.log.put(self.prefix + call.position, before)
            raise

    def _perform(self, call: Invocation, entry: Entry, before: str | None, proceed: Callable[[], Any]) -> Any:
        key = self.prefix + call.position
        if entry.is_repeatable and entry.effect != "idempotent":
            self.log.put(key, before := entry.text())
        try:
            result = proceed()
        except Pause as pause:
            raise self.paused(call, pause, entry) from None
        except Stop:
            if not call.has_begun:
                self.log.put(key, before)
            raise
        except Exception as error:
            entry.status, entry.note, self.last_failure = "failed", describe_error(error), call.position
            self._conclude(call, entry)
            raise
        entry.setback, why = call.target._setback(result)
        if entry.setback == "in_doubt":
            if entry.effect == "write" and (self.log.is_resumable or call.target._waits_in_doubt):
                entry.setback, entry.note = None, why
                raise self._wait(call, entry)
            warn("write_in_doubt", f"a write may or may not have been made: {why}")
        entry.status = "done"
        return self._conclude(call, entry, result)

    def _conclude(self, call: Invocation, entry: Entry, result: Any = None) -> Any:
        """Gives the result as the program is to see it."""
        with untimed():
            began = monotonic()
            self._enter(call.position, entry, result, call.caller.meter.limits)
            result = result if entry.value == by_name(result) else detached(result)
            self._charge(call, began)
            if entry.effect != "read":
                self.log.save(f"the outcome of `{call.name}`, which was called")
        return result

    def _enter(self, position: str, entry: Entry, result: Any, limits: Limits) -> None:
        """A result gives way once others take `max_memory`, unless a resumed run could not do without it."""
        log, key, is_write = self.log, self.prefix + position, entry.effect in ("write", "idempotent")
        asked, entry.args = entry.args, entry.args if is_write else None
        if is_write or (log.is_resumable and not entry.is_repeatable):
            text = _text_with(entry, result, limits)
            self._kept_bytes += max(
                len(text) - len(log.entries.get(key, "")), 0
            )  # its intent has been counted
        elif (text := self._text_if_room(entry, result, limits)) == "":
            asked = None if entry.is_repeatable else asked  # nobody will be asked about it
            text = replace(entry, status="started", args=asked, value=None, note=_NO_ROOM).text()
            entry.value = by_name(result)
        log.put(key, text)

    def _text_if_room(self, entry: Entry, result: Any, limits: Limits) -> str:
        log = self.log
        if log.least_refused is None or estimate(result) < log.least_refused:
            size = len(text := _text_with(entry, result, limits))
            if size < _SHORT_ENTRY or log.result_bytes + size <= limits.max_memory:
                log.result_bytes += size
                return text
            log.least_refused = max(estimate(result), _LARGE_BYTES)
        return ""

    def absorb(self, calls: Iterable[LoggedCall], budget: ReadingBudget) -> None:
        """Enters the calls of a run that kept no log as it went. Large ones give way once time is up."""
        began, before, limits = monotonic(), self.log.result_bytes, budget.share()
        for name, args, result, error, _, path, number, effect, *lost in calls:
            if estimate([[*args], args, result]) > _LARGE_BYTES and monotonic() > began + limits.timeout:
                args, lost = {}, ["args", "result"]
            if self.prefix + (position := f"{path}{number}") not in self.log.entries:
                asked = "" if "args" in lost else args_digest(args, limits)
                entry = Entry(name, asked, effect, self.key_of(position), note=error or "")
                if "result" in lost:
                    entry.args, entry.note = stored_args(args, limits), error or _NO_ROOM
                    self.log.put(self.prefix + position, entry.text())
                else:
                    entry.status = "done" if error is None else "failed"
                    self._enter(position, entry, result, limits)
        budget.seconds_left -= monotonic() - began
        budget.bytes_left -= self.log.result_bytes - before

    def forget_last_failure(self) -> None:
        """Lets the next run try again the call that ended this one, if to repeat it is safe."""
        if (position := self.last_failure) is None or position not in self.log.entries:
            return
        entry, path = Entry.read(self.log.entries[position]), position.rstrip("0123456789")
        following = f"{path}{int(position[len(path) :]) + 1}"
        if following in self.log.entries:
            return
        if entry.is_unmade:
            self.log.put(position, None)
        elif entry.is_repeatable and entry.effect != "nested":
            self.log.put(position, replace(entry, status="started", note="").text())

    def offer_writes(self, owner: str) -> None:
        """For a turn that failed. A later one, of the agent at `owner`, is given these outcomes."""
        for _, entry in self.log.calls(self.prefix):
            if entry.setback is not None:
                entry.status = "started" if entry.setback == "in_doubt" else "failed"
                entry.setback = entry.value = None
            if entry.effect == "idempotent" and entry.status == "failed":
                entry.status = "started"
            if entry.effect in ("write", "idempotent") and entry.status in ("done", "started"):
                with self.log.lock:
                    made = self.log.made.setdefault(entry.write, {})
                    made[entry.key] = owner, entry

    def tell(self, call: Invocation, proceed: Callable[[], Any]) -> Any:
        """The hook for `on_event`."""
        event, began = (
            CallEvent("start", call.key or self.key_of(call.position), call.name, call.args),
            monotonic(),
        )
        self._emit(event)
        try:
            event = replace(event, result=proceed())
            return event.result
        except BaseException as error:
            event = replace(event, error=error)
            raise
        finally:
            self._emit(replace(event, type="end", duration=monotonic() - began))

    def _emit(self, event: CallEvent) -> None:
        assert self.log.on_event is not None
        try:
            with untimed():
                self.log.on_event(event)
        except Exception:  # a write that was made must not pass for one that failed
            import logging

            logging.getLogger("ptcc").exception("on_event failed")


def _text_with(entry: Entry, result: Any, limits: Limits) -> str:
    try:
        entry.value = stored_value(result, limits)
        return entry.text()
    except (Stop, RecursionError):  # it is endless, holds itself, or cannot be read
        entry.value = by_name(result)
        return entry.text()


def replay_of(gateway: Gateway) -> Replay:
    """A run that began with no log gets one when it first needs it."""
    if gateway.replay is None:
        gateway.replay = Replay(EffectLog())
    return cast(Replay, gateway.replay)


@contextmanager
def asking(call: Invocation) -> Iterator[None]:
    """For an approval that a hook decides on the spot. A crash meanwhile leaves it waiting, not in doubt."""
    if not call.key or call.effect in ("read", "nested"):
        yield
        return
    replay = replay_of(call.caller.gateway)
    intent = Entry.read(text := replay.log.entries[replay.prefix + call.position])
    with untimed():
        replay._record(call, question := replace(intent, status="waiting"), text)
    yield
    with untimed():
        replay._record(call, intent, question.text())


def diverged(how: str) -> Stop:
    hint = "resume with the inputs and the tools that began the run"
    return Stop("replay_diverged", f"the replay has left the logged run: {how}", hint=hint)


def _refuse_unstored(value: Any) -> Any:
    if isinstance(value, Unstored):
        message = f"this call needs the {type(value).__name__} of an earlier one, which the log cannot hold"
        raise Stop("replay_diverged", message, hint="have the tool return data, such as an id")
    return by_name(value)
