"""The language and the tools, described for a model."""

from collections.abc import Iterable, Mapping
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Final

from ptc_runtime.effects.documentation import abridged, effect_label, note_lines
from ptc_runtime.effects.tools import Tool
from ptc_runtime.effects.upstreams import ToolRouter
from ptc_runtime.signatures.types import ANY
from ptc_runtime.text.ranking import stem, words
from ptcc.codemode.previews import cut
from ptcc.tracing.secrets import without_keys

if TYPE_CHECKING:
    from ptcc.prelude import Prelude

TOOLS_MAX_CHARS: Final = 16_000

_LEAST_PER_TOOL: Final = 100
"""Characters of the budget that even the briefest tool takes: hundreds are too many to choose from."""
_LONGEST_INDEX: Final = 5000
_LONGEST_DESCRIPTION: Final = 4000
_HOW_TO_CALL: Final = (
    "Call one with a map of its parameters: `(tool/NAME {:parameter value})`. "
    "`?` marks what may be nil or left out, and `|` separates the choices."
)
_HOW_TO_SEARCH: Final = (
    'Find one with `(apropos "words")`, or many with `(apropos "words" {:limit 30})`, and read '
    "`(doc tool/NAME)` before you call it. One program can hold several of these."
)
_VERBS: Final = frozenset(
    "get list search find fetch read create add update set edit delete remove send check run".split()  # noqa: SIM905
)


@cache
def prompt_file(name: str) -> str:
    return (files("ptcc.codemode") / "prompts" / f"{name}.md").read_text(encoding="utf-8").strip()


def joined(*sections: str | None) -> str:
    return "\n\n".join(filter(None, sections))


def library_inventory(prelude: "Prelude | None") -> str:
    exports = prelude and prelude.inventory()
    return f"## Library\n\n{exports}" if exports else ""


def tool_inventory(tools: Mapping[str, Tool], most: int | None = None) -> str:
    """All about each tool if that takes at most `most` characters, and otherwise an index."""
    if not tools:
        return ""
    if most is None or len(tools) * _LEAST_PER_TOOL <= most:
        listing = _listing(tools)
        if most is None or len(listing) <= most:
            return joined("## Tools", _HOW_TO_CALL, listing)
    # Its description is the index of the upstream servers.
    routers = {name: tool for name, tool in tools.items() if isinstance(tool, ToolRouter)}
    names = [name for name in tools if name not in routers]
    about = f"There are {len(names):,} tools, so only an index is shown. {_HOW_TO_SEARCH}"
    return joined(
        "## Tools", about, _HOW_TO_CALL, _index(names, min(most, _LONGEST_INDEX)), _listing(routers)
    )


def _listing(tools: Mapping[str, Tool]) -> str:
    return without_keys("\n".join(_entry(name, tool) for name, tool in tools.items()))


def _entry(name: str, tool: Tool) -> str:
    signature = tool.signature
    params = signature._params_text() if signature and signature.declares_inputs else "(...)"
    result = abridged(signature.result if signature else ANY)
    lines = [f"- `tool/{name}`: `{params} -> {result}`{effect_label(tool)}"]
    lines += cut((tool.description or "").strip(), _LONGEST_DESCRIPTION).splitlines()
    return "\n  ".join([*lines, *note_lines(tool)])


def _index(names: Iterable[str], most: int) -> str:
    """A line for each group, with as many of its names as there is room for."""
    groups: dict[str, list[str]] = {}
    for name in sorted(names):
        groups.setdefault(stem(_subject(name)), []).append(name)
    largest_first = sorted(groups.values(), key=len, reverse=True)
    for shown in (None, 16, 8, 4, 2, 1, 0):
        lines = [_group_line(group, shown) for group in largest_first]
        if len(index := ("; " if shown == 0 else "\n").join(lines)) <= most:
            return index
    kept = index[:most].rpartition("; ")[0]
    return f"{kept}; and {len(lines) - kept.count('; ') - 1:,} smaller groups"


def _subject(name: str) -> str:
    """`orders` for `list_orders`, and `crm` for `crm.get_user`."""
    return next((word for word in words(name) if word not in _VERBS and not word.isdigit()), "other")


def _group_line(group: list[str], shown: int | None) -> str:
    label = f"{_subject(group[0])} ({len(group)})"
    if shown == 0:
        return label
    return f"- {label}: {', '.join(group[:shown])}{', ...' if len(group) > len(group[:shown]) else ''}"
