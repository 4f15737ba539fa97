"""A worker process: runs one job after another, and asks the host for all that is outside the program."""

import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextvars import copy_context
from functools import lru_cache
from itertools import count
from math import inf
from time import monotonic
from typing import Any, Final, NoReturn, cast

from ptc_runtime.budget.limits import Limits
from ptc_runtime.budget.meter import METER, UNMETERED, Meter, current_meter
from ptc_runtime.concurrency.scheduler import Mailbox, scheduler_of
from ptc_runtime.effects.hooks import Gateway, Invocation
from ptc_runtime.effects.replay import Readings
from ptc_runtime.effects.tasks import Journal
from ptc_runtime.effects.tools import Tool, Toolbox
from ptc_runtime.errors import Fault, Stop
from ptc_runtime.isolation import plain
from ptc_runtime.isolation.cap import MemoryCap
from ptc_runtime.isolation.channel import LOAD_JAVASCRIPT, OUT_OF_MEMORY, Channel
from ptc_runtime.isolation.confinement import confine
from ptc_runtime.run import portable
from ptc_runtime.run.execute import enter, evaluate
from ptc_runtime.run.report import as_diagnostics, failure
from ptc_runtime.run.stand_ins import ASK_HOST
from ptc_runtime.run.state import Definitions, Run, current_run
from ptc_runtime.run.step import Failure
from ptc_runtime.run.unit import Unit
from ptc_runtime.values import MISSING, Stream
from ptc_runtime.values.progress import Progress

_STACK_BYTES: Final = 2**21  # stacks count toward the cap, and `stack` keeps each one shallow

_host: "_Host"


def main(standard_library: list[str]) -> NoReturn:
    global _host
    _die_with_host()
    threading.stack_size(_STACK_BYTES)
    jobs, replies = (Channel(socket.socket(fileno=int(number))) for number in sys.argv[1:3])
    cap, kept = MemoryCap(), dict[str, portable.Table]()
    gaps = confine(standard_library)  # while this is the only thread
    _host = _Host(jobs, replies)
    try:
        jobs.send(gaps.encode(errors="replace"))
        while True:
            jobs.send(copy_context().run(_answer, jobs.receive(), cap, kept))
            cap.lift()
    except MemoryError:
        os._exit(OUT_OF_MEMORY)
    except (EOFError, OSError):
        os._exit(0)


def shorten_deadline(seconds: float) -> None:
    """The host kills this process if the job has not ended by then."""
    _host.tell("deadline", float(seconds))


def _die_with_host() -> None:
    """When the host's end of standard input closes, Linux sends SIGIO, which kills even a stuck process."""
    import fcntl

    signal.signal(signal.SIGIO, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGIO])
    fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(0, fcntl.F_SETFL, fcntl.fcntl(0, fcntl.F_GETFL) | os.O_ASYNC)


def _answer(message: bytes, cap: MemoryCap, kept: dict[str, portable.Table]) -> bytes:
    if message == LOAD_JAVASCRIPT:
        from ptc_runtime.isolation.javascript import load_engine

        load_engine()
        return b"ready"
    try:
        return _perform(message, cap, kept)
    except Exception as error:
        return _failed(cap, None, failure(error))


def _failed(cap: MemoryCap, logs: Any, failed: Failure) -> bytes:
    METER.set(UNMETERED)
    if "exception" in failed.details:
        failed.details["exception"] = repr(failed.details["exception"])
    return plain.encode(
        ("failed", cap.has_grown_too_much(), logs, failed.reason, failed.message, failed.details)
    )


def _perform(message: bytes, cap: MemoryCap, kept: dict[str, portable.Table]) -> bytes:
    """Runs one job, and gives the last message about it. `kept` has the streams of earlier runs."""
    heading, _, job = message.partition(b"\n")
    number, start, *wanted = heading.decode().split()
    for unwanted in kept.keys() - wanted:
        del kept[unwanted]
    table = {key: item for earlier in kept.values() for key, item in earlier.items()}
    unit, limits, time_left, room, most_calls, tools, readings, *state = portable.loads(job, table)
    inputs, remembered, history, journal, library, budget, progress = state
    unit = portable.load_unit(unit) if type(unit) is bytes else Unit(unit, "", False, None)
    meter = Meter(_limits(*limits), inputs)
    # The wall time runs from the host's start, and the program's own time from now.
    started = float.fromhex(start)
    meter.waited, meter.started, meter.allowed = meter.started - started, started, time_left
    meter.room = room
    gateway, definitions = _RemoteGateway(readings, most_calls), Definitions(remembered)
    run = Run(
        meter, None, gateway, _toolbox(tools), [], False,
        inputs, definitions, history, _ReportedJournal(journal), {}, _ReportedLines(), {}, library, budget,
    )  # fmt: skip
    if progress is not None:
        meter.progress = Progress(progress, remembered, history, inputs, library and library.values)
    cap.impose(meter.limits)
    enter(run)
    ASK_HOST.set(lambda sequence, part: _host.ask(_host.new_request(), "read", sequence, part))
    try:
        result, value = evaluate(unit)
        if type(result) is Stream:
            result = list(result.start())  # it has been read to its end, and need not tie the caller to us
        changed = {
            name: item for name, item in definitions.items() if remembered.get(name, MISSING) is not item
        }
        return plain.encode(
            (
                "done",
                cap.has_grown_too_much(),
                _logs(run, gateway),
                result,
                value,
                changed or None,
                run.returned,
                meter.room,
                meter.progress if meter.progress is not None and meter.progress.has_streams() else None,
            ),
            kept.setdefault(number, {}),
        )
    except Exception as error:
        failed = failure(error)
    finally:
        meter.leave()
    return _failed(cap, _logs(run, gateway), failed)


def _logs(run: Run, gateway: "_RemoteGateway") -> list[Any] | None:
    """The host has heard of the prints and calls as they happened, but not of their order."""
    if not (run.prints or run.calls or run.summaries or run.drawn):
        return None
    warnings = [[d.code, d.message, d.hint, d.line, d.column] for d in as_diagnostics(run.drawn)]
    order = [gateway.requests[id(call)] for call in run.calls if id(call) in gateway.requests]
    return [list(run.prints), order, run.summaries, warnings]


@lru_cache(maxsize=64)
def _limits(*values: Any) -> Limits:
    names = ("timeout", "wall_timeout", "max_memory", "max_output", "max_parallel")
    return Limits(**dict(zip(names, values, strict=True)))


class _Host:
    """Only the thread that has the lock sends."""

    def __init__(self, requests: Channel, replies: Channel) -> None:
        self._requests = requests
        self._numbers = count()
        self._mailboxes: dict[int, Mailbox] = {}
        threading.Thread(target=self._listen, args=(replies,), daemon=True).start()

    def tell(self, *message: Any) -> None:
        self._requests.send(plain.encode(message))

    def new_request(self) -> int:
        return next(self._numbers)

    def ask(self, request: int, kind: str, *details: Any) -> Any:
        """The host's answer. Raises the failure that it gives instead of one."""
        mailbox = self._mailboxes[request] = Mailbox()
        try:
            self.tell(kind, request, *details)
            reply = scheduler_of(current_meter()).wait(mailbox, current_run().scope)
        except Stop:
            self.tell("cancel", request)
            raise
        finally:
            del self._mailboxes[request]
        answer, refusal = portable.loads(reply, {})
        if refusal is not None:
            can_be_caught, reason, message, facts = refusal
            raise (Fault if can_be_caught else Stop)(reason, message, **facts)
        return answer

    def _listen(self, replies: Channel) -> NoReturn:
        try:
            while True:
                request, _, reply = replies.receive().partition(b"\n")
                if (mailbox := self._mailboxes.get(int(request))) is not None:
                    mailbox.put(reply)
        except MemoryError:
            os._exit(OUT_OF_MEMORY)
        finally:
            os._exit(0)


class _RemoteGateway(Gateway):
    """Its one hook has the host make the call, through the gateway there."""

    patience = 0.002  # the way to the host and back takes most of the usual time

    def __init__(self, readings: dict[str, int], most_calls: int | None) -> None:
        self.hooks, self.has_hooks, self._most_calls = (self._ask_host,), True, most_calls
        self.replay = _ReportedReadings(readings)
        self.requests: dict[int, int] = {}
        """For each entry of the log, by its id, the request under which the host knows the call."""
        self.descriptions: Any = None

    def is_live(self, is_cached: bool) -> bool:
        return True  # the host refuses a read that its log may answer

    def calls_left(self, meter: Meter) -> float:
        return inf if self._most_calls is None else self._most_calls - meter.tool_calls

    def _ask_host(self, call: Invocation, _: Callable[[], Any]) -> Any:
        caller = call.caller
        scheduler_of(caller.meter).check(caller.scope)
        request = _host.new_request()
        if call.read is not None and call.read.request is None:
            call.read.request = request
            asked = call.name, call.keywords, caller.path, caller.count
            result, call.read.seconds = _host.ask(request, "read ahead", *asked)
            return result
        if call.read is not None:
            _host.tell("claim", request, call.read.request)
        self.requests[id(caller.calls[-1])] = request
        time_left = caller.meter.deadline - monotonic()
        return _host.ask(
            request,
            "call",
            call.name,
            call.keywords,
            caller.path,
            caller.count,
            caller.scope is not None,
            time_left,
        )


class _HostTool(Tool):
    """The host binds the arguments, and says what the tool is if a program asks."""

    def _received(self, arguments: dict[Any, Any]) -> dict[Any, Any]:
        return arguments

    def keywords(self, arguments: dict[Any, Any]) -> dict[str, Any]:
        return arguments

    @property
    def signature(self) -> Any:
        return _descriptions()[self._name][0]

    @property
    def description(self) -> Any:
        return _descriptions()[self._name][1]

    def _documentation(self) -> Any:
        return _host.ask(_host.new_request(), "document", self._name)


def _descriptions() -> Any:
    """Of all the tools, and once in a run: there may be hundreds, and a search reads each."""
    gateway = cast(_RemoteGateway, current_run().gateway)
    if gateway.descriptions is None:
        gateway.descriptions = _host.ask(_host.new_request(), "describe")
    return gateway.descriptions


def _toolbox(tools: tuple[tuple[str, bool, int], ...]) -> Toolbox:
    if (toolbox := _declared(tools)).overlaps:  # these may be other tools of the same names
        for tool in toolbox.tools.values():
            (tool._rests or {}).clear()
    return toolbox


@lru_cache(maxsize=64)
def _declared(tools: tuple[tuple[str, bool, int], ...]) -> Toolbox:
    declared = {name: _HostTool(lambda **_: None, private=private) for name, private, _ in tools}
    for name, _, reads in tools:
        if reads:
            declared[name]._declare("read", most=reads if reads > 1 else None)
    return Toolbox(declared)


class _ReportedLines(list[str]):
    def append(self, line: str) -> None:
        _host.tell("print", line)
        super().append(line)


class _ReportedJournal(Journal):
    def put(self, identifier: str, plain: Any, stored: Any) -> None:
        super().put(identifier, plain, stored)
        _host.tell("task", identifier, plain, stored)

    def forget(self, identifier: str) -> None:
        _host.tell("forget", identifier)
        super().forget(identifier)


class _ReportedReadings(Readings):
    def save_reading(self, key: str, value: int) -> None:
        _host.tell("reading", key, value)
