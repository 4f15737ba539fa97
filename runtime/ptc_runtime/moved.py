"""Lets the pickles of earlier releases find what has moved since. A pickle names classes by their modules."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Final

from ptc_runtime.signatures import signature, types

_INTO_PACKAGES: Final = {
    "ptc_runtime.values": "access adopt calling change coerce export itemwise keys order ordered printing "
    "queues stages versions",
    "ptc_runtime.text": "formatting json_reader regexes substrings",
    "ptc_runtime.time": "date_patterns temporal",
    "ptc_runtime.budget": "limits meter stack",
    "ptc_runtime.effects": "gateway tools upstreams",
    "ptc_runtime.run": "library memory state step unit",
    "ptcc.compiler": "diagnostics header pipeline",
}
_MODULES: Final = {
    "ptc_runtime.builtins.chance": "ptc_runtime.builtins.randomness",
    "ptc_runtime.builtins.clocks": "ptc_runtime.builtins.local_times",
    "ptc_runtime.isolation.portable": "ptc_runtime.run.portable",
    "ptc_runtime.links": "ptc_runtime.values.lazy_seqs",
    "ptc_runtime.remembering": "ptc_runtime.values.cached_streams",
    "ptcc.plan.results": "ptcc.plan.plan",
} | {
    f"{package.partition('.')[0]}.{name}": f"{package}.{name}"
    for package, names in _INTO_PACKAGES.items()
    for name in names.split()
}
_NAMES: Final = {
    "remembering": "cached_stream",
    "Request": "CompileRequest",
    "Record": "FrozenRecord",
    "Unit": "ChronoUnit",
    "as_clock": "as_time_of_day",
    "dwarfs": "prefers_versions",
    "make_room": "reserve_text",
}
"""Renamed classes and functions."""
REWRITTEN: Final = {"memoize.<locals>.remembering": "_memoized_by_release"}
"""Closures whose pickled code must not run, and what in their module makes a new one from the cells."""


class _Finder:
    """Asked last, so only for a module that is not there."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in _MODULES else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        names = vars(import_module(_MODULES[module.__name__]))
        vars(module).update(with_old_names(names), **vars(module))


def with_old_names(names: dict[str, object]) -> dict[str, object]:
    return {old: names[new] for old, new in _NAMES.items() if new in names} | names


sys.meta_path.append(_Finder())
vars(types)["Signature"] = signature.Signature  # its old module is still there, so the finder is not asked
