"""Runs JavaScript in a worker. Its calls of tools go through the gateway, as those of Lisp do."""

import json
import re
from collections.abc import Callable
from importlib.resources import files
from typing import Any, Final

from quickjs_rs import MemoryLimitError, QuickJSError, Runtime
from wasmtime import Trap, TrapCode

from ptc_runtime.budget.limits import MIB
from ptc_runtime.budget.meter import current_meter
from ptc_runtime.builtins.output import emit
from ptc_runtime.effects.gateway import call_tool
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
_NEARLY_FULL: Final = MIB
_LARGEST_EXACT: Final = 2**53 - 1
_INEXACT: Final = " "
"""Put before JSON that holds a larger integer, which the driver then reads as a BigInt."""


def load_engine() -> None:
    """The first context of a process compiles the engine."""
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

    def run(self) -> None:
        inputs = _as_json(current_run().inputs, "the inputs")
        with Runtime(memory_limit=None) as runtime:
            runtime.set_module_loader(load={_MODULE: _encodable(self._source) + _EXPORT_RUN}.get)
            context = runtime.new_context()
            context.register("__inputs", lambda: inputs)
            context.register("__exchange", self._guarded(self._exchange))
            context.register("__print", self._guarded(lambda line: emit(line + "\n")))
            context.register("__finish", self._guarded(self._finish))
            # The library's own limits will not do: one sees only single allocations, and one counts waits.
            engine = context._engine_ctx
            most = min(self._meter.limits.max_memory + _ENGINE_BYTES, _LARGEST_HEAP)
            engine._inst.store.set_limits(memory_size=most)
            engine._inst.interrupt_handler = self.is_over
            try:
                context.eval(_DRIVER)
                while not self.is_over() and engine.run_pending_jobs():
                    pass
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
        self._outcome = outcome

    def _exchange(self, calls: list[Any]) -> str:
        replies = [self._call(calls[0])] if len(calls) == 1 else in_parallel(self._call, calls)
        warning = _INEXACT if any(reply.startswith(_INEXACT) for reply in replies) else ""
        return f"{warning}[{','.join(replies)}]"

    def _call(self, request: Any) -> str:
        try:
            match request:
                case [str(name), dict(arguments)]:
                    return _as_json({"value": call_tool(name, arguments)}, f"the result of `{name}`")
            raise Fault("invalid_tool_args", "a tool takes an object of named arguments")
        except Fault as fault:
            reply = {"fault": len(self._faults), "reason": fault.reason, "message": fault.message}
            self._faults.append(Fault(fault.reason, fault.message, **fault.details))  # with no traceback
            return json.dumps(reply)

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
