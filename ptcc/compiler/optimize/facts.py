"""The one analysis of values: for each, its kind, and which of the program's own collections it can be.

It ignores the order of events, and goes over the program until no fact grows. `sites` has the facts.
"""

from typing import Final

from ptc_runtime.budget.stack import recursive
from ptcc.compiler import ir, kinds
from ptcc.compiler.ir import Const, Local, Node, Variable
from ptcc.compiler.kinds import ANY, INT, LIST, NIL, NUM, OTHER, OWN_DICT, SET, STR
from ptcc.compiler.optimize.records import is_selection
from ptcc.compiler.optimize.sites import (
    FOREIGN,
    NOTHING,
    UNKNOWN,
    Cell,
    Fact,
    Site,
    cell_name,
    constant_key,
    has_key,
    of_kind,
    reached_from,
)
from ptcc.compiler.optimize.survey import declared_result

_MOST_ROUNDS: Final = 10
_MOST_NAMES: Final = 32
_LOOK_ONLY: Final = frozenset(
    {"count", "empty?", "nil?", "some?", "not", "boolean", "reduced?", "#end?", "#expect-map"}
)
_POSITIONS: Final = {"first": 0, "second": 1, "key": 0, "val": 1, "last": None, "peek": None}
_SUBSETS: Final = {
    **dict.fromkeys(
        ["#sort-by", "#sample", "#any-order", "#in-order", "#items", "reverse", "vals", "entries", "#keyed"],
        0,
    ),
    "take": 1,
    "drop": 1,
}
"""Builtins that give some of the items of one operand, and look into none."""
_REMOVALS: Final = frozenset({"#dissoc!", "#disj!", "#pop!"})


class Facts:
    """Sets the `kind` of each variable and each call, too."""

    def __init__(self, program: Node, *, exporting: bool) -> None:
        self.of: dict[Node, Fact] = {}
        """For each call, `Update` and `Loop`."""
        self.targets: dict[Node, Fact] = {}
        """For each node that walks a collection, or reads or sets a part of it: that collection."""
        self.groups: dict[ir.Prim, Site] = {}
        """For each step of a `group-by`."""
        self.sources: dict[Variable, dict[Node, int]] = {}
        """What gives each variable a value, with its depth of loops."""
        self.depths: dict[Variable, int] = {}
        self._cells: dict[Variable, Cell] = {}
        self._owners: dict[Variable, Node | None] = {}
        self._sites: dict[object, Site] = {}
        self._function: ir.Fn | None = None
        self._looping: list[Variable] = []
        self._depth = self._round = 0
        self._grew = True
        while self._grew and self._round < _MOST_ROUNDS:
            self._grew, self._round = False, self._round + 1
            self.targets.clear()
            result = self.visit(program)
        if self._grew:
            self._give_up()
        for var, cell in self._cells.items():
            var.kind = cell.fact.kind
        for site in reached_from(result.sites):
            site.is_returned = True
        kept = [site for site in self._sites.values() if site.escapes or (site.is_returned and not exporting)]
        for site in reached_from(kept):
            site.escapes = True

    def of_value(self, node: Node) -> Fact:
        """Anything, but for an atom and the nodes in `of`."""
        if type(node) is Local:
            return self._cells[node.var].fact
        return of_kind(kinds.of_constant(node.value)) if type(node) is Const else self.of.get(node, UNKNOWN)

    def name(self, var: Variable, value: Node) -> None:
        """For a variable that a later pass binds, outside all loops."""
        fact = NOTHING
        for tail in ir.tails(value):
            fact |= self.of_value(tail)
        self._set(var, fact, value)

    def _give_up(self) -> None:
        for cell in self._cells.values():
            cell.fact = UNKNOWN
        for node in self.of:
            if type(node) is ir.Prim or type(node) is ir.Update:
                node.kind = ANY
        self.of, self.targets, self.groups = {}, {}, {}

    def _read(self, cell: Cell) -> Fact:
        cell.read_in = self._round
        return cell.fact

    def _add(self, cell: Cell, fact: Fact) -> None:
        held = cell.fact
        if fact.kind & ~held.kind or not fact.sites <= held.sites:
            cell.fact = fact if held is NOTHING else held | fact
            self._grew |= cell.read_in == self._round

    def _set(self, var: Variable, fact: Fact, source: Node | None) -> None:
        if (cell := self._cells.get(var)) is None:
            cell = self._cells[var] = Cell()
            self._owners[var], self.depths[var], self.sources[var] = self._function, self._depth, {}
        self._add(cell, fact)
        if source is not None:
            self.sources[var][source] = self._depth

    @staticmethod
    def _escape(fact: Fact) -> Fact:
        for site in fact.sites:
            site.escapes = site is not FOREIGN
        return fact

    def visit(self, node: Node) -> Fact:
        if type(node) is Local:
            cell = self._cells[node.var]
            cell.read_in = self._round
            return cell.fact if self._owners[node.var] is self._function else self._escape(cell.fact)
        return of_kind(kinds.of_constant(node.value)) if type(node) is Const else self._compound(node)

    @recursive
    def _compound(self, node: Node) -> Fact:
        if type(node) is ir.Prim:
            fact = self.of[node] = self._call(node)
            node.kind = fact.kind
            return fact
        if type(node) is ir.Let:
            for var, value in node.bindings:
                fact = self.visit(value)
                if var is not None:
                    self._set(var, fact, value)
            return self.visit(node.body)
        if type(node) is ir.If:
            return self._if(node)
        match node:
            case ir.Assign():
                node.var.assigned = True
                self._set(node.var, self.visit(node.value), node.value)
                return of_kind(NIL)
            case ir.Each():
                self._each(node)
                return of_kind(NIL)
            case ir.Update():
                fact = self.of[node] = self._update(node)
                node.kind = fact.kind
                return fact
            case ir.And() | ir.Or():
                *tested, fact = map(self.visit, node.args)
                for other in tested:
                    fact |= other.without(NIL if type(node) is ir.Or else ~kinds.MAY_BE_FALSE)
                return fact
            case ir.Loop():
                fact = self.of[node] = self._loop(node)
                return fact
            case ir.Recur():
                for var, fact, arg in [*zip(self._looping, map(self.visit, node.args), node.args)]:
                    self._set(var, fact, arg)
                return NOTHING
            case ir.Break():
                return NOTHING
        return self._unfollowed(node)

    def _unfollowed(self, node: Node) -> Fact:
        outer = self._function, self._depth
        if type(node) is ir.Fn:
            self._function, self._depth = node, self._depth + 1
        for var in node.binds():
            self._set(var, UNKNOWN, None)
        for child in node.children():
            fact = self.visit(child)
            if type(node) is ir.LetFn and child is node.body:
                return fact
            self._escape(fact)
        self._function, self._depth = outer
        return UNKNOWN

    def _if(self, node: ir.If) -> Fact:
        self.visit(test := node.test)
        then, otherwise = self.visit(node.then), self.visit(node.otherwise)
        tested = ir.operand(test) if ir.prim_name(test) in ("nil?", "some?") else test
        if type(tested) is Local:
            if ir.prim_name(test) == "nil?":
                if type(node.otherwise) is Local and node.otherwise.var is tested.var:
                    otherwise = otherwise.without(NIL)
            elif type(node.then) is Local and node.then.var is tested.var:
                then = then.without(NIL)
        return then if then is otherwise else then | otherwise

    def _each(self, node: ir.Each) -> None:
        item = self._item_of(node, node.source)
        self._depth += 1
        for var in node.items:
            self._set(var, item, node)
        if ir.prim_name(node.source) == "#tallied":
            self._cells[node.items[1]].fact = of_kind(INT)
        self.visit(node.body)
        self._depth -= 1

    def _loop(self, node: ir.Loop) -> Fact:
        if node.driver is not None:
            var, source = node.driver
            item = self._item_of(node, source)
            self._set(var, item if ir.prim_name(source) == "#span" else self._escape(item) | UNKNOWN, None)
        for var, start in node.bindings:
            self._set(var, self.visit(start), start)
        outer, self._looping = self._looping, [var for var, _ in node.bindings]
        self._depth += 1
        result = self.visit(node.body)
        self._looping, self._depth = outer, self._depth - 1
        return result

    def _item_of(self, loop: Node, source: Node) -> Fact:
        sequence = self.targets[loop] = self.visit(source)
        if type(source) is ir.Prim and source.builtin.name == "#span":
            start = self.of_value(source.args[0]).kind if len(source.args) > 1 else INT
            step = self.of_value(source.args[2]).kind if len(source.args) > 2 else INT
            return of_kind(INT if kinds.within(start | step, INT) else NUM)
        if type(source) is ir.Prim and declared_result(source) == "vec(str)":
            return of_kind(STR)
        return self._items(loop, sequence)

    # Collections

    def _new(self, maker: object, kind: int) -> Fact:
        if (site := self._sites.get(maker)) is None:
            site = self._sites[maker] = Site(kind, self._function)
        return Fact(kind, frozenset({site}))

    def _items(self, reader: Node, sequence: Fact) -> Fact:
        result = of_kind(STR) if sequence.kind & STR else NOTHING
        for site in sequence.sites:
            if site is not FOREIGN:
                site.readers.add(reader)
            if site.kind == LIST:
                result |= self._read(site.parts)
            elif site.kind == OWN_DICT:
                result |= self._entries(site)
            else:
                site.shows_keys = site is not FOREIGN
                result |= UNKNOWN
        return result

    def _entries(self, mapping: Site) -> Fact:
        mapping.shows_keys = True
        (entry,) = (entries := self._new(mapping, LIST)).sites
        entry.always, entry.has_other_parts, entry.is_entry = {0, 1}, True, True
        self._put(entry, 0, self._read(mapping.keys))
        self._put(entry, 1, self._read(mapping.parts))
        return entries

    def _part(self, node: Node, whole: Fact, name: object, default: Fact) -> Fact:
        self.targets[node] = whole
        result = of_kind(STR) if whole.kind & STR else NOTHING
        for site in whole.sites:
            if site is not FOREIGN:
                site.readers.add(node)
            if site.kind & SET:  # which `ANY` includes
                result |= UNKNOWN
            elif name is None:
                result |= self._read(site.parts)
            else:
                cell = site.named.get(key := cell_name(name)) or site.named.setdefault(key, Cell())
                result |= self._read(cell) | self._read(site.unnamed)
        return result if has_key(whole, name) else result | default

    def _put(self, site: Site, name: object, value: Fact) -> None:
        self._add(site.parts, value)
        if name is None or len(site.spellings) > _MOST_NAMES:
            self._add(site.unnamed, value)
        else:
            self._add(site.named.get(key := cell_name(name)) or site.named.setdefault(key, Cell()), value)

    def _store(self, node: Node, target: Fact, key: Node | None, label: Fact, value: Fact) -> None:
        """`label` is the fact for `key`."""
        self.targets[node], name = target, constant_key(key)
        self._escape(label)
        for site in target.sites:
            if site.kind & SET:
                self._escape(value)
            if site is not FOREIGN:
                site.stores[node] = self._depth
                if name is not None:
                    site.spellings.add(str(name))
                self._add(site.keys, label if kinds.within(label.kind, kinds.OWN_KEY) else UNKNOWN)
                self._put(site, name, value)

    def _lose_track(self, target: Fact) -> None:
        for site in target.sites - UNKNOWN.sites:
            site.has_other_parts = True
            self._add(site.keys, UNKNOWN)
            self._put(site, None, UNKNOWN)

    def _changed(self, node: Node, target: Fact, *, in_place: bool, key: Node | None) -> Fact:
        """The collection that a change goes into, and which it gives."""
        if in_place and kinds.within(target.kind, kinds.BUILT):
            return target
        is_record = kinds.within(target.kind, OWN_DICT) and isinstance(constant_key(key), str)
        if is_record and all(
            site is not FOREIGN and not self._read(site.unnamed).kind for site in target.sites
        ):
            return target  # a copy, but it is simpler to count it as the same site
        if target.sites and all(site.kind == ANY and site is not FOREIGN for site in target.sites):
            return target | self._new(node, ANY)
        if in_place:
            self._lose_track(target)
        self._escape(target)
        return self._new(node, ANY)

    def _update(self, node: ir.Update) -> Fact:
        target, label, default = map(self.visit, (node.target, node.key, node.default))
        old = self._part(node, target, constant_key(node.key), default)
        self._set(node.old, old if node.drafts is None else self._escape(old) | UNKNOWN, node)
        value = self.visit(node.value)
        result = self._changed(node, target, in_place=node.in_place, key=node.key)
        self._store(node, result, node.key, label, value)
        return result

    def _call(self, node: ir.Prim) -> Fact:
        name, args = node.builtin.name, node.args
        if is_selection(node):
            return self._selection(node)
        operands = [self.visit(arg) for arg in args]
        if name == "get" or (name == "nth" and self.are_vectors(operands[0])):
            self._escape(operands[1])
            return self._part(
                node, operands[0], constant_key(args[1]), operands[2] if args[2:] else of_kind(NIL)
            )
        if name in _POSITIONS and self.are_vectors(operands[0]):
            return self._part(node, operands[0], _POSITIONS[name], of_kind(NIL))
        if name in _BUILDERS and (built := _BUILDERS[name](self, node, operands)) is not None:
            return built
        is_key_test = name == "contains?" and all(site.kind != LIST for site in operands[0].sites)
        followed = 0 if name in _LOOK_ONLY or is_key_test else None
        if name == "#expect-map":
            self.targets[node] = operands[0]
        kind = kinds.of_result(node.builtin, [operand.kind for operand in operands])
        if name in _SUBSETS and len(args) > _SUBSETS[name] and FOREIGN not in operands[_SUBSETS[name]].sites:
            followed = _SUBSETS[name]
        for index, operand in enumerate(operands):
            if operand.sites and index != followed and (name, index) != ("#in-order", 1):
                self._escape(operand)
        return (
            self._subset(node, operands[followed], kind)
            if name in _SUBSETS and followed is not None
            else of_kind(kind)
        )

    @staticmethod
    def are_vectors(fact: Fact) -> bool:
        return all(site.kind == LIST for site in fact.sites)

    def _subset(self, node: ir.Prim, whole: Fact, kind: int) -> Fact:
        name = node.builtin.name
        if name in ("vals", "#keyed") and any(site.kind != OWN_DICT for site in whole.sites):
            items = self._escape(whole) | UNKNOWN
        else:
            items = self._part(node, whole, None, NOTHING) if name == "vals" else self._items(node, whole)
        (site,) = (subset := self._new(node, LIST)).sites
        self._put(site, None, items)
        return subset if kind == LIST else Fact(LIST | OTHER | kind & NIL, subset.sites)

    def _selection(self, node: ir.Prim) -> Fact:
        whole, result = self.visit(node.args[0]), self._new(node, OWN_DICT)
        for key in node.args[1].children():
            self._store(
                node, result, key, self.visit(key), self._part(node, whole, constant_key(key), NOTHING)
            )
        return result

    def _vector(self, node: ir.Prim, operands: list[Fact]) -> Fact:
        is_new = node not in self._sites
        (site,) = (result := self._new(node, LIST)).sites
        if is_new and len(operands) <= _MOST_NAMES:
            site.always.update(range(len(operands)))
        site.stores[node] = self._depth
        for position, operand in enumerate(operands):
            self._put(site, position if len(operands) <= _MOST_NAMES else None, operand)
        return result

    def _map(self, node: ir.Prim, operands: list[Fact]) -> Fact | None:
        if len(operands) % 2:
            return None
        is_new = node not in self._sites
        (site,) = (result := self._new(node, OWN_DICT)).sites
        for key, label, value in zip(node.args[::2], operands[::2], operands[1::2]):
            self._store(node, result, key, label, value)
        if is_new and None not in (names := {*map(constant_key, node.args[::2])}):
            site.always.update(names if len({*map(cell_name, names)}) == len(names) else ())
        return result

    def _set_literal(self, node: ir.Prim, operands: list[Fact]) -> Fact:
        for operand in operands:
            self._escape(operand)
        return self._new(node, SET)

    def _texts(self, node: ir.Prim, operands: list[Fact]) -> Fact:
        (site,) = (result := self._new(node, LIST)).sites
        site.has_other_parts = True
        self._put(site, None, Fact(STR if node.builtin.name == "split" else STR | NIL))
        for operand in operands:
            self._escape(operand)
        return Fact(kinds.of_result(node.builtin, [ANY] * len(operands)), result.sites)

    def _same(self, node: ir.Prim, operands: list[Fact]) -> Fact | None:
        is_unchanged = node.builtin.name in ("#fresh", "#grouped") or kinds.within(operands[0].kind, LIST)
        return operands[0] if is_unchanged else None

    def _assoc(self, node: ir.Prim, operands: list[Fact]) -> Fact | None:
        if len(operands) != 3:
            return None
        result = self._changed(node, operands[0], in_place=node.builtin.name == "#assoc!", key=node.args[1])
        self._store(node, result, node.args[1], operands[1], operands[2])
        return result

    def _conj(self, node: ir.Prim, operands: list[Fact]) -> Fact | None:
        target, item = operands
        if not kinds.within(target.kind, LIST | SET):
            return self._change_blindly(node, operands)
        self._store(node, target, None, NOTHING, item)
        return target

    def _change_blindly(self, node: ir.Prim, operands: list[Fact]) -> Fact | None:
        target = self.targets[node] = operands[0]
        if node.builtin.name in _REMOVALS:
            for site in target.sites:
                self._grew |= bool(site.always)
                site.always = set()
        else:
            self._lose_track(target)
        for operand in operands[1:]:
            self._escape(operand)
        return target if node.builtin.name != "#pop!" and kinds.within(target.kind, kinds.BUILT) else None

    def _tally(self, node: ir.Prim, operands: list[Fact]) -> Fact:
        self._store(node, operands[0], node.args[1], operands[1], of_kind(INT))
        return of_kind(NIL)

    def _group(self, node: ir.Prim, operands: list[Fact]) -> Fact:
        (site,) = (group := self._new(node, LIST)).sites
        site.stores[node] = self._depth
        self.groups[node] = site
        self._put(site, None, operands[2])
        self._store(node, operands[0], node.args[1], operands[1], group)
        return of_kind(NIL)


_BUILDERS: Final = {
    "vector": Facts._vector,
    "hash-map": Facts._map,
    "#groups": Facts._map,
    "hash-set": Facts._set_literal,
    "assoc": Facts._assoc,
    "#assoc!": Facts._assoc,
    "#conj!": Facts._conj,
    "#tally!": Facts._tally,
    "#add!": Facts._tally,
    "#group!": Facts._group,
    **dict.fromkeys(
        ["#fresh", "#grouped", "#items", "#any-order", "#splice", "#sequential", "vec"], Facts._same
    ),
    **dict.fromkeys(["split", "re-find", "re-matches"], Facts._texts),
    **dict.fromkeys(["#into!", *_REMOVALS], Facts._change_blindly),
}
