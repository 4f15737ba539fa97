"""What the builtins that build, take apart or call do to the values that `Orders` follows."""

from typing import Any

from ptc_runtime.values import Keyword
from ptc_runtime.values.change import is_respelling
from ptcc.compiler import ir
from ptcc.compiler.expand.differences.flow import ANY_KEY, Application, Cell, Container
from ptcc.compiler.expand.differences.order import (
    DIFFERENT,
    IGNORE_ORDER,
    NIL,
    Added,
    Fact,
    Kind,
    Orders,
    first_argument,
    rule,
)


@rule("vector")
def _vector(flow: Orders, call: Application) -> None:
    flow.add(call.result, Fact(Kind.VECTOR))
    flow.make_container(call, list(enumerate(call.args)))


@rule("list")
def _list(flow: Orders, call: Application) -> None:
    kind = {0: Kind.EMPTY, 1: Kind.SINGLE}.get(len(call.args), Kind.LIST)
    flow.add(call.result, Fact(kind, "list_order"))
    flow.make_container(call, list(enumerate(call.args)))


@rule("hash-map")
def _map(flow: Orders, call: Application) -> None:
    flow.add(call.result, Fact(Kind.MAP))
    flow.make_container(call, [*zip(map(flow.key_of, call.args[::2]), call.args[1::2])])


@rule("array-map")
def _array_map(flow: Orders, call: Application) -> None:
    keys = [*map(flow.key_of, call.args[::2])]
    flow.make_container(call, [*zip(keys, call.args[1::2])])
    if {*map(type, keys)} not in ({Keyword}, {str}, {int}) or keys != sorted(keys):
        flow.add(call.result, Fact(Kind.ORDERED_MAP, "map_order", call.site))


@rule("#sequential not-empty identity #arities")
def _same(flow: Orders, call: Application) -> None:
    for arg in call.args:
        flow.link(arg, call.result)


@rule("or")
def _or(flow: Orders, call: Application) -> None:
    for arg in call.args:
        flow.link(arg, call.result, None if arg is call.args[-1] else NIL)


def _add_to(flow: Orders, call: Application, *, just_one: bool) -> None:
    def grow(value: Any) -> None:
        kind = value.kind if type(value) is Fact else None
        if type(value) is Container:
            value.is_filled = True
        if kind is Kind.ENDLESS:
            flow.conforming.add(call.site)
        if kind in (Kind.NIL, Kind.EMPTY) and just_one:
            value = Fact(Kind.SINGLE, value.code)
        elif kind in (Kind.NIL, Kind.EMPTY, Kind.SINGLE, Kind.LIST):
            value = Fact(Kind.REORDERED if kind is Kind.LIST else Kind.MIRRORED, value.code, call.site)
        flow.add(call.result, value)

    flow.watch(call.args[0], grow)


@rule("conj")
def _conj(flow: Orders, call: Application) -> None:
    if len(call.args) < 2:
        return _same(flow, call)
    _add_to(flow, call, just_one=len(call.args) == 2)
    return flow.call_unknown(Application(call.site, call.args[1:], Cell()))


@rule("into")
def _into(flow: Orders, call: Application) -> None:
    if len(call.args) < 2:
        return _same(flow, call)
    _add_to(flow, call, just_one=False)

    def fill(target: Fact, source: Fact) -> Fact | None:
        if target.kind is Kind.MAP:
            return Fact(Kind.ORDERED_MAP, "map_order", call.site) if source.kind is Kind.RANKED else None
        is_different = source.kind in DIFFERENT or source.kind is Kind.ORDERED_MAP
        return source._replace(kind=Kind.REORDERED) if is_different and target.site is None else None

    def pour(target: Fact) -> None:
        flow.facts(call.args[-1], lambda source: fill(target, source), call.result)

    flow.facts(call.args[0], pour, call.result)
    return flow.containers(call.args[-1], lambda source: flow.observe(source.contents))


@rule("peek pop")
def _top(flow: Orders, call: Application) -> None:
    def check(fact: Fact) -> Fact | None:
        # Clojure refuses any other sequence than a list, so there the end is what was meant.
        if fact == Fact(Kind.LIST, "list_order"):
            flow.found[fact.code, call.site] = None
        elif fact.kind is Kind.REORDERED:
            flow.depends_on(fact)
        return fact if call.name == "pop" else None

    flow.facts(call.args[0], check, call.result)
    if call.name == "pop":
        flow.make_container(call, [(ANY_KEY, flow.field(call.args[0]))])
    else:
        flow.link(flow.field(call.args[0]), call.result)


@rule("get nth get-in")
def _get(flow: Orders, call: Application) -> None:
    source, key, *default = call.args
    for step in flow.path_of(key) if call.name == "get-in" else [flow.key_of(key)]:
        flow.watch(source, flow.depends_on)
        source = flow.field(source, step)
    _same(flow, Application(call.site, [source, *default], call.result))


@rule("first second last")
def _item(flow: Orders, call: Application) -> None:
    flow.follow_order(call.name, call)
    flow.link(flow.field(call.args[0], {"first": 0, "second": 1}.get(call.name, ANY_KEY)), call.result)


@rule("vec seq rest next nthnext reverse take drop filter filterv remove")
def _select(flow: Orders, call: Application) -> None:
    *others, source = call.args[:1] if call.name == "nthnext" else call.args
    flow.follow_order(call.name, call)
    flow.call_unknown(Application(call.site, others, Cell()))
    flow.make_container(call, [(ANY_KEY, flow.field(source))])


@rule("map mapv keep #for")
def _transform(flow: Orders, call: Application) -> None:
    function, *sources = call.args
    flow.follow_order(call.name, call)
    flow.call(function, Application(call.site, [*map(flow.field, sources)], made := Cell()))
    if not sources:  # a transducer
        flow.observe(function)
    elif call.name == "#for":
        flow.watch(made, flow.depends_on)
        made = flow.field(made)
    flow.make_container(call, [(ANY_KEY, made)])


@rule("partition partition-all partition-by split-at split-with")
def _split(flow: Orders, call: Application) -> None:
    flow.follow_order(call.name, call)
    flow.call_unknown(call)
    flow.add(part := Cell(), Fact(Kind.LIST))
    flow.make_container(call, [(ANY_KEY, part)])


@rule("#catch #finally")
def _try(flow: Orders, call: Application) -> None:
    flow.call(call.args[0], Application(call.site, [], call.result))
    for handler in call.args[2::2]:
        flow.call(handler, Application(call.site, [Cell()], call.result))


@rule("assoc")
def _assoc(flow: Orders, call: Application) -> None:
    flow.link(call.args[0], call.result, NIL)
    entries = [*zip(map(flow.key_of, call.args[1::2]), call.args[2::2])]

    def fill(container: Container) -> None:
        container.is_filled = True
        for key, value in entries:
            flow.store(container, key, value)

    flow.containers(call.args[0], fill)
    _note_keys(flow, [key for key, _ in entries], call.result)
    flow.make_container(call, entries)  # the map may be one that no literal made


def _note_keys(flow: Orders, keys: list[Any], target: Cell) -> None:
    for key in keys:
        if isinstance(key, str):
            flow.add(target, Added(key, type(key) is Keyword))


@rule("merge")
def _merge(flow: Orders, call: Application) -> None:
    def fill(container: Container) -> None:
        container.is_filled = True

    for arg in call.args:
        flow.link(arg, call.result, NIL)
        flow.containers(arg, fill)
    for arg in call.args[1:]:
        flow.containers(arg, lambda other: _note_keys(flow, [*other.fields], call.result))


@rule("dissoc")
def _dissoc(flow: Orders, call: Application) -> None:
    removed = [*map(flow.key_of, call.args[1:])]

    def check(value: Any) -> None:
        if type(value) is Added:
            added = Keyword(value.key) if value.is_keyword else str(value.key)
            if any(is_respelling(added, key) for key in removed):
                flow.found["same_key", call.site] = None
        else:
            flow.add(call.result, value)

    flow.watch(call.args[0], check)


@rule("update update-in")
def _update(flow: Orders, call: Application) -> None:
    target, key, function, *extra = call.args
    first, *deeper = flow.path_of(key) if call.name == "update-in" else [flow.key_of(key)]
    old, new = flow.field(target, first), Cell()
    flow.link(target, call.result, NIL)
    flow.containers(target, lambda container: flow.store(container, first, new))
    flow.make_container(call, [(first, new)])
    for step in deeper:
        flow.link(old, new, NIL)
        level, old, new = Application(call.site, [], new), flow.field(old, step), Cell()
        flow.make_container(level, [(step, new)])
    flow.containers(target, lambda container: flow.updated.append((container, old)))
    flow.call(function, Application(call.site, [old, *extra], new))


@rule("fnil partial")
def _wrap(flow: Orders, made: Application) -> None:
    function, *given = made.args
    entered: set[ir.Node] = set()

    def wrapper(call: Application) -> None:
        if call.site in entered:  # a wrapper can come to wrap itself
            return
        entered.add(call.site)
        args = [*given, *call.args] if made.name == "partial" else call.args
        if made.name == "fnil" and args:
            _or(flow, Application(call.site, [args[0], given[0]], first := Cell()))
            args = [first, *args[1:]]
        flow.call(function, Application(call.site, args, call.result))

    flow.add(made.result, wrapper)


@rule("reduce")
def _reduce(flow: Orders, call: Application) -> None:
    function, *start, source = call.args
    _same(flow, Application(call.site, start, call.result))
    flow.call(function, Application(call.site, [call.result, flow.field(source)], call.result))
    _walk(flow, call, source)


@rule("apply")
def _apply(flow: Orders, call: Application) -> None:
    function, *args, spread = call.args
    if first_argument(call) not in IGNORE_ORDER:
        flow.observe(flow.field(spread))  # only one number of arguments is tried below
    flow.call(function, Application(call.site, [*args, flow.field(spread), flow.field(spread)], call.result))
    _walk(flow, call, spread)


def _walk(flow: Orders, call: Application, source: Cell) -> None:
    """The function of `reduce` or `apply` meets the items in turn."""
    if first_argument(call) not in IGNORE_ORDER:
        flow.follow_order("#doseq", Application(call.site, [source], Cell()))
