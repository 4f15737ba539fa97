"""Spans: agents' runs, turns and model calls, programs and tool calls, each inside the one that began it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from os import urandom
from time import monotonic
from typing import Any, Final

from opentelemetry import trace

from ptc_runtime.effects.hooks import Hook, Invocation
from ptc_runtime.errors import Stop
from ptc_runtime.run.observing import LISTENERS
from ptc_runtime.run.request import Executable, RunRequest
from ptc_runtime.run.step import Step
from ptcc.tracing import telemetry
from ptcc.tracing.snapshot import snapshot

VERSION: Final = 1

Record = dict[str, Any]
"""One line of a trace file: the start or the end of a span."""
Listener = Callable[[Record], None]

_CURRENT: Final[ContextVar["TraceSpan | None"]] = ContextVar("ptcc_span", default=None)


class TraceSpan:
    """It starts when it is made."""

    def __init__(self, kind: str, name: str, fields: dict[str, Any]) -> None:
        self.kind, self.name, self.parent = kind, name, _CURRENT.get()
        self._exported = telemetry.start(kind, name)
        self.id, self.trace_id = self._identify()
        self._given = fields
        self._outcome: dict[str, Any] = {}
        self._error: dict[str, str] | None = None
        self._listeners = LISTENERS.get()
        if self._listeners:
            now = datetime.now(UTC).isoformat(timespec="milliseconds")
            place = {
                "trace": self.trace_id,
                "parent": self.parent and self.parent.id,
                "kind": kind,
                "time": now,
            }
            self._emit("start", place | snapshot({"name": name}) | {"fields": snapshot(fields)})
        self._began = monotonic()

    def set(self, **fields: Any) -> None:
        """Notes what is to be recorded when the span ends."""
        self._outcome |= fields

    def fail(self, reason: str, message: str) -> None:
        self._error = {"reason": reason, "message": message}

    @contextmanager
    def current(self) -> Iterator[None]:
        """Makes this the parent of new spans. An exception fails it, unless it has failed already."""
        token = _CURRENT.set(self)
        try:
            with trace.use_span(self._exported, record_exception=False, set_status_on_exception=False):
                yield
        except BaseException as error:
            if self._error is None:
                self.fail(*_explain(error, self.kind))
            raise
        finally:
            _CURRENT.reset(token)

    def end(self) -> None:
        duration = round(monotonic() - self._began, 6)
        telemetry.end(self._exported, self._given | self._outcome, (self._error or {}).get("reason"))
        if self._listeners:
            self._emit(
                "end",
                {"duration": duration, "fields": snapshot(self._outcome)} | snapshot({"error": self._error}),
            )

    def _identify(self) -> tuple[str, str]:
        """OpenTelemetry's own ids where it has any, so that a trace file can be matched with a dashboard."""
        if self._exported.is_recording():
            ids = self._exported.get_span_context()
            return trace.format_span_id(ids.span_id), trace.format_trace_id(ids.trace_id)
        return urandom(8).hex(), urandom(16).hex() if self.parent is None else self.parent.trace_id

    def _emit(self, event: str, details: Record) -> None:
        for listener in self._listeners:
            listener({"ptcc_trace": VERSION, "event": event, "span": self.id} | details)


def _explain(error: BaseException, kind: str) -> tuple[str, str]:
    name = type(error).__name__
    if not isinstance(error, Exception) or isinstance(error, Stop):
        return "cancelled", name
    reason = "tool_error" if kind == "tool" else "exception"
    try:
        return reason, f"{name}: {error}"
    except Exception:
        return reason, name


@contextmanager
def span(kind: str, name: str, /, **fields: Any) -> Iterator[TraceSpan]:
    opened = TraceSpan(kind, name, fields)
    try:
        with opened.current():
            yield opened
    finally:
        opened.end()


def run_span(name: str | None, /, **fields: Any) -> AbstractContextManager[TraceSpan]:
    return span("run", name or "agent", **fields)


def turn_span(number: int, /, **fields: Any) -> AbstractContextManager[TraceSpan]:
    return span("turn", str(number), **fields)


def model_span(model: str, /, **fields: Any) -> AbstractContextManager[TraceSpan]:
    return span("model", model, **fields)


def note_model(provider: str, model: str, url: str | None = None) -> None:
    """Tells OpenTelemetry whom the current model span asks, which an alias or a function leaves open."""
    if (asking := _CURRENT.get()) is None or asking.kind != "model":
        return
    telemetry.name_model(asking._exported, model, url)
    telemetry.name_provider(asking._exported, provider)
    run = asking.parent
    while run is not None and run.kind != "run":
        run = run.parent
    if run is not None:
        telemetry.name_provider(run._exported, provider)


def tool_span(name: str, args: Any) -> AbstractContextManager[TraceSpan]:
    return span("tool", name, args=args)


@contextmanager
def program_span(request: RunRequest) -> Iterator[Callable[[Step], Step]]:
    program = request.program
    source = program.unit.source if isinstance(program, Executable) else getattr(program, "source", None)
    with span("program", request.span_name or "run", program=source) as opened:

        def concluded(step: Step) -> Step:
            opened.set(value=step.value, prints=step.prints)
            if step.fail is not None:
                opened.fail(step.fail.reason, step.fail.message)
            return step

        if _in_span not in request.hooks:
            request.hooks = (*request.hooks, *tracing_hooks())
        yield concluded


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Tells `listener` of the spans that start in this context, from whichever thread they are in."""
    token = LISTENERS.set((*LISTENERS.get(), listener))
    try:
        yield
    finally:
        LISTENERS.reset(token)


def is_observed() -> bool:
    return bool(LISTENERS.get()) or trace.get_current_span().is_recording()


def tracing_hooks() -> tuple[Hook, ...]:
    """None unless something is recording spans now."""
    return (_in_span,) if is_observed() else ()


def _in_span(call: Invocation, proceed: Callable[[], Any]) -> Any:
    takes_map = call.tool._binding.whole is not None
    with tool_span(call.name, next(iter(call.keywords.values())) if takes_map else call.keywords) as span:
        span.set(value=(result := proceed()))
    return result
