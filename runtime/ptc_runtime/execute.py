"""Runs a compiled unit under its limits, and gives a Step."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from threading import get_ident
from time import monotonic
from typing import TYPE_CHECKING, Any

from ptc_runtime.adopt import ADOPTED, adopt
from ptc_runtime.errors import Exit, Stop
from ptc_runtime.export import export
from ptc_runtime.limits import DEFAULT_LIMITS, Limits
from ptc_runtime.meter import METER, Meter
from ptc_runtime.printing import show
from ptc_runtime.report import failure
from ptc_runtime.state import RUN, Definitions, Run
from ptc_runtime.step import NO_MEMORY, Memory, Step, definitions_in
from ptc_runtime.tools import NO_TOOLS, Toolbox
from ptc_runtime.unit import Unit

if TYPE_CHECKING:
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


def as_inputs(context: Any) -> Mapping[str, Any]:
    if context is None:
        return {}
    if type(context) is dict or type(context := adopt(context)) is dict:
        return context
    raise TypeError("context must be a mapping from names to values, a dataclass or a pydantic model")


def as_limits(limits: Limits | None) -> Limits:
    if limits is None:
        return DEFAULT_LIMITS
    if not isinstance(limits, Limits):
        raise TypeError(f"limits must be a ptcc.Limits, not {type(limits).__name__}")
    return limits


def execute(job: Job) -> Step:
    meter = Meter(job.limits, job.inputs)
    definitions = Definitions(definitions_in(job.memory))
    run = Run(meter, job.inputs, job.tools, definitions, job.history, dict(job.journal or ()))
    meter.roots = (definitions, run.output.lines, run.calls, run.journal, run.summaries)
    meter.stacks[get_ident()] = sys._getframe()
    tokens = METER.set(meter), RUN.set(run), ADOPTED.set({})
    try:
        result, value = _evaluate(job, run)
        step = Step(value, None, Memory(definitions) if definitions else NO_MEMORY, run.output.lines)
        step._result = result
    except Exception as error:
        step = Step(None, failure(error), job.memory, run.output.lines)
    finally:
        METER.reset(tokens[0])
        RUN.reset(tokens[1])
        ADOPTED.reset(tokens[2])
        meter.stacks.clear()
    step.journal, step.summaries, step._calls = run.journal, run.summaries, run.calls
    step._times = (monotonic() - meter.started, meter.deadline - meter.started - job.limits.timeout)
    return step


async def execute_async(job: Job) -> Step:
    import asyncio

    return await asyncio.to_thread(execute, job)


def _evaluate(job: Job, run: Run) -> tuple[Any, Any]:
    """The result as the program saw it, and as the caller gets it."""
    if job.contract is not None:
        run.inputs = job.contract.inputs(run.inputs)
    try:
        result = job.unit.entry()
        value = result if job.unit.exports else export(result)
    except Exit as leaving:
        result, value = leaving.value, export(leaving.value)
        if leaving.failed:
            message = result[:2000] if type(result) is str else show(result, 2000)
            raise Stop("failed", message, value=value).with_traceback(leaving.__traceback__) from None
    return result, value if job.contract is None else job.contract.result(value)
