"""Works out a costly function of one piece of text only once for each text that a loop meets.

    (Each row rows (.getMonth (LocalDate/parse (get row :day))))
    =>   (Each row rows (let [x (get row :day)] (Memo x (.getMonth (LocalDate/parse x)))))

Dates, names and paths repeat from row to row. The run gives the table up as soon as it sees that they do not.
"""

from typing import Final, NamedTuple

from ptc_runtime.budget.stack import recursive
from ptcc.compiler import ir, kinds
from ptcc.compiler.ir import Const, Local, Node, Variable
from ptcc.compiler.optimize.records import name_in
from ptcc.compiler.optimize.survey import Survey, reads_text

_WORTH_A_LOOKUP: Final = 3
_QUICK: Final = frozenset(
    {
        "str",
        "subs",
        "upper-case",
        "lower-case",
        "trim",
        "starts-with?",
        "ends-with?",
        "includes?",
        "parse-long",
    }
)
"""Text functions that take about as long as a lookup. The others count as `_WORTH_A_LOOKUP`."""
_CONFINED: Final = (
    ir.Prim, ir.Let, ir.If, ir.And, ir.Or, ir.Each, ir.Update, ir.Assign, ir.Call, ir.Ref,
)  # fmt: skip

_Path = tuple[object, ...]
"""A variable, and then the names of fields."""
_ANYTHING: Final = ("anything",)


class _Needs(NamedTuple):
    """Of an expression."""

    inputs: frozenset[_Path] = frozenset()
    """What it reads that can differ between turns."""
    cost: int = 0


def memoize(program: Node, survey: Survey) -> Node:
    if not (survey.has_loops and survey.has_text) or survey.hides_effects or survey.meets_earlier_code:
        return program
    pending = [program]
    while pending:
        if type(node := pending.pop()) is ir.Each or type(node) is ir.Loop:
            pending += [child for child in node.children() if child is not node.body]
            _Loop(node, survey).memoize()
        elif type(node) is not ir.Fn:  # whose tables would last for only one call
            pending += node.children()
    return program


class _Loop:
    """An outermost one. What is bound outside it is the same for as long as a table lasts."""

    def __init__(self, loop: ir.Each | ir.Loop, survey: Survey) -> None:
        self._loop, self._survey = loop, survey
        self._is_silent = survey.is_silent(loop.body)
        self._varying = {*loop.binds()}
        self._needs: dict[Node, _Needs] = {}

    def memoize(self) -> None:
        if self._measure(self._loop.body).cost >= _WORTH_A_LOOKUP:
            self._loop.body = self._visit(self._loop.body)

    @recursive
    def _measure(self, node: Node) -> _Needs:
        if type(node) is Const or type(node) is ir.Fn:
            return _Needs(frozenset({_ANYTHING} if type(node) is ir.Fn else ()))
        if (path := _path(node)) is not None:
            var = path[0]
            assert type(var) is Variable
            # A tool may change the caller's data between two turns.
            is_fixed = self._is_silent and not var.mutable and var not in self._varying
            return _Needs(frozenset(() if is_fixed else {path}))
        self._varying.update(bound := [*node.binds()])
        parts = [*map(self._measure, node.children())]
        inputs = frozenset().union(*[part.inputs for part in parts])
        if type(node) is ir.Assign:
            inputs |= {(node.var,)}
        if type(node) not in _CONFINED or self._survey.acts(node):
            inputs |= {_ANYTHING}
        if bound:
            inputs = frozenset(path for path in inputs if path[0] not in bound)
        needs = self._needs[node] = _Needs(inputs, _cost(node) + sum(part.cost for part in parts))
        return needs

    @recursive
    def _visit(self, node: Node) -> Node:
        needs = self._needs.get(node)
        if needs is None or needs.cost < _WORTH_A_LOOKUP:
            return node
        # A table keeps no collection, so a part that gives a scalar is the better choice.
        is_collection = (kind := _kind_of(node)) != kinds.ANY and kind & kinds.BUILT
        if len(needs.inputs) == 1 and not is_collection and _may_be_text(*needs.inputs):
            return _memoized(node, *needs.inputs)
        return node.rewrite(self._visit)


def _may_be_text(path: _Path) -> bool:
    var, *names = path
    return type(var) is Variable and not var.mutable and bool(names or var.kind & kinds.STR)


def _path(node: Node) -> _Path | None:
    names: list[object] = []
    while type(node) is ir.Prim and node.builtin.name in ("get", "#field") and len(node.args) == 2:
        if (name := name_in(node.args[1])) is None:
            return None
        names.append((type(name), name))
        node = node.args[0]
    return (node.var, *names[::-1]) if type(node) is Local else None


def _memoized(node: Node, path: _Path) -> Node:
    at, key, reads = node.at, Variable("text"), [part for part in ir.walk(node) if _path(part) == path]
    if len(reads) == 1:
        reads = [_leading_part(node, *reads)]

    @recursive
    def keyed(part: Node) -> Node:
        return Local(part.at, key) if part in reads else part.rewrite(keyed)

    return ir.Let(at, [(key, reads[0])], ir.Memo(at, Local(at, key), keyed(node), _kind_of(node)))


def _leading_part(node: Node, read: Node) -> Node:
    """`read`, or a `subs` of it that is evaluated first. The day repeats, though the time does not."""
    while type(node) in (ir.Prim, ir.Let, ir.If) and (children := [*node.children()]):
        if ir.prim_name(node) == "subs" and children[0] is read:
            return node if all(type(bound) is Const for bound in children[1:]) else read
        node = children[0]
    return read


def _kind_of(root: Node) -> int:
    kind = kinds.NEVER
    for node in ir.tails(root):
        if type(node) is Const:
            kind |= kinds.of_constant(node.value)
        else:
            kind |= (
                node.kind if type(node) is ir.Prim else node.var.kind if type(node) is Local else kinds.ANY
            )
    return kind


def _cost(node: Node) -> int:
    if type(node) is not ir.Prim or all(type(arg) is Const for arg in node.args):
        return _WORTH_A_LOOKUP * (type(node) is ir.Call)
    return 1 if node.builtin.name in _QUICK else _WORTH_A_LOOKUP * reads_text(node.builtin)
