"""Has `group-by` keep only what is ever read of the rows in its groups.

    (for [[k rows] (group-by :k xs)] (sum-by :n rows))

One field is kept in place of its row, and so is read while the row is at hand: by the second pass that
would have left the cache. A row that the program has extended need not be built, if a few fields will do.
A field's own parts are not read early: it may be an object of the caller's that fails or warns when read.
"""

from typing import Final

from ptc_runtime.budget.stack import recursive
from ptcc.compiler import ir
from ptcc.compiler.ir import Const, Local, Node, Variable, nil, prim
from ptcc.compiler.kinds import STR
from ptcc.compiler.optimize.facts import Facts
from ptcc.compiler.optimize.records import name_in
from ptcc.compiler.optimize.sites import FOREIGN, Site, cell_name
from ptcc.compiler.optimize.survey import Survey
from ptcc.compiler.optimize.tidy import tidy

_MOST_FIELDS: Final = 4


def project_groups(program: Node, survey: Survey) -> Node:
    if not survey.has_groups or survey.hides_effects:
        return program
    facts = Facts(program, exporting=survey.exporting)
    changed = [_project(step, group, facts) for step, group in facts.groups.items()]
    return tidy(program, survey) if any(changed) else program


def _project(step: ir.Prim, group: Site, facts: Facts) -> bool:
    """Returns whether that has left something for `tidy`."""
    at, row, loops = step.at, step.args[2], [reader for reader in group.readers if type(reader) is ir.Each]
    is_private = not (group.escapes or group.is_returned) and len(loops) == len(group.readers)
    if not is_private or type(row) is not Local or not all(_walks_only(group, loop, facts) for loop in loops):
        return False
    reads = [read for loop in loops for read in _fields_read(loop)]
    fields = sorted({(name, type(name).__name__): name for name in reads if name is not None}.items())
    if None in reads or not 0 < len({cell_name(name) for _, name in fields}) == len(fields) <= _MOST_FIELDS:
        return False
    is_made = FOREIGN not in facts.of_value(row).sites
    # With a default, it is not taken for a field that all rows have.
    is_tested = any(type(node) in (ir.If, ir.Or) for loop in loops for node in ir.walk(loop.body))
    values = [
        prim(at, "get", Local(at, row.var), Const(at, name), *[nil(at)] * is_tested) for _, name in fields
    ]
    if len(values) == 1:
        step.args[2] = values[0]
        for loop in loops:
            loop.body = _without_reads(loop.body, loop.items[0])
    elif is_made:
        keys = [Const(at, name) for _, name in fields]
        step.args[2] = prim(at, "hash-map", *[part for entry in zip(keys, values) for part in entry])
    return is_made


def _walks_only(group: Site, loop: ir.Each, facts: Facts) -> bool:
    source = facts.targets.get(loop)
    if source is None or not facts.are_vectors(source) or source.kind & STR:
        return False
    return not any(site.parts.fact.kind for site in source.sites - {group})


def _field_of(node: Node, row: Variable) -> str | None:
    match node:
        case ir.Prim(args=[Local(var=var), key]) if var is row and node.builtin.name == "get":
            return name_in(key)
    return None


def _fields_read(loop: ir.Each) -> list[str | None]:
    """None stands for any other use of the row."""
    fields, pending = list[str | None](), [loop.body]
    while pending:
        node = pending.pop()
        if (name := _field_of(node, loop.items[0])) is not None:
            fields.append(name)
        elif type(node) is Local and node.var is loop.items[0]:
            fields.append(None)
        else:
            pending += node.children()
    return fields


@recursive
def _without_reads(node: Node, row: Variable) -> Node:
    if _field_of(node, row) is not None:
        return Local(node.at, row)
    return node.rewrite(lambda child: _without_reads(child, row))
