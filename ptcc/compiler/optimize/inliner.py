"""The optimiser's main walk. It builds a new tree from the top down, inlining functions as it goes.

    (defn net [o] (* (:price o) (:qty o)))          (def net (fn [o] ...))
    (net row)                                  =>   (* (get row :price) (get row :qty))

A function's body is left alone until it is known where it will run: in place of a call, or as a
function still. That matters because code is *closed* when it can run only in this run. Closed code
reads an input or a definition from a local, and knows where a stream or a `reduced` can come from.
A function that may be stored and called by a later run can assume neither.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Final

from ptc_runtime import values
from ptc_runtime.budget.stack import recursive
from ptc_runtime.registry import REGISTRY, Builtin
from ptcc.compiler import ir
from ptcc.compiler.diagnostics import Span
from ptcc.compiler.ir import Binding, Const, Local, Node, Variable, prim
from ptcc.compiler.optimize import extremes, idioms, loops, reductions, stages, updates  # noqa: F401 (rules)
from ptcc.compiler.optimize.collectors import DRAINING
from ptcc.compiler.optimize.functions import constant_function, known_function, lookup_in, shared
from ptcc.compiler.optimize.rewriter import Delayed, Env, Known
from ptcc.compiler.optimize.survey import (
    ALL_HAZARDS,
    CUSTOM_ORDERS,
    STREAM,
    Survey,
    called_operands,
    declared_result,
    hazards_made,
    is_pure,
)

_SMALL_FUNCTION: Final = 80
_LARGEST_TWIN: Final = 400
_DEEPEST_INLINING: Final = 12
_SPARE_FUEL: Final = 2000
_LONGEST_COPIED_TEXT: Final = 200
_DEEPEST_LOOP: Final = 6
_MOST_SEARCHED: Final = 500
_ORDERS: Final = frozenset({"<", "<=", ">", ">="})
_TABLES: Final = frozenset({"hash-map", "hash-set", "set", "frequencies", "group-by", "#grouped", "zipmap"})


def inline(program: Node, survey: Survey) -> Node:
    return _Inliner(survey).program(program)


class _Inliner:
    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self.order_shows = survey.order_shows(in_function=False)
        self.drained: set[Node] = set()
        self._closed = True
        self._loop_depth = 0
        self._hazards = self._all_hazards = ALL_HAZARDS if survey.meets_earlier_code else survey.hazards
        """The first is for the expression at hand, and the second for all closed code."""
        self._hazards_in: dict[Variable, int] = {}
        self._tables: set[Variable] = set()
        """Variables of the new tree that certainly hold maps or sets, and so are pure as functions."""
        self._settled: dict[str, Node | Delayed] = {}
        """Definitions that have been set, and are never set again."""
        self._inputs: dict[str, tuple[Variable, Node]] = {}
        self._fuel = _SPARE_FUEL + 2 * survey.size
        self._inlining = 0

    def program(self, root: Node) -> Node:
        body = self._let(_flattened(root), Env(), top=True)
        return ir.let([*self._inputs.values()], body)

    @recursive
    def visit(self, node: Node, scope: Env) -> Node:
        if type(node) is Local:
            return self._value(scope.meaning(node.var), node.at)
        if type(node) is Const or type(node) is ir.Ref:
            return _moved(node, node.at)
        at = node.at
        match node:
            case ir.Prim():
                return self._prim(node, scope)
            case ir.Call():
                return self._call(node, scope)
            case ir.Let():
                return self._let(node, scope)
            case ir.If():
                return self._if(node, scope)
            case ir.And() | ir.Or():
                return type(node)(at, [self.visit(arg, scope) for arg in node.args])
            case ir.Recur():
                return updates.recur(self, node, scope)
            case ir.Fn():
                return self._function(node, scope, escapes=True)
            case ir.Loop():
                return self._loop(node, scope)
            case ir.LetFn():
                group = self._bind_group(node, scope)
                return self._make_group(group, self.visit(node.body, scope))
            case ir.Def():
                return ir.Def(at, self.visit(node.value, scope), node.name)
        assert type(node) is ir.Global
        if (settled := self._meaning(node, scope)) is not None:
            return self._value(settled, at)
        return ir.Global(at, node.name, node.fallback and self.visit(node.fallback, scope))

    def _meaning(self, node: Node, scope: Env) -> Node | Delayed | None:
        if type(node) is Local:
            return scope.meaning(node.var)
        return self._settled.get(node.name) if type(node) is ir.Global and self._closed else None

    def _value(self, meaning: Node | Delayed | None, at: Span) -> Node:
        if type(meaning) is Delayed:
            meaning.needed = meaning.var.escapes = True
            return Local(at, meaning.var)
        assert isinstance(meaning, Node)
        return _moved(meaning, at)

    def _prim(self, node: ir.Prim, scope: Env) -> Node:
        name = node.builtin.name
        if name == "#input" and self._closed and type(key := node.args[0]) is Const:
            if (typed := f"#input:{self.survey.validated.get(key.value)}") in REGISTRY:
                node = prim(node.at, typed, key)
            var, _ = self._inputs.setdefault(key.value, (Variable(key.value), node))
            return Local(node.at, var)
        if name in loops.RULES and self._calls_a_new_table(node, scope):
            table, *others = node.args
            call = ir.Prim(node.at, [Local(table.at, var := Variable("table")), *others], node.builtin)
            return self._let(ir.Let(node.at, [(var, table)], call), scope)
        for rules in (idioms.RULES, updates.RULES, loops.RULES):
            if name in rules and (rules is not loops.RULES or self._loop_depth < _DEEPEST_LOOP):
                outer, self._hazards = self._hazards, self.hazards_of(node, scope)
                rewritten = rules[name](self, node, scope)
                self._hazards = outer
                if rewritten is not None:
                    return rewritten
        if self._hazards and DRAINING.get(name) == len(node.args) and not self.order_shows:
            self.drained.add(node.args[-1])
        # A builtin is done with a function when it returns, unless its result holds on to it.
        keeps = bool(self._hazards & STREAM) or "fn" in declared_result(node) or name in CUSTOM_ORDERS
        args = [
            self._function(arg, scope, escapes=keeps or index not in called_operands(node))
            if type(arg) is ir.Fn
            else self.visit(arg, scope)
            for index, arg in enumerate(node.args)
        ]
        return self._simplified(ir.Prim(node.at, args, node.builtin))

    def _calls_a_new_table(self, node: ir.Prim, scope: Env) -> bool:
        """As `(filter (set ids) xs)` does. A rule can apply it once it has a name."""
        is_table = 0 in called_operands(node) and ir.prim_name(node.args[0]) in _TABLES
        return is_table and known_function(self, node.args[0], scope) is None

    def applied(self, node: ir.Prim) -> Node:
        if node.builtin.name not in loops.RULES or self._inlining >= _DEEPEST_INLINING:
            return self._simplified(node)
        params = [Variable("x") for _ in node.args]  # a rule takes a node of the old tree
        body = ir.Prim(node.at, [Local(node.at, param) for param in params], node.builtin)
        return self._inline(ir.Fn(node.at, "fn", params, None, body, ""), Env(), node.args, None, node.at)

    def _simplified(self, node: ir.Prim) -> Node:
        name = node.builtin.name
        if name == "identity":
            return node.args[0]
        if name in _ORDERS and len(node.args) == 3:
            bindings: list[Binding] = []
            a, b, c = shared(node.args, bindings)
            return ir.let(
                bindings, ir.And(node.at, [prim(node.at, name, a(), b()), prim(node.at, name, b(), c())])
            )
        if name == "get-in" and (path := updates.literal_path(node.args[1])):
            # What has no keys has none of the next, so the default is needed only at the end.
            default = node.args[2:]
            if all(type(atom) in (Const, Local) for atom in default):
                for key in path:
                    node = prim(node.at, "get", node if key is not path[0] else node.args[0], key)
                node.args += default
        return updates.as_update(self, node)

    def _call(self, node: ir.Call, scope: Env) -> Node:
        function, *args = node.args
        if type(function) is ir.Fn:
            return self._inline(function, scope, args, scope, node.at)
        if type(named := self._meaning(function, scope)) is Delayed and self._may_inline(named):
            return self._inline(named.fn, named.scope, args, scope, node.at)
        if (known := known_function(self, function, scope)) is not None:
            return known.apply([self.visit(arg, scope) for arg in args], node.at)
        return ir.Call(node.at, [self.visit(arg, scope) for arg in node.args])

    def _if(self, node: ir.If, scope: Env) -> Node:
        test = self.visit(node.test, scope)
        if type(test) is Const:
            return self.visit(node.then if values.truthy(test.value) else node.otherwise, scope)
        return ir.If(node.at, test, self.visit(node.then, scope), self.visit(node.otherwise, scope))

    def _let(self, node: ir.Let, scope: Env, *, top: bool = False) -> Node:
        pending: list[Binding | list[Delayed]] = []
        for var, value in node.bindings:
            if var is not None:
                self._bind(var, value, scope, scope, pending)
            elif top and type(value) is ir.Def and self._settles(value.name):
                var = Variable(value.name)
                self._bind(var, value.value, scope, scope, pending, self.survey.uses[value.name])
                pending.append((None, ir.Def(value.at, self._value(scope[var], value.at), value.name)))
                self._settled[value.name] = scope[var]
            elif type(effect := self.visit(value, scope)) not in (Const, Local):
                pending.append((None, effect))
        return self._wrap(pending, self.visit(node.body, scope))

    def _settles(self, name: str) -> bool:
        """A function from an earlier run could define any name again."""
        return self.survey.definitions[name] == 1 and not self.survey.meets_earlier_code

    def _bind(
        self,
        var: Variable,
        value: Node,
        source: Env,
        target: Env,
        pending: list[Binding | list[Delayed]],
        uses: int | None = None,
    ) -> None:
        """Give `var`, in `target`, the meaning of `value`, a node of the old tree that is in `source`."""
        if type(value) is ir.Fn:
            uses = self.survey.uses[var] if uses is None else uses
            named = target[var] = Delayed(value, source, Variable(var.name, escapes=False), uses)
            named.settled = len(self._settled)
            pending.append([named])
        elif type(value) is ir.LetFn and type(value.body) is Local:
            pending.append(self._bind_group(value, source))
            target[var] = source.meaning(value.body.var)  # type: ignore[assignment]
        elif type(alias := self._meaning(value, source)) is Delayed:
            target[var] = alias
        else:
            for renamed, new in self._bind_value(var, self.visit(value, source), target):
                pending.append((renamed, new))
                if self._hazards and renamed:
                    self._hazards_in[renamed] = self.hazards_of(value, source)

    def _bind_value(self, var: Variable, value: Node, scope: Env) -> list[Binding]:
        """The same for a node of the new tree."""
        is_long = (
            type(value) is Const and isinstance(value.value, str) and len(value.value) > _LONGEST_COPIED_TEXT
        )
        if type(value) in (Local, Const, ir.Ref) and not is_long:
            scope[var] = value
            return []
        scope[var] = Local(value.at, renamed := Variable(var.name))
        if _is_table(value):
            self._tables.add(renamed)
        return [(renamed, value)]

    def _bind_group(self, node: ir.LetFn, scope: Env) -> list[Delayed]:
        names = {*node.binds()}
        recurs = any(
            type(use) is Local and use.var in names for _, fn in node.bindings for use in ir.walk(fn)
        )
        group = [
            Delayed(fn, scope, Variable(var.name, escapes=False), self.survey.uses[var], recurs)
            for var, fn in node.bindings
        ]
        for named in group:
            named.settled = len(self._settled)
        scope.update(zip(node.binds(), group))
        return group

    def _wrap(self, pending: list[Binding | list[Delayed]], body: Node) -> Node:
        """Backwards, since making one function can show that an earlier one is needed."""
        bindings: list[Binding] = []
        for entry in reversed(pending):
            if not isinstance(entry, list):
                bindings.append(entry)
            elif any(named.needed or named.twin for named in entry):
                body, bindings = self._make_group(entry, ir.let(bindings[::-1], body)), []
        return ir.let(bindings[::-1], body)

    def _make_group(self, group: list[Delayed], body: Node) -> Node:
        made: dict[Variable, ir.Fn] = {}
        while named := next((each for each in group if each.twin and each.twin not in made), None):
            # It is made where it was bound, so it must not see what was defined after that.
            settled, self._settled = self._settled, dict(islice(self._settled.items(), named.settled))
            hazards, self._hazards = self._hazards, self._all_hazards if self._closed else ALL_HAZARDS
            made[named.twin or named.var] = self._function(named.fn, named.scope, escapes=False)
            self._settled, self._hazards = settled, hazards
        if any(named.needed for named in group) or not made:
            made |= {named.var: self._function(named.fn, named.scope, escapes=True) for named in group}
        return ir.LetFn(body.at, [*made.items()], body)

    def _callable(self, named: Delayed) -> Variable:
        if (
            self._closed
            and self.survey.functions_escape
            and (named.twin or self._has_fuel(named, _LARGEST_TWIN))
        ):
            var = named.twin = named.twin or Variable(named.var.name, escapes=False)
        else:
            var, named.needed = named.var, True
        if not self.survey.is_pure and self._is_pure_function(named):
            self.survey.pure_functions.add(var)
        return var

    @contextmanager
    def looping(self) -> Iterator[None]:
        self._loop_depth += 1
        self.survey.has_loops = True
        yield
        self._loop_depth -= 1

    def _loop(self, node: ir.Loop, scope: Env) -> Node:
        bindings = [(Variable(var.name), self.visit(start, scope)) for var, start in node.bindings]
        scope.update((old, Local(node.at, new)) for old, (new, _) in zip(node.binds(), bindings))
        self.survey.has_recur = True
        with self.looping():
            return ir.Loop(node.at, bindings, self.visit(node.body, scope))

    def _function(self, fn: ir.Fn, outer: Env, *, escapes: bool) -> ir.Fn:
        saved = self._closed, self.order_shows, self._loop_depth, self._hazards
        if escapes:
            self._closed &= not self.survey.functions_escape
            self._hazards = self._all_hazards if self._closed else ALL_HAZARDS
        self.order_shows, self._loop_depth = self.survey.order_shows(in_function=True), 0
        scope = Env(outer)
        params = [Variable(param.name) for param in fn.binds()]
        scope.update((old, Local(fn.at, new)) for old, new in zip(fn.binds(), params))
        body, is_open = self.visit(fn.body, scope), not self._closed
        self._closed, self.order_shows, self._loop_depth, self._hazards = saved
        rest = params.pop() if fn.rest else None
        return ir.Fn(fn.at, fn.name, params, rest, body, fn.written, is_open)

    def _may_inline(self, named: Delayed) -> bool:
        if named.recursive or self._inlining >= _DEEPEST_INLINING:
            return False
        return self._has_fuel(named, self._fuel if named.uses == 1 else _SMALL_FUNCTION)

    def _has_fuel(self, named: Delayed, most: int) -> bool:
        """For one more copy of a function, and takes it. Fuel keeps the new tree in proportion to the old."""
        most = min(self._fuel, most)
        size = sum(1 for _ in zip(range(most + 1), ir.walk(named.fn)))
        self._fuel -= size if size <= most else size * (named.uses == 1)
        return size <= most

    def _inline(self, fn: ir.Fn, outer: Env, args: list[Node], source: Env | None, at: Span) -> Node:
        """`args` are nodes of the old tree, in `source`; or without that, of the new tree."""
        scope, pending = Env(outer), list[Binding | list[Delayed]]()
        if not fn.arities >> len(args) & 1:
            message = f"`{fn.name}` takes {values.describe_arities(fn.arities)}, but was given {len(args)}"
            fault = prim(at, "#fault", Const(at, "arity_error"), Const(at, message), Const(at, None))
            return ir.let([(None, arg if source is None else self.visit(arg, source)) for arg in args], fault)
        if fn.rest is not None:
            more = args[len(fn.params) :]
            args = [*args[: len(fn.params)], prim(at, "vector", *more) if more else Const(at, None)]
        for param, arg in zip(fn.binds(), args):
            if source is None:
                pending += self._bind_value(param, arg, scope)
            else:
                self._bind(param, arg, source, scope, pending)
        self._inlining += 1
        body = self.visit(fn.body, scope)
        self._inlining -= 1
        return self._wrap(pending, body)

    def literal_function(self, fn: ir.Fn, scope: Env) -> Known:
        return Known(
            lambda args, at: self._inline(fn, scope, args, None, at), lambda: self.is_pure(fn, scope)
        )

    def named_function(self, node: Local | ir.Global, scope: Env) -> Known | None:
        meaning = self._meaning(node, scope)
        if type(meaning) is Local and meaning.var in self._tables:
            return lookup_in(lambda: _moved(meaning, node.at))
        if type(meaning) is not Delayed:
            return constant_function(self, _moved(meaning, node.at)) if isinstance(meaning, Node) else None

        def apply(args: list[Node], at: Span) -> Node:
            if self._may_inline(meaning):
                return self._inline(meaning.fn, meaning.scope, args, None, at)
            return ir.Call(at, [Local(at, self._callable(meaning)), *args])

        return Known(apply, lambda: self._is_pure_function(meaning))

    def is_pure(self, node: Node, scope: Env) -> bool:
        def is_pure_name(name: Node) -> bool:
            assert isinstance(name, Local | ir.Global)
            known = self.named_function(name, scope)
            return known is not None and known.is_pure()

        return is_pure(node, is_pure_name)

    @recursive
    def hazards_of(self, node: Node, scope: Env) -> int:
        found, possible = 0, self._hazards
        for count, part in enumerate(ir.walk(node) if possible else ()):
            if type(part) is ir.Prim:
                found |= hazards_made(part.builtin, part)
            elif type(part) is ir.Ref and isinstance(part.record, Builtin):
                found |= hazards_made(part.record, part)
            elif type(part) is Local or type(part) is ir.Global:
                found |= self._hazards_named(part, scope)
            if count > _MOST_SEARCHED or found & possible == possible:
                return possible
        return found & possible

    def _hazards_named(self, name: Node, scope: Env) -> int:
        meaning = self._meaning(name, scope)
        if type(meaning) is Local:
            return self._hazards_in.get(meaning.var, ALL_HAZARDS)
        if type(meaning) is ir.Ref:
            return self.hazards_of(meaning, scope)
        if type(meaning) is not Delayed:  # a variable with no meaning yet is bound inside what is searched
            return ALL_HAZARDS if type(name) is ir.Global and meaning is None else 0
        if meaning.recursive or not self._closed:
            return ALL_HAZARDS
        if meaning.hazards is None:
            outer, self._hazards, meaning.hazards = self._hazards, self._all_hazards, ALL_HAZARDS
            meaning.hazards, self._hazards = self.hazards_of(meaning.fn, meaning.scope), outer
        return meaning.hazards

    @recursive
    def _is_pure_function(self, named: Delayed) -> bool:
        if named.pure is None:
            # Only its calls to itself are taken on trust. Those of a group would need a fixed point.
            named.pure = False
            named.pure = is_pure(
                named.fn,
                lambda name: (
                    self._meaning(name, named.scope) is named
                    or self.is_pure(ir.Call(name.at, [name]), named.scope)
                ),
            )
        return named.pure


def _is_table(whole: Node) -> bool:
    value = ir.unwrapped(whole)
    if type(value) is Local and value.var.mutable:
        return _stays_a_table(value.var, whole)
    if type(value) is ir.Prim and value.builtin.name == "into" and value.args:
        value = value.args[0]
    return ir.prim_name(value) in _TABLES


def _stays_a_table(var: Variable, loop: Node) -> bool:
    """Whether an accumulator starts as a map or a set, and `loop` only ever changes it."""
    for node in ir.walk(loop):
        if type(node) is ir.Let and any(own is var and not _is_table(start) for own, start in node.bindings):
            return False
        if type(node) is ir.Assign and node.var is var:
            value = node.value
            while updates.is_change(value):
                value = ir.operand(value)
            if type(value) is not Local or value.var is not var:
                return False
    return any(var in node.binds() for node in ir.walk(loop))


def _moved(atom: Node, at: Span) -> Node:
    if type(atom) is Local:
        return Local(at, atom.var)
    if type(atom) is Const:
        return Const(at, atom.value)
    assert type(atom) is ir.Ref
    return ir.Ref(atom.at, atom.record)


def _flattened(root: Node) -> ir.Let:
    """The program as one `Let`, so that a `def` inside a `do` is seen to be at the top."""
    bindings: list[Binding] = []
    while type(root) is ir.Let:
        pending = root.bindings[::-1]
        while pending:
            var, value = pending.pop()
            if var is None and type(value) is ir.Let:
                pending += [(None, value.body), *value.bindings[::-1]]
            else:
                bindings.append((var, value))
        root = root.body
    return ir.Let(root.at, bindings, root)
