"""Changes a loop's accumulator in place, where nothing else can hold it.

    (loop [v []] ... (recur (conj v x)))   =>   (loop [v (#fresh [])] ... (recur (#conj! v x)))

The accumulator is followed through the loop in the order of evaluation. At each point one variable
names it: the *live* one. That variable may be read, or changed into the next version, after which
it is dead. Any other use, and any use of a dead one, means that the value is shared, and the loop
is left as it was; `ptc_runtime.values.versions` then keeps it from being quadratic.

A collection inside the accumulator, changed through an `Update`, is followed in the same way. It
becomes a *draft*, which is changed in place. That is safe unless some other expression in the loop
takes a value out at its path, or at a path above it. To look into that value, before anything on the way
to it has changed, is not to take it out. If the loop may not have made a draft, it is copied first.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Final

from ptc_runtime.budget.stack import recursive
from ptcc.compiler import ir
from ptcc.compiler.ir import Const, Local, Node, Variable, prim
from ptcc.compiler.optimize.collectors import fresh
from ptcc.compiler.optimize.functions import unless_nil
from ptcc.compiler.optimize.records import is_record
from ptcc.compiler.optimize.survey import Survey
from ptcc.compiler.optimize.updates import IN_PLACE, is_change

Path = tuple[object, ...]
"""Keys from the accumulator inward. None stands for any key."""

_LITERALS: Final = frozenset({"vector", "hash-map", "hash-set"})
_MEASURES: Final = frozenset(
    {"count", "empty?", "contains?", "nil?", "some?", "not", "reduced?", "#expect-map"}
)
_TAKE_AN_ITEM: Final = frozenset({"get", "nth", "peek", "last", "first", "second"})
_NUMERIC: Final = frozenset(
    {"+", "-", "*", "/", "inc", "dec", "<", "<=", ">", ">=", "=", "not=", "zero?", "pos?"}
)
_ON_NIL: Final = {None: "hash-map", "assoc": "hash-map", "conj": "vector"}
"""What each change takes nil for. None is `Update`."""
_MOST_CANDIDATES: Final = 64  # each costs a walk over its loop


class _Shared(Exception):
    pass


@dataclass(slots=True)
class _Edits:
    changes: list[Node] = field(default_factory=list)
    starts: list[Node] = field(default_factory=list)
    """Values from outside that become the accumulator, and so must be copied first."""
    variables: set[Variable] = field(default_factory=set)
    leaks: list[Path] = field(default_factory=list)
    drafts: list[tuple[Path, ir.Update, "_Edits"]] = field(default_factory=list)


def change_in_place(program: Node, survey: Survey) -> Node:
    return _Pass().visit(program, once=True) if survey.has_changes else program


class _Pass:
    def __init__(self) -> None:
        self.starts: dict[Node, bool] = {}
        """With whether each is evaluated only once in a run."""
        self.owned: set[Variable] = set()
        self.candidates = 0
        self._new_maps: set[Node] = set()

    @recursive
    def visit(self, node: Node, once: bool) -> Node:
        tables: list[ir.Binding] = []
        if type(node) is ir.Loop or type(node) is ir.Let:
            for index, (var, _) in enumerate(node.bindings):
                if var is not None and (type(node) is ir.Loop or var.mutable) and var not in self.owned:
                    tables += self._try(node, index, once)
        inner = once and type(node) not in (ir.Loop, ir.Each, ir.Fn)
        result = ir.let(tables, node.rewrite(lambda child: self.visit(child, inner)))
        if is_change(node) and _sets_a_key(node) and self._is_new_map(ir.unwrapped(ir.operand(node))):
            self._new_maps.add(node)
            _make_in_place(node)
        if node not in self.starts:
            return result
        if ir.prim_name(node) in _LITERALS:
            return prim(node.at, "#fresh", result)
        return prim(node.at, "#own", result, Const(node.at, self.starts[node]))

    def _is_new_map(self, node: Node) -> bool:
        """Whether it is a map that was made just now, or else a value that no change in place touches."""
        is_copy = not node.in_place if type(node) is ir.Update else ir.prim_name(node) == "assoc"
        return (
            (is_copy and _sets_a_key(node)) or node in self._new_maps or ir.prim_name(node) == "select-keys"
        )

    def _try(self, node: ir.Loop | ir.Let, index: int, once: bool) -> list[ir.Binding]:
        """Returns the binding of the table of drafts, if one is needed."""
        var, start = node.bindings[index]
        assert var is not None
        is_number = type(start) is Const and start.value is not None
        if (
            is_number
            or ir.prim_name(start) in ("#fresh", "#groups", "#seen")
            or self.candidates > _MOST_CANDIDATES
        ):
            return []
        self.candidates += 1
        flow = _Flow(var, ())
        try:
            if type(node) is ir.Loop:
                flow.loop_tail(node.body, index, moves=False)
            else:
                flow.bind(node.bindings[index + 1 :])
                flow.leave(node.body)
        except _Shared:
            return []
        if not flow.changes_itself:
            return []
        flow.edits.starts.append(start)
        drafts = _safe_drafts(flow.edits, flow.edits.leaks)
        literals: list[Node] = []
        foreign = _foreign_parts(flow.edits, (), drafts, literals)
        self.starts |= dict.fromkeys(literals if drafts else (), False)
        self._apply(flow.edits)
        self.starts[start] = once
        table = Variable("drafts", mutable=True)
        for update, (path, inner) in drafts.items():
            self._apply(inner, update.old)
            if any(_reaches(part, path) for part in foreign):
                update.drafts = table
        needs_table = any(update.drafts for update in drafts)
        return [(table, prim(node.at, "#fresh", prim(node.at, "hash-map")))] if needs_table else []

    def _apply(self, edits: _Edits, old: Variable | None = None) -> None:
        self.owned |= edits.variables
        self.starts.update(dict.fromkeys(edits.starts, False))
        for var in edits.variables:
            var.mutable = True
        for change in edits.changes:
            target, *_ = change.children()
            if type(target) is Local and target.var is old and (name := ir.prim_name(change)) in _ON_NIL:
                patched = unless_nil(target, fresh(target.at, _ON_NIL[name]))
                change.rewrite(lambda operand: patched if operand is target else operand)  # noqa: B023
            _make_in_place(change)


def _make_in_place(change: Node) -> None:
    if type(change) is ir.Update:
        change.in_place = True
    elif type(change) is ir.Prim:
        change.builtin = ir.record_of(IN_PLACE[change.builtin.name, len(change.args)])


def _sets_a_key(node: Node) -> bool:
    return type(node) is ir.Update or (
        ir.prim_name(node) in ("assoc", "#assoc!") and len([*node.children()]) == 3
    )


_Drafts = dict[ir.Update, tuple[Path, _Edits]]


def _safe_drafts(edits: _Edits, leaks: list[Path]) -> _Drafts:
    safe: _Drafts = {}
    for path, update, inner in edits.drafts:
        if not any(_reaches(leak, path) for leak in leaks):
            safe |= {update: (path, inner), **_safe_drafts(inner, leaks)}
    return safe


def _foreign_parts(edits: _Edits, path: Path, drafts: _Drafts, literals: list[Node]) -> list[Path]:
    """Where, inside the collection at `path`, there can be a value that the loop did not make.

    Gathers the literals that count as made by it, and so must be built each time.
    """

    @recursive
    def inside(value: Node, path: Path) -> list[Path]:
        if type(value) is Const:
            return []
        if type(value) is not ir.Prim or value.builtin.name not in _LITERALS:
            return [path]
        literals.append(value)
        keys = [*map(_step, value.args[::2])] if is_record(value) and value.builtin.name == "hash-map" else []
        parts = zip(keys, value.args[1::2]) if keys else [(None, part) for part in value.args]
        return [found for key, part in parts for found in inside(part, (*path, key))]

    # A start that is no literal is copied, but only one level deep.
    foreign = [
        (*path, None) if found == path else found for start in edits.starts for found in inside(start, path)
    ]
    for change in edits.changes:
        _, *operands = change.children()
        if type(change) is ir.Update and change in drafts:
            foreign += _foreign_parts(drafts[change][1], drafts[change][0], drafts, literals)
        elif _sets_a_key(change):
            foreign += inside(operands[-1], (*path, _step(operands[0])))
        elif ir.prim_name(change) in ("conj", "into"):
            foreign.append((*path, None))
    return foreign


def _reaches(leak: Path, draft: Path) -> bool:
    return len(leak) <= len(draft) and all(a is None or b is None or a == b for a, b in zip(leak, draft))


def _step(key: Node) -> object:
    """A key as a step of a path. Spellings that can find one another are made equal."""
    return str(key.value).replace("-", "_") if type(key) is Const and isinstance(key.value, str) else None


def _key_of(change: Node) -> Path:
    return (_step([*change.children()][1]) if _sets_a_key(change) else None,)


def _changes_once(update: ir.Update) -> bool:
    """Whether all that it reads is read before any draft changes."""
    while is_change(value := update.value) and type(target := ir.operand(value)) is Local:
        if type(value) is not ir.Update:
            return target.var is update.old
        update = value
    return not any(map(is_change, ir.walk(value)))


class _Flow:
    """Follows one collection. Each method raises `_Shared` if it loses track."""

    def __init__(self, var: Variable, path: Path) -> None:
        self.live: Variable | None = var
        self.path = path
        self.edits = _Edits(variables={var})
        self.changes_itself = False
        self._updating = 0
        self._parts: dict[Variable, tuple[Path, int]] = {}
        """Variables for what is inside the collection, each with how many changes came before it."""

    def _is_owned(self, node: Node) -> bool:
        return type(node) is Local and node.var in self.edits.variables

    def _read(self, node: Node) -> None:
        if type(node) is not Local or node.var is not self.live:
            raise _Shared

    def leave(self, node: Node) -> bool:
        """For code after which the collection is never changed again. Returns whether it is used there."""
        self._take_parts_out(node)
        uses = [inner for inner in ir.walk(node) if self._is_owned(inner)]
        for use in uses:
            self._read(use)
        return bool(uses)

    def _take_parts_out(self, node: Node) -> None:
        """For code that runs at a time that the walk does not follow."""
        for inner in ir.walk(node) if self._parts else ():
            if type(inner) is Local and inner.var in self._parts:
                self.edits.leaks.append(self._parts[inner.var][0])

    def _is_part(self, node: Node) -> bool:
        """Whether it reads something from inside the collection."""
        if is_inside := ir.prim_name(node) in _TAKE_AN_ITEM:
            node = ir.operand(node)
        while ir.prim_name(node) == "get":  # what `first` gives may be an entry, which is at no path
            node = ir.operand(node)
        return type(node) is Local and (node.var in self._parts or (is_inside and self._is_owned(node)))

    def _look_up(self, node: Node) -> tuple[Path, int]:
        """For a part, or the collection itself: its path, and how many changes came before it was read."""
        if type(node) is Local:
            if node.var in self._parts:
                return self._parts[node.var]
            self._read(node)
            return self.path, len(self.edits.changes)
        assert type(node) is ir.Prim
        path, _ = whole = self._look_up(node.args[0])
        self._look_into(whole, node.args[1:])
        return (*path, _step(node.args[1]) if node.builtin.name == "get" else None), len(self.edits.changes)

    def _look_into(self, whole: tuple[Path, int], operands: list[Node]) -> None:
        (path, seen), live = whole, self.live
        for operand in operands:
            self.observe(operand)
        if self.live is not live:
            raise _Shared
        step = path[len(self.path) :][:1]
        if step and (
            self._updating or any(_reaches(_key_of(later), step) for later in self.edits.changes[seen:])
        ):
            self.edits.leaks.append(path)

    @recursive
    def observe(self, node: Node, *, consumed: bool = False) -> None:
        """For code whose value is not the collection. `consumed` says that nothing keeps that value."""
        if self._is_owned(node):
            if not consumed:
                raise _Shared
            self._read(node)
            if self._updating:  # `=` would see a draft that is half changed
                self.edits.leaks.append(self.path)
        elif self._is_part(node):
            part = self._look_up(node)
            self._look_into(part, [])
            if not consumed:
                self.edits.leaks.append(part[0])
        elif type(node) is ir.Prim:
            self._observe_call(node)
        elif type(node) is ir.Let:
            self.bind(node.bindings)
            self.observe(node.body)
        elif type(node) is ir.If:
            self._branch(node, self.observe)
        elif type(node) is ir.Assign and node.var in self.edits.variables:
            self.produce(node.value)
            self.live = node.var
        elif type(node) is ir.Fn:
            if self.leave(node):
                raise _Shared
        else:
            # These run their parts any number of times, so each must leave things as it found them.
            live = self.live
            if type(node) is ir.Each or type(node) is ir.Loop:
                self._take_parts_out(node)
            for child in node.children():
                self.observe(child)
                if self.live is not live:
                    raise _Shared
        return

    def _observe_call(self, node: ir.Prim) -> None:
        name, live, changes = node.builtin.name, self.live, len(self.edits.changes)
        measures = bool(node.args) and name in _MEASURES and self._is_owned(node.args[0])
        for operand in node.args[1:] if measures else node.args:
            self.observe(operand, consumed=name in _MEASURES or name in _NUMERIC)
        if self.live is not live or len(self.edits.changes) > changes:
            raise _Shared
        if measures:
            self._read(node.args[0])
            if name == "contains?" and self._updating:  # in a vector it compares the items
                self.edits.leaks.append(self.path)

    def _branch(self, node: ir.If, follow: Callable[[Node], None]) -> None:
        self.observe(node.test, consumed=True)
        before = self.live
        follow(node.then)
        after, self.live = self.live, before
        follow(node.otherwise)
        if self.live is not after:
            self.live = None

    def bind(self, bindings: Sequence[ir.Binding]) -> None:
        for var, value in bindings:
            if var is not None and self._derives(value):
                self.produce(value)
                self.edits.variables.add(var)
                self.live = var
            elif var and not var.mutable and ir.prim_name(value) in (None, "get") and self._is_part(value):
                self._parts[var] = self._look_up(value)
            else:
                self.observe(value)

    def _derives(self, root: Node) -> bool:
        """Whether this looks like the next version of the collection."""
        pending = [root]
        while pending:
            node = pending.pop()
            if self._is_owned(node):
                return True
            if is_change(node) or type(node) is ir.Or:
                pending.append(ir.operand(node))
            elif type(node) is ir.If:
                pending += (node.then, node.otherwise)
            elif type(node) is ir.Let or type(node) is ir.Loop:
                pending += node.children()
        return False

    @recursive
    def produce(self, node: Node) -> None:
        """For code whose value is the next version of the collection. No variable is live afterwards."""
        if self._is_owned(node):
            self._read(node)
        elif is_change(node):
            self._change(node)
        elif type(node) is ir.If:
            self._branch(node, self.produce)
        elif type(node) is ir.Let:
            self.bind(node.bindings)
            self.produce(node.body)
        elif type(node) is ir.Or and len(node.args) == 2 and self._is_owned(node.args[0]):
            self._read(node.args[0])
            self.produce(node.args[1])
        elif (
            type(node) is ir.Loop
            and (moved := [self._is_owned(start) for _, start in node.bindings]).count(True) == 1
        ):
            self._move_into(node, moved.index(True))
        else:
            self._restart(node, [node])
        self.live = None
        return

    def _restart(self, start: Node, evaluated: list[Node]) -> None:
        """Another value takes the collection's place, so the old one is free to go anywhere."""
        if sum(map(self.leave, evaluated)):
            self.edits.leaks.append(self.path)
        self.edits.starts.append(start)

    def _change(self, node: Node) -> None:
        target, *operands = node.children()
        if direct := self._is_owned(target):
            self.changes_itself = True
        else:
            self.produce(target)
            self.changes_itself |= type(target) is not ir.Prim
        live = self.live
        is_gradual = type(node) is ir.Update and not _changes_once(node)
        self._updating += is_gradual
        for operand in operands:
            self.observe(operand)
        self._updating -= is_gradual
        if self.live is not live:
            raise _Shared
        if direct:
            self._read(target)
        self.edits.changes.append(node)
        if type(node) is ir.Update:
            self._follow_inside(node)

    def _follow_inside(self, update: ir.Update) -> None:
        inner = _Flow(update.old, (*self.path, _step(update.key)))
        try:
            inner.produce(update.value)
        except _Shared:
            inner.changes_itself = False
        if inner.changes_itself:
            self.edits.drafts.append((inner.path, update, inner.edits))
            self.edits.leaks += inner.edits.leaks
        else:
            self.edits.leaks.append(inner.path)

    def _move_into(self, loop: ir.Loop, index: int) -> None:
        """An inner loop takes the collection over, and gives it back."""
        self._take_parts_out(loop)
        for _, start in (*filter(None, [loop.driver]), *loop.bindings[:index], *loop.bindings[index + 1 :]):
            self.observe(start)
        var, start = loop.bindings[index]
        self._read(start)
        self.edits.variables.add(var)
        self.live = var
        self.loop_tail(loop.body, index, moves=True)

    @recursive
    def loop_tail(self, node: Node, index: int, *, moves: bool) -> None:
        """For a loop's body, where the collection is variable `index`. `moves` if it is also the result."""
        if type(node) is ir.Recur:
            if not self._derives(node.args[index]):
                return self._restart(node.args[index], node.args)
            for position, arg in enumerate(node.args):
                (self.produce if position == index else self.observe)(arg)
        elif not ir.recurs(node):
            (self.produce if moves else self.leave)(node)
        elif type(node) is ir.If:
            self._branch(node, lambda branch: self.loop_tail(branch, index, moves=moves))
        elif type(node) is ir.Let:
            self.bind(node.bindings)
            self.loop_tail(node.body, index, moves=moves)
        else:
            raise _Shared
        return None
