"""Has a model write a program to keep: checked strictly, tried on a sample, and mended until it passes."""

from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from os import PathLike
from typing import Any, Final

from ptc_runtime.effects.tools import Toolbox
from ptc_runtime.run.request import as_inputs
from ptc_runtime.signatures.types import ListOf, Optional, Record, Type, canonical
from ptcc.agent.compile_cache import CacheEntry
from ptcc.agent.compiled import CompiledAgent
from ptcc.agent.drivers import Driver
from ptcc.agent.loop import Mission, carry_out
from ptcc.agent.options import Options
from ptcc.agent.results import AgentStep
from ptcc.compiler.diagnostics import CompileError
from ptcc.llm import model_name

_USUAL_REPAIRS: Final = 2
_STAND_INS: Final[dict[str, Any]] = {
    "string": "text", "keyword": "text", "int": 1, "float": 1.0, "bool": True, "map": {}, "any": None,
    "datetime": datetime(2000, 1, 1, tzinfo=UTC),
}  # fmt: skip


async def compile_agent(
    options: Options, tools: Toolbox, sample: Any, cache_dir: str | PathLike[str] | None, driver: Driver
) -> CompiledAgent:
    if options.output != "ptc_lisp":
        raise ValueError('only an agent with output="ptc_lisp" writes a program that can be compiled')
    if options.llm is None:
        raise ValueError("compile needs a model: pass llm=")
    if options.mission.has_sections:
        raise ValueError("a section in the prompt would fix the sample's data in the program: use {{name}}")
    sample, model = _completed(sample, options), model_name(options.llm, options.llm_registry)
    if missing := options.mission.missing_from(sample):
        raise ValueError(
            f"the prompt uses `{missing[0]}`: give it in sample=, or declare it in the signature"
        )
    entry = None if cache_dir is None else CacheEntry(cache_dir, options, tools, model, sample)
    if entry is not None and (kept := entry.read()) is not None:
        with suppress(CompileError):  # the language, or an upstream's tools, have changed since
            return await driver.compute(partial(CompiledAgent, kept[0], options, tools, kept[1]))

    repairs = options.max_turns - 1 + (options.retry_turns or _USUAL_REPAIRS)
    alone = {"completion_mode": "implicit", "journal": None, "memory": None, "trace": True}
    trial = options.model_copy(update={"max_turns": 1, "retry_turns": repairs, **alone})
    step = await carry_out(Mission(trial, tools, sample, trial=True), driver, AgentStep())
    step.unwrap()
    source = step.turns[-1].program
    assert source is not None
    metadata = {
        "compiled_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "llm_model": model,
        "turns": step.usage.turns,
        "tokens_used": step.usage.total_tokens,
    }
    compiled = await driver.compute(partial(CompiledAgent, source, options, tools, metadata))
    if entry is not None:
        entry.write(source, metadata)
    return compiled


def _completed(sample: Any, options: Options) -> dict[str, Any]:
    """With a value of the right type for each input that the sample lacks."""
    given = as_inputs(sample, "sample")
    present = {canonical(name) for name in given if isinstance(name, str)}
    params = options.contract.signature.params if options.contract else ()
    return {name: _stand_in(kind) for name, kind in params if canonical(name) not in present} | dict(given)


def _stand_in(kind: Type) -> Any:
    match kind:
        case Optional(inner):
            return _stand_in(inner)
        case ListOf(item):
            return [_stand_in(item)]
        case Record(fields):
            return {name: _stand_in(field) for name, field in fields}
    return _STAND_INS[kind.name]
