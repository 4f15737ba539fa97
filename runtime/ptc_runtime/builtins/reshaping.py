"""Turning one kind of collection into another, and a tree into a sequence."""

from collections.abc import Iterator
from typing import Any, Final

from ptc_runtime.budget.meter import ENTRY, ITEM, paced_if_many
from ptc_runtime.builtins.collections import seq, shape
from ptc_runtime.builtins.sequences import concat
from ptc_runtime.errors import warn
from ptc_runtime.registry import builtin
from ptc_runtime.values import PLAIN_SCALARS, Keyword, Set, Stream, access, truthy
from ptc_runtime.values.calling import callee
from ptc_runtime.values.coerce import each, items
from ptc_runtime.values.foreign.records import is_named_tuple
from ptc_runtime.values.keys import OWN_KEYS, to_keys
from ptc_runtime.values.order import equal
from ptc_runtime.values.ordered import Sorted
from ptc_runtime.values.queues import Queue
from ptc_runtime.values.stages import LAZY_FROM_HERE, joined
from ptc_runtime.values.versions import VectorVersion

_FEW: Final = 4
"""A set of so many items is no larger than an empty one."""
_USUAL_LEAVES: Final = PLAIN_SCALARS | {Keyword, dict}


@builtin("vec", "coll:seq(a) -> vec(a)")
def vec(coll: Any) -> Any:
    """The items as a vector."""
    return coll if type(coll) is VectorVersion else items(coll)


@builtin("to-array into-array", "coll:seq(a) -> vec(a)")
def to_array(coll: Any) -> Any:
    """The items as a vector, which stands in for a Java array."""
    return vec(coll)


@builtin("set", "coll:seq(a) -> set(a)")
def set_(coll: Any) -> Any:
    """The items as a set."""
    if type(coll) is list and len(coll) <= _FEW and OWN_KEYS.issuperset(map(type, coll)):
        return Set(coll)
    if shape(coll) is Set:
        return coll
    members = Set()
    members.update(to_keys(items(coll), ENTRY))
    return members


@builtin("list*", "x &more -> vec?")
def list_star(*arguments: Any) -> Any:
    """The items of the last argument, with the other arguments in front."""
    return seq(concat(list(arguments[:-1]), arguments[-1]))


@builtin("empty", "coll -> vec(never)|set(never)|map(never,never)?")
def empty(coll: Any) -> Any:
    """An empty collection of the same kind, or nil for any other value."""
    if type(coll) is Queue:
        return Queue([])
    if type(coll) is Sorted:
        return coll.holding(empty(coll.contents))
    kind = shape(coll)
    return kind() if kind is dict or kind is Set else [] if kind is list or kind is Stream else None


@builtin("not-empty", "coll:a -> a?")
def not_empty(coll: Any) -> Any:
    """The collection or string, or nil if it has no items."""
    return None if access.is_empty(coll) else coll


@builtin("flatten", "x -> vec")
def flatten(x: Any) -> Any:
    """The items of nested vectors at any depth. Maps, sets and strings in them stay whole."""
    return joined(_runs_of_leaves, x) if shape(x) in (list, Stream) else []


def _runs_of_leaves(root: Any) -> Iterator[Any]:
    pending = [iter([root])]
    while pending:
        for node in pending[-1]:
            if type(node) in _USUAL_LEAVES or shape(node) not in (list, Stream):
                yield [node]
            elif type(node) is list and _USUAL_LEAVES.issuperset(map(type, paced_if_many(node, 0))):
                yield node
            else:
                if type(node) is Stream:
                    yield LAZY_FROM_HERE
                elif is_named_tuple(type(node)) and node is not root and len(node) > 1:
                    message = "`flatten` takes each named row apart, so its fields can no longer be read"
                    warn("fields_lost", message, "join lists of rows with `(apply concat ...)` or `mapcat`")
                pending.append(iter(each(node, ITEM)))
                break
        else:
            pending.pop()


@builtin("tree-seq", "branch?:fn children root -> vec")
def tree_seq(branch: Any, children: Any, root: Any) -> Any:
    """Each node of a tree, depth first. A node for which branch? is truthy has `(children node)`."""
    return joined(_nodes, branch, children, root)


def _nodes(branch: Any, children: Any, root: Any) -> Iterator[Any]:
    is_branch, children_of = callee(branch, 1), callee(children, 1)
    pending = [iter([root])]
    while pending:
        for node in pending[-1]:
            yield [node]
            if truthy(is_branch(node)):
                below = children_of(node)
                if type(below) is Stream:
                    yield LAZY_FROM_HERE
                elif type(node) is str and equal(below, [node]):
                    continue  # a character is a string whose only item is itself
                pending.append(iter(each(below, ENTRY)))
                break
        else:
            pending.pop()
