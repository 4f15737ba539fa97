"""Has a model write a program to keep: checked strictly, tried on a sample, and mended until it passes."""

from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial
from os import PathLike
from typing import Any, Final

from ptc_runtime.effects.tools import Toolbox
from ptc_runtime.run.request import as_inputs
from ptc_runtime.signatures.contract import Contract
from ptc_runtime.signatures.types import ListOf, OneOf, Optional, Record, Type, canonical
from ptcc.agent.compile_cache import CacheEntry
from ptcc.agent.compiled import CompiledAgent
from ptcc.agent.drivers import Driver
from ptcc.agent.loop import run_agent
from ptcc.agent.options import Options
from ptcc.compiler.diagnostics import CompileError
from ptcc.llm import model_name

_USUAL_REPAIRS: Final = 2
_PLACEHOLDERS: Final[dict[str, Any]] = {
    "string": "text", "keyword": "text", "int": 1, "float": 1.0, "bool": True, "map": {}, "any": None,
    "decimal": Decimal(1), "datetime": datetime(2000, 1, 1, tzinfo=UTC),
}  # fmt: skip


async def compile_agent(
    options: Options, tools: Toolbox, sample: Any, cache_dir: str | PathLike[str] | None, driver: Driver
) -> CompiledAgent:
    if options.turns.output != "ptc_lisp":
        raise ValueError('only an agent with output="ptc_lisp" writes a program that can be compiled')
    if options.model.llm is None:
        raise ValueError("compile needs a model: pass llm=")
    if options.task.prompt_template.has_sections:
        raise ValueError("a section in the prompt would fix the sample's data in the program: use {{name}}")
    sample = _completed(sample, options.task.contract)
    if missing := options.task.prompt_template.missing_from(sample):
        raise ValueError(
            f"the prompt uses `{missing[0]}`: give it in sample=, or declare it in the signature"
        )
    model = model_name(options.model.llm, options.model.llm_registry)
    entry = None if cache_dir is None else CacheEntry(cache_dir, options, tools, model, sample)
    if entry is not None and (kept := entry.read()) is not None:
        with suppress(CompileError):  # the language, or an upstream's tools, have changed since
            return await driver.compute(partial(CompiledAgent, kept[0], options, tools, kept[1]))

    repairs = options.turns.max_turns - 1 + (options.turns.retry_turns or _USUAL_REPAIRS)
    alone = options.updated(completion_mode="implicit", journal=None, memory=None, trace=True)
    single_shot = alone.updated(max_turns=1, retry_turns=repairs)
    step = await run_agent(single_shot, tools, sample, driver, compiling=True)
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


def _completed(sample: Any, contract: Contract | None) -> dict[str, Any]:
    """With a value of the right type for each input that the sample lacks."""
    given = as_inputs(sample, "sample")
    present = {canonical(name) for name in given if isinstance(name, str)}
    params = contract.signature.params if contract else ()
    return {name: _placeholder(kind) for name, kind in params if canonical(name) not in present} | dict(given)


def _placeholder(kind: Type) -> Any:
    match kind:
        case Optional(inner):
            return _placeholder(inner)
        case ListOf(item):
            return [_placeholder(item)]
        case Record(fields):
            return {name: _placeholder(field) for name, field in fields}
        case OneOf(options=[first, *_]):
            return first if isinstance(first, str | int | float) else _placeholder(first)
    return _PLACEHOLDERS[kind.name]
