"""Calls: of a builtin, by its record or its rule, and of any other value."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Final

from ptc_runtime.budget.stack import recursive
from ptc_runtime.registry import Builtin
from ptcc.compiler import ir
from ptcc.compiler.diagnostics import Span
from ptcc.compiler.typecheck import wording
from ptcc.compiler.typecheck.findings import GUARDED, REACHED, Problem
from ptcc.compiler.typecheck.notation import Bindings, Pattern, Scheme, scheme_for
from ptcc.compiler.typecheck.types import (
    ANY,
    CALLABLE,
    FN,
    KW,
    MAP,
    NEVER,
    NILS,
    OPTIONAL,
    SET,
    STR,
    VEC,
    Closure,
    Combination,
    Type,
    collection,
    items_of,
)

if TYPE_CHECKING:
    from ptcc.compiler.typecheck.checker import Checker

ALLOWANCE: Final = 64

Rule = Callable[["CallSite"], Type]
RULES: Final[dict[str, Rule]] = {}
"""For builtins whose records cannot say enough. The kinds of the arguments are checked before."""

Meaning = Callable[["Checker", Sequence[Type], Sequence[Type], ir.Node], Type]
MEANINGS: Final[dict[str | None, Meaning]] = {}
"""For builtins that make functions: the result of calling one, from its parts and its arguments."""

_ALWAYS_CALL: Final = frozenset(
    ("update", "update-in", "apply", "pcalls", "#catch", "#finally", "#with-out-str")
)
_IN_STEP: Final = frozenset(("map", "mapv", "pmap", "mapcat"))
"""They walk several collections side by side."""
_CALL_FOR_EACH: Final = _IN_STEP | {
    "map-indexed", "filter", "filterv", "remove", "keep", "keep-indexed", "some", "every?", "not-any?",
    "not-every?", "take-while", "drop-while", "group-by", "sum-by", "avg-by", "reduce", "reduce-kv", "run!",
    "#for", "#doseq",
}  # fmt: skip
_KEEP_ITEMS: Final = frozenset(
    ("map", "mapv", "pmap", "map-indexed", "sort", "sort-by", "reverse", "vec", "set", "distinct")
)

TRANSDUCER: Final = "#transducer"
"""The maker of a `Combination` of a builtin and all its arguments but the collection."""
_TRANSDUCERS: Final = frozenset((
    "map", "map-indexed", "mapcat", "filter", "remove", "keep", "take", "drop", "take-while", "drop-while",
    "distinct", "distinct-by", "dedupe",
))  # fmt: skip

_GET: Final = ir.record_of("get")
_GET_IN: Final = ir.record_of("get-in")


def rule(names: str) -> Callable[[Rule], Rule]:
    def declare(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names.split(), function))
        return function

    return declare


class CallSite:
    """One call of a builtin. `operands` are the nodes of `args`, or none if the call is indirect."""

    __slots__ = ("args", "builtin", "checker", "node", "operands", "scheme")

    def __init__(
        self,
        checker: "Checker",
        builtin: Builtin,
        scheme: Scheme,
        args: Sequence[Type],
        node: ir.Node,
        operands: Sequence[ir.Node],
    ) -> None:
        self.checker, self.builtin, self.scheme = checker, builtin, scheme
        self.args, self.node, self.operands = args, node, operands

    def operand(self, index: int) -> ir.Node:
        return self.operands[index] if self.operands else self.node

    def suspect(self, aspect: object, problem: Problem, at: Span | None = None) -> None:
        self.checker.findings.suspect((self.node, aspect), problem, at or self.node.at)

    def clear(self, aspect: object) -> None:
        self.checker.findings.cleared.add((self.node, aspect))

    def call(self, index: int, args: Sequence[Type], mode: int = REACHED) -> Type:
        """What the function at `index` gives for these arguments, if the builtin ever calls it."""
        checker, function, param = self.checker, self.args[index], self.scheme.params[index]
        for arg in args:
            if not arg.kinds:
                return NEVER
        if function.kinds == STR and param.plain & STR:  # the name of a field
            function = Type(KW, function.constant)
        elif function.parts and param.plain & VEC and len(args) == 1:  # a path of keys
            return call_builtin(checker, _GET_IN, [args[0], function], self.operand(index))
        elif function.kinds & param.plain and param.callback:
            self.probe(index)
            return ANY
        node, outer = self.operand(index), checker.mode
        site = (node, "called") if self.operands else node
        checker.mode = max(outer, mode, self.mode_of_calls(index))
        try:
            result = apply(checker, function, args, node)
            checker.findings.cleared.add(site)
        except Problem as problem:
            result = checker.fail(site, problem, node.at)
        checker.mode = outer
        return result

    def probe(self, index: int) -> None:
        """The builtin may call the function at `index` with anything."""
        function = self.args[index]
        self.checker.invoker.probe(function, self.mode_of_calls(index) if function.kinds == FN else GUARDED)

    def mode_of_calls(self, index: int) -> int:
        """`REACHED` if the builtin is sure to call the function at `index`."""
        name = self.builtin.name
        if name in _ALWAYS_CALL:
            return REACHED
        sure = name in _CALL_FOR_EACH and index == 0 and (name != "reduce" or len(self.args) == 3)
        return REACHED if sure and self.walks_items else GUARDED

    @property
    def walks_items(self) -> bool:
        """Whether the collections that the builtin walks are sure to have items."""
        walked = self.args[1:] if self.builtin.name in _IN_STEP else self.args[-1:]
        return bool(walked) and all(arg.has_items for arg in walked)

    def by_record(self) -> Type:
        scheme = self.scheme
        if self.builtin.name in _TRANSDUCERS and scheme.result.fixed.kinds == FN:
            return Type(FN, function=Combination(TRANSDUCER, [Type(FN, function=self.builtin), *self.args]))
        bindings: Bindings = {}
        for param, arg in zip(scheme.params, self.args):
            if param.generic:
                param.bind(arg, bindings)
        if scheme.calls and scheme.result.fixed.kinds == FN:
            return Type(FN, function=Combination(None, self.args))
        for index in scheme.calls:
            self._call_by_record(index, scheme.params[index], bindings)
        return scheme.result.fill(bindings)

    def _call_by_record(self, index: int, param: Pattern, bindings: Bindings) -> None:
        assert param.callback is not None
        if param.callback.args:
            *takes, gives = param.callback.args
            gives.bind(self.call(index, [pattern.fill(bindings) for pattern in takes]), bindings)
        elif any(arg.kinds in (VEC, SET) and not items_of(arg).kinds for arg in self.args):
            self.checker.invoker.release(self.args[index])
        else:
            self.probe(index)


def call_builtin(
    checker: "Checker",
    builtin: Builtin,
    args: Sequence[Type],
    node: ir.Node,
    operands: Sequence[ir.Node] = (),
) -> Type:
    """Raises `Problem` if the call is certain to fail. So does `apply`."""
    scheme = scheme_for(builtin, len(args))
    use = CallSite(checker, builtin, scheme, args, node, operands)
    plausible = True
    for index, param in enumerate(scheme.params):
        arg = args[index]
        if arg.kinds & ~param.kinds:
            if not arg.kinds & param.kinds:
                raise wording.mismatch(use, index)
            if not arg.kinds & param.kinds & ~NILS:
                plausible = False
                use.suspect("kinds", wording.fits_only_as_nil(use, index))
            elif arg.kinds & ~param.kinds & OPTIONAL:
                use.suspect(("nil", index), wording.maybe_nil(use, index), use.operand(index).at)
        if arg.function is not None and param.callback is None and builtin.name != "#catch":
            checker.invoker.release(arg)
    if plausible:
        use.clear("kinds")
    if (special := RULES.get(builtin.name)) is not None:
        return special(use)
    plain = not (scheme.calls or scheme.result.generic or builtin.name in _TRANSDUCERS)
    result = scheme.result.fixed if plain else use.by_record()
    if builtin.name in _KEEP_ITEMS and result.items is not None and use.walks_items:
        return collection(result.kinds, result.item, has_items=True)
    return result


@recursive
def apply(
    checker: "Checker", callee: Type, args: Sequence[Type], node: ir.Node, operands: Sequence[ir.Node] = ()
) -> Type:
    invoker, kinds, function = checker.invoker, callee.kinds & CALLABLE, callee.function
    if not kinds:
        raise wording.not_callable(callee)
    invoker.allowance -= 1
    if callee.paths and len(args) == 1 and args[0].kinds in (KW, STR):  # data that is called is a map
        result = call_builtin(checker, _GET, [callee, *args], node)
    elif invoker.allowance < 0 or kinds & (kinds - 1):
        result = _call_unknown(checker, callee, args)
    elif kinds != FN:
        result = _look_up(checker, callee.only(kinds), args, node)
    elif type(function) is Closure:
        result = invoker.call(function, args)
    elif type(function) is Builtin:
        if not function.arities >> len(args) & 1:
            raise wording.builtin_arity(function, len(args))
        result = call_builtin(checker, function, args, node, operands)
    elif type(function) is Combination and function.maker in MEANINGS:
        result = MEANINGS[function.maker](checker, function.parts, args, node)
    else:
        result = _call_unknown(checker, callee, args)
    if result.function is not None:
        invoker.release(result)
    return result


def _call_unknown(checker: "Checker", callee: Type, args: Sequence[Type]) -> Type:
    checker.invoker.probe(callee, GUARDED)
    for arg in args:
        checker.invoker.release(arg)
    return ANY


def _look_up(checker: "Checker", callee: Type, args: Sequence[Type], node: ir.Node) -> Type:
    """A keyword, a string or a collection, called."""
    kinds = callee.kinds
    if kinds == STR and not (args and args[0].kinds & (MAP | NILS)):
        raise wording.not_callable(callee)
    arities = 0b10 if kinds in (SET, VEC) else 0b110
    if not arities >> len(args) & 1:
        usage = "`(:key m)` or `(:key m default)`" if kinds == KW else "`(coll key)`"
        raise wording.wrong_count(wording.describe(callee), arities, len(args), f"write it as {usage}")
    operands = [args[0], callee, *args[1:]] if kinds in (KW, STR) else [callee, *args]
    return call_builtin(checker, _GET, operands, node)
