"""An attached prelude, as the runtime sees it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from ptc_runtime.locks import cached_property
from ptc_runtime.registry import split_name


@dataclass(frozen=True, slots=True, kw_only=True)
class Export:
    """A public function or constant of a prelude."""

    ref: str
    """As a program writes it: `namespace/name`."""
    kind: Literal["function", "constant"]
    doc: str
    arglists: tuple[str, ...]
    """How to call it, such as `(crm/get-user id)`, for each arity. Empty for a constant."""
    visibility: Literal["prompt", "discoverable"]
    effect: Literal["read", "write", "unknown"]
    provider_ref: str | None
    requires: tuple[str, ...]
    """Each is `tool:NAME` or `upstream:SERVER/TOOL`."""

    @property
    def namespace(self) -> str:
        return self.ref.partition("/")[0]

    @property
    def name(self) -> str:
        return split_name(self.ref)[1]


@dataclass(frozen=True, eq=False)
class Library:
    """Any number of runs share it, so nothing in it changes."""

    namespaces: Mapping[str, str]
    """Each with its docstring."""
    exports: Mapping[str, Export]
    values: Mapping[str, Any]
    """Of the exports alone. Their code holds the helpers, where no name leads."""
    sources: Mapping[str, str]
    """The defining forms of the exports, and of the helpers that they use."""
    texts: tuple[str, ...] = ()
    """The whole sources, by which a failure is known to be inside the prelude."""

    @cached_property
    def _pickled(self) -> bytes:
        from ptc_runtime.run.portable import dumps

        tables = self.namespaces, self.exports, self.values, self.sources
        return dumps((*map(dict, tables), self.texts), {})

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self._pickled,)


@lru_cache(maxsize=8)
def _unpickled(pickled: bytes) -> Library:
    """A worker opens a library once, however many runs bring it."""
    from ptc_runtime.run.portable import loads

    return Library(*loads(pickled, {}))
