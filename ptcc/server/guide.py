"""What a model is told, in the description of `lisp_eval`."""

from typing import TYPE_CHECKING, Final

from ptc_runtime import Limits
from ptc_runtime.effects.tools import Toolbox
from ptc_runtime.effects.upstreams import Runtime, dispatcher_in, with_upstreams

if TYPE_CHECKING:
    from ptcc.prelude import Prelude

_LANGUAGE: Final = """\
Runs a PTC-Lisp program in a sandbox, and gives the value of its last form. Use it to compute, and to call \
tools and filter, join or count their results, so that only the answer comes back. It keeps no state.

PTC-Lisp is Clojure without macros, atoms, files or network. `context` {"rows": [...]} is read as data/rows. \
A keyword finds a string key, and :user-id finds "user_id"; but text in data is a string, so compare it with \
strings. (/ 7 2) is 3.5. There are also sum-by, avg-by, json/parse-string, and pmap to overlap tool calls. \
Look things up with (apropos "words") and (doc name).
Example: (->> data/rows (filter #(= (:status %) "paid")) (sum-by :amount))"""
_MOST_TOOLS: Final = 40
_LONGEST_LINE: Final = 400


def guide(tools: Toolbox, prelude: "Prelude | None", runtime: Runtime | None, limits: Limits) -> str:
    dispatcher = runtime and dispatcher_in(with_upstreams(None, runtime))
    sections = [
        _LANGUAGE,
        f"A program has {limits.timeout:g} s of its own time.",
        dispatcher and dispatcher.description,
        _listing(tools),
        prelude and prelude.inventory(),
    ]
    return "\n\n".join(section for section in sections if section)


def _listing(tools: Toolbox) -> str:
    names = list(tools.public)
    lines = ["Call these as (tool/NAME {:parameter value}):"] if names else []
    for name in names[:_MOST_TOOLS]:
        tool = tools.tools[name]
        parts = [f"tool/{name}", tool.signature, tool.description and f"- {tool.description}"]
        lines.append("  " + " ".join(" ".join(map(str, filter(None, parts))).split())[:_LONGEST_LINE])
    if len(names) > _MOST_TOOLS:
        lines.append(f"  and {len(names) - _MOST_TOOLS} more: (dir tool)")
    return "\n".join(lines)
