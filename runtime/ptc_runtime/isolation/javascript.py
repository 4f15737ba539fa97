"""Runs JavaScript in a worker. Its calls of tools go through the gateway, as those of Lisp do."""

import asyncio
import json
import re
from importlib.resources import files
from time import monotonic
from typing import Any, Final

import quickjs_rs as quickjs
from wasmtime import Trap

from ptc_runtime.builtins.output import emit
from ptc_runtime.concurrency.branches import in_parallel
from ptc_runtime.errors import Fault, LimitExceeded, Stop
from ptc_runtime.gateway import call_tool
from ptc_runtime.json_writer import json_parts
from ptc_runtime.meter import current_meter
from ptc_runtime.report import in_lisp_terms
from ptc_runtime.source import annotate
from ptc_runtime.state import current_run

_DRIVER: Final = files(__package__).joinpath("javascript.js").read_text("utf-8")
_MODULE: Final = "program.js"
_EXPORT_RUN: Final = '\n;export const __run = typeof run === "function" ? run : undefined;'
"""For a program that defines `run` and does not export it."""
_PLACE: Final = re.compile(rf"{re.escape(_MODULE)}:(\d+):(\d+)")
_LONGEST_MESSAGE: Final = 2000
_LARGEST_HEAP: Final = 2**31 - 1
_LONGEST_RUN: Final = 1e9


def load_engine() -> None:
    """The first context of a process compiles the engine."""
    with quickjs.Runtime() as runtime:
        runtime.new_context()


def run_script(source: str) -> Any:
    bridge = _Bridge(source)
    try:
        outcome = json.loads(asyncio.run(bridge.evaluate()))
    except (quickjs.QuickJSError, Trap) as error:
        raise bridge.stopped or _of_the_engine(error) from None
    except (TypeError, ValueError):
        raise bridge.stopped or _upset() from None
    if bridge.stopped is not None:
        raise bridge.stopped
    current_meter().check_time()
    match outcome:
        case {"value": value}:
            return value
        case {"name": str(name), "message": str(message), "stack": str(stack)}:
            raise bridge.uncaught(name, message, stack, outcome.get("fault"))
    raise _upset()


class _Bridge:
    """The functions that the driver calls."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._faults: list[Fault] = []
        self.stopped: Stop | None = None
        """What has ended the run, whatever the program goes on to catch."""

    async def evaluate(self) -> Any:
        meter = current_meter()
        inputs = _as_json(current_run().inputs, "the inputs")
        seconds = min(meter.deadline - monotonic(), meter.wall_time_left(), _LONGEST_RUN)
        with quickjs.Runtime(memory_limit=min(meter.limits.max_memory, _LARGEST_HEAP)) as runtime:
            runtime.set_module_loader(load={_MODULE: _encodable(self._source) + _EXPORT_RUN}.get)
            context = runtime.new_context(timeout=seconds)
            context.register("__inputs", lambda: inputs)
            context.register("__exchange", self._exchange)
            context.register("__print", self._print)
            return await context.eval_async(f"await {_DRIVER}(__inputs(), __exchange, __print)")

    async def _exchange(self, requests: str) -> str:
        try:
            if self.stopped is not None:
                raise self.stopped
            calls = json.loads(requests)
            replies = [self._call(calls[0])] if len(calls) == 1 else in_parallel(self._call, calls)
        except Exception as error:
            raise self._stop(error) from None
        return f"[{','.join(replies)}]"

    def _call(self, request: Any) -> str:
        try:
            match request:
                case [str(name), dict(arguments)]:
                    return _as_json({"value": call_tool(name, arguments)}, f"the result of `{name}`")
            raise Fault("invalid_tool_args", "a tool takes an object of named arguments")
        except Fault as fault:
            self._faults.append(fault.with_traceback(None))
            return json.dumps(
                {"fault": len(self._faults) - 1, "reason": fault.reason, "message": fault.message}
            )

    def _print(self, line: str) -> None:
        try:
            emit(json.loads(line) + "\n")
        except Exception as error:
            raise self._stop(error) from None

    def _stop(self, error: Exception) -> quickjs.QuickJSError:
        is_garbled = isinstance(error, TypeError | ValueError | LookupError)
        self.stopped = self.stopped or (_upset() if is_garbled else in_lisp_terms(error))
        return quickjs.QuickJSError(self.stopped.message)

    def uncaught(self, name: str, message: str, stack: str, fault: Any) -> Stop:
        reason, details = "runtime_error", dict[str, Any]()
        if type(fault) is int and 0 <= fault < len(self._faults):
            cause = self._faults[fault]
            reason, message, details = cause.reason, cause.message, dict(cause.details)
        elif (name, message) in (("InternalError", "out of memory"), ("uncaught", "null")):
            return _out_of_memory()  # with no room left for an error, the engine throws null
        else:
            # A mistake in the source has a place, and no calls that led there.
            if name == "SyntaxError" and re.fullmatch(rf"\s*at {_PLACE.pattern}\s*", stack):
                reason = "parse_error"
            message = f"{name}: {message}"[:_LONGEST_MESSAGE]
        if place := _PLACE.search(stack):
            details["line"], details["column"] = position = int(place[1]), int(place[2])
            message = annotate(message, self._source, position, None)
        return Stop(reason, message, **details)


def _as_json(value: Any, what: str) -> str:
    if (parts := json_parts(value, pretty=False)) is None:
        raise Fault(
            "type_error", f"{what} cannot be given to JavaScript, which takes only what JSON can hold"
        )
    return _encodable("".join(parts))


def _encodable(text: str) -> str:
    """Half of a surrogate pair becomes its escape, which means the same in a string of JSON or JavaScript."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _of_the_engine(error: Exception) -> Stop:
    current_meter().check_time()
    if isinstance(error, quickjs.MemoryLimitError):
        return _out_of_memory()
    if isinstance(error, quickjs.DeadlockError):
        return Stop("runtime_error", "the program waits for a promise that nothing can settle")
    if isinstance(error, Trap):
        return LimitExceeded("recursion_limit", "calls or values are nested too deeply")
    return Stop("runtime_error", str(error)[:_LONGEST_MESSAGE])


def _out_of_memory() -> Stop:
    message = f"the program needs more than {current_meter().limits.max_memory:,} bytes of memory"
    return LimitExceeded(
        "memory_exceeded", message, hint="hold less data at once, or raise Limits(max_memory=...)"
    )


def _upset() -> Stop:
    return Stop(
        "runtime_error", "the program changed JavaScript's built-in objects, and cannot be understood"
    )
