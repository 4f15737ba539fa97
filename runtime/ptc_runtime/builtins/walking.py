"""Transforming nested data: clojure.walk."""

from collections.abc import Callable
from typing import Any

from ptc_runtime.budget.meter import ENTRY, ITEM, collect, paced
from ptc_runtime.budget.stack import recursive
from ptc_runtime.builtins.collections import pour, shape
from ptc_runtime.registry import builtin, split_name
from ptc_runtime.values import PLAIN_SCALARS, Keyword, Set, Stream, access
from ptc_runtime.values.calling import callee
from ptc_runtime.values.coerce import as_map, each
from ptc_runtime.values.foreign.records import is_named_tuple, named_row
from ptc_runtime.values.keys import OWN_KEYS, from_key, to_key
from ptc_runtime.values.ordered import Sorted

Step = Callable[[Any], Any]

_LEAVES = PLAIN_SCALARS | {Keyword}
_BRANCHES = frozenset({list, dict, Set, Stream})


def _rebuild(inner: Step, form: Any) -> Any:
    """A collection of the same kind, made of `inner` of each item. Any other value stays as it is."""
    if type(form) in _LEAVES or (kind := shape(form)) not in _BRANCHES:
        return form
    parts = collect(map(inner, each(form, 2 * ITEM)))
    if is_named_tuple(type(form)):
        return named_row(form._fields, parts)
    if kind is list or kind is Stream:
        return parts
    return pour(form.holding(kind()) if type(form) is Sorted else kind(), parts)


def _bottom_up(step: Step, root: Any) -> Any:
    @recursive
    def visit(form: Any) -> Any:
        return step(_rebuild(visit, form))

    return visit(root)


def _top_down(step: Step, root: Any) -> Any:
    @recursive
    def visit(form: Any) -> Any:
        return _rebuild(visit, step(form))

    return visit(root)


@builtin("walk clojure.walk/walk", "inner:fn outer:fn form -> any")
def walk(inner: Any, outer: Any, form: Any) -> Any:
    """Rebuilds a collection from `inner` of each item or entry, and gives `outer` of that."""
    return callee(outer, 1)(_rebuild(callee(inner, 1), form))


@builtin("postwalk clojure.walk/postwalk", "f:fn form -> any")
def postwalk(f: Any, form: Any) -> Any:
    """Replaces every part of a nested value by `(f part)`, from the leaves up."""
    return _bottom_up(callee(f, 1), form)


@builtin("prewalk clojure.walk/prewalk", "f:fn form -> any")
def prewalk(f: Any, form: Any) -> Any:
    """Replaces every part of a nested value by `(f part)`, from the root down."""
    return _top_down(callee(f, 1), form)


def _substitution(replacements: Any) -> Step:
    table = as_map(replacements)
    if OWN_KEYS.issuperset(map(type, paced(table))):
        # Looking up a collection reads all of it, at every level, and here could find nothing.
        return lambda part: part if shape(part) in _BRANCHES else access.get(table, part, part)
    return lambda part: access.get(table, part, part)


@builtin("clojure.walk/postwalk-replace", "replacements:map? form -> any")
def postwalk_replace(replacements: Any, form: Any) -> Any:
    """Replaces every part that is a key of the map by its value there, from the leaves up."""
    return _bottom_up(_substitution(replacements), form)


@builtin("clojure.walk/prewalk-replace", "replacements:map? form -> any")
def prewalk_replace(replacements: Any, form: Any) -> Any:
    """Replaces every part that is a key of the map by its value there, from the root down."""
    return _top_down(_substitution(replacements), form)


def _respell_keys(kind: type, respell: Step, root: Any) -> Any:
    @recursive
    def visit(form: Any) -> Any:
        if type(form) in _LEAVES:
            return form
        if shape(form) is not dict:
            return _rebuild(visit, form)
        respelt = {}
        for key, value in paced(list(as_map(form).items()), 2 * ENTRY):
            respelt[respell(key) if type(key) is kind else to_key(visit(from_key(key)))] = visit(value)
        return respelt

    return visit(root)


@builtin("clojure.walk/keywordize-keys", "form -> any")
def keywordize_keys(form: Any) -> Any:
    """Makes every string key a keyword, at any depth."""
    return _respell_keys(str, Keyword, form)


@builtin("clojure.walk/stringify-keys", "form -> any")
def stringify_keys(form: Any) -> Any:
    """Replaces every keyword key by its name, at any depth."""
    return _respell_keys(Keyword, lambda key: split_name(str(key))[1], form)
