"""Gives a loop a fast version of its body, for rows that are plain dicts of plain values.

    (Each row rows (+ total (get row :n)))
    =>   (Each row rows (Versions (+ total (Guard num (#field (Guard dict row) "n"))) (+ total (get row :n))))

A value is tested once, where it is first needed, for all that its use can take inline, nil included.
A row that fails a test, or lacks a field, starts again in the general version. So the fast one must not
have changed anything by then: a field that is needed after the first change is read and tested ahead of it.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import reduce
from operator import and_
from typing import Final

from ptc_runtime.budget.stack import recursive
from ptcc.compiler import ir, kinds
from ptcc.compiler.ir import Binding, Const, Local, Node, Variable, prim
from ptcc.compiler.kinds import ANY, DICT, LIST, NIL, OTHER, OWN_KEY, TESTABLE
from ptcc.compiler.optimize.collectors import count_in
from ptcc.compiler.optimize.expectations import expected_kinds
from ptcc.compiler.optimize.records import is_selection, name_in
from ptcc.compiler.optimize.survey import Survey, called_operands, may_use_a_key

_LARGEST_BODY: Final = 500
_LARGEST_EXIT: Final = 12
_FEWEST_TURNS: Final = 100
_MOST_COPIED: Final = 2000
_DEEPEST_LOOP: Final = 6

_NIL_TESTS: Final = frozenset({"not", "boolean", "nil?", "some?"})
_NEW_COLLECTIONS: Final = frozenset({"#fresh", "#own", "#groups", "#seen", "select-keys", "assoc"})


class _Unsuited(Exception):
    pass


def place_guards(program: Node, survey: Survey) -> Node:
    return _Pass(survey).visit(program, 0, None) if survey.has_loops and not survey.hides_effects else program


class _Pass:
    def __init__(self, survey: Survey) -> None:
        self._survey, self._room = survey, _MOST_COPIED

    @recursive
    def visit(self, node: Node, depth: int, function: ir.Fn | None) -> Node:
        general = None
        if type(node) is ir.Each or type(node) is ir.Loop:
            body, depth = _Body(node, self._room), depth + 1
            if body.is_worth_copying(depth) and (fast := _Speculator(body, self._survey, function).fast()):
                self._room -= body.size
                general, node.body = node.body, fast
        elif type(node) is ir.Fn:
            depth, function = 0, node
        node.rewrite(
            lambda child: child if type(child) in (Local, Const) else self.visit(child, depth, function)
        )
        if general is not None:
            assert isinstance(node, ir.Each | ir.Loop)
            node.body = ir.Versions(node.at, node.body, general)
        return node


def _field_name(node: Node) -> str | None:
    return name_in(node.args[1]) if type(node) is ir.Prim and node.builtin.name == "get" else None


class _Body:
    """What one look at a loop's body tells."""

    def __init__(self, loop: ir.Each | ir.Loop, room: int) -> None:
        self.loop, self.size, self._loops, self._room = loop, 0, 0, min(room, _LARGEST_BODY)
        self.item = loop.items[0] if isinstance(loop, ir.Each) else loop.driver and loop.driver[0]
        self.has_rows = False
        self._tested: list[Node] = []
        self._values: dict[Variable | None, Node] = {}
        rows = {self.item}
        for node in ir.walk(loop.body):
            self.size += 1
            if self.size > self._room:
                return
            if type(node) is ir.Prim:
                if node.builtin.name in _NIL_TESTS:
                    self._tested.append(node.args[0])
                elif (_field_name(node) or is_selection(node)) and type(target := node.args[0]) is Local:
                    self.has_rows |= target.var in rows and bool(target.var.kind & OTHER)
            elif type(node) is ir.Let:
                self._values.update(node.bindings)
                rows.update(var for var, value in node.bindings if _is_current(value, self.item))
            elif type(node) is ir.If:
                self._tested.append(node.test)
            elif type(node) is ir.And or type(node) is ir.Or:
                self._tested += node.args[:-1]
            elif type(node) is ir.Each or type(node) is ir.Loop:
                self._loops += 1
                if type(node) is ir.Each:  # a list with no items is often left out
                    self._tested.append(
                        ir.operand(node.source) if ir.prim_name(node.source) == "#splice" else node.source
                    )

    def is_worth_copying(self, depth: int) -> bool:
        """The loops in a general version have no fast one, so a loop around long ones is left as it is."""
        fits = self.size <= self._room and depth + self._loops <= _DEEPEST_LOOP
        return fits and not _is_short(self.loop) and (self.has_rows or not self._loops)

    def optional_fields(self) -> set[str | None]:
        """Those that the program tests for nil, and so expects some rows to lack."""
        names, pending = set(), self._tested
        while pending:
            for node in ir.tails(pending.pop()):
                if type(node) is Local and node.var in self._values:
                    pending.append(self._values.pop(node.var))
                elif type(node) is ir.And or type(node) is ir.Or:
                    if ir.prim_name(node.args[0]) != "contains?":  # which is how a set is called
                        pending.append(node.args[-1])
                else:
                    names.add(_field_name(node))
        return names


def _is_short(loop: ir.Each | ir.Loop) -> bool:
    source = ir.unwrapped(loop.source) if type(loop) is ir.Each else None
    if type(source) is not ir.Prim:
        return False
    count = count_in(source.args[:1]) if source.builtin.name == "take" else None
    return source.builtin.name == "#sample" or (count is not None and count < _FEWEST_TURNS)


def _walks_a_map(loop: ir.Each | ir.Loop) -> bool:
    """To list its entries takes far longer than a few tests of their types."""
    return type(loop) is ir.Each and ir.prim_name(ir.unwrapped(loop.source)) in ("#pairs", "#any-pairs")


def _is_current(node: Node, item: Variable | None) -> bool:
    of = ir.operand(node) if ir.prim_name(node) == "#current" else None
    return type(of) is Local and of.var is item


@dataclass(slots=True)
class _Place:
    """One before the first change, where more can be read and tested."""

    bound: int
    """How many of the body's variables are bound before it."""
    conditions: int
    bindings: list[Binding] = field(default_factory=list)


class _Speculator:
    """Rewrites a copy of the body, in the order of evaluation."""

    def __init__(self, body: _Body, survey: Survey, function: ir.Fn | None) -> None:
        self._meets_other_runs = survey.meets_other_runs(function)
        self._body, self._survey, self._optional = body, survey, body.optional_fields()
        self._has_changed = self._is_ahead = False
        self._conditions = self._fields = 0
        self._guards: defaultdict[object, list[ir.Guard]] = defaultdict(list)
        self._values: dict[Variable, Node] = {}
        self._place = _Place(0, 0)
        self._order: dict[Variable, int] = {}
        self._rows = {body.item} if body.has_rows else set()
        self._new: set[Variable] = set()
        """Variables for collections that this turn made."""

    def fast(self) -> Node | None:
        loop, item = self._body.loop, self._body.item
        try:
            body = self._region(ir.clone(loop.body), ANY, is_turn=type(loop) is ir.Loop)
        except _Unsuited:
            return None
        saves_one_test = len(self._guards) < 2 and sum(map(len, self._guards.values())) < 3
        if not self._fields and (saves_one_test or _walks_a_map(loop)):
            return None
        self._agree_on_kinds()
        if item is None or not (self._body.has_rows or (type(loop) is ir.Loop and item.kind & OTHER)):
            return body
        return ir.do(ir.Guard(loop.at, Local(loop.at, item), DICT if self._body.has_rows else TESTABLE), body)

    def _region(self, node: Node, wanted: int, *, is_turn: bool = False) -> Node:
        """For code before which there is a place. `is_turn` if it ends a turn of a `Loop`."""
        outer = self._place
        place = self._place = outer if self._has_changed else _Place(len(self._order), self._conditions)
        if is_turn and not ir.recurs(node) and sum(1 for _ in ir.walk(node)) > _LARGEST_EXIT:
            node = self._leave(node)
        else:
            node = self._visit(node, wanted, is_turn=is_turn)
        self._place = outer
        return node if place is outer else ir.let(place.bindings, node)

    def _leave(self, node: Node) -> Node:
        if self._has_changed or not self._conditions:
            raise _Unsuited
        return ir.Leave(node.at)

    def _visit(self, node: Node, wanted: int, *, is_turn: bool = False) -> Node:
        if type(node) is Const or (type(node) is Local and wanted == ANY):
            return node
        is_wanted = wanted != ANY or self._conditions == self._place.conditions
        if self._has_changed and is_wanted and self._is_within_reach(node):
            return self._ahead(node, wanted)
        if type(node) is not Local:
            node = self._compound(node, wanted, is_turn)
        kind = self._kind(node) if type(node) in (Local, ir.Prim, ir.Memo) else kinds.NEVER
        if self._has_changed or not _is_worth_testing(kind, wanted):
            return node
        return self._guard(node, wanted)

    def _source_of(self, node: Node) -> Node:
        return self._values.get(node.var, node) if type(node) is Local else node

    def _guard(self, node: Node, wanted: int) -> Node:
        if _is_field(source := self._source_of(node)) and wanted == OWN_KEY:
            wanted = kinds.PLAIN_KEY  # the caller's data has no keywords
        self._guards[_identity_of(source)].append(guard := ir.Guard(node.at, node, wanted))
        return guard

    def _agree_on_kinds(self) -> None:
        """The first test of a value can settle what its later uses need, too."""
        for guards in self._guards.values():
            if (common := reduce(and_, [guard.kind for guard in guards])) & ~NIL:
                for guard in guards:
                    guard.kind &= common | NIL

    def _kind(self, node: Node) -> int:
        if type(node) is Local:
            return DICT if node.var in self._rows else node.var.kind
        if type(node) is Const:
            return kinds.of_constant(node.value)
        return node.kind if type(node) is ir.Prim or type(node) is ir.Memo else ANY

    def _is_within_reach(self, node: Node) -> bool:
        """Whether it is a variable, or a path of fields from one, that could be read at the latest place."""
        while (
            type(node) is ir.Prim and _field_name(node) and all(type(arg) is Const for arg in node.args[1:])
        ):
            node = node.args[0]
        return (
            type(node) is Local and not node.var.mutable and self._order.get(node.var, -1) < self._place.bound
        )

    def _ahead(self, node: Node, wanted: int) -> Node:
        self._has_changed, self._is_ahead = False, self._conditions > self._place.conditions
        node = self._visit(node, wanted)
        self._has_changed, self._is_ahead = True, False
        if type(node) is Local:
            return node
        self._place.bindings.append((var := Variable("x"), node))
        return Local(node.at, var)

    @recursive
    def _compound(self, node: Node, wanted: int, is_turn: bool) -> Node:
        if type(node) is ir.Let:
            return self._let(node, wanted, is_turn)
        if type(node) is ir.If:
            return self._if(node, wanted, is_turn)
        if self._survey.acts(node):
            return self._leave(node)
        match node:
            case ir.Prim():
                return self._call(node, wanted)
            case ir.And() | ir.Or():
                self._short_circuit(node, wanted)
            case ir.Update():
                node.target, node.key = self._visit(node.target, ANY), self._visit(node.key, OWN_KEY)
                node.expects_key = not self._has_changed and not self._is_ahead
                self._bind(node.old)
                node.value = self._visit(node.value, ANY)
            case ir.Memo():
                self._conditions += 1
                node.value = self._region(node.value, ANY)
                self._conditions -= 1
            case ir.Assign() | ir.Recur() | ir.Call():
                node.rewrite(lambda operand: self._visit(operand, ANY))
            case _:
                return self._as_a_whole(node)
        self._has_changed |= self._lasts(node)
        return node

    def _as_a_whole(self, node: Node) -> Node:
        """An inner loop gets versions of its own."""
        if not self._survey.is_silent(node):
            return self._leave(node)
        if type(node) is ir.Each:
            node.source = self._visit(
                node.source, LIST | NIL if _is_field(self._source_of(node.source)) else ANY
            )
        for part in ir.walk(node) if type(node) is not ir.Fn else ():
            for var, value in part.bindings if type(part) is ir.Let or type(part) is ir.Loop else ():
                self._bind(var, value)
            self._has_changed |= self._lasts(part)
        return node

    def _bind(self, var: Variable | None, value: Node | None = None) -> None:
        if var is not None:
            self._order[var] = len(self._order)
            if value is not None and not var.mutable:
                self._values[var] = value
            if value is not None and ir.prim_name(value) in _NEW_COLLECTIONS:
                self._new.add(var)
            elif value is not None and self._rows and _is_current(value, self._body.item):
                self._rows.add(var)

    def _lasts(self, node: Node) -> bool:
        """Whether it changes what outlasts the turn, or may be too costly to do twice."""
        if type(node) is ir.Assign:
            return node.var not in self._order
        if type(node) is ir.Call or (type(node) is ir.Prim and called_operands(node)):
            return True
        if ir.prim_name(node) == "#first?" or (self._meets_other_runs and self._may_call_a_comparator(node)):
            return True
        if not _is_in_place(node):
            return False
        while _is_in_place(node) or ir.prim_name(node) == "#note-values":
            *_, noted = node.children()
            node = ir.operand(node) if _is_in_place(node) else noted
        if type(node) is Local:
            return node.var not in self._new
        return ir.prim_name(node) not in _NEW_COLLECTIONS and type(node) is not ir.Update

    def _may_call_a_comparator(self, node: Node) -> bool:
        """That of a map or set which another run made, and which may have effects."""
        if type(node) is not ir.Update and not (type(node) is ir.Prim and may_use_a_key(node)):
            return False
        return type(whole := ir.operand(node)) is not ir.Guard and bool(self._kind(whole) & OTHER)

    def _let(self, node: ir.Let, wanted: int, is_turn: bool) -> Node:
        outer, steps = self._place, list[list[Binding]]()
        for var, value in node.bindings:
            if not self._has_changed:
                self._place = _Place(len(self._order), self._conditions)
                steps.append(self._place.bindings)
            steps.append([(var, self._visit(value, ANY))])
            self._bind(var, value)
        node.body = self._region(node.body, wanted, is_turn=is_turn)
        node.bindings, self._place = [binding for step in steps for binding in step], outer
        return node

    def _if(self, node: ir.If, wanted: int, is_turn: bool) -> Node:
        node.test = self._visit(node.test, TESTABLE)
        self._conditions += 1
        before = self._has_changed
        node.then = self._region(node.then, wanted, is_turn=is_turn)
        after, self._has_changed = self._has_changed, before
        node.otherwise = self._region(node.otherwise, wanted, is_turn=is_turn)
        self._has_changed |= after
        self._conditions -= 1
        return node

    def _short_circuit(self, node: ir.And | ir.Or, wanted: int) -> None:
        tested = wanted | NIL if type(node) is ir.Or and wanted != ANY else TESTABLE
        node.args[0] = self._visit(node.args[0], tested)
        self._conditions += 1
        node.args[1:-1] = [self._visit(operand, tested) for operand in node.args[1:-1]]
        node.args[-1] = self._visit(node.args[-1], wanted)
        self._conditions -= 1

    def _call(self, node: ir.Prim, wanted: int) -> Node:
        if (name := _field_name(node)) is not None and not self._has_changed:
            return self._field(node, name)
        if node.builtin.name == "#note-values":
            return self._noted(node, self._visit(node.args[1], ANY))
        if is_selection(node) and not self._has_changed and self._kind(node.args[0]) & kinds.HOST_DICT:
            return self._selection(node)
        expected = self._expected(node, wanted)
        node.args = [self._visit(arg, expected[min(n, len(expected) - 1)]) for n, arg in enumerate(node.args)]
        self._has_changed |= self._lasts(node)
        if self._is_join(node) and wanted != TESTABLE:
            node.builtin = ir.record_of("#expected")
        return node

    def _is_join(self, node: ir.Prim) -> bool:
        is_lookup = node.builtin.name == "get" and type(node.args[1]) is not Const
        return is_lookup and not self._has_changed and self._kind(node.args[0]) == kinds.OWN_DICT

    def _expected(self, node: ir.Prim, wanted: int) -> list[int]:
        is_text = node.builtin.name == "str" and node.args
        if is_text and _identity_of(self._source_of(node.args[0]))[0] in self._rows:
            return [kinds.STR | kinds.INT | NIL, ANY]  # a part of the row is no long accumulator
        return expected_kinds(node.builtin.name, [self._kind(arg) for arg in node.args], wanted)

    def _field(self, node: ir.Prim, name: str) -> Node:
        is_foreign = self._kind(node.args[0]) & kinds.HOST_DICT
        node.args = [self._visit(node.args[0], DICT | NIL), *[self._visit(arg, ANY) for arg in node.args[1:]]]
        is_required = len(node.args) == 2 and name not in self._optional and not self._is_ahead
        if is_foreign and not self._has_changed:
            self._fields += 1
            if is_required or ("-" not in name and all(type(arg) is Const for arg in node.args[2:])):
                node.builtin = ir.record_of("#field")
                node.args[1] = Const(node.at, name if "-" in name else str(name))
                node.args += [] if is_required or node.args[2:] else [ir.nil(node.at)]
        self._has_changed |= self._lasts(node)
        return node

    def _selection(self, node: ir.Prim) -> Node:
        at, row = node.at, Variable("row")
        source = self._visit(node.args[0], ANY)
        if self._has_changed:
            node.args[0] = source
            return node
        self._fields += 1
        parts: list[Node] = []
        for key in node.args[1].children():
            assert type(key) is Const
            parts += key, prim(at, "#field", Local(at, row), Const(at, str(key.value)))
        return prim(
            at, "#fresh", ir.Let(at, [(row, ir.Guard(at, source, DICT))], prim(at, "hash-map", *parts))
        )

    def _noted(self, note: ir.Prim, selection: Node) -> Node:
        """Once a selection is a literal, its values can be noted one by one."""
        if is_selection(selection):
            note.args[1] = selection
            return note
        literal = ir.unwrapped(ir.operand(selection))
        assert type(literal) is ir.Prim
        literal.args[1::2] = [
            prim(note.at, "#note", ir.clone(note.args[0]), part) for part in literal.args[1::2]
        ]
        return selection


def _is_field(node: Node) -> bool:
    return ir.prim_name(node) == "#field" or _field_name(node) is not None


def _identity_of(node: Node) -> tuple[object, ...]:
    """Equal for reads of the same value."""
    path = []
    while type(node) is ir.Guard or (type(node) is ir.Prim and _is_field(node)):
        node, *key = node.children()
        path += [getattr(part, "value", part) for part in key[:1]]
    return (node.var if type(node) is Local else node, *path)


def _is_worth_testing(kind: int, wanted: int) -> bool:
    if wanted == ANY or not kind & OTHER or not kind & wanted & ~NIL:
        return False
    return wanted != TESTABLE or bool(kind & (NIL | kinds.BOOL))


def _is_in_place(node: Node) -> bool:
    return node.in_place if type(node) is ir.Update else (ir.prim_name(node) or "").endswith("!")
