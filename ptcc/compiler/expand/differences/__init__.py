"""Warnings for a program that means something else in Clojure, and would not fail here."""

from collections.abc import Iterator
from typing import Final

from ptc_runtime.values import Symbol
from ptcc.compiler import ir
from ptcc.compiler.diagnostics import Diagnostic, warning
from ptcc.compiler.expand.differences import rules  # noqa: F401
from ptcc.compiler.expand.differences.flow import Spellings
from ptcc.compiler.expand.differences.order import Orders
from ptcc.compiler.outline import Outline

_WORDING: Final = {
    "list_order": (
        "a list is a vector here, so this works at its end, where Clojure works at its front",
        "for the front, use `cons`, `first` and `rest`; for the end, write a vector",
    ),
    "sequence_order": (
        "this adds to the end of a sequence or of nil, where Clojure adds to the front",
        "for the front, use `cons`; for the end, start from a vector, with `vec` or `(fnil conj [])`",
    ),
    "map_order": (
        "this map is walked in the order of its keys, and not in the order in which it was filled",
        "keep the entries as a vector of pairs",
    ),
    "list_or_vector": (
        "lists and sequences are vectors here, so this test is true where Clojure's is false",
        "use `sequential?` for either, or tell the two apart by what they hold",
    ),
    "same_key": (
        "this also removes the key that was just added, since the two spellings are one key",
        "use `set/rename-keys`, or `dissoc` before `assoc`",
    ),
}
_FOLLOWED: Final = {"conj", "peek", "pop", "dissoc", "array-map", "vector?", "seq?", "list?"}
"""A program with none of these, and no doubtful `into`, needs no flow analysis."""

_NEVER_TRUE: Final = {
    "map-entry?": "an entry is a vector of two items; to change the keys or values of maps, test `map?`",
    "ratio?": "`/` gives a float; test `(zero? (rem a b))`",
    "uuid?": "a UUID is a string; test `(parse-uuid s)`",
    "bytes?": "bytes are a vector of integers",
    "symbol?": "`ident?` is true of a quoted name and of a keyword",
    "record?": "a record is a plain map; give it a field that names its type",
}


def find_differences(outline: Outline, spellings: Spellings) -> list[Diagnostic]:
    uses: dict[str, list[ir.Node]] = {}
    for node in outline.nodes:
        if (name := _builtin_at(node, spellings)) is not None:
            uses.setdefault(name, []).append(node)
    found = list(_lost_distinctions(uses))
    if not _FOLLOWED.isdisjoint(uses) or _has_doubtful_into(uses, spellings):
        orders = Orders(outline, spellings)
        for code, site in orders.found:
            is_said = code == "sequence_order" and ("list_order", site) in orders.found
            if not is_said and site not in orders.conforming:
                found.append(warning(code, _WORDING[code][0], site.at, _WORDING[code][1]))
    return list(dict.fromkeys(found))


def _has_doubtful_into(uses: dict[str, list[ir.Node]], spellings: Spellings) -> bool:
    """To fill a literal starts no difference, unless it is a map and the entries may be sorted."""
    sorts = "sort" in uses or "sort-by" in uses
    for into in uses.get("into", ()):
        target = _builtin_at(into.args[0], spellings) if type(into) is ir.Prim and into.args else None
        if target not in ("vector", "hash-set") and (target != "hash-map" or sorts):
            return True
    return False


def _builtin_at(node: ir.Node, spellings: Spellings) -> str | None:
    """The builtin that `node` calls or names. What makes a symbol or a record counts as its constructor."""
    if type(node) is ir.Prim:
        return spellings.get(node, node.builtin.name)
    if type(node) is ir.Ref:
        return spellings.get(node, node.record.name)
    if type(node) is ir.Const and isinstance(node.value, Symbol):
        return "symbol"
    return "defrecord" if type(node) is ir.Def and node.name.startswith("map->") else None


def _lost_distinctions(uses: dict[str, list[ir.Node]]) -> Iterator[Diagnostic]:
    absent = {
        "symbol?": "symbol" not in uses and "read-string" not in uses,
        "record?": "defrecord" not in uses,
    }
    for test, hint in _NEVER_TRUE.items():
        for node in () if absent.get(test) else uses.get(test, ()):
            yield warning("always_false", f"`{test}` is always false here", node.at, hint)
    if "with-meta" in uses or "vary-meta" in uses:
        for node in uses.get("meta", ()):
            message, hint = "values keep no metadata, so this cannot find any", "put it in a field of a map"
            yield warning("no_metadata", message, node.at, hint)
