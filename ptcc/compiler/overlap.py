"""Lets the independent reads of a form overlap, if the run's tools turn out to allow it.

    (mapv (fn [id] (tool/get {:id id})) ids)
    =>  (let [overlaps (#overlaps? "get" false)
              ahead (if overlaps (#look-over "1 get" (fn [id] (tool/get {:id id})) false (fn [] [ids])) nil)]
          (mapv (fn [id] (if overlaps (#next-item ahead) nil) (tool/get {:id id})) ids))

The form stays as it was, for the optimiser to fuse. `ptc_runtime.run.look_ahead` runs the copy only to make
its reads. Bindings, definitions and operands that do not need one another are copied in the same way.
"""

from collections.abc import Iterator, Mapping
from copy import copy
from itertools import chain, islice
from typing import Final, NamedTuple, cast

from ptc_runtime.budget.stack import recursive
from ptcc.compiler import ir
from ptcc.compiler.diagnostics import Span
from ptcc.compiler.ir import Binding, Const, Local, Node, Variable, prim
from ptcc.compiler.reach import COMBINATORS, NOTHING, Name, Reach, Reaches, total

_STEPPING: Final = ("#for", "#doseq")
_INDEXING: Final = ("map-indexed", "keep-indexed")
_FILTERS: Final = ("filter", "filterv", "remove", "keep")
_MAPPING: Final = frozenset({"map", "mapv", "mapcat", "run!", "group-by", *_FILTERS, *_INDEXING, *_STEPPING})
"""Each calls its first operand once for every item of the others, in order."""
_MOST_COPIED_NODES: Final = 2000
"""Beyond these, forms stay as they are, so that a long program still compiles in time."""
_MOST_ROWS: Final = 64
"""A longer `let` or literal is taken in parts, since each row is compared with those after it."""


def overlap_reads(program: Node, outside: Mapping[Name, Node]) -> Node:
    """`outside` is as for `Reaches`."""
    return _Overlapper(Reaches(program, outside)).visit(program)


class _Row(NamedTuple):
    """One of several expressions that are evaluated in turn."""

    gives: Name | None
    value: Node
    reach: Reach
    needs: set[Name]


class _Cursor(NamedTuple):
    at: Span
    overlaps: Variable
    ahead: Variable

    @classmethod
    def new(cls, at: Span) -> "_Cursor":
        return cls(at, Variable("overlaps"), Variable("ahead"))

    def start(self, tools: str, look_ahead: Node, *, now: bool) -> list[Binding]:
        test = prim(self.at, "#overlaps?", Const(self.at, tools), Const(self.at, now))
        return [(self.overlaps, test), (self.ahead, self._if_overlapping(look_ahead))]

    def advance(self) -> Binding:
        return None, self._if_overlapping(prim(self.at, "#next-item", Local(self.at, self.ahead)))

    def _if_overlapping(self, node: Node) -> Node:
        return ir.If(self.at, Local(self.at, self.overlaps), node, Const(self.at, None))


class _Overlapper:
    def __init__(self, reaches: Reaches) -> None:
        self._reaches = reaches
        self._fuel = _MOST_COPIED_NODES
        """How many more nodes may be copied. A copy holds the copies inside it."""

    @recursive
    def visit(self, node: Node) -> Node:
        """A form is analysed before the forms inside it are changed, and copied after."""
        if type(node) is ir.Let:
            return self._let(node)
        if type(node) is ir.Prim and node.builtin.name in _MAPPING and len(node.args) > 1:
            reach = self._reaches.calling(node.args[0])
            if reach.tools and not reach.is_ordered and _is_plain(node.args[0]) and not _may_stop(node):
                return self._mapping(node, self._reaches.at_most(reach))
        if type(node) is ir.Prim or type(node) is ir.Call or type(node) is ir.Recur:
            return self._operands(node)
        return node.rewrite(self.visit)

    def _mapping(self, node: ir.Prim, reach: Reach) -> Node:
        node.rewrite(self.visit)
        at, (function, *colls), cursor = node.at, node.args, _Cursor.new(node.at)
        if not self._has_fuel([function]):
            return node
        bindings: list[Binding] = []
        if not all(map(_is_cheap, colls)):
            bindings = [(Variable("items"), coll) for coll in colls]
            colls = [Local(coll.at, var) for var, coll in bindings if var]
        is_indexed = node.builtin.name in _INDEXING
        given = Const(at, _written(reach)), _copy(function, {}), Const(at, is_indexed)
        look_over = prim(at, "#look-over", *given, _thunk(prim(at, "vector", *colls)))
        if type(function) is not ir.Fn:
            params = [Variable("item") for _ in range(len(colls) + is_indexed)]
            call = ir.Call(at, [function, *[Local(at, param) for param in params]])
            function = ir.Fn(at, "fn", params, None, call, "item")
        function.body = ir.Let(function.body.at, [cursor.advance()], function.body)
        node.args = [function, *colls]
        return ir.Let(at, bindings + cursor.start(_names(reach), look_over, now=False), node)

    def _let(self, node: ir.Let) -> Node:
        rows = self._rows([*node.bindings, (None, node.body)])
        node.rewrite(self.visit)
        if not rows:
            return node
        bindings = [*node.bindings, (None, node.body)]
        before = self._insertions(rows, [value for _, value in bindings])
        node.bindings = [each for added, old in zip(before, bindings) for each in (*added, old)][:-1]
        return node

    def _operands(self, node: ir.Prim | ir.Call | ir.Recur) -> Node:
        rows = self._rows([(None, arg) for arg in node.args])
        node.rewrite(self.visit)
        if not rows:
            return node
        before = self._insertions(rows, node.args)
        starts = [binding for added in before for binding in added if binding[0] is not None]
        node.args = [
            ir.let([binding for binding in added if binding[0] is None], arg)
            for added, arg in zip(before, node.args)
        ]
        return ir.Let(node.at, starts, node) if starts else node

    def _rows(self, bindings: list[Binding]) -> list[_Row]:
        """None of them, unless two call tools."""
        values = [value.value if type(value) is ir.Def else value for _, value in bindings]
        reaches = list(map(self._reaches.evaluating, values))
        if sum(bool(reach.tools) for reach in reaches) < 2:
            return []
        rows = []
        for (var, whole), value, reach in zip(bindings, values, reaches):
            if _recurs(value) or (type(whole) is ir.Def and var is not None):
                reach = reach._replace(is_ordered=True)
            needs: set[Name] = {each.var for each in ir.walk(value) if type(each) is Local}
            needs |= reach.definitions
            rows.append(_Row(whole.name if type(whole) is ir.Def else var, value, reach, needs))
        return rows

    def _insertions(self, rows: list[_Row], values: list[Node]) -> list[list[Binding]]:
        """What goes before each row."""
        values = [value.value if type(value) is ir.Def else value for value in values]
        before: list[list[Binding]] = [[] for _ in rows]
        for group in _groups(rows):
            if not self._has_fuel([values[index] for member in group for index in (*group[member], member)]):
                break
            members, cursor = list(group), _Cursor.new(at := values[min(group)].at)
            thunks, reaches = [], []
            for previous, member in zip([members[0], *members], members):
                shared: list[Binding] = [
                    (cast(Variable, rows[index].gives), values[index]) for index in group[member]
                ]
                thunks.append(_thunk(ir.let(shared, values[member])))
                between = total(row.reach for row in rows[previous + 1 : member])
                reaches += [self._reaches.at_most(between), self._reaches.at_most(rows[member].reach)]
            tools, written = _names(total(reaches[1::2])), ",".join(map(_written, reaches))
            look_along = prim(at, "#look-along", Const(at, tools), Const(at, written), *thunks)
            before[members[0]] += cursor.start(tools, look_along, now=True)
            for member in members:
                before[member].append(cursor.advance())
        return before

    def _has_fuel(self, nodes: list[Node]) -> bool:
        size = sum(1 for _ in islice(chain.from_iterable(map(ir.walk, nodes)), self._fuel + 1))
        if has_fuel := size <= self._fuel:
            self._fuel -= size
        return has_fuel


def _groups(rows: list[_Row]) -> Iterator[dict[int, list[int]]]:
    """Rows that can all be evaluated where the first is, each with the rows without calls that it needs."""
    left = {index for index, row in enumerate(rows) if row.reach.tools and not row.reach.is_ordered}
    for first in sorted(left):
        if first not in left:
            continue
        group: dict[int, list[int]] = {}
        late: set[Name | None] = set()
        shared: dict[Name | None, list[int]] = {}
        for index, (gives, _, reach, needs) in enumerate(rows[first : first + _MOST_ROWS], first):
            if reach.is_ordered:
                break
            is_free = late.isdisjoint(needs)
            needed = sorted({row for name in needs for row in shared.get(name, ())})
            if is_free and index in left:
                group[index] = needed
            if is_free and type(gives) is Variable and not (reach.tools or reach.is_opaque):
                shared[gives] = [*needed, index]
            else:
                late.add(gives)
            if reach.exits:  # it may be a check that guards the later reads
                break
        if len(group) > 1:
            left -= group.keys()
            yield group


def _names(reach: Reach) -> str:
    return " ".join(sorted(reach.tools))


def _written(reach: Reach) -> str:
    return "0" if reach is NOTHING else f"{reach.calls} {_names(reach)}"


def _is_plain(function: Node) -> bool:
    """Whether to evaluate it again gives the same function."""
    if type(function) is ir.Prim:
        name = function.builtin.name
        return (name in COMBINATORS or name in ("#prelude", "#input")) and all(map(_is_plain, function.args))
    return type(function) in (ir.Fn, Local, ir.Global, Const, ir.Ref)


def _is_cheap(coll: Node) -> bool:
    """Whether it costs less to evaluate twice than to name, which would keep it from being fused."""
    if ir.prim_name(coll) in ("#input", "range"):
        return all(map(_is_cheap, coll.children()))
    return type(coll) in (Local, Const) or (type(coll) is ir.Global and coll.fallback is None)


def _tails(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        match node := pending.pop():
            case ir.Let() | ir.LetFn():
                pending.append(node.body)
            case ir.If():
                pending += [node.then, node.otherwise]
            case ir.And() | ir.Or():
                pending.append(node.args[-1])
            case _:
                yield node


def _recurs(node: Node) -> bool:
    return any(type(tail) is ir.Recur for tail in _tails(node))


def _may_stop(node: ir.Prim) -> bool:
    """Whether it is a binding of `for` or `doseq` that has a `:while`."""
    if node.builtin.name not in _STEPPING or type(step := node.args[0]) is not ir.Fn:
        return False
    stop = None if node.builtin.name == "#for" else False
    return any(type(tail) is Const and tail.value is stop for tail in _tails(step.body))


def _thunk(node: Node) -> Node:
    return ir.Fn(node.at, "fn", [], None, _copy(node, {}), "")


@recursive
def _copy(node: Node, renamed: dict[Variable, Variable]) -> Node:
    """With variables of its own."""
    renamed.update((var, copy(var)) for var in node.binds())
    match node := copy(node):
        case Local():
            node.var = renamed.get(node.var, node.var)
        case ir.Fn():
            node.params, node.rest = [renamed[var] for var in node.params], node.rest and renamed[node.rest]
        case ir.Let() | ir.LetFn() | ir.Loop():
            node.bindings = [(var and renamed[var], value) for var, value in node.bindings]
    return node.rewrite(lambda child: _copy(child, renamed))
