"""Loops, their two versions, and the guards of the fast one.

Every loop is a `for` over an iterator of the meter's, over a chunk that the meter gave, or over a list so
short that the loop around it can answer for it. Only the program's outermost loops take chunks.

Leaving the fast version is a `KeyError`, which is also what a missing field raises:

    for chunk in each_chunk(rows, 0):
        try:
            for row in chunk:
                if dict is not type(row):
                    leave()
                n = row["n"]
                if n_type is not type(n) and n is not None:
                    n_type = number_types[type(n)]
                ...
            continue
        except KeyError:
            chunk = set_aside(row, chunk, ...)  # the meter gives again what is not set aside
        for row in paced(chunk):
            ...                                 # the general version

An inner loop has no chunks, and both versions in its body.
"""

import ast
from typing import Final

from ptcc.compiler import ir, kinds
from ptcc.compiler.lower import prims
from ptcc.compiler.lower.emitter import OpenLoop, Value, type_names
from ptcc.compiler.lower.lowering import DISCARD, Destination, LastGuard, Lowering
from ptcc.compiler.lower.numbers import WORD
from ptcc.compiler.lower.py import Block, Py, ends_in_jump

SHORT_LIST: Final = 16
_WORTH_MISSING: Final = 128
"""Only a sequence that can afford so many misses gains from taking keys to be there."""
_SOONER: Final = 16
"""How much sooner than its fast version an inner loop gives up taking keys to be there."""
_IN_CHUNKS: Final = {"each": "each_chunk", "spin": "spin_chunks"}


def lower_loop(lowering: Lowering, node: ir.Loop, destination: Destination) -> int:
    py, names = lowering.py, []
    walked = [lowering.atom(_source(lowering, node.driver[1]), "items").expr] if node.driver else []
    for var, start in node.bindings:
        names.append(lowering.declare(var))
        lowering.into(start, Destination(names[-1]))
    turn = lowering.declare(node.driver[0]) if node.driver else lowering.local("turn")
    if node.driver and _counts_from_a_constant(node.driver[1]):
        lowering.small.add(py.name(turn))
    inner = destination._replace(breaks=not destination.returns)
    loop = OpenLoop(walked, names, breaks=inner.breaks)
    body, weight, kind = _body(lowering, loop, node.body, inner)
    if type(body[-1]) is ast.Continue:
        body.pop()
    py.at = node.at
    _emit_metered(lowering, loop, [turn], "spin", [py.const(weight), *walked], body)
    if kind == kinds.NEVER:  # the loop has no end, but its result must still have a name
        lowering.deliver(lowering.constant(None), destination)
    elif destination.breaks:
        lowering.emit(py.placed(ast.Break()))
    return kind


def lower_recur(lowering: Lowering, node: ir.Recur) -> int:
    py = lowering.py
    changed = [
        (name, value.expr)
        for name, value in zip(lowering.frame.loops[-1].variables, lowering.operands(node.args))
        if value.expr is not py.name(name)
    ]
    if changed:
        lowering.emit(py.assign([name for name, _ in changed], py.tuple([value for _, value in changed])))
    lowering.emit(py.placed(ast.Continue()))
    return kinds.NEVER


def lower_each(lowering: Lowering, node: ir.Each) -> None:
    py, source = lowering.py, lowering.atom(_source(lowering, node.source), "items")
    items = [lowering.declare(item) for item in node.items]
    lowering.rows.update(items)
    if _counts_from_a_constant(node.source):
        lowering.small.add(py.name(items[0]))
    loop = OpenLoop([source.expr], [])
    body, weight, _ = _body(lowering, loop, node.body, DISCARD)
    py.at = node.at
    if loop.after_chunk is None and not loop.has_inner and source.kind & kinds.LIST:
        # The loop or the call around it is metered.
        metered, is_list = (
            py.call("each", source.expr, py.const(weight)),
            lowering.is_kind(source, kinds.LIST),
        )
        is_short = py.compare(py.call("len", source.expr), "<=", py.const(SHORT_LIST))
        lowering.weight += weight * SHORT_LIST
        if source.kind == kinds.LIST | kinds.NIL:
            is_list = py.const(True)  # once it is known to have items
        statement = py.for_(items, py.choose(py.all_(is_list, is_short), source.expr, metered), body)
        if source.kind == kinds.LIST | kinds.NIL or not lowering.frame.loops:  # many parts have no items
            statement = py.if_(py.any_(py.not_(is_list), source.expr), [statement])
        lowering.emit(statement)
    else:
        _emit_metered(lowering, loop, items, "each", [source.expr, py.const(weight)], body)


def _emit_metered(
    lowering: Lowering, loop: OpenLoop, items: list[str], meter: str, operands: list[ast.expr], body: Block
) -> None:
    py = lowering.py
    if loop.after_chunk is None:
        return lowering.emit(py.for_(items, py.call(meter, *operands), body))
    chunk = lowering.local("chunk")

    def over(source: ast.expr, turn: Block, *at_the_end: ast.stmt) -> Block:
        after = loop.after_chunk or []
        if not loop.breaks:
            return [py.for_(items, source, turn), *after, *at_the_end]
        at_the_end = at_the_end or (py.placed(ast.Continue()),)
        return [py.for_(items, source, turn, *after, *at_the_end), *after, py.placed(ast.Break())]

    if loop.fast is None:
        block = over(py.name(chunk), body)
    else:
        misses = lowering.at_start("misses", py.const(0))
        attempt = over(py.name(chunk), loop.fast, py.assign(misses, py.const(0)), py.placed(ast.Continue()))
        left = [py.tuple([*map(py.name, items)]), py.name(chunk), py.name(misses), *loop.walked]
        on_leaving = [_increment(py, misses), py.assign(chunk, py.call("set_aside", *left))]
        if loop.complete:
            is_short = py.call("too_many", py.const(_WORTH_MISSING), *loop.walked)
            lowering.emit(py.assign(loop.complete, py.not_(is_short)))
            has_given_up = py.compare(py.type_of(py.name(chunk)), "is not", py.name("list"))
            on_leaving.append(py.if_(has_given_up, [py.assign(loop.complete, py.const(False))]))
        block = [py.try_(attempt, "KeyError", on_leaving), *over(py.call("paced", py.name(chunk)), body)]
    return lowering.emit(py.for_(chunk, py.call(_IN_CHUNKS[meter], *operands), block))


def _counts_from_a_constant(source: ir.Node) -> bool:
    """No run is long enough to count from there to an integer that is slow to multiply by."""
    if type(source) is not ir.Prim or source.builtin.name != "#span" or len(source.args) > 2:
        return False
    start = source.args[0].value if type(source.args[0]) is ir.Const else None
    return len(source.args) == 1 or (type(start) is int and abs(start) < WORD)


def _source(lowering: Lowering, node: ir.Node) -> Value:
    if type(node) is ir.Prim and node.builtin.name == "#span":  # which is no list, whatever it declares
        return Value(prims.call(lowering, node, lowering.operands(node.args)).expr, kinds.OTHER)
    return lowering.value(node)


def _body(lowering: Lowering, loop: OpenLoop, node: ir.Node, to: Destination) -> tuple[Block, int, int]:
    """Also gives the bytes that a turn may allocate, and the kind of the result."""
    loops, before = lowering.frame.loops, lowering.weight
    if loops:
        loops[-1].has_inner = True
    elif lowering.frame.is_entry:
        loop.after_chunk = []
    lowering.has_loops = True
    for name in lowering.frame.assigned:  # a later turn may see another value
        lowering.forget(name)
    loops.append(loop)
    with lowering.nested() as body:
        lowering.unchecked = 0
        kind = lowering.into(node, to)
    loops.pop()
    weight, lowering.weight = lowering.weight - before, before
    return body, weight, kind


def lower_versions(lowering: Lowering, node: ir.Versions, destination: Destination) -> int:
    loop, before = lowering.frame.loops[-1], lowering.weight
    if loop.after_chunk is None:
        kind = _attempt_in_the_turn(lowering, node, destination)
    else:
        with lowering.nested() as loop.fast:
            kind = lowering.into(node.fast, destination)
    weight, lowering.weight, lowering.unchecked = lowering.weight, before, 0
    kind |= lowering.into(node.general, destination)
    lowering.weight = max(weight, lowering.weight)
    return kind


def _attempt_in_the_turn(lowering: Lowering, node: ir.Versions, destination: Destination) -> int:
    py, fast, loops = lowering.py, node.fast, lowering.frame.loops
    with lowering.nested() as attempt:
        match fast:
            case ir.Let(bindings=[(None, ir.Guard(value=ir.Local() as item, kind=kinds.DICT))]):
                # The test of the row is the switch too.
                row, fast = lowering.value(item), fast.body
                switch = lowering.at_start("row_type", py.name("dict"))
                is_on = py.compare(py.name(switch), "is", py.type_of(row.expr))
                lowering.narrow(row, kinds.DICT)
            case _:
                is_on = py.name(switch := lowering.at_start("fast", py.const(True)))
        kind = lowering.into(fast, destination)
        if not ends_in_jump(attempt):
            attempt.append(py.placed(ast.Continue()))
    py.at, misses = node.at, lowering.at_start("misses", py.const(0))
    walked = [items for loop in loops for items in loop.walked]
    on_leaving = [
        _increment(py, misses),
        py.if_(py.call("too_many", py.name(misses), *walked), [py.assign(switch, py.const(None))]),
    ]
    if complete := loops[-1].complete:
        weighted = py.binary(py.name(misses), "*", py.const(_SOONER))
        on_leaving.append(py.assign(complete, py.not_(py.call("too_many", weighted, *walked))))
    lowering.emit(py.if_(is_on, [py.try_(attempt, "KeyError", on_leaving)]))
    return kind


def _increment(py: Py, counter: str) -> ast.stmt:
    return py.assign(counter, py.binary(py.name(counter), "+", py.const(1)))


def lower_guard(lowering: Lowering, node: ir.Guard) -> Value:
    py, value = lowering.py, lowering.value(node.value)
    admitted = value.kind & node.kind & kinds.TESTABLE
    if not kinds.within(value.kind, node.kind):
        value = lowering.narrowed(value) if type(value.expr) is ast.Name else lowering.named(value)
        py.at, names = node.at, type_names(admitted)
        if len(names) < 2 or not value.kind & (kinds.OTHER | kinds.DECIMAL):
            lowering.emit(py.if_(py.not_(lowering.is_kind(value, admitted)), [leave(lowering)]))
            if value.kind & kinds.OTHER and names:
                _note_guard(lowering, value, lowering.is_kind(value, admitted & ~kinds.NIL), py.call("leave"))
        else:
            _test_against_the_last(lowering, value, admitted, names)
        value = lowering.narrow(value, admitted) if admitted else Value(value.expr, node.kind)
    if type(value.expr) is ast.Name:
        lowering.guarded[node] = value
    return value


def _test_against_the_last(lowering: Lowering, value: Value, admitted: int, names: list[str]) -> None:
    """A column has mostly one type, so one comparison does, whichever that is."""
    py = lowering.py
    assert type(value.expr) is ast.Name
    last = lowering.at_start(f"{value.expr.id}_type", py.name(names[0]))
    types: list[ast.expr] = [*map(py.name, names)]
    table = lowering.hoist(
        ("types", *names), "_".join(names[:2]) + "_types", lambda: py.placed(ast.Dict([*types], types))
    )
    differs = py.compare(py.name(last), "is not", py.type_of(value.expr))
    if admitted & kinds.NIL:
        differs = py.all_(differs, py.compare(value.expr, "is not", py.const(None)))
    lowering.emit(py.if_(differs, [py.assign(last, py.item(table, py.type_of(value.expr)))]))
    same = py.compare(py.name(last), "is", py.type_of(value.expr))
    _note_guard(lowering, value, same, py.assigned(last, py.item(table, py.type_of(value.expr))))
    lowering.frame.known[-1].types[value.expr.id] = py.name(last)


def _note_guard(lowering: Lowering, value: Value, passes: ast.expr, otherwise: ast.expr) -> None:
    lowering.last_guard = LastGuard(lowering.block[-1], value.expr, passes, otherwise)


def lower_memo(lowering: Lowering, node: ir.Memo) -> Value:
    py, (key,), result = lowering.py, lowering.atoms([node.key]), lowering.local("t")
    table = py.name(lowering.at_start("memo", py.placed(ast.Dict([], []))))
    is_on, hits = lowering.at_start("memo_on", py.const(True)), lowering.at_start("hits", py.const(0))
    with lowering.nested() as miss:
        kind = lowering.into(node.value, Destination(result))
    py.at = node.at
    remember = lowering.builtin(ir.record_of("#remember!"))
    goes_on = py.call(remember, table, key.expr, py.name(result), py.name(hits))
    miss.append(py.if_(py.name(is_on), [py.assign(is_on, goes_on)]))
    hit = [py.assign(result, py.item(table, key.expr)), _increment(py, hits)]
    is_known = py.all_(py.name(is_on), lowering.is_kind(key, kinds.STR), py.compare(key.expr, "in", table))
    lowering.emit(py.if_(is_known, hit, miss))
    return Value(py.name(result), kind)


def leave(lowering: Lowering) -> ast.stmt:
    return lowering.py.do(lowering.py.call("leave"))
