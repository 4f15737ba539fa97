"""Has `group-by` keep one field of each row, where that is all that is ever read of its groups' rows.

    (for [[k rows] (group-by :k xs)] (sum-by :n rows))

The field is then read while the row is at hand. By the second pass the row would have left the cache.
"""

from ptc_runtime.budget.stack import recursive
from ptcc.compiler import ir
from ptcc.compiler.ir import Const, Local, Node, Variable, nil, prim
from ptcc.compiler.kinds import STR
from ptcc.compiler.optimize.facts import Facts
from ptcc.compiler.optimize.sites import UNKNOWN, Site


def project_groups(facts: Facts) -> None:
    for step, group in facts.groups.items():
        loops = [reader for reader in group.readers if type(reader) is ir.Each]
        if group.escapes or group.is_returned or len(loops) < len(group.readers) or len(group.stores) > 1:
            continue
        if facts.of_value(step.args[2]) != UNKNOWN or not all(
            _walks_only(group, loop, facts) for loop in loops
        ):
            continue
        fields = {name for loop in loops for name in _fields_read(loop)}
        if len(fields) != 1 or (field := fields.pop()) is None:
            continue
        is_tested = any(type(node) in (ir.If, ir.Or) for loop in loops for node in ir.walk(loop.body))
        at = step.at  # with a default, it is not taken for a field that all rows have
        step.args[2] = prim(at, "get", step.args[2], Const(at, field[1]), *[nil(at)] * is_tested)
        for loop in loops:
            loop.body = _without_reads(loop.body, loop.items[0])


def _walks_only(group: Site, loop: ir.Each, facts: Facts) -> bool:
    source = facts.targets[loop]
    others = source.sites - {group}
    return (
        facts.are_vectors(source)
        and not source.kind & STR
        and not any(site.parts.fact.kind for site in others)
    )


def _field_of(node: Node, row: Variable) -> Const | None:
    match node:
        case ir.Prim(args=[Local(var=var), Const(value=str()) as key]) if (
            var is row and node.builtin.name == "get"
        ):
            return key
    return None


def _fields_read(loop: ir.Each) -> set[tuple[type, str] | None]:
    """Each with the type of its key. None stands for any other use of the row."""
    fields, pending = set[tuple[type, str] | None](), [loop.body]
    while pending:
        node = pending.pop()
        if (key := _field_of(node, loop.items[0])) is not None:
            fields.add((type(key.value), key.value))
        elif type(node) is Local and node.var is loop.items[0]:
            fields.add(None)
        else:
            pending += node.children()
    return fields


@recursive
def _without_reads(node: Node, row: Variable) -> Node:
    return (
        Local(node.at, row)
        if _field_of(node, row)
        else node.rewrite(lambda child: _without_reads(child, row))
    )
