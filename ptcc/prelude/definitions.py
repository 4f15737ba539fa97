"""A prelude's definitions as IR, and how they depend on one another."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ptcc.compiler import ir
from ptcc.compiler.diagnostics import Diagnostic, Refusal, error
from ptcc.compiler.expand.bindings import function
from ptcc.compiler.expand.expander import Use
from ptcc.compiler.ir import Const, Node, Variable
from ptcc.prelude.declarations import Declaration, Namespace
from ptcc.prelude.linking import LinkedNames, Linker


@dataclass(slots=True, eq=False)
class Definition:
    declared: Declaration
    var: Variable
    """What other code reads it from. Code of a prelude is found lexically, so no program can replace it."""
    node: Node
    reach: set["Definition"] = field(default_factory=set)
    """Those that it uses, directly or through others. It is among them only if it is recursive."""

    @property
    def is_function(self) -> bool:
        return type(self.node) is ir.Fn or ir.prim_name(self.node) == "#arities"

    @property
    def closure(self) -> set["Definition"]:
        return self.reach | {self}


def expand_definitions(namespaces: list[Namespace]) -> tuple[list[Definition], list[Diagnostic]]:
    """In the order of the source."""
    variables = {each.name: {name: Variable(name) for name in each.declarations} for each in namespaces}
    exports = {
        each.name: {
            name: var for name, var in variables[each.name].items() if not each.declarations[name].private
        }
        for each in namespaces
    }
    definitions, found = [], []
    for namespace in namespaces:
        linker = Linker(LinkedNames([], (), exports))
        linker.expand(namespace.header)
        for name, var in variables[namespace.name].items():
            linker.names.bind(name, var)
        for name, declared in namespace.declarations.items():
            definitions.append(
                Definition(declared, variables[namespace.name][name], _expand(linker, declared))
            )
        found += linker.diagnostics
    _trace_uses(definitions)
    return definitions, found + [fault for each in definitions for fault in _faults(each)]


def in_order(definitions: Iterable[Definition]) -> list[Definition]:
    """Each comes after those that it uses, unless they use it too, since those reach less than it does."""
    return sorted(
        definitions, key=lambda each: (len(each.reach) + (each not in each.reach), each.declared.at)
    )


def _expand(linker: Linker, declared: Declaration) -> Node:
    if declared.value is not None:
        return linker.expand(declared.value)
    try:
        return function(linker, Use("defn", declared.at, declared.parts, None), declared.ref, declared.parts)
    except Refusal as refusal:
        linker.diagnostics.append(refusal.diagnostic)
        return Const(declared.at, None)


def _trace_uses(definitions: list[Definition]) -> None:
    by_var = {each.var: each for each in definitions}
    uses = {
        each: {
            by_var[node.var] for node in ir.walk(each.node) if type(node) is ir.Local and node.var in by_var
        }
        for each in definitions
    }
    traced: set[Definition] = set()
    for each in definitions:
        pending = list(uses[each])
        while pending:
            if (used := pending.pop()) in traced:
                each.reach |= used.closure
            elif used not in each.reach:
                each.reach.add(used)
                pending += uses[used]
        traced.add(each)


def _faults(definition: Definition) -> Iterator[Diagnostic]:
    """What is wrong in a prelude even where no call may come."""
    ref = definition.declared.ref
    if definition in definition.reach and not definition.is_function:
        message, hint = f"the constant `{ref}` depends on itself", "make it a function with `defn`"
        yield error("compile_error", message, definition.declared.at, hint)
    for node in ir.walk(definition.node):
        match node:
            case ir.Def():
                message, hint = f"`{ref}` cannot define `{node.name}`: a prelude keeps no state", "use `let`"
                yield error("compile_error", message, node.at, hint)
            case ir.Prim(args=[Const(value=code), Const(value=message), Const(value=hint)]):
                if node.builtin.name == "#fault":
                    yield error(code, message, node.at, hint)
