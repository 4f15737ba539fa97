"""Runs JavaScript in a worker. Its calls of tools go through the gateway, as those of Lisp do."""

import json
import os
import re
import resource
import time
from collections.abc import Callable
from importlib.resources import files
from itertools import count
from typing import Any, Final

from quickjs_rs import MemoryLimitError, QuickJSError, Runtime, _wasmtime
from wasmtime import Config, Engine, Trap, TrapCode

from ptc_runtime.budget.limits import MIB
from ptc_runtime.budget.meter import current_meter
from ptc_runtime.builtins.output import emit
from ptc_runtime.effects.approvals import REJECTED, suspends
from ptc_runtime.effects.gateway import call_tool
from ptc_runtime.effects.replay import replay_of
from ptc_runtime.errors import Fault, LimitExceeded, Stop
from ptc_runtime.run.branches import in_parallel
from ptc_runtime.run.report import in_lisp_terms
from ptc_runtime.run.state import current_run
from ptc_runtime.text.json_writer import json_parts
from ptc_runtime.text.source import annotate, line_at

_DRIVER: Final = files(__package__).joinpath("javascript.js").read_text("utf-8")
_MODULE: Final = "program.js"
_EXPORT_RUN: Final = '\n;export const __run = typeof run === "function" ? run : undefined;'
"""For a program that defines `run` and does not export it."""
_PLACE: Final = re.compile(rf"{re.escape(_MODULE)}:(\d+):(\d+)")
_LONGEST_MESSAGE: Final = 2000
_ENGINE_BYTES: Final = 4 * MIB
_LARGEST_HEAP: Final = 2047 * MIB
_ROOM_TO_GROW: Final = 128 * MIB
_NEARLY_FULL: Final = MIB
_LARGEST_EXACT: Final = 2**53 - 1
_INEXACT: Final = " "
"""Put before JSON that holds a larger integer, which the driver then reads as a BigInt."""


def load_engine() -> None:
    """The first context of a process compiles the engine."""
    if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
        # By default each heap reserves over 4 GiB of addresses, to need no bounds checks.
        config = Config()
        config.memory_reservation, config.memory_reservation_for_growth = 0, _ROOM_TO_GROW
        _wasmtime._SHARED_ENGINE = Engine(config)
    with Runtime() as runtime:
        runtime.new_context()


def run_script(source: str) -> Any:
    bridge = _Bridge(source)
    try:
        bridge.run()
    except Exception as error:
        if not bridge.is_over():
            raise _of_the_engine(error) from None
    return bridge.result()


class _Bridge:
    """The functions that the driver calls. None of them raises, since the program could catch that."""

    def __init__(self, source: str) -> None:
        self._source, self._meter = source, current_meter()
        self._faults: list[Fault] = []
        self._stopped: Stop | None = None
        self._outcome: Any = None
        self._heap_is_full = False
        self._log = replay_of(current_run().gateway)
        self._numbers, self._clock_readings, self._idle_times = count(1), count(1), count(1)
        self._held: dict[int, Any] = {}
        """The requests that have waited for a decision, in this run or an earlier one, by number."""
        self._suspensions: list[Stop] = []
        """Why the held calls cannot be answered. Empty while some may be."""
        self._value: Any = None
        """The outcome of a program that has returned with calls still held."""

    def run(self) -> None:
        inputs = _as_json(current_run().inputs, "the inputs")
        with Runtime(memory_limit=None) as runtime:
            runtime.set_module_loader(load={_MODULE: _encodable(self._source) + _EXPORT_RUN}.get)
            context = runtime.new_context()
            context.register("__inputs", lambda: inputs)
            context.register("__exchange", self._guarded(self._exchange))
            context.register("__print", self._guarded(lambda line: emit(line + "\n")))
            context.register("__finish", self._guarded(self._finish))
            context.register("__clock", self._guarded(self._clock))
            context.register("__seed", self._guarded(self._seed))
            # The library's own limits will not do: one sees only single allocations, and one counts waits.
            engine = context._engine_ctx
            most = min(self._meter.limits.max_memory + _ENGINE_BYTES, _LARGEST_HEAP)
            engine._inst.store.set_limits(memory_size=most)
            engine._inst.interrupt_handler = self.is_over
            try:
                context.eval(_DRIVER)
                while not self.is_over():
                    if not engine.run_pending_jobs():
                        if not self._held or self._suspensions:
                            break
                        context.eval("__idle()")
            finally:
                self._heap_is_full = engine._inst._mem_size() > most - _NEARLY_FULL

    def is_over(self) -> bool:
        if self._outcome is None and self._stopped is None:
            try:
                self._meter.check_time()
            except Stop as late:
                self._stopped = late
        return self._outcome is not None or self._stopped is not None

    def result(self) -> Any:
        if not self.is_over() and self._suspensions:
            raise min(self._suspensions, key=lambda stop: stop.reason != REJECTED)
        self._outcome = self._outcome or self._value
        if not self.is_over():
            raise Stop("runtime_error", "the program waits for a promise that nothing can settle")
        if self._stopped is not None:
            raise self._stopped
        match self._outcome:
            case {"value": value}:
                return value
            case {"name": str(name), "message": str(message), "stack": str(stack)}:
                raise self._uncaught(name, message, stack, self._outcome.get("fault"))
        raise _unreadable_result()

    def _guarded(self, function: Callable[[Any], str | None]) -> Callable[[str], str]:
        def call(text: str) -> str:
            try:
                if not self.is_over():
                    return function(json.loads(text)) or "null"
            except (TypeError, ValueError, LookupError):
                self._stopped = _unreadable_result()
            except Exception as error:
                self._stopped = in_lisp_terms(error)
            return ""

        return call

    def _finish(self, outcome: Any) -> None:
        if self._held and "value" in outcome:
            self._value = outcome
        else:
            self._outcome = outcome

    def _clock(self, _: None) -> str:
        return str(self._log.reading(f"clock{next(self._clock_readings)}", lambda: time.time_ns() // 10**6))

    def _seed(self, _: None) -> str:
        seed = self._log.reading("seed", lambda: int.from_bytes(os.urandom(16)))
        return str([seed >> shift & 0xFFFFFFFF for shift in range(0, 128, 32)])

    def _exchange(self, requests: list[Any]) -> str:
        """JavaScript can tell in which order its calls end, so a replay answers each when the first run did.

        The log says which calls were held, and at which of the program's idle times each was answered.
        """
        replies = self._answer_new(requests) if requests else self._answer_held()
        warning = _INEXACT if any(reply.startswith(_INEXACT) for reply in replies) else ""
        return f"{warning}[{','.join(replies)}]"

    def _answer_new(self, requests: list[Any]) -> list[str]:
        new, log = {next(self._numbers): request for request in requests}, self._log
        replies, _ = self._call_all({n: each for n, each in new.items() if f"held{n}" not in log.readings})
        for number in sorted(new.keys() - replies.keys()):
            self._held[number] = new[number]
            log.reading(f"held{number}", lambda: 1)
        return list(replies.values())

    def _answer_held(self) -> list[str]:
        now, log = next(self._idle_times), self._log
        due = {n: each for n, each in self._held.items() if log.readings.get(f"answered{n}") == now}
        replies, suspensions = self._call_all(due or self._held)
        for number in replies:
            del self._held[number]
            log.reading(f"answered{number}", lambda: now)
        self._suspensions = [] if replies else suspensions
        return list(replies.values())

    def _call_all(self, requests: dict[int, Any]) -> tuple[dict[int, str], list[Stop]]:
        calls = list(requests.items())
        outcomes = in_parallel(self._call, calls) if len(calls) > 1 else list(map(self._call, calls))
        replies = {number: each for number, each in zip(requests, outcomes) if isinstance(each, str)}
        return replies, [each for each in outcomes if isinstance(each, Stop)]

    def _call(self, call: tuple[int, Any]) -> str | Stop:
        (number, request), run = call, current_run()
        run.path, run.count = "", number - 1  # its place in the log is the same whenever it is answered
        try:
            match request:
                case [str(name), dict(arguments)]:
                    reply = {"call": number, "value": call_tool(name, arguments)}
                    return _as_json(reply, f"the result of `{name}`")
            raise Fault("invalid_tool_args", "a tool takes an object of named arguments")
        except Fault as fault:
            reply = {"fault": len(self._faults), "reason": fault.reason, "message": fault.message}
            self._faults.append(Fault(fault.reason, fault.message, **fault.details))  # with no traceback
            return json.dumps({"call": number} | reply)
        except Stop as stop:
            if not suspends(stop):
                raise
            return stop.with_traceback(None)

    def _uncaught(self, name: str, message: str, stack: str, fault: Any) -> Stop:
        reason, details = "runtime_error", dict[str, Any]()
        if type(fault) is int and 0 <= fault < len(self._faults):
            cause = self._faults[fault]
            reason, message, details = cause.reason, cause.message, cause.details
        elif (name, message) == ("InternalError", "out of memory"):
            return _out_of_memory()
        elif (name, message) == ("uncaught", "null") and self._heap_is_full:
            return _out_of_memory()  # with no room left even for an error, the engine throws null
        else:
            # A mistake in the source has a place, and no calls that led there.
            if name == "SyntaxError" and re.fullmatch(rf"\s*at {_PLACE.pattern}\s*", stack):
                reason = "parse_error"
            message = f"{name}: {message}"[:_LONGEST_MESSAGE]
        if place := _PLACE.search(stack):
            line = details["line"] = int(place[1])
            column = details["column"] = max(min(int(place[2]), len(line_at(self._source, line))), 1)
            message = annotate(message, self._source, (line, column), None)
        return Stop(reason, message, **details)


def _as_json(value: Any, what: str) -> str:
    if (parts := json_parts(value, pretty=False)) is None:
        raise Fault("type_error", f"{what} cannot be given to JavaScript, which takes only what JSON holds")
    return (_INEXACT if any(map(_is_too_large, parts)) else "") + _encodable("".join(parts))


def _is_too_large(part: str) -> bool:
    digits = part.removeprefix("-")
    return digits.isdecimal() and (len(digits) > len(str(_LARGEST_EXACT)) or int(digits) > _LARGEST_EXACT)


def _encodable(text: str) -> str:
    """Half of a surrogate pair becomes its escape, which means the same in a string of JSON or JavaScript."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _of_the_engine(error: Exception) -> Exception:
    if isinstance(error, Trap):
        # The engine's allocator aborts when it is refused, and both its stacks end in other traps.
        if error.trap_code is TrapCode.UNREACHABLE:
            return _out_of_memory()
        return LimitExceeded("recursion_limit", "calls or values are nested too deeply", hint="use a loop")
    if isinstance(error, MemoryLimitError):
        return _out_of_memory()
    return Stop("runtime_error", str(error)[:_LONGEST_MESSAGE]) if isinstance(error, QuickJSError) else error


def _out_of_memory() -> Stop:
    message = f"the program needs more than {current_meter().limits.max_memory:,} bytes of memory"
    hint = "hold less data at once, or raise Limits(max_memory=...)"
    return LimitExceeded("memory_exceeded", message, hint=hint)


def _unreadable_result() -> Stop:
    return Stop(
        "runtime_error", "the program changed JavaScript's built-in objects, and cannot be understood"
    )
