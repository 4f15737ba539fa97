"""Joins each `Pipeline` to what reads it, so that no vector stands between them.

    (Each y (Pipeline (Each x xs (Yield (f x)))) body)   =>   (Each x xs (let [y (f x)] body))

A pipeline is eager: it is done with every item before its reader starts. Interleaving the two is invisible
if both are pure and the reader takes every item, or if one of them can neither fail nor have an effect.
A pipeline that `let` names moves to its only use first. One that is not fused fills a vector.
"""

from collections import Counter
from typing import Final, NamedTuple

from ptc_runtime.budget.stack import recursive
from ptcc.compiler import ir
from ptcc.compiler.ir import Binding, Const, Local, Node, Variable, prim
from ptcc.compiler.optimize.collectors import COLLECTORS, Consume, Feed, collect, count_in
from ptcc.compiler.optimize.ranking import sort_only
from ptcc.compiler.optimize.survey import Survey, is_finite

_DEEPEST_LOOP: Final = 10
_LARGEST_PIPELINE: Final = 600
_FARTHEST_MOVE: Final = 400
_WIDEST_WINDOW: Final = 16
_KEEP_A_VECTOR: Final = frozenset({"vec", "doall", "#splice", "#candidates", "#items"})
_WORTH_MOVING: Final = frozenset(
    {"#sort-by", "vec", "doall", "into", "distinct", "range", "partition", "split"}
)
_TOTAL_BUILTINS: Final = frozenset({"=", "not=", "nil?", "some?", "not", "vector", "identity"})
_TOTAL_NODES: Final = frozenset({Local, Const, ir.Let, ir.If, ir.And, ir.Or, ir.Yield})


class _Shape(NamedTuple):
    """Of a statement."""

    height: int
    """How deep its loops nest."""
    yield_depth: int
    """How many of them are around its `Yield`."""
    breaks: bool
    """Whether it can leave the loop around it."""
    is_total: bool
    """Whether it can neither fail nor have an effect."""
    size: int


def _shape_of(statement: Node) -> _Shape:
    height = yield_depth = size = 0
    breaks, is_total, pending = False, True, [(statement, 0)]
    while pending:
        node, depth = pending.pop()
        size, kind = size + 1, type(node)
        if kind is Local or kind is Const:
            continue
        is_total = is_total and (kind in _TOTAL_NODES or _is_total_call(node))
        if kind is ir.Yield:
            yield_depth = depth
        elif kind is ir.Break:
            breaks |= not depth
        elif kind is ir.Each or kind is ir.Loop:
            height = max(height, depth := depth + 1)
        elif kind is ir.Fn:
            continue
        pending += [(child, depth) for child in node.children()]
    return _Shape(height, yield_depth, breaks, is_total, size)


def _is_total_call(node: Node) -> bool:
    if type(node) is not ir.Prim:
        return False
    return node.builtin.name in _TOTAL_BUILTINS or (
        node.builtin.name == "get" and type(node.args[1]) is Const
    )


def fuse(program: Node, survey: Survey) -> Node:
    return _Fuser(program, survey).visit(program) if survey.has_loops else program


class _Fuser:
    def __init__(self, program: Node, survey: Survey) -> None:
        self._survey = survey
        self._uses = Counter(node.var for node in ir.walk(program) if type(node) is Local)
        self._moved: dict[Variable, Node] = {}
        self._depth = 0
        """Of loops, in the current function."""
        self._function: ir.Fn | None = None

    @property
    def _order_shows(self) -> bool:
        return self._survey.order_shows(in_function=self._function is not None)

    def visit(self, node: Node) -> Node:
        """Leaves no pipeline."""
        if type(node) is Const or (type(node) is Local and node.var not in self._moved):
            return node
        return _materialized(self._lazily(node))

    @recursive
    def _lazily(self, node: Node) -> Node:
        """Leaves a pipeline only where it gives the value of `node`."""
        node = self._resolved(node)
        if type(node) is ir.Prim:
            return self._call(node)
        if type(node) is ir.Let:
            return self._let(node)
        if type(node) is ir.Each:
            return self._each(node)
        outer = self._depth, self._function
        if type(node) is ir.Fn:
            self._depth, self._function = 0, node
        self._depth += type(node) is ir.Loop
        node = node.rewrite(self.visit)
        self._depth, self._function = outer
        return node

    def _resolved(self, node: Node) -> Node:
        return self._moved.pop(node.var, node) if type(node) is Local else node

    def _let(self, node: ir.Let) -> Node:
        bindings: list[Binding] = []
        for index, (var, value) in enumerate(node.bindings):
            if var is not None and self._can_move(var, value):
                later = [other for _, other in node.bindings[index + 1 : index + _FARTHEST_MOVE]]
                if len(later) < _FARTHEST_MOVE - 1 and self._is_next_use(var, [*later, node.body]):
                    self._moved[var] = value
                    continue
            bindings.append((var, self.visit(value)))
        return ir.let(bindings, self._lazily(node.body))

    def _can_move(self, var: Variable, value: Node) -> bool:
        tail = ir.unwrapped(value)
        if type(tail) is not ir.Pipeline and ir.prim_name(tail) not in _WORTH_MOVING:
            return False
        is_free = self._uses[var] == 1 and not var.mutable and not self._order_shows
        return is_free and self._survey.is_silent(value)

    def _is_next_use(self, var: Variable, code: list[Node]) -> bool:
        """Whether `code` certainly reads `var` exactly once, and has no effect before that."""
        pending = [(node, False) for node in reversed(code)]
        for _ in range(_FARTHEST_MOVE):
            if not pending:
                break
            node, is_done = pending.pop()
            if type(node) is Local and node.var is var:
                return True
            certain, others = _operands(node)
            if not is_done:
                pending += [(node, True), *[(child, False) for child in reversed(certain)]]
            elif self._survey.acts(node) or not all(map(self._survey.is_silent, others)):
                break
            elif self._survey.may_meet_streams(self._function) and (others or _reads_a_variable(node)):
                break  # another run's stream may have effects that this program does not show
        return False

    def _each(self, node: ir.Each) -> Node:
        source = self._lazily(node.source)
        self._depth += 1
        node.body = self.visit(node.body)
        self._depth -= 1
        if type(ir.unwrapped(source)) is ir.Pipeline:
            reader = _shape_of(node.body)
            if feed := self._feed(source, reader, is_silent=self._survey.is_silent(node.body)):
                return feed(lambda item: ir.Let(node.at, [(node.items[0], item)], node.body))
        node.source = _materialized(source)
        return _without_a_vector(node)

    def _feed(self, source: Node, reader: _Shape, *, is_silent: bool) -> Feed | None:
        """For a pipeline inside any bindings. None if it cannot be fused with this reader."""
        pipeline = ir.unwrapped(source)
        assert type(pipeline) is ir.Pipeline
        loop = ir.unwrapped(pipeline.value)
        writer = _shape_of(loop.body if type(loop) is ir.Each else loop)
        depth = self._depth + (type(loop) is ir.Each) + writer.yield_depth + reader.height
        if depth > _DEEPEST_LOOP or writer.size > _LARGEST_PIPELINE:
            return None
        writer_is_total = (
            type(loop) is ir.Each and writer.is_total and not self._survey.may_meet_streams(self._function)
        )
        if self._survey.hides_effects or (reader.breaks and not writer_is_total):
            return None
        both_are_pure = is_silent and not self._order_shows and self._survey.is_silent(pipeline)
        is_safe = writer_is_total or reader.is_total or both_are_pure
        return (lambda consume: _in_place_of(source, _fed(pipeline.value, consume))) if is_safe else None

    def _call(self, node: ir.Prim) -> Node:
        name, others = node.builtin.name, node.args[:-1]
        if most := 1 if name == "first" else name == "take" and count_in(others):
            node.args[-1] = self._resolved(node.args[-1])
            sort_only(most, node.args[-1], self._may_repeat)
        collector = COLLECTORS.get(name)
        keeps = (name in _KEEP_A_VECTOR and not others) or (name == "into" and _is_empty_vector(others))
        if not node.args or not (keeps or (collector and collector.takes(others))):
            return node.rewrite(self.visit)
        source = self._lazily(node.args[-1])
        if type(ir.unwrapped(source)) is ir.Pipeline:
            if keeps:
                return source
            assert collector is not None
            reader = _Shape(0, 0, collector.stops_early, collector.is_total, 0)
            if feed := self._feed(source, reader, is_silent=True):
                return collector.write(node, feed)
        node.args[-1] = _materialized(source)
        return node

    def _may_repeat(self, node: Node) -> bool:
        return not self._order_shows and self._survey.is_silent(node)


def _operands(node: Node) -> tuple[list[Node], list[Node]]:
    """The children that are evaluated exactly once, and then the others."""
    children = [*node.children()]
    if type(node) in (ir.If, ir.And, ir.Or, ir.Each, ir.Update):
        return children[:1], children[1:]
    if type(node) is ir.Loop:
        return children[:-1], children[-1:]
    if type(node) is ir.LetFn:
        return children[-1:], []
    return ([], []) if type(node) in (ir.Fn, ir.Global) else (children, [])


def _reads_a_variable(node: Node) -> bool:
    return type(node) is not ir.Let and any(type(child) is Local for child in node.children())


def _is_empty_vector(operands: list[Node]) -> bool:
    return len(operands) == 1 and ir.prim_name(operands[0]) == "vector" and not operands[0].children()


def _in_place_of(wrapped: Node, tail: Node) -> Node:
    """`tail`, inside the bindings of `wrapped`."""
    if type(wrapped) is not ir.Let:
        return tail
    innermost = wrapped
    while type(innermost.body) is ir.Let:
        innermost = innermost.body
    innermost.body = tail
    return wrapped


@recursive
def _fed(statement: Node, consume: Consume) -> Node:
    if type(statement) is ir.Yield:
        return consume(statement.value)
    if type(statement) in (Local, Const, ir.Prim, ir.Fn):
        return statement
    return statement.rewrite(lambda part: _fed(part, consume))


def _materialized(node: Node) -> Node:
    if type(pipeline := ir.unwrapped(node)) is not ir.Pipeline:
        return node
    return _in_place_of(node, collect(pipeline.at, lambda consume: _fed(pipeline.value, consume)))


def _without_a_vector(loop: ir.Each) -> Node:
    """A range, or the windows of a `partition`, need not be built to be walked."""
    source, at = loop.source, loop.source.at
    name, operands = ir.prim_name(source), [*source.children()]
    if name == "range" and is_finite(source):
        loop.source = prim(at, "#span", *operands)
    elif name == "partition" and 1 < len(operands) < 4 and (sizes := _window_sizes(operands[:-1])):
        window, loop.items = loop.items[0], [Variable("item") for _ in range(sizes[0])]
        loop.source = prim(at, "#windows", Const(at, sizes[0]), Const(at, sizes[-1]), operands[-1])
        whole = prim(at, "vector", *[Local(at, item) for item in loop.items])
        loop.body = ir.Let(at, [(window, whole)], loop.body)
    return loop


def _window_sizes(operands: list[Node]) -> list[int] | None:
    sizes = [count_in([size]) or 0 for size in operands]
    return sizes if 1 < sizes[0] <= _WIDEST_WINDOW and 0 < sizes[-1] <= _WIDEST_WINDOW else None
