"""Hands the result over as it was built, with no walk and no copy, where that is the same.

It is the same if the result is a tree of the program's own lists and dicts, which nothing else keeps,
with plain scalars for leaves. The tree is proved here, by tracing each part back to where it is built.
The leaves come from the caller, so the program notes their types as it stores them:

    (map (fn [o] {:id (:id o)}) xs)
    =>   (#export-noted (map (fn [o] {"id" (#note types (:id o))}) xs) types)

One leaf that is not plain makes it an ordinary export. Nothing is converted early, so no order changes.
"""

from collections.abc import Callable
from typing import Final

from ptc_runtime.budget.stack import recursive
from ptc_runtime.values import Keyword
from ptcc.compiler import ir, kinds
from ptcc.compiler.ir import Binding, Const, Local, Node, Variable, prim
from ptcc.compiler.optimize.facts import Facts
from ptcc.compiler.optimize.functions import shared
from ptcc.compiler.optimize.records import is_record, is_selection, keys_set_by
from ptcc.compiler.optimize.sites import FOREIGN, Site

_LITERALS: Final = frozenset({"vector", "hash-map"})
_FROM_FIRST_OPERAND: Final = frozenset(
    {"#conj!", "#assoc!", "assoc", "#dissoc!", "#grouped", "#items", "#splice", "#sort-by", "vec"}
)


class _NotATree(Exception):
    pass


def export_result(program: Node, facts: Facts) -> Node:
    exporter = _Exporter(facts)
    program = exporter.exported(program)
    if exporter.edits:
        program = ir.let(
            [(var, prim(program.at, "hash-set")) for var in exporter.notes], exporter.edited(program)
        )
    return program


class _Exporter:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._claimed: set[Variable] = set()
        self.edits: dict[Node, Callable[[Node], Node]] = {}
        self.notes: list[Variable] = []

    @recursive
    def exported(self, node: Node) -> Node:
        return ir.at_tails(node, self._tail)

    def _tail(self, node: Node) -> Node:
        at, fact = node.at, self._facts.of_value(node)
        if kinds.within(fact.kind, kinds.SCALAR):
            return node
        if is_record(node) and not any(
            type(key) is Const and type(key.value) is Keyword for key in keys_set_by(node)
        ):
            return self._part_by_part(node)
        tree = _Tree(self._facts, self._claimed)
        try:
            if not any(site is not FOREIGN for site in fact.sites):
                raise _NotATree
            tree.trace(node, 0, set())
        except _NotATree:
            return prim(at, "#export", node)
        self._claimed |= tree.variables
        self.edits |= tree.edits
        if not tree.has_notes:
            return node
        self.notes += tree.notes
        return prim(at, "#export-noted", node, *[Local(at, var) for var in tree.notes])

    def _part_by_part(self, record: ir.Prim) -> Node:
        """So that one part that needs a walk does not cost the others theirs."""
        bindings: list[Binding] = []
        atoms = [atom() for atom in shared(record.args, bindings)]
        step = 1 if record.builtin.name == "vector" else 2
        for var, value in bindings:
            assert var is not None
            self._facts.name(var, value)
        atoms[step - 1 :: step] = map(self._tail, atoms[step - 1 :: step])
        return ir.let(bindings, prim(record.at, "#fresh", ir.Prim(record.at, atoms, record.builtin)))

    @recursive
    def edited(self, node: Node) -> Node:
        if type(node) is not Local and type(node) is not Const:
            node.rewrite(self.edited)
        return self.edits[node](node) if node in self.edits else node


class _Tree:
    """One attempt at the proof. It changes nothing, and gathers the edits that it would need."""

    def __init__(self, facts: Facts, claimed: set[Variable]) -> None:
        self._facts, self._claimed = facts, claimed
        self._sites: set[Site] = set()
        self._stores: set[Node] = set()
        self.variables: set[Variable] = set()
        """Those whose values go into the result. None may do so by two ways."""
        self.edits: dict[Node, Callable[[Node], Node]] = {}
        self.notes = [Variable(name, mutable=True, kind=kinds.SET) for name in ("types", "key-types")]
        self.has_notes = False

    def _note(self, node: Node, how: str, types: Variable) -> None:
        self.has_notes = True
        self.edits[node] = lambda value: prim(value.at, how, Local(value.at, types), value)

    @recursive
    def trace(self, root: Node, depth: int, way: set[Variable]) -> None:
        """For a value that is taken once in each turn of `depth` loops. `way` has the variables so far."""
        for node in ir.tails(root):
            if type(node) is ir.Loop:
                self.trace(node.body, depth, way)
            elif type(node) is ir.Or:
                for operand in node.args:
                    self.trace(operand, depth, way)
            elif type(node) is not ir.Recur:
                self._value(node, depth, way)

    def _value(self, node: Node, depth: int, way: set[Variable]) -> None:
        fact, name = self._facts.of_value(node), ir.prim_name(node)
        if kinds.within(fact.kind, kinds.SCALAR):
            return
        if fact.sites <= {FOREIGN}:
            if not fact.kind & kinds.SCALAR & ~kinds.NIL:
                raise _NotATree
            self._note(node, "#note", self.notes[0])
        elif type(node) is Local:
            self._variable(node.var, depth, way)
        elif type(node) is ir.Prim and name == "#fresh":
            self._value(node.args[0], depth, way)
            self.edits.pop(node.args[0], None)
        elif name in _LITERALS:
            self.edits[node] = lambda literal: prim(literal.at, "#fresh", literal)
            self._literal(node, depth)
        elif is_selection(node):
            if any(site.parts.fact.sites - {FOREIGN} for site in fact.sites):
                raise _NotATree
            self._note(node, "#note-values", self.notes[0])
        elif type(node) is ir.Update or name in _FROM_FIRST_OPERAND:
            self.trace(ir.operand(node), depth, way)
        elif name != "#groups":
            raise _NotATree
        if type(node) is not Local:
            for site in fact.sites - self._sites - {FOREIGN}:
                self._site(site)

    def _variable(self, var: Variable, depth: int, way: set[Variable]) -> None:
        if var in way:
            return
        if var in self.variables or var in self._claimed or self._facts.depths[var] < depth:
            raise _NotATree
        self.variables.add(var)
        way.add(var)
        if not (sources := self._facts.sources[var]):
            raise _NotATree
        for source, its_depth in sources.items():
            if type(source) is ir.Each and var in source.items:
                if self._facts.of_value(ir.unwrapped(source.source)).kind != kinds.LIST:
                    raise _NotATree
                self.trace(source.source, its_depth - 1, set())
            elif type(source) is ir.Update and var is source.old:
                raise _NotATree  # only its own `Update` may put it back
            else:
                self.trace(source, its_depth, way)

    def _literal(self, node: Node, depth: int) -> None:
        parts = [*node.children()]
        for part in parts if ir.prim_name(node) == "vector" else parts[1::2]:
            self._stored(part, depth, node)

    def _stored(self, value: Node, depth: int, store: Node, *old: Variable) -> None:
        sites = self._facts.targets.get(store, self._facts.of[store]).sites
        if sites and not any(site.readers for site in sites):
            for tail in ir.tails(value):
                if type(tail) is Const and type(tail.value) is Keyword:
                    self.edits[tail] = lambda keyword: Const(keyword.at, str(keyword.value))  # type: ignore[attr-defined]
        for tail in ir.tails(value):
            if type(tail) is not Const or tail not in self.edits:
                self.trace(tail, depth, {*old})

    def _site(self, site: Site) -> None:
        if site.escapes or site.has_other_parts or site.kind not in (kinds.LIST, kinds.OWN_DICT):
            raise _NotATree
        self._sites.add(site)
        for store, depth in site.stores.items():
            if site.kind == kinds.OWN_DICT:
                for key in keys_set_by(store):
                    self._key(key)
            name = ir.prim_name(store)
            if store in self._stores or name in _LITERALS or name == "#tally!" or is_selection(store):
                continue
            self._stores.add(store)
            if type(store) is ir.Update:
                self._stored(store.default, depth, store)
                self._stored(store.value, depth, store, store.old)
            else:
                self._stored([*store.children()][-1], depth, store)
            if name == "#group!":
                for inner in site.parts.fact.sites if site.kind == kinds.OWN_DICT else ():
                    self._site(inner)

    def _key(self, key: Node) -> None:
        kind = self._facts.of_value(key).kind
        if not kind & kinds.PLAIN_KEY & ~kinds.NIL and kind != kinds.NIL:
            raise _NotATree
        if not kinds.within(kind, kinds.PLAIN_KEY & ~kinds.DECIMAL):
            self._note(key, "#note-key", self.notes[1])
