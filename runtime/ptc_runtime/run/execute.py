"""The one entry point: runs a request under its limits, and gives a Step."""

import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from threading import Event, Thread, get_ident
from time import monotonic
from typing import Any, Final, cast

from ptc_runtime.budget.census import estimate
from ptc_runtime.budget.limits import DEFAULT_LIMITS
from ptc_runtime.budget.meter import METER, Meter
from ptc_runtime.budget.written_size import require_writable
from ptc_runtime.concurrency.scheduler import Scheduler, cancellation
from ptc_runtime.concurrency.tool_threads import Outcome, no_thread, outcome_of
from ptc_runtime.effects.hooks import Gateway, ToolCache
from ptc_runtime.effects.replay import Replay
from ptc_runtime.effects.tasks import Journal
from ptc_runtime.errors import Exit, LimitExceeded, Stop
from ptc_runtime.run.grants import unmet
from ptc_runtime.run.library import Library
from ptc_runtime.run.memory import NO_MEMORY, Memory
from ptc_runtime.run.observing import OBSERVERS, is_recording
from ptc_runtime.run.report import as_diagnostics, failure, place_at_result
from ptc_runtime.run.request import Executable, RunRequest
from ptc_runtime.run.resuming import close_log, open_log, replayed
from ptc_runtime.run.state import RUN, Definitions, Run
from ptc_runtime.run.step import Failure, Step
from ptc_runtime.run.unit import Unit
from ptc_runtime.signatures.decimals import as_declared
from ptc_runtime.values import PLAIN_SCALARS
from ptc_runtime.values.adopt import ADOPTED
from ptc_runtime.values.export import export, export_exact
from ptc_runtime.values.foreign.iterators import forget_unused
from ptc_runtime.values.printing import show
from ptc_runtime.values.progress import Progress
from ptc_runtime.values.rounding import rounded

_TOO_FEW_TO_SAMPLE: Final = 4096
"""Bytes that a run has spent."""
_ROOM_TO_REDEFINE: Final = 4096
"""Bytes that a run can spend before its inherited definitions are counted, so that it can drop some."""
_WORTH_A_GLANCE: Final = 0.001
"""Seconds. After a run this long the cost is not felt, and the data may be too large to keep alive."""


def execute(request: RunRequest) -> Step:
    if is_recording() and request.span_name and OBSERVERS:
        with OBSERVERS[0](request) as concluded:
            return concluded(execute(replace(request, span_name=None)))
    if is_plain(request):
        inputs = request.inputs
        return copy_context().run(_execute, request, inputs, Meter(request.limits, inputs), True)
    if isinstance(linked := link(request), Step):
        return linked
    return _with_log(linked, lambda: Meter(linked.limits, linked.inputs))


def is_plain(request: RunRequest) -> bool:
    """Whether it needs no linking and no log."""
    program = request.program
    return type(program) is Executable and not (
        program.library or request.tools.has_effects or request.effects or request.replay or request.spent
    )


def execute_plain(request: RunRequest, inputs: Mapping[str, Any]) -> Step:
    """For a request that `is_plain`, and that serves many runs which differ only in their inputs."""
    if is_recording():
        return execute(replace(request, inputs=inputs))
    return copy_context().run(_execute, request, inputs, Meter(request.limits, inputs), True)


async def execute_async(request: RunRequest) -> Step:
    """The program gets a thread of its own: the loop's executor is small, and tools may need it."""
    from ptc_runtime.concurrency.run_threads import place_to_run

    if is_recording() and request.span_name and OBSERVERS:
        with OBSERVERS[0](request) as concluded:
            return concluded(await execute_async(replace(request, span_name=None)))
    try:
        if isinstance(linked := await _link_async(request), Step):
            return linked
        async with place_to_run(linked.limits) as queued:
            return await _on_a_thread(linked, queued)
    except LimitExceeded as stop:
        return refused(request, failure(stop))


async def _link_async(request: RunRequest) -> RunRequest | Step:
    import asyncio

    if type(request.program) is Executable:
        return link(request)
    try:
        linking = asyncio.get_running_loop().run_in_executor(None, copy_context().run, link, request)
    except RuntimeError:
        raise no_thread() from None
    return await linking


async def _on_a_thread(request: RunRequest, queued: float) -> Step:
    import asyncio

    loop = asyncio.get_running_loop()
    finished: asyncio.Future[Outcome] = loop.create_future()
    context, meters, cancelled = copy_context(), list[Meter](), Event()

    def new_meter() -> Meter:
        meters.append(meter := Meter(request.limits, request.inputs))
        meter.started, meter.allowed = meter.started - queued, meter.allowed + queued  # wall time only
        meter.scheduler = Scheduler(meter, loop)
        if cancelled.is_set():
            meter.stop(cancellation())
        return meter

    def work() -> None:
        outcome = outcome_of(lambda: context.run(_with_log, request, new_meter))
        with suppress(RuntimeError):  # the loop is closed
            loop.call_soon_threadsafe(finished.set_result, outcome)

    thread = Thread(target=work, name="ptc-run", daemon=True)
    try:
        thread.start()
    except RuntimeError:
        raise no_thread() from None
    try:
        await asyncio.shield(finished)
    finally:
        if not finished.done():
            cancelled.set()
            for meter in meters:
                meter.stop(cancellation())
            await asyncio.shield(finished)
        thread.join()
    step, error = finished.result()
    if error is not None:
        raise error
    return cast(Step, step)


def link(request: RunRequest) -> RunRequest | Step:
    """The request, compiled and with all that its prelude requires, or else the Step that refuses it."""
    program = request.program
    linked = request if isinstance(program, Executable) else program.compile(request)
    if not isinstance(linked, Failure) and (program := cast(Executable, linked.program)).library is not None:
        exports, only = program.library.exports, program.only_export
        linked = unmet(exports.values() if only is None else [exports[only]], linked.tools) or linked
    return refused(request, linked) if isinstance(linked, Failure) else linked


def refused(request: RunRequest, why: Failure) -> Step:
    """Nothing has run, so the Step hands on all that it was given."""
    step = Step(None, why, request.session.memory)
    step.journal.update(request.session.journal)
    return step


def _with_log(request: RunRequest, new_meter: Callable[[], Meter]) -> Step:
    """Opens and closes a log, if the run needs one and is not part of another's."""

    def attempt() -> Step:
        meter = new_meter()
        meter.started -= request.spent
        step = copy_context().run(_execute, request, request.inputs, meter)
        step._glance()
        return step

    if request.replay is not None:
        request.replay.skip_tasks(request.session.journal)
        return replayed(request.replay, attempt)
    if not (request.effects or request.tools.has_effects):
        return attempt()
    try:
        source = cast(Executable, request.program).unit.source
        log = open_log(source, request.effects or {})
    except Stop as stop:
        return refused(request, failure(stop))
    with log.interruptible():
        replay = Replay(log)
        step = _with_log(replace(request, replay=replay), new_meter)
        if step.fail is not None and step.fail.reason == "tool_error":
            replay.forget_last_failure()
    close_log(log, step)
    return step


def _execute(request: RunRequest, inputs: Mapping[str, Any], meter: Meter, may_sample: bool = False) -> Step:
    program: Executable = request.program  # type: ignore[assignment]
    limits, contract, before = request.limits, program.contract, request.session
    definitions = _inherited(request, program.library, meter) if before.memory._values else Definitions()
    journal = Journal(before.journal) if before.journal else Journal()
    gateway = Gateway()
    if request.hooks:
        gateway.hooks, gateway.has_hooks = request.hooks, True
    if request.tool_cache is not None:
        gateway.cache = ToolCache(request.tool_cache)
    direct = meter.scheduler is None and limits.wall_timeout is None
    run = Run(
        meter, None, gateway, request.tools, [], direct,
        inputs, definitions, before.history, journal, {}, [], {}, program.library, request.budget,
    )  # fmt: skip
    enter(run)
    if request.replay is not None:
        request.replay.attach(gateway, has_effects=request.tools.has_effects)
    try:
        if contract is not None:
            run.inputs = contract.inputs(run.inputs)
        if limits.isolation == "inline":
            result, value = evaluate(program.unit)
        else:
            from ptc_runtime.isolation.host import evaluate_in_worker

            time_left = limits.timeout - request.spent
            result, value = evaluate_in_worker(program.unit, run, before.memory._progress, time_left)
        if type(value) not in PLAIN_SCALARS and not (may_sample and _looks_writable(value, meter)):
            require_writable(value, "the result")
        if meter.awaits_receiver:
            value = as_declared(value, program.result_shape if contract is None else contract.result_shape)
        if program.float_precision is not None:
            value = rounded(value, program.float_precision)
        if contract is not None:
            value = contract.result(value)
        memory = (
            Memory._left_by(meter, definitions, before.memory, program.unit.data)
            if definitions
            else NO_MEMORY
        )
        step = Step(value, None, memory, run.prints)
        step._result, step._returned, step._reading = result, run.returned, memory._reading
    except Exception as error:
        step = Step(None, fail := failure(error), before.memory, run.prints)
        if fail.reason == "tool_error":
            step._exception = gateway.exceptions.get(fail.details.get("tool", ""))
    finally:
        meter.leave()
    if journal:
        step.journal.update(journal)
    step._warnings = [*run.warnings, *as_diagnostics(run.drawn)] if run.drawn else run.warnings
    step.summaries, step._calls = run.summaries, run.calls or ()
    step._times = (duration := monotonic() - meter.started, meter.waited)
    step._log, step._limits = program.unit.source, limits
    if gateway.replay is not None:
        _hand_over(gateway.replay, step, request, run)
    if (review := program.unit.review) is not None and not review.is_plainly_met(run.inputs):
        remembered, adopted = before.memory._values, ADOPTED.get()
        data = {**run.inputs}, remembered, before.history, run.calls
        step._review = review, *data, run.tools, adopted
        if duration > _WORTH_A_GLANCE:
            step._glance()
    return step


def _inherited(request: RunRequest, library: Library | None, meter: Meter) -> Definitions:
    memory = request.session.memory
    if memory._progress is not None and meter.limits.isolation == "inline":
        given = memory._values, request.session.history, request.inputs, library and library.values
        meter.progress = Progress(memory._progress, *given)
    meter.room = max(meter.room - memory._spent, min(meter.room, _ROOM_TO_REDEFINE))
    return Definitions(memory._values)


def _looks_writable(value: Any, meter: Meter) -> bool:
    """A compiled program is run inline for its speed, so a sample of its result stands for the whole.

    Not for a caller who has lowered `max_memory`, and so counts on it.
    """
    limits = meter.limits
    if limits.isolation != "inline" or meter.has_huge_scalars:
        return False
    if meter.room > limits.max_memory - _TOO_FEW_TO_SAMPLE:
        return True
    return limits.max_memory >= DEFAULT_LIMITS.max_memory and estimate(value) < limits.max_memory


def _hand_over(replay: Replay, step: Step, request: RunRequest, run: Run) -> None:
    step._log = replay
    if not replay.is_eager:
        replay.log.unentered.append(partial(replay.absorb, run.calls, step._budget))
    if request.replay is None:  # the run made its log on the way, for a clock, say, or a `Pause`
        replay.log.program = cast(Executable, request.program).unit.source
        close_log(replay.log, step)


def enter(run: Run) -> None:
    """Makes `run` the run of this context, from the calling frame down. `run.meter.leave` ends it."""
    meter = run.meter
    meter.roots = (run.definitions, run.prints, run.calls, run.journal, run.summaries)
    meter.stacks[get_ident()] = sys._getframe(1)
    METER.set(meter)
    RUN.set(run)
    ADOPTED.set({})
    forget_unused()


def evaluate(unit: Unit) -> tuple[Any, Any]:
    """The result as the program saw it, and as plain Python in which decimals are still exact."""
    try:
        result = unit.entry()
    except Exit as leaving:
        try:
            return _left_with(leaving)
        except Stop as stop:
            raise stop.with_traceback(leaving.__traceback__) from None
    if type(result) in PLAIN_SCALARS or unit.exports:
        return result, result
    try:
        return result, export_exact(result)
    except Stop as stop:
        place_at_result(stop, unit)
        raise


def _left_with(leaving: Exit) -> tuple[Any, Any]:
    result, value = leaving.value, (export if leaving.failed else export_exact)(leaving.value)
    if leaving.failed:
        require_writable(value, "the value given to `fail`")
        raise Stop("failed", result[:2000] if type(result) is str else show(result, 2000), value=value)
    RUN.get().returned = True
    return result, value
