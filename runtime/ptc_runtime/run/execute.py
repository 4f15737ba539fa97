"""Runs a compiled unit under its limits, and gives a Step."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass, field
from threading import Thread, get_ident
from time import monotonic
from typing import TYPE_CHECKING, Any, cast

from ptc_runtime.budget.limits import DEFAULT_LIMITS, Limits
from ptc_runtime.budget.meter import METER, Meter
from ptc_runtime.concurrency.scheduler import Scheduler, cancellation
from ptc_runtime.concurrency.tool_threads import Outcome, outcome_of
from ptc_runtime.effects.tools import NO_TOOLS, Toolbox
from ptc_runtime.errors import WARNINGS, Exit, Stop
from ptc_runtime.run.memory import NO_MEMORY, Memory
from ptc_runtime.run.report import as_diagnostics, failure, place_at_result
from ptc_runtime.run.state import RUN, Definitions, Journal, Output, Run
from ptc_runtime.run.step import Failure, Step
from ptc_runtime.run.unit import Unit
from ptc_runtime.values import PLAIN_SCALARS
from ptc_runtime.values.adopt import ADOPTED, adopt
from ptc_runtime.values.export import export
from ptc_runtime.values.printing import show
from ptc_runtime.values.rounding import rounded

if TYPE_CHECKING:
    from ptc_runtime.run.library import Library
    from ptc_runtime.signatures.contract import Contract


@dataclass(slots=True)
class Job:
    """A unit, and all that one run of it is given."""

    unit: Unit
    inputs: Mapping[str, Any]
    tools: Toolbox = NO_TOOLS
    limits: Limits = DEFAULT_LIMITS
    contract: "Contract | None" = None
    memory: Memory = field(default_factory=lambda: NO_MEMORY)
    history: Sequence[Any] = ()
    journal: Mapping[str, Any] | None = None
    library: "Library | None" = None
    budget: Mapping[str, Any] | None = None
    float_precision: int | None = None


class Reported(Exception):
    """A failure that is in its final form, because a worker process has placed it in the source."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


def as_inputs(context: Any, name: str = "context") -> Mapping[str, Any]:
    if context is None:
        return {}
    if type(inputs := context) is dict or type(inputs := adopt(context)) is dict:
        return inputs
    wanted = "a mapping from names to values, a dataclass or a pydantic model"
    raise TypeError(f"{name} must be {wanted}, not {type(context).__name__}")


def as_limits(limits: Limits | None) -> Limits:
    if limits is None:
        return DEFAULT_LIMITS
    if not isinstance(limits, Limits):
        raise TypeError(f"limits must be a ptcc.Limits, not {type(limits).__name__}")
    return limits


def execute(job: Job) -> Step:
    return copy_context().run(_execute, job, Meter(job.limits, job.inputs))


async def execute_async(job: Job) -> Step:
    """The program gets a thread of its own: the loop's executor is small, and tools may need it."""
    import asyncio

    loop = asyncio.get_running_loop()
    finished: asyncio.Future[Outcome] = loop.create_future()
    meter, context = Meter(job.limits, job.inputs), copy_context()
    meter.scheduler = Scheduler(meter, loop)

    def work() -> None:
        outcome = outcome_of(lambda: context.run(_execute, job, meter))
        with suppress(RuntimeError):  # the loop is closed
            loop.call_soon_threadsafe(finished.set_result, outcome)

    thread = Thread(target=work, name="ptc-run", daemon=True)
    thread.start()
    try:
        await asyncio.shield(finished)
    finally:
        if not finished.done():
            meter.stop(cancellation())
            await asyncio.shield(finished)
        thread.join()
    step, error = finished.result()
    if error is not None:
        raise error
    return cast(Step, step)


def _execute(job: Job, meter: Meter) -> Step:
    limits, contract, remembered = job.limits, job.contract, job.memory._values
    definitions = Definitions(remembered) if remembered else Definitions()
    journal = Journal(job.journal) if job.journal else Journal()
    direct = meter.scheduler is None and limits.wall_timeout is None
    run = Run(meter, job.inputs, job.tools, definitions, job.history, journal, {}, Output([]), [], direct)
    run.budget = job.budget
    run.library = job.library
    enter(run)
    try:
        if contract is not None:
            run.inputs = contract.inputs(run.inputs)
        if limits.isolation == "inline":
            result, value = evaluate(job.unit)
        else:
            from ptc_runtime.isolation.host import evaluate_in_worker

            result, value = evaluate_in_worker(job.unit, run)
        if job.float_precision is not None:
            value = rounded(value, job.float_precision)
        if contract is not None:
            value = contract.result(value)
        step = Step(value, None, Memory(definitions) if definitions else NO_MEMORY, run.output.lines)
        step._result, step._returned = result, run.returned
    except Exception as error:
        reported = error.failure if isinstance(error, Reported) else failure(error)
        step = Step(None, reported, job.memory, run.output.lines)
    finally:
        meter.leave()
    if journal:
        step.journal.update(journal)
    step._warnings = as_diagnostics(drawn) if (drawn := WARNINGS.get()) else run.warnings
    step.summaries, step._calls = run.summaries, run.calls
    step._times = (monotonic() - meter.started, meter.waited)
    return step


def enter(run: Run) -> None:
    """Makes `run` the run of this context, from the calling frame down. `run.meter.leave` ends it."""
    meter = run.meter
    meter.roots = (run.definitions, run.output.lines, run.calls, run.journal, run.summaries)
    meter.stacks[get_ident()] = sys._getframe(1)
    METER.set(meter)
    RUN.set(run)
    ADOPTED.set({})
    WARNINGS.set({})


def evaluate(unit: Unit) -> tuple[Any, Any]:
    """The result as the program saw it, and as the caller gets it."""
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
        return result, export(result)
    except Stop as stop:
        place_at_result(stop, unit)
        raise


def _left_with(leaving: Exit) -> tuple[Any, Any]:
    result, value = leaving.value, export(leaving.value)
    if leaving.failed:
        raise Stop("failed", result[:2000] if type(result) is str else show(result, 2000), value=value)
    RUN.get().returned = True
    return result, value
