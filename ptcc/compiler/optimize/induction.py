"""Lets Python's `for` drive a `Loop` that walks a sequence or counts, which saves stepping a variable.

    (loop [xs coll] (if (empty? xs) a (... (first xs) (recur (rest xs)))))
    =>   (loop [] :for [x coll] (if (#end? x) a (... (#current x) (recur))))

What does not fit here, such as a loop that looks ahead, may still get a `layouts.Cursor`.
"""

import sys
from contextlib import suppress
from typing import Final, NamedTuple

from ptc_runtime.budget.stack import recursive
from ptcc.compiler import ir
from ptcc.compiler.ir import Binding, Const, Local, Node, Variable, prim
from ptcc.compiler.optimize.records import is_constant
from ptcc.compiler.optimize.survey import Survey

_ARITHMETIC: Final = frozenset({"count", "+", "-", "*", "inc", "dec", "quot"})
_COMPARISONS: Final = frozenset({"<", "<=", ">", ">=", "="})
_MOST_LOOPS: Final = 32  # each costs a copy


class _Unsuited(Exception):
    pass


def drive_loops(program: Node, survey: Survey) -> Node:
    return _Pass(survey).visit(program, None) if survey.has_recur else program


class _Pass:
    def __init__(self, survey: Survey) -> None:
        self._survey, self._tried = survey, 0
        self._seqs: set[Variable | None] = set()

    @recursive
    def visit(self, node: Node, function: ir.Fn | None) -> Node:
        if type(node) is ir.Let:
            self._seqs.update(var for var, value in node.bindings if ir.prim_name(value) == "seq")
        node = node.rewrite(lambda child: self.visit(child, node if type(node) is ir.Fn else function))
        if type(node) is not ir.Loop or self._tried == _MOST_LOOPS:
            return node
        self._tried += 1
        # `next` looks one item ahead, and `for` does not.
        if not self._survey.may_meet_streams(function) and not self._survey.hides_effects:
            with suppress(_Unsuited):
                return _Walk(node).driven(self._seqs)
        return _counted(node)


def _is_inert(start: Node, loop: ir.Loop) -> bool:
    """Whether it makes no difference what is evaluated before this start."""
    return start.var not in loop.binds() if type(start) is Local else is_constant(start)


def _counted(loop: ir.Loop) -> Node:
    recurs = [tail for tail in ir.tails(loop.body) if type(tail) is ir.Recur]
    hides_one = any(type(tail) is not ir.Recur and ir.recurs(tail) for tail in ir.tails(loop.body))
    if hides_one or not all(_is_inert(start, loop) for _, start in loop.bindings):
        return loop
    bounds = _bounds_of(loop)
    for index, (var, start) in enumerate(loop.bindings):
        if (
            type(start) is Const
            and type(start.value) is int
            and all(_is_next(r.args[index], var) for r in recurs)
        ):
            loop.driver = var, prim(start.at, "#span", start, Const(start.at, start.value + sys.maxsize // 2))
            del loop.bindings[index]
            for recur in recurs:
                del recur.args[index]
            break
    return ir.let(bounds, loop)


def _is_next(node: Node, var: Variable) -> bool:
    operands = [*node.children()]
    if ir.prim_name(node) == "+" and len(operands) == 2 and type(step := operands[1]) is Const:
        is_increment = type(step.value) is int and step.value == 1
    else:
        is_increment = ir.prim_name(node) == "inc"
    return is_increment and type(operands[0]) is Local and operands[0].var is var


def _bounds_of(loop: ir.Loop) -> list[Binding]:
    """Takes out of the loop what its first test works out the same in each turn."""
    test = loop.body.test if type(loop.body) is ir.If else None
    if type(test) is not ir.Prim or test.builtin.name not in _COMPARISONS or len(test.args) != 2:
        return []
    changing, bound = {*loop.binds()}, test.args[1]
    is_invariant = all(
        type(part) is Const
        or (type(part) is Local and part.var not in changing)
        or ir.prim_name(part) in _ARITHMETIC
        for part in ir.walk(bound)
    )
    if type(test.args[0]) is not Local or type(bound) is not ir.Prim or not is_invariant:
        return []
    test.args[1] = Local(bound.at, var := Variable("bound"))
    return [(var, bound)]


class _Place(NamedTuple):
    """What is left of the sequence."""

    skipped: int
    """Items, counting from that of this turn."""
    ends_in_nil: bool


class _Walk:
    """Rewrites a copy of a loop whose first act is to read the variable that walks."""

    def __init__(self, loop: ir.Loop) -> None:
        reader, first = None, loop.body
        while type(first) in (ir.Let, ir.If, ir.And, ir.Or, ir.Prim) and (children := [*first.children()]):
            reader, first = first, children[0]
        variables = [*loop.binds()]
        if reader is None or type(first) is not Local or first.var not in variables:
            raise _Unsuited
        self._index = variables.index(first.var)
        starts = [start for _, start in loop.bindings]
        del starts[self._index]
        if type(loop.bindings[self._index][1]) is Const or not all(
            _is_inert(start, loop) for start in starts
        ):
            raise _Unsuited
        self._loop, self._reader = loop, reader
        self._item, self._first = Variable("item"), Variable("first")
        self._places: dict[Variable, _Place] = {}
        self._firsts: set[Variable] = set()
        """Other names for the item."""
        self._needs_nil, self._keeps_nil, self._depth = False, True, 0

    def driven(self, seqs: set[Variable | None]) -> Node:
        """`seqs` are the variables that hold a result of `seq`."""
        loop, reader = ir.clone(self._loop), self._reader
        assert type(loop) is ir.Loop
        var, source = loop.bindings.pop(self._index)
        if any(type(part) is Local and part.var in loop.binds() for part in ir.walk(source)):
            raise _Unsuited
        is_seq = (
            source.var in seqs and not source.var.mutable
            if type(source) is Local
            else ir.prim_name(source) == "seq"
        )
        self._places[var] = _Place(0, is_seq)
        self._is_sequential = is_seq or ir.prim_name(reader) == "#sequential"
        if type(reader) is ir.Prim and reader.builtin.name == "#sequential":
            source = prim(reader.at, "#sequential", source, *map(ir.clone, reader.args[1:]))
        body, at = self._code(loop.body), loop.at
        if self._needs_nil and not self._keeps_nil:
            raise _Unsuited
        loop.driver = self._item, prim(reader.at, "#walked", source)
        loop.body = ir.Let(at, [(self._first, prim(at, "#current", Local(at, self._item)))], body)
        return loop

    def _place(self, node: Node) -> _Place | None:
        if type(node) is Local:
            return self._places.get(node.var)
        name = ir.prim_name(node)
        if type(node) is not ir.Prim or name not in ("seq", "#sequential", "rest", "next", "nthnext"):
            return None
        if (place := self._place(node.args[0]) if type(node.args[0]) is Local else None) is None:
            inner = node.args[0]
            place = self._place(inner) if ir.prim_name(inner) in ("rest", "seq") and name != "rest" else None
        if place is None or (name == "#sequential" and not (self._is_sequential or place.ends_in_nil)):
            return None
        if name == "nthnext" and not _is_constant(node.args[1], 1):
            return None
        if name == "#sequential":
            return place
        return _Place(place.skipped + (name != "seq"), name != "rest")

    @recursive
    def _code(self, node: Node) -> Node:
        if self._place(node) is not None:
            raise _Unsuited
        if type(node) is Local and node.var in self._firsts:
            return Local(node.at, self._first)
        if type(node) is ir.Let:
            return self._let(node)
        if type(node) is ir.If:
            return ir.If(node.at, self._test(node.test), self._code(node.then), self._code(node.otherwise))
        if type(node) is ir.Recur and not self._depth:
            if (place := self._place(node.args.pop(self._index))) is None or place.skipped != 1:
                raise _Unsuited
            self._keeps_nil &= place.ends_in_nil
        elif type(node) is ir.Prim and node.args and (place := self._place(node.args[0])) is not None:
            return self._read(node, place)
        self._depth += type(node) is ir.Loop
        rewritten = node.rewrite(self._code)
        self._depth -= type(node) is ir.Loop
        return rewritten

    def _let(self, node: ir.Let) -> Node:
        bindings: list[Binding] = []
        for var, value in node.bindings:
            if var is not None and not var.mutable and (place := self._place(value)) is not None:
                self._places[var] = place
            elif (
                type(value := self._code(value)) is Local
                and value.var is self._first
                and var
                and not var.mutable
            ):
                self._firsts.add(var)
            else:
                bindings.append((var, value))
        return ir.let(bindings, self._code(node.body))

    def _read(self, node: ir.Prim, place: _Place) -> Node:
        at, name = node.at, node.builtin.name
        is_first = name == "first" or (
            name == "nth" and len(node.args) == 2 and _is_constant(node.args[1], 0)
        )
        if is_first and not place.skipped:
            return Local(at, self._first)
        if name == "empty?" and not place.skipped:
            return prim(at, "#end?", Local(at, self._item))
        if name in ("nil?", "not", "some?"):
            return prim(at, "boolean" if name == "some?" else "not", self._test(node.args[0]))
        raise _Unsuited

    @recursive
    def _test(self, node: Node) -> Node:
        """For a node of which only the truth matters."""
        if type(node) is ir.And or type(node) is ir.Or:
            return node.rewrite(self._test)
        if (place := self._place(node)) is None:
            return self._code(node)
        if place.skipped or not place.ends_in_nil:
            raise _Unsuited
        self._needs_nil = True
        return prim(node.at, "not", prim(node.at, "#end?", Local(node.at, self._item)))


def _is_constant(node: Node, integer: int) -> bool:
    return type(node) is Const and type(node.value) is int and node.value == integer
