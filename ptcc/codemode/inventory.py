"""What a program can use, listed for the model: types and small samples, never the data."""

from collections.abc import Iterable, Mapping
from functools import cache
from importlib.resources import files
from itertools import islice
from typing import TYPE_CHECKING, Any, Final

from ptc_runtime.effects.tools import Tool
from ptc_runtime.errors import Fault
from ptc_runtime.signatures.contract import Contract
from ptc_runtime.signatures.types import ANY, FLOAT, MAP, ListOf, Optional, Record, Scalar, Type, canonical
from ptc_runtime.values.adopt import UNREAD, sample
from ptc_runtime.values.keys import from_key
from ptc_runtime.values.printing import kind_name
from ptcc.codemode.previews import cut, preview, untrusted

if TYPE_CHECKING:
    from ptcc.prelude import Prelude

TOOLS_MAX_CHARS: Final = 16_000

_SCALARS: Final = {
    "string": "string", "keyword": "keyword", "integer": "int", "float": "float", "boolean": "bool",
    "date": "datetime", "datetime": "datetime", "decimal": "decimal",
}  # fmt: skip
_LOOKED_AT: Final = 30
_DEEPEST: Final = 4
_MOST_FIELDS: Final = 40
_MOST_INPUTS: Final = 100
_LONGEST_TYPE: Final = 800
_LONGEST_SAMPLE: Final = 240
_SAMPLE_ITEMS: Final = 2
_LONGEST_DESCRIPTION: Final = 4000


@cache
def prompt_file(name: str) -> str:
    return (files("ptcc.codemode") / "prompts" / f"{name}.md").read_text(encoding="utf-8").strip()


def joined(*sections: str | None) -> str:
    return "\n\n".join(filter(None, sections))


def library_inventory(prelude: "Prelude | None") -> str:
    exports = prelude and prelude.inventory()
    return f"## Library\n\n{exports}" if exports else ""


def tool_inventory(tools: Mapping[str, Tool], most: int | None = None) -> str:
    entries = []
    for name, tool in tools.items():
        signature = tool.signature
        shape = str(signature) if signature and signature.declares_inputs else None
        entry = f"- `tool/{name}`: `{shape or f'(...) -> {signature or ANY}'}`"
        if tool.description:
            entry += "\n  " + cut(tool.description.strip(), _LONGEST_DESCRIPTION).replace("\n", "\n  ")
        entries.append(entry)
    how = (
        "Call one with a map of its parameters: `(tool/NAME {:parameter value})`. `?` marks what may be nil."
    )
    return "\n".join(["## Tools\n", how, "", *entries]) if entries else ""


def data_inventory(
    inputs: Mapping[str, Any], contract: Contract | None, descriptions: Mapping[str, str]
) -> str:
    declared = {canonical(name): kind for name, kind in contract.signature.params} if contract else {}
    notes = {canonical(name): note for name, note in descriptions.items()}
    names = [name for name in inputs if isinstance(name, str)]
    lines = []
    for name in names[:_MOST_INPUTS]:
        value, kind = inputs[name], declared.get(canonical(name), ANY)
        seen, count = _sample(value)
        kind = _type_of([value], 0) if str(kind).strip("[]?") in (":any", ":map") else kind
        size = f", {count:,} items" if isinstance(seen, list | set) else ""
        note = f" ; {notes[canonical(name)]}" if canonical(name) in notes else ""
        lines.append(f"data/{name[:100]} {cut(str(kind), _LONGEST_TYPE)}{size}{note}")
        lines.append(f"  sample: {preview(value, _LONGEST_SAMPLE, _SAMPLE_ITEMS)}")
    if len(names) > _MOST_INPUTS:
        lines.append(f"and {len(names) - _MOST_INPUTS:,} more")
    heading = "## Data\n\nOnly samples are shown. Programs read the whole values by these names.\n\n"
    return heading + untrusted("data", "\n".join(lines)) if lines else ""


def _sample(value: Any) -> tuple[Any, int | None]:
    try:
        return sample(value, _MOST_FIELDS + 1)
    except Fault:  # a program that reads it is told why it cannot
        return None, None


def _type_of(values: Iterable[Any], depth: int) -> Type:
    """One type for the first few of `values`."""
    seen = [_sample(value)[0] for value in islice(values, _LOOKED_AT)]
    present = [value for value in seen if value is not None]
    kinds = set(map(kind_name, present))
    found: Type = ANY
    if kinds == {"map"}:
        found = _record(present, depth)
    elif kinds and kinds <= {"vector", "set"}:
        items = (item if type(each) is list else from_key(item) for each in present for item in each)
        found = ListOf(_type_of(items, depth + 1) if depth < _DEEPEST else ANY)
    elif present and all(value is UNREAD for value in present):
        found = ListOf(ANY)
    elif len(kinds) > 1 and kinds <= {"integer", "float", "decimal"}:
        found = FLOAT
    elif len(kinds) == 1:
        found = Scalar(_SCALARS.get(kinds.pop(), "any"))
    return Optional(found) if len(present) < len(seen) and found != ANY else found


def _record(maps: list[dict[Any, Any]], depth: int) -> Type:
    """A map with many keys is a table, and its keys are data."""
    names = dict.fromkeys(key for each in maps for key in islice(each, _MOST_FIELDS + 1))
    if depth >= _DEEPEST or not 0 < len(names) <= _MOST_FIELDS or not all(isinstance(n, str) for n in names):
        return MAP
    return Record(
        tuple((str(name), _type_of((each.get(name) for each in maps), depth + 1)) for name in names)
    )
