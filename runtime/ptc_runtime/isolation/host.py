"""The host's side of a run in a worker process.

The host keeps a run of its own, into which it plays what the worker reports. Tools are called through
the ordinary gateway, and a worker that is killed leaves its prints, calls and finished tasks behind.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from dataclasses import replace
from functools import cache, partial
from time import monotonic
from typing import Any, Final

from ptc_runtime.budget.limits import Limits
from ptc_runtime.budget.meter import ITEM, spend
from ptc_runtime.concurrency.scheduler import Mailbox, Scope, scheduler_of
from ptc_runtime.effects.gateway import call_tool
from ptc_runtime.effects.hooks import LoggedCall
from ptc_runtime.effects.read_ahead import abandon
from ptc_runtime.effects.replay import replay_of
from ptc_runtime.effects.tools import Toolbox
from ptc_runtime.errors import Fault, LimitExceeded, Stop
from ptc_runtime.isolation import plain
from ptc_runtime.isolation.channel import LOAD_JAVASCRIPT, OUT_OF_MEMORY
from ptc_runtime.isolation.entries import SealedCode
from ptc_runtime.isolation.pool import POOL, Worker
from ptc_runtime.isolation.reads_ahead import ReadsAhead
from ptc_runtime.isolation.script import Script
from ptc_runtime.run import portable
from ptc_runtime.run.diagnostic import Diagnostic
from ptc_runtime.run.portable import Bundle, Table
from ptc_runtime.run.report import Reported, in_lisp_terms
from ptc_runtime.run.state import RUN, Run
from ptc_runtime.run.step import Failure
from ptc_runtime.run.unit import Unit
from ptc_runtime.values.adopt import adopt, as_record
from ptc_runtime.values.export import export_exact
from ptc_runtime.values.foreign.nested import replaced
from ptc_runtime.values.foreign.readers import Nature, reader_for
from ptc_runtime.values.progress import current_progress

_GRACE: Final = 0.5
"""Seconds past a deadline in which a worker can still report the failure itself, and so live."""
_START_UP_SECONDS: Final = 60.0
_LOADING_SECONDS_PER_BYTE: Final = 1e-7
_TEXT_PER_BYTE: Final = 8
"""How much longer a message can be than the data in it."""

_Place = tuple[str, int]
"""The path and the number of a call, in the effect log."""


def evaluate_in_worker(unit: Unit, run: Run, progress: Any, time_left: float) -> tuple[Any, Any]:
    """As `execute.evaluate`."""
    if os.name != "posix":
        raise Stop("worker_crashed", 'isolation="process" needs a POSIX system, such as Linux or macOS')
    limits = run.meter.limits
    table: Table = {}
    bundles: set[Bundle] = set()
    budgets = (limits.timeout, limits.wall_timeout, limits.max_memory, limits.max_output, limits.max_parallel)
    tools = _declarations(run.tools)
    state = (
        run.inputs,
        dict(run.definitions),
        list(run.history),
        dict(run.journal),
        run.library,
        run.budget,
        progress,
    )
    readings = {} if run.gateway.replay is None else run.gateway.replay.readings
    packed = unit.entry if unit.code is None else portable.pack_unit(unit)
    if type(packed) is SealedCode:
        packed = packed.packed
    left = time_left, run.meter.room, limits.max_tool_calls
    job = portable.dumps((packed, budgets, *left, tools, readings, *state), table, bundles)
    try:
        worker = POOL.acquire(bundles, min(limits.timeout, run.meter.wall_time_left(), _START_UP_SECONDS))
    except OSError as error:
        raise Stop("worker_crashed", f"no worker process could be started: {error.strerror}") from None
    conversation = _Conversation(worker, run, table, unit.source, time_left)
    try:
        return conversation.hold(job, needs_javascript=type(packed) is Script)
    finally:
        conversation.end()


def _declarations(toolbox: Toolbox) -> tuple[tuple[str, bool, int], ...]:
    """Each tool's name, whether it is private, and how many reads may overlap: 0 if it may write."""
    return tuple(
        [
            (name, tool.private, (tool.max_parallel or 1) if tool._overlaps else int(tool._effect == "read"))
            for name, tool in toolbox.tools.items()
        ]
    )


class _Conversation:
    def __init__(self, worker: Worker, run: Run, table: Table, source: str, time_left: float) -> None:
        self._worker, self._run, self._meter, self._table = worker, run, run.meter, table
        self._source = source
        self._worker_is_fit = False
        self._sent = 0
        self._time_left = time_left
        self._kill_at: float | None = None
        self._logs: dict[int, list[LoggedCall]] = {}
        """The call that each request led to, if any."""
        self._order: list[int] = []
        self._in_flight: dict[int, Scope] = {}
        self._ahead: ReadsAhead | None = None
        self._claims: dict[int, int] = {}
        """For a call that is about to be asked for, the request under which it was made ahead."""
        self._call_ended = Mailbox()
        self._accidents: list[BaseException] = []
        """What went wrong on the threads that serve parallel branches."""
        run.meter.roots += (self._logs,)

    def hold(self, job: bytes, *, needs_javascript: bool) -> tuple[Any, Any]:
        worker = self._worker
        try:
            if needs_javascript and not worker.has_javascript:
                self._load_javascript()
            if not worker.is_ready:
                self._allow(_START_UP_SECONDS)
                worker.gaps, worker.is_ready = self._receive().decode(), True
            if worker.gaps:
                self._worker_is_fit = True
                _mind_gaps(worker.gaps, self._meter.limits)
                self._worker_is_fit = False
            worker.runs += 1
            self._sent = len(job)
            self._allow(self._time_left + len(job) * _LOADING_SECONDS_PER_BYTE)
            wanted = " ".join(map(str, worker.keeps.values())) if worker.keeps else ""
            heading = f"{worker.runs} {self._meter.started.hex()} {wanted}\n"
            worker.main.send(heading.encode() + job, self._watch)
            while (outcome := self._handle(self._receive())) is None:
                self._watch()
        except (EOFError, OSError):
            raise self._death() from None
        return outcome

    def _load_javascript(self) -> None:
        """The clocks start afterwards, or a short run would kill every worker that tried."""
        worker, meter, began = self._worker, self._meter, monotonic()
        worker.main.send(LOAD_JAVASCRIPT)
        while not worker.has_javascript:
            try:
                message = worker.main.receive()
                if not worker.is_ready:
                    worker.gaps = message.decode()
                worker.has_javascript, worker.is_ready = worker.is_ready, True
            except BlockingIOError:
                if meter.stopped is not None:
                    raise meter.stopped from None
                if monotonic() - began > _START_UP_SECONDS:
                    raise self._death() from None
        meter.started += monotonic() - began

    def end(self) -> None:
        for scope in self._in_flight.copy().values():
            scheduler_of(self._meter).cancel(scope)
        (POOL.release if self._worker_is_fit else POOL.replace)(self._worker)
        if self._in_flight:
            with suppress(Stop):
                while self._in_flight:  # the other calls have been cancelled, but a write is waited for
                    scheduler_of(self._meter).wait(self._call_ended, None)
        if self._logs:
            ranks = {request: rank for rank, request in enumerate(self._order)}
            for request in sorted(self._logs, key=lambda request: ranks.get(request, len(ranks))):
                self._run.calls += self._logs[request]
        self._meter.allowed += max(monotonic() + _GRACE - self._meter.deadline, 0)  # for the contract

    def _allow(self, seconds: float) -> None:
        """Sets the host's deadline to that many seconds of the program's own time from now."""
        meter, replay = self._meter, self._run.gateway.replay
        logging = 0.0 if replay is None else replay.seconds  # the worker's clock leaves it out
        meter.allowed = monotonic() - meter.started - meter.waited + seconds - logging

    def _watch(self) -> None:
        if self._accidents:
            raise self._accidents.pop()
        try:
            self._meter.check_time()
        except LimitExceeded:
            self._kill_at = self._kill_at or monotonic() + _GRACE
            if monotonic() > self._kill_at or not self._worker.is_ready:
                raise
        else:
            self._kill_at = None

    def _receive(self) -> bytes:
        longest = _TEXT_PER_BYTE * (self._meter.limits.max_memory + self._sent) + 2**20
        while True:
            # With tools at work the lock is free, and so the clock stands still.
            lock = scheduler_of(self._meter).lock if self._in_flight else None
            if lock is not None:
                lock.release()
            try:
                return self._worker.main.receive(longest)
            except BlockingIOError:
                pass
            finally:
                if lock is not None:
                    lock.acquire()
            self._watch()

    def _death(self) -> Stop:
        self._worker.process.kill()
        status = self._worker.process.wait()
        if status == OUT_OF_MEMORY:
            return in_lisp_terms(MemoryError())
        how = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
        return Stop("worker_crashed", f"the worker process {how}", hint="the next run gets a new one")

    def _handle(self, payload: bytes) -> tuple[Any, Any] | None:
        """Acts on one message. Gives the result and the value once the run is over."""
        run = self._run
        try:
            message, bundle = plain.decode(payload, self._table)
        except (MemoryError, RecursionError, Stop):
            raise
        except Exception:
            raise _nonsense() from None
        match message:
            case [
                "done",
                bloated,
                logs,
                result,
                value,
                None | dict() as definitions,
                bool(returned),
                int(room),
                progress,
            ]:
                if bundle is not None:
                    bundle.source = self._source
                    if not bundle.is_whole:
                        self._worker.keeps[bundle] = self._worker.runs
                self._wind_up(bloated, logs)
                run.definitions.update(definitions or ())
                run.returned, run.meter.room = returned, min(room, run.meter.limits.max_memory)
                if progress is not None:
                    current_progress().elsewhere = progress
                # Only this process knows whether a generator still has its items.
                return result, replaced(value, _is_one_shot, export_exact) if self._has_one_shots() else value
            case ["failed", bloated, logs, str(reason), str(text), dict(details)]:
                self._wind_up(bloated, logs)
                raise Reported(Failure(reason, text, details))
            case [
                "call",
                int(request),
                str(name),
                dict(arguments),
                str(path),
                int(number),
                bool(parallel),
                float(time_left),
            ]:
                # The worker's clock leaves out the round trips, and it is the one that counts.
                self._time_left = min(self._time_left, time_left)
                self._allow(self._time_left + _GRACE)
                call = partial(self._call, request, name, arguments, (path, number))
                if parallel:
                    self._start(request, call)
                else:
                    call(None)
            case ["read ahead", int(request), str(name), dict(arguments), str(path), int(number)]:
                self._allow(self._time_left + _GRACE)
                self._start(request, partial(self._read_ahead, request, name, arguments, (path, number)))
            case ["claim", int(request), int(made)]:
                self._claims = {request: made}
            case ["deadline", float(time_left)]:
                self._time_left = min(self._time_left, time_left)
                self._allow(self._time_left)
            case ["cancel", int(request)]:
                if request in self._in_flight and request in self._logs:
                    scheduler_of(self._meter).cancel(self._in_flight[request])
                elif request in self._in_flight:
                    abandon(run, self._in_flight[request])
            case ["describe", int(request)]:
                self._reply(request, partial(_descriptions, run.tools))
            case ["read", int(request), sequence, "items" | "fields" as part]:
                self._reply(request, partial(adopt if part == "items" else _fields, sequence))
            case ["document", int(request), str(name)]:
                self._reply(request, lambda: run.tools.find(name)[1]._documentation())
            case ["print", str(line)]:
                run.prints.append(line)
                spend(len(line) + ITEM)
            case ["task", str(identifier), result, stored]:
                run.journal.put(identifier, result, stored)
                spend(min(len(payload), self._meter.limits.max_memory // 2))
            case ["forget", str(identifier)]:
                run.journal.forget(identifier)
            case ["reading", str(key), int(value)]:
                replay_of(run.gateway).note_reading(key, value)
            case _:
                raise _nonsense()
        return None

    def _has_one_shots(self) -> bool:
        return bool(self._table) and any(map(_is_one_shot, set(map(type, self._table.values()))))

    def _wind_up(self, bloated: bool, logs: Any) -> None:
        match logs:
            case None:
                pass
            case [list(prints), list(order), dict(summaries), list(warnings)] if _all_are(
                int, order
            ) and _all_are(str, [*prints, *summaries, *summaries.values()]):
                self._order = order
                self._run.prints[:] = prints
                self._run.summaries.update(summaries)
                self._run.warnings = list(map(_warning, warnings))
            case _:
                raise _nonsense()
        self._worker_is_fit = not bloated or bool(self._worker.keeps)

    def _start(self, request: int, call: Callable[[Scope], None]) -> None:
        scope = self._in_flight[request] = Scope(None)

        def serve() -> None:
            try:
                call(scope)
            except BaseException as error:
                self._accidents.append(error)
            finally:
                self._in_flight.pop(request, None)
                self._call_ended.put(True)

        if not scheduler_of(self._meter).spawn(serve, copy_context()):
            del self._in_flight[request]
            raise MemoryError

    def _call(
        self, request: int, name: str, arguments: dict[Any, Any], place: _Place, scope: Scope | None
    ) -> None:
        calls = self._logs.setdefault(request, [])
        direct = self._run.direct and scope is None
        branch = replace(
            self._run, calls=calls, scope=scope, direct=direct, path=place[0], count=place[1] - 1
        )
        if self._ahead is not None:
            self._ahead.before_call(branch, self._claims.get(request))
        token = RUN.set(branch)
        try:
            self._reply(request, self._tool_call(name, arguments), scope)
        finally:
            RUN.reset(token)

    def _read_ahead(
        self, request: int, name: str, arguments: dict[Any, Any], place: _Place, scope: Scope
    ) -> None:
        ahead = self._ahead = self._ahead or ReadsAhead(self._run)
        self._reply(
            request, partial(ahead.make, request, *place, scope, self._tool_call(name, arguments)), scope
        )

    def _tool_call(self, name: str, arguments: dict[Any, Any]) -> Callable[[], Any]:
        # The worker's gateway has already told a prelude's calls from the program's.
        return partial(call_tool, name, arguments, trusted=self._run.library is not None)

    def _reply(self, request: int, answer: Callable[[], Any], scope: Scope | None = None) -> None:
        try:
            reply = portable.dumps((answer(), None), self._table, set())
        except (Stop, RecursionError) as error:
            stop = in_lisp_terms(error)
            refusal = isinstance(stop, Fault), stop.reason, stop.message, stop.details
            reply = portable.dumps((None, refusal), self._table)
        if self._meter.stopped is None and not (scope is not None and scope.cancelled):
            self._sent += len(reply)
            self._allow(self._time_left + len(reply) * _LOADING_SECONDS_PER_BYTE)
            self._worker.replies.send(b"%d\n%b" % (request, reply), self._watch)


def _mind_gaps(gaps: str, limits: Limits) -> None:
    if limits.isolation == "confined":
        hint = 'with Limits(isolation="process") it would run all the same'
        raise Stop("worker_crashed", f"nothing was run, as the worker is not confined: {gaps}", hint=hint)
    _warn_once(gaps)


@cache
def _warn_once(gaps: str) -> None:
    import logging

    advice = 'Limits(isolation="confined") refuses to run in such a worker'
    logging.getLogger("ptcc").warning("the worker process is not confined: %s. %s", gaps, advice)


def _is_one_shot(kind: type) -> bool:
    return reader_for(kind).nature is Nature.ONE_SHOT


def _fields(sequence: Any) -> Any:
    return None if (record := as_record(sequence)) is sequence else record


def _descriptions(toolbox: Toolbox) -> dict[str, tuple[str | None, str | None]]:
    return {
        name: (None if tool.signature is None else str(tool.signature), tool.description)
        for name, tool in toolbox.tools.items()
    }


def _warning(fields: Any) -> Diagnostic:
    match fields:
        case [str(code), str(message), None | str() as hint, int(line), int(column)]:
            return Diagnostic("warning", code, message, hint, line, column, line, column + 1)
    raise _nonsense()


def _nonsense() -> Stop:
    return Stop("worker_crashed", "the worker process sent a message that makes no sense, and was killed")


def _all_are(kind: type, values: list[Any]) -> bool:
    return {kind}.issuperset(map(type, values))
