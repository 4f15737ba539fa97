"""Vectors of known length, and the functions that pick, drop or gather items."""

from collections.abc import Sequence
from typing import Final

from ptc_runtime.run.columns import ITEMS
from ptcc.compiler.typecheck import wording
from ptcc.compiler.typecheck.calls import TRANSDUCER, CallSite, apply, rule
from ptcc.compiler.typecheck.findings import GUARDED, Problem
from ptcc.compiler.typecheck.narrowing import passing, without_nil_warnings
from ptcc.compiler.typecheck.rules.maps import add_items
from ptcc.compiler.typecheck.types import (
    ANY,
    BOOL,
    BOOLEAN,
    FAILED,
    FALSY,
    FN,
    INT,
    INTEGER,
    MAP,
    NEVER,
    NILS,
    NOTHING,
    NUM,
    OTHER,
    SEQABLE,
    SET,
    STR,
    TRUTHY,
    VEC,
    YES,
    Closure,
    Combination,
    Type,
    collection,
    inside,
    items_of,
    join,
    join_all,
    keys_and_values,
    mapping,
    of_constant,
    vector,
)

_POSITIONS: Final = {"first": 0, "key": 0, "second": 1, "val": 1, "last": -1, "peek": -1}
_MOST_ROUNDS: Final = 4
_MOST_STAGES: Final = 16


@rule("vector")
def literal(use: CallSite) -> Type:
    return vector(use.args)


@rule("first key second val last peek nth")
def pick(use: CallSite) -> Type:
    name, (whole, *others) = use.builtin.name, use.args
    parts, index = whole.only(~NILS).parts, _POSITIONS.get(name, others[0].constant if others else None)
    if name in ("key", "val", "nth") and type(index) is int and index >= 0 and _is_one_item(whole):
        return join_all([inside(whole.paths, str(index)), *others[1:]])
    if parts is None or type(index) is not int:
        return use.by_record()
    default = others[1] if len(others) > 1 else NOTHING
    index += len(parts) if index < 0 and name != "nth" else 0
    found = parts[index] if 0 <= index < len(parts) else default
    return join(found, default) if whole.kinds & NILS else found


def _is_one_item(whole: Type) -> bool:
    """Of a table or a map in the data. Its positions, unlike a table's, hold different things."""
    return bool(whole.paths) and all(path[-1] == ITEMS for path in whole.paths)


@rule("count")
def count(use: CallSite) -> Type:
    if (parts := use.args[0].parts) is not None:
        return of_constant(len(parts))
    return INTEGER if items_of(use.args[0]).kinds else of_constant(0)


@rule("empty?")
def is_empty(use: CallSite) -> Type:
    if (parts := use.args[0].parts) is not None:
        return of_constant(not parts)
    return BOOLEAN if items_of(use.args[0]).kinds else YES


@rule("seq")
def seq(use: CallSite) -> Type:
    if use.args[0].parts:
        return use.args[0]
    return use.by_record() if items_of(use.args[0]).kinds else NOTHING


@rule("range take repeat")
def counted(use: CallSite) -> Type:
    if len(use.args) == 1 + (use.builtin.name != "range") and use.args[0].constant == 0:
        return vector(())
    if use.builtin.name == "range" and all(arg.kinds == INT for arg in use.args):
        return collection(VEC, INTEGER)
    return use.by_record()


@rule("conj")
def conj(use: CallSite) -> Type:
    if len(use.args) < 2:
        return use.by_record()
    return add_items(use.args[0], join_all(use.args[1:]))


@rule("into")
def into(use: CallSite) -> Type:
    if len(use.args) < 2 or (source := _transduced(use, 1)) is None:
        return use.by_record()
    target = use.args[0]
    return join(add_items(target, items_of(source)), target.only(NILS))


@rule("sequence transduce")
def transduce(use: CallSite) -> Type:
    is_sequence = use.builtin.name == "sequence"
    if (is_sequence and len(use.args) != 2) or (source := _transduced(use, 0)) is None:
        return use.by_record()
    if is_sequence:
        return collection(VEC, items_of(source))
    use.probe(1)
    return ANY


def _transduced(use: CallSite, index: int) -> Type | None:
    """The last argument, after any transducer at `index`. None if the checker cannot follow that."""
    *xforms, source = use.args[index], use.args[-1]
    if index == len(use.args) - 1:
        return source
    stages: list[Sequence[Type]] = []
    while xforms:
        xform = xforms.pop()
        if xform.kinds != FN or type(made := xform.function) is not Combination or len(stages) > _MOST_STAGES:
            return None
        if made.maker == "comp":
            xforms += reversed(made.parts)
        elif made.maker == TRANSDUCER:
            stages.append(made.parts)
        else:
            return None
    for builtin, *args in stages:
        source = collection(VEC, items_of(source))  # which may be empty, if a later stage ends the walk
        source = apply(use.checker, builtin, [*args, source], use.operand(index))
    return source


@rule("filter filterv remove take-while")
def filtered(use: CallSite) -> Type:
    if len(use.args) < 2:
        return use.by_record()
    predicate, item = use.args[0], items_of(use.args[1])
    kinds = FALSY if use.builtin.name == "remove" else TRUTHY
    if type(predicate.function) is Closure:
        predicate.function.last_locals = None
    if (answer := use.call(0, [item])) is FAILED:
        return collection(VEC, item)
    return collection(VEC, passing(use.checker, predicate, item, kinds) if answer.kinds & kinds else NEVER)


@rule("keep keep-indexed")
def keep(use: CallSite) -> Type:
    result = use.by_record()
    return collection(VEC, result.item.only(~NILS)) if len(use.args) == 2 else result


@rule("some")
def some(use: CallSite) -> Type:
    return join(use.by_record().only(TRUTHY), NOTHING)


@rule("mapcat")
def mapcat(use: CallSite) -> Type:
    if len(use.args) != 2:
        return use.by_record()
    result = use.call(0, [items_of(use.args[1])])
    return collection(VEC, join(items_of(result), result.only(~SEQABLE)))


@rule("#for")
def comprehension(use: CallSite) -> Type:
    part = use.call(0, [items_of(use.args[1])])
    return collection(VEC, items_of(part), has_items=use.walks_items and part.has_items)


@rule("group-by")
def group_by(use: CallSite) -> Type:
    item = items_of(use.args[1])
    key = use.call(0, [item])
    # A test may have put the nils in one group.
    return mapping({}, key, collection(VEC, item if key.kinds & ~BOOL else without_nil_warnings(item)))


@rule("flatten")
def flatten(use: CallSite) -> Type:
    leaves, level = NEVER, use.args[0]
    if level.kinds & ~(VEC | SET | NILS):
        return use.by_record()
    while (level := level.item).kinds & VEC and level.items is not None:
        leaves = join(leaves, level.only(~VEC))
    return collection(VEC, ANY if level.kinds & VEC else join(leaves, level))


@rule("join")
def join_text(use: CallSite) -> Type:
    if len(use.args) == 2 and not use.args[0].kinds & ~(VEC | SET | NILS) and use.args[1].kinds == STR:
        usage = "`(str/join separator coll)`"
        hint = wording.threading_hint(use, usage) or f"the separator comes first; write it as {usage}"
        message = f"`join`: expected a string as the separator, got {wording.describe(use.args[0])}"
        if use.args[0].kinds & ~NILS:
            use.suspect("order", Problem("type_mismatch", message, hint))
    return use.by_record()


@rule("min-by max-by")
def extreme(use: CallSite) -> Type:
    if len(use.args) != 2:
        return use.by_record()
    # Anything but a collection or nil is itself the only candidate.
    source, collections = use.args[1], VEC | SET | MAP | NILS
    item = ANY if source is ANY else join(items_of(source.only(collections)), source.only(~collections))
    use.call(0, [item])
    return join(item, NOTHING)


@rule("sum avg sum-by avg-by")
def total(use: CallSite) -> Type:
    item = items_of(use.args[-1])
    value = use.call(0, [item]) if len(use.args) == 2 else item
    site = use.operand(0), "summed"
    if value.kinds and not value.kinds & (NUM | NILS):
        message = f"`{use.builtin.name}`: expected a number for each item, got {wording.describe(value)}"
        hint = (
            wording.conversion_hint(NUM, value)
            or "name a field that holds numbers, as in `(sum-by :amount rows)`"
        )
        problem = Problem("type_mismatch", message, hint, reason="type_error")
        mode = use.checker.certainty if use.walks_items else max(use.checker.mode, GUARDED)
        use.checker.findings.fault(site, problem, use.node.at, mode)
    else:
        use.checker.findings.cleared.add(site)
    return use.scheme.result.fixed


@rule("reduce")
def reduce(use: CallSite) -> Type:
    source, item = use.args[-1], items_of(use.args[-1])
    if len(use.args) == 3:
        return _fold(use, use.args[1], [item])
    if (parts := source.parts) is not None and len(parts) == 1:
        use.checker.invoker.release(use.args[0])
        return item
    result = _fold(use, item, [item])
    return result if parts else join(result, _without_arguments(use))


def _without_arguments(use: CallSite) -> Type:
    """What `reduce` gives for no items. Most functions then fail, and are meant for other collections."""
    try:
        return apply(use.checker, use.args[0], [], use.operand(0))
    except Problem:
        return NEVER if items_of(use.args[1]).kinds else FAILED


@rule("reduce-kv")
def reduce_kv(use: CallSite) -> Type:
    source = use.args[2]
    key, value = keys_and_values(source)
    if source.kinds & VEC:
        key, value = join(key, INTEGER), join(value, source.item)
    return _fold(use, use.args[1], [key, value])


def _fold(use: CallSite, state: Type, others: list[Type]) -> Type:
    for _ in range(_MOST_ROUNDS):
        if (step := use.call(0, [state, *others])) is FAILED:
            return step
        if (wider := ANY if step.kinds & OTHER else join(state, step)) is state:  # OTHER may be `reduced`
            return state
        state = wider
    use.call(0, [ANY, *others])
    return ANY
