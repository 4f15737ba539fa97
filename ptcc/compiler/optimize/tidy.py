"""Clears away what inlining leaves behind: collections made only to be taken apart, and unused lookups.

    (let [p [a (f b)]  n (get row :n)]        (let [x (f b)]
      (if (nth p 1) n 0))                =>     (if x (get row :n) 0))

On the way down, reads of a literal or an extended row become its parts, and a row's field is read where
it is used. On the way up, a binding that cannot fail is dropped if nothing uses it, or moved into the only
branch that does.
"""

from collections import defaultdict
from typing import Final

from ptc_runtime.budget.stack import recursive
from ptcc.compiler import ir
from ptcc.compiler.ir import Binding, Const, Local, Node, Variable, prim
from ptcc.compiler.optimize import records
from ptcc.compiler.optimize.conditions import as_condition
from ptcc.compiler.optimize.functions import copy_atom, shared
from ptcc.compiler.optimize.survey import Survey

_KEY_OPERANDS: Final = {
    **dict.fromkeys(
        ["get", "contains?", "assoc", "conj", "#assoc!", "#conj!", "#add!", "#tally!", "#group!"], 1
    ),
    "#first?": 2,
}
"""A vector literal there may become a key with no vector in between."""
_COPY_THE_KEY: Final = frozenset({"#add!", "#tally!", "#group!"})
_LONGEST_CHAIN: Final = 8


def tidy(program: Node, survey: Survey) -> Node:
    return (
        program if survey.hides_effects else _Tidier(survey).visit(program)
    )  # it moves reads, or drops them


def _unwrapped(node: Node) -> tuple[list[Binding], Node]:
    """The plain bindings around a node, and the node."""
    bindings: list[Binding] = []
    while type(node) is ir.Let and not any(var.mutable for var in node.binds()):
        bindings += node.bindings
        node = node.body
    return bindings, node


def _chain(node: Node, name: str, count: int) -> tuple[list[ir.Prim], Node]:
    """Calls with a constant name as their key, each on the next, from the outermost; and what is inside."""
    calls: list[ir.Prim] = []
    while type(node) is ir.Prim and node.builtin.name == name and len(node.args) == count:
        if records.name_in(node.args[1]) is None or len(calls) == _LONGEST_CHAIN:
            break
        calls.append(node)
        node = node.args[0]
    return calls, node


class _Tidier:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._function: ir.Fn | None = None
        self._aliases: dict[Variable, Node] = {}
        self._records: dict[Variable, ir.Prim] = {}
        self._rows: set[Variable] = set()
        self._fields: dict[Variable, tuple[Node, int]] = {}
        """Each with the depth of loops at which it is bound."""
        self._extended: dict[Variable, Node] = {}
        """Rows with more fields, as `assoc` makes them."""
        self._clock = self._depth = 0
        self._uses: defaultdict[Variable, dict[Node, int]] = defaultdict(dict)
        """When the walk met each use."""
        self._branches: dict[Node, tuple[range, range]] = {}
        """When the walk was in each branch of an `If`."""

    @recursive
    def visit(self, node: Node) -> Node:
        if type(node) is Const:
            return node
        if type(node) is Local:
            return self._use(self._resolved(node))
        if type(node) is ir.Prim:
            return self._call(node)
        if type(node) is ir.Let:
            return self._let(node)
        if type(node) is ir.If:
            return self._if(node)
        if type(node) is ir.Each:
            self._rows.update(node.items)
            node.source = self.visit(node.source)
            self._depth += 1
            node.body = self.visit(node.body)
            self._depth -= 1
            return node
        if type(node) is ir.Update:
            node.key = self._literal(node.key, "vector")
        elif type(node) is ir.Loop:
            node.bindings = [(var, self._literal(start)) for var, start in node.bindings]
        self._depth += (repeats := type(node) is ir.Loop or type(node) is ir.Fn)
        outer, self._function = self._function, node if type(node) is ir.Fn else self._function
        node.rewrite(self.visit)
        self._depth, self._function = self._depth - repeats, outer
        return node

    def _resolved(self, node: Node) -> Node:
        return self._aliases.get(node.var, node) if type(node) is Local else node

    def _literal(self, node: Node, only: str | None = None, *, is_kept: bool = True) -> Node:
        """A copy of the literal that a variable names, where a later pass gains from seeing it."""
        named = self._resolved(node)
        literal = self._records.get(named.var) if type(named) is Local else None
        if (
            literal is None
            or only not in (None, literal.builtin.name)
            or (is_kept and _reads_a_mutable(literal))
        ):
            return node
        return ir.clone(literal)

    def _use(self, atom: Node) -> Node:
        """Or of a field, which is as good as an atom."""
        if type(atom) is Local and (field := self._fields.get(atom.var)) and field[1] == self._depth:
            return self._counted(ir.clone(field[0]))
        return self._counted(copy_atom(atom) if type(atom) in (Local, Const) else ir.clone(atom))

    def _counted(self, node: Node) -> Node:
        for use in (node,) if type(node) is Local else ir.walk(node):
            if type(use) is Local:
                self._uses[use.var][use] = self._clock
        return node

    def _if(self, node: ir.If) -> Node:
        node.test = as_condition(self.visit(node.test))
        node.then, in_then = self._timed(node.then)
        node.otherwise, in_otherwise = self._timed(node.otherwise)
        self._branches[node] = in_then, in_otherwise
        return node

    def _timed(self, node: Node) -> tuple[Node, range]:
        self._clock = start = self._clock + 1
        node = self.visit(node)
        self._clock += 1
        return node, range(start, self._clock)

    def _call(self, node: ir.Prim) -> Node:
        name = node.builtin.name
        if (name in records.READS or name == "#sequential") and (part := self._read(node)) is not None:
            return part
        if 0 < (index := _KEY_OPERANDS.get(name, 0)) < len(node.args):
            node.args[index] = self._literal(node.args[index], "vector", is_kept=name not in _COPY_THE_KEY)
        return node.rewrite(self.visit)

    def _read(self, node: ir.Prim) -> Node | None:
        if records.is_record(_unwrapped(target := node.args[0])[1]):
            node.args[0] = Local(target.at, var := Variable("whole"))
            return self._let(ir.Let(node.at, [(var, target)], node))
        if type(target := self._resolved(target)) is not Local:
            return None
        if (record := self._records.get(target.var)) is not None:
            if node.builtin.name == "#sequential" and record.builtin.name == "vector":
                return self._use(target)
            index = records.part_read(record, node)
            return None if index is None else self._use(records.parts_of(record)[index])
        is_field = node.builtin.name == "get" and all(type(arg) is Const for arg in node.args[1:])
        return (
            self._read_extended(node, self._extended[target.var])
            if is_field and target.var in self._extended
            else None
        )

    def _read_extended(self, read: ir.Prim, extended: Node) -> Node | None:
        calls, row = _chain(extended, "assoc", 3)
        if (wanted := records.name_in(read.args[1])) is None:
            return None
        for call in calls:
            name = records.name_in(call.args[1]) or ""
            if name.replace("-", "_") == wanted.replace("-", "_"):
                is_alike = name == wanted and ("-" not in name or type(name) is type(wanted))
                return self._use(call.args[2]) if is_alike else None
        read.args[0] = self._use(row)
        return read

    def _let(self, node: ir.Let) -> Node:
        outer, body = _unwrapped(node)
        if body is node:
            outer, body = node.bindings, node.body
        pending, bindings = outer[::-1], list[Binding]()
        while pending:
            var, value = pending.pop()
            if var is None or var.mutable:
                bindings.append((var, self.visit(self._literal(value) if var else value)))
                continue
            inner, tail = _unwrapped(value)
            if var not in self._extended and (
                self._name_parts(tail, inner) or self._name_additions(var, tail, inner)
            ):
                if inner:
                    pending += [(var, tail), *inner[::-1]]
                    continue
                value = tail
            if type(value := self.visit(value)) is Local:
                self._aliases[var] = value
                del self._uses[value.var][value]
            else:
                self._remember(var, value)
                bindings.append((var, value))
        return self._pruned(bindings, self.visit(body))

    @staticmethod
    def _name_parts(node: Node, bindings: list[Binding]) -> bool:
        if not records.is_record(node):
            return False
        node.args = [part() for part in shared(node.args, bindings)]
        return True

    def _name_additions(self, var: Variable, node: Node, bindings: list[Binding]) -> bool:
        """With its values named and the row tested, an `assoc` cannot fail."""
        calls, row = _chain(node, "assoc", 3)
        row = self._resolved(row)
        if (
            not calls
            or self._survey.may_show_keys(self._function)
            or type(row) is not Local
            or row.var not in self._rows
        ):
            return False
        for call in reversed(calls):
            call.args[2] = shared([call.args[2]], bindings)[0]()
            if call is calls[-1]:
                bindings.append((None, prim(call.at, "#expect-map", copy_atom(row))))
        self._extended[var] = node
        return True

    def _remember(self, var: Variable, value: Node) -> None:
        if type(value) is ir.Prim and (records.is_empty_literal(value) or records.is_record(value)):
            if all(self._is_total(part) for part in value.args):
                self._records[var] = value
        elif self._is_field(value):
            self._fields[var] = value, self._depth

    def _is_field(self, node: Node) -> bool:
        reads, row = _chain(node, "get", 2)
        return bool(reads) and type(row) is Local and row.var in self._rows

    def _is_total(self, node: Node) -> bool:
        """Whether it has no effect and cannot fail."""
        if type(node) is not ir.Prim:
            return type(node) is Const or type(node) is Local
        if node.builtin.name == "get" and type(node.args[1]) is not Const:  # making a key can fail
            return False
        is_plain = node.builtin.name == "get" or records.is_record(node) or records.is_empty_literal(node)
        return is_plain and all(type(arg) in (Const, Local) or self._is_field(arg) for arg in node.args)

    def _pruned(self, bindings: list[Binding], body: Node) -> Node:
        kept: list[Binding] = []
        # A lookup that moved past a change to its collection would keep that from being made in place.
        can_move = type(body) is ir.If
        for var, value in reversed(bindings):
            if var is None and self._is_total(value):
                self._retime(value, None)
                continue
            if var is None or var.mutable or not (var in self._extended or self._is_total(value)):
                can_move = False
            elif not self._uses[var]:
                self._retime(value, None)
                continue
            elif can_move and not _reads_a_mutable(value) and self._move_into_branch(var, value, body):
                continue
            kept.append((var, value))
        return ir.let(kept[::-1], body)

    def _move_into_branch(self, var: Variable, value: Node, choice: Node) -> bool:
        for name, times in zip(("then", "otherwise"), self._branches[choice]):
            if all(time in times for time in self._uses[var].values()):
                branch = getattr(choice, name)
                setattr(choice, name, ir.Let(branch.at, [(var, value)], branch))
                self._retime(value, times.start)
                return True
        return False

    def _retime(self, value: Node, time: int | None) -> None:
        """For the variables in a binding that has moved, or with None, gone."""
        for use in ir.walk(value):
            if type(use) is Local:
                del self._uses[use.var][use]
                if time is not None:
                    self._uses[use.var][use] = time


def _reads_a_mutable(node: Node) -> bool:
    return any(type(part) is Local and part.var.mutable for part in ir.walk(node))
