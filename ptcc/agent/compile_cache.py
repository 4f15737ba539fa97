"""Programs that models wrote, kept on disk as source. What is read back is checked and compiled afresh."""

import json
import logging
from collections.abc import Iterable
from functools import partial
from hashlib import sha256
from os import PathLike
from pathlib import Path
from typing import Any, Final

from ptc_runtime import Signature
from ptc_runtime.effects.tools import Toolbox
from ptc_runtime.signatures.types import canonical, widened
from ptcc.agent.options import Options
from ptcc.storage import NewerFormat, replace, require_format

FORMAT: Final = 1


class CacheEntry:
    def __init__(
        self, folder: str | PathLike[str], options: Options, tools: Toolbox, model: str, inputs: Iterable[Any]
    ) -> None:
        self._key = _digest(_identity(options, tools, model, inputs))
        self._path = Path(folder) / f"{self._key[:32]}.json"
        self._path.parent.mkdir(parents=True, exist_ok=True)  # before the model is paid

    def read(self) -> tuple[str, dict[str, Any]] | None:
        """The source and its metadata. None if the entry is missing or damaged."""
        try:
            entry = json.loads(self._path.read_bytes())
            require_format(self._path, entry["format"], FORMAT)
            source, metadata = entry["source"], entry["metadata"]
            return (source, metadata) if entry["check"] == _digest([self._key, source, metadata]) else None
        except NewerFormat as newer:
            raise NewerFormat(f"{newer}, or delete the file") from None
        except (OSError, ValueError, LookupError, TypeError, RecursionError):
            return None

    def write(self, source: str, metadata: dict[str, Any]) -> None:
        check = _digest([self._key, source, metadata])
        entry = {"format": FORMAT, "source": source, "metadata": metadata, "check": check}
        try:
            replace(self._path, json.dumps(entry, indent=1).encode() + b"\n")
        except OSError as error:  # the program is paid for, and still good
            logging.getLogger("ptcc").warning("the compiled program is not cached: %s", error)


def _text(signature: Signature | None) -> str:
    """Without choices or decimals, which the first release lacked. A program is checked on loading."""
    if signature is None:
        return str(None)
    params = tuple((name, widened(declared)) for name, declared in signature.params)
    inputs, arrow, result = str(Signature(params, widened(signature.result), signature.open)).rpartition("->")
    return inputs.replace(":decimal", ":any") + arrow + result.replace(":decimal", ":float")


def _identity(options: Options, tools: Toolbox, model: str, inputs: Iterable[Any]) -> dict[str, Any]:
    """All that the caller told the model, but for the sample's values."""
    task, prelude, llm = options.task, options.programs.prelude, options.model.llm
    identity = {
        "format": FORMAT,
        "model": model,
        "prompt": task.prompt,
        "signature": task.contract and _text(task.contract.signature),
        "inputs": sorted(canonical(str(name)) for name in inputs),
        "tools": {name: [_text(t.signature), t.description, t.private] for name, t in tools.tools.items()},
        "prelude": prelude and list(prelude.sources),
        "descriptions": [task.context_descriptions, task.field_descriptions],
        "system_prompt": {name: _named(part) for name, part in options.prompts.system_prompt if part},
    }
    llm = (options.model.llm_registry or {}).get(llm, llm) if isinstance(llm, str) else llm
    more = {"schema": task.json_schema, "model_arguments": _plain_arguments(llm)}
    return identity | {name: part for name, part in more.items() if part}


def _plain_arguments(llm: Any) -> list[Any]:
    """What tells `partial(ask, "small")` from `partial(ask, "large")`, and two clients of one class apart."""
    if isinstance(llm, partial):
        given = [*enumerate(llm.args), *sorted(llm.keywords.items())]
    else:
        given = [("model", getattr(getattr(llm, "__self__", llm), "model", None))]
    return [[name, value] for name, value in given if isinstance(value, str | int | float)]


def _named(part: Any) -> str:
    return getattr(part, "__qualname__", type(part).__qualname__) if callable(part) else str(part)


def _digest(value: Any) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
