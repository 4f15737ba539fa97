"""A framework's tools, as the tools of a `CodeMode`."""

import json
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Final, NamedTuple, NoReturn

from pydantic_core import from_json, to_jsonable_python

from ptc_runtime import Limits
from ptc_runtime.effects.approvals import Pause
from ptc_runtime.effects.tools import Tool
from ptc_runtime.run.request import as_limits
from ptc_runtime.signatures.json_tools import json_signature, not_nullable
from ptc_runtime.signatures.signature import Signature
from ptcc.api import as_prelude
from ptcc.codemode import CodeMode

if TYPE_CHECKING:
    from ptcc.prelude import Preludes

LISP_EVAL: Final = "lisp_eval"


class ToolSpec(NamedTuple):
    """It is JSON data."""

    name: str
    description: str | None
    parameters: dict[str, Any]
    result: dict[str, Any] | None = None
    only_reads: bool = False
    is_sequential: bool = False


def hand_over(name: str, args: dict[str, Any]) -> NoReturn:
    """Has the framework make the call. The log keeps `args`, as the reason for the pause."""
    raise Pause(json.dumps(args))


@dataclass
class ModeSettings:
    limits: Limits | None
    prelude: "Preludes | None"

    def __post_init__(self) -> None:
        self.limits = as_limits(self.limits)
        self.prelude = None if self.prelude is None else as_prelude(self.prelude)

    def mode(self, specs: Iterable[ToolSpec], call: Callable[..., Any] = hand_over) -> CodeMode:
        """`call` takes a name and `args`. A tool that is not known only to read is taken to write."""
        return CodeMode({spec.name: _tool(spec, call) for spec in specs}, self.limits, self.prelude)


def _tool(spec: ToolSpec, call: Callable[..., Any]) -> Tool:
    signature, never_null = _read(json.dumps([spec.parameters, spec.result]))

    def sent(args: dict[str, Any]) -> Any:
        return to_jsonable_python({k: v for k, v in args.items() if v is not None or k not in never_null})

    return Tool(
        lambda args: call(spec.name, sent(args)),
        signature,
        spec.description or "",
        effect="read" if spec.only_reads else "write",
        max_parallel=1 if spec.is_sequential else None,
    )


@lru_cache(maxsize=1024)
def _read(schemas: str) -> tuple[Signature, frozenset[str]]:
    parameters, result = json.loads(schemas)
    return json_signature(parameters, result), not_nullable(parameters)


def checked_names(direct: Collection[str]) -> frozenset[str]:
    if isinstance(direct, str) or not all(isinstance(name, str) for name in direct):
        raise TypeError(f"direct must be a list of the names of tools, not {direct!r:.80}")
    return frozenset(direct)


def as_data(result: Any) -> Any:
    """A program gets the JSON that a model would have got, which is also the same after a restart."""
    return to_jsonable_python(result, bytes_mode="base64", serialize_unknown=True)


def parsed(text: str) -> Any:
    """For a result that a framework has made text of."""
    try:
        return from_json(text)
    except ValueError:
        return text
