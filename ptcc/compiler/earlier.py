"""The functions that earlier runs defined, as source and as IR, so that data can be followed through them."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from ptc_runtime.errors import UNIT_GLOBAL
from ptc_runtime.values import Function
from ptcc.compiler import ir
from ptcc.compiler.expand import expand
from ptcc.compiler.syntax.reader import read

FunctionSources = tuple[tuple[str, str], ...]
"""Each function's name, and the source of the program that defined it."""


def function_sources(memory: Mapping[str, Any], source: str) -> FunctionSources:
    """Those that `source` may call, directly or through others."""
    if not memory:
        return ()
    known = {
        name: _source_of(value.call)
        for name, value in memory.items()
        if type(value) is Function and value.name == name
    }
    found, pending = [], [source]
    while pending and known:
        text = pending.pop()
        for name in [name for name in known if name in text]:
            found.append((name, known.pop(name)))
            pending.append(found[-1][1])
    return tuple(found)


def _source_of(call: Any) -> str:
    """Empty if it is not known. A function that a worker made is sealed in a bundle."""
    home = getattr(call, "bundle", None) or getattr(call, "__globals__", {}).get(UNIT_GLOBAL)
    return "" if home is None else home.source


def functions_in(sources: FunctionSources, remembered: frozenset[str]) -> dict[str, ir.Node]:
    found = {name: _definitions(source, remembered).get(name) for name, source in sources}
    return {name: node for name, node in found.items() if node is not None}


@lru_cache(maxsize=32)
def _definitions(source: str, remembered: frozenset[str]) -> dict[str, ir.Node]:
    """Of a name that is defined twice, nothing says which function was kept."""
    outline, _ = expand(read(source), remembered)
    definitions, counts = outline.definitions, outline.times_defined
    return {
        node.name: node.value for node in definitions if counts[node.name] == 1 and type(node.value) is ir.Fn
    }
