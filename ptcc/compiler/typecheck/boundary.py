"""Where a program meets its signatures: inputs, tools and the result."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Final

from ptc_runtime.effects.upstreams import CALL, ToolRouter, dispatcher_in, is_upstream
from ptc_runtime.errors import Fault
from ptc_runtime.locks import cached_property
from ptc_runtime.signatures import types as declared
from ptc_runtime.signatures.signature import Signature
from ptc_runtime.signatures.types import canonical
from ptc_runtime.text.spelling import listing
from ptcc.compiler import ir
from ptcc.compiler.typecheck import fields, types, wording
from ptcc.compiler.typecheck.findings import CAUGHT, REACHED, Problem
from ptcc.compiler.typecheck.fitting import argument_misfits, result_misfits
from ptcc.compiler.typecheck.types import (
    ANY,
    BOOL,
    INT,
    MAP,
    NILS,
    NOTHING,
    NUM,
    OPTIONAL,
    SET,
    STR,
    TEXT,
    TIME,
    VEC,
    Type,
)

if TYPE_CHECKING:
    from ptc_runtime.effects.tools import Tool, Toolbox
    from ptcc.compiler.typecheck.calls import CallSite
    from ptcc.compiler.typecheck.checker import Checker

_ARRIVES_AS: Final = {
    "string": STR, "keyword": STR, "int": INT, "float": NUM, "bool": BOOL, "datetime": TIME | STR, "map": MAP,
    "decimal": NUM,
}  # fmt: skip


@lru_cache(maxsize=256)
def type_of(declaration: declared.Type) -> Type:
    """Of a value from outside. A tool's result is not validated, so there this takes the tool's word."""
    match declaration:
        case declared.Optional(inner):
            return types.join(type_of(inner), Type(OPTIONAL))
        case declared.ListOf(item):
            return types.collection(VEC | SET, type_of(item), has_items=True)  # taken on trust
        case declared.Record(named):
            return types.mapping({name: _field_type(field) for name, field in named}, ANY, ANY, True)
    return Type(_ARRIVES_AS[declaration.name]) if declaration.name in _ARRIVES_AS else ANY


def _field_type(declaration: declared.Type) -> Type:
    optional = isinstance(declaration, declared.Optional)
    return types.join(type_of(declaration), types.ABSENT) if optional else type_of(declaration)


class Boundary:
    def __init__(self, signature: Signature | None, tools: "Toolbox | None") -> None:
        self._signature, self._tools = signature, tools
        params = signature.params if signature else ()
        self._inputs = {canonical(name): param for name, param in params} | dict(params)

    def input(self, name: str) -> Type:
        param = self._inputs.get(name) or self._inputs.get(canonical(name))
        return ANY if param is None else type_of(param)

    def earlier(self, root: str, name: str) -> Type:
        """A definition or a result of an earlier run."""
        return ANY

    def undeclared_input(self, name: str) -> Problem | None:
        if self._signature is None or self._signature.open or canonical(name) in self._inputs:
            return None
        names = [f"data/{known}" for known, _ in self._signature.params]
        hint = f"the inputs are {listing(names)}" if names else "add it to the signature's parameters"
        misspelt = name, [known for known, _ in self._signature.params]
        return Problem("undeclared_input", f"the signature has no input `{name}`", hint, misspelt=misspelt)

    def check_result(self, checker: "Checker", result: Type, node: ir.Node, *, certain: bool = True) -> bool:
        """Whether nothing speaks against it."""
        if self._signature is None or not result.kinds:
            return True
        site, problems = (node, "result"), result_misfits(result, self._signature.result)
        faults = [problem for problem in problems if problem.reason]
        for problem in problems:
            if not (certain and problem.reason):
                checker.findings.suspect((node, problem.message), problem, node.at)
        if faults and certain:
            faults[0].others = faults[1:]
            # The result is validated after the program has ended, where no `try` can catch the fault.
            mode = REACHED if checker.certainty == CAUGHT else checker.certainty
            checker.findings.fault(site, faults[0], node.at, mode)
        else:
            checker.findings.cleared.add(site)
        return not problems

    def call_tool(self, use: "CallSite") -> Type:
        name, tools = use.args[0].constant, self._tools
        if name is None or tools is None:
            _named(name, use.args[1:])
            return ANY
        signature = self._signature_of(tools, name)
        arguments = _named(name, use.args[1:], signature)
        if signature is None:
            return ANY
        result = check_call(use, f"the tool `{name}`", arguments, signature)
        if name == CALL and (dispatcher := dispatcher_in(tools)) is not None:
            return _call_upstream(use, dispatcher, arguments) or result
        return result

    @cached_property
    def _tool_names(self) -> set[str]:
        return set(map(canonical, self._tools.tools)) if self._tools else set()

    def _signature_of(self, tools: "Toolbox", name: str) -> Signature | None:
        if canonical(name) in self._tool_names:
            return tools.find(name)[1].signature
        if is_upstream(name) and (dispatcher := dispatcher_in(tools)) is not None:
            server, _, tool = name.partition("/")
            _upstream_tool(dispatcher, server, tool)
            hint = f'write `(tool/call {{:server "{server}" :tool "{tool}" :args {{...}}}})`'
            raise Problem("unknown_tool", f"`{name}` cannot be called by that name now", hint)
        names = [known for known in tools.public if not is_upstream(known)]
        names = names or list(tools.public)
        hint = f"the tools are {listing(names)}" if names else "this run has no tools"
        raise Problem("unknown_tool", f"there is no tool `{name}`", hint, misspelt=(name, names))


def check_call(use: "CallSite", callee: str, arguments: Type, signature: Signature) -> Type:
    """The type of the result, given a map of the arguments by name. `callee` is what messages call it."""
    problems = argument_misfits(callee, arguments, signature)
    for problem in problems:
        if not problem.reason:
            use.suspect(problem.message, problem)
    if faults := [problem for problem in problems if problem.reason]:
        # A wrong choice that is spelt out in the call is a slip of the text, whatever guards it.
        spelt = [node.value for node in ir.walk(use.node) if type(node) is ir.Const]
        faults[0].is_in_text = any(fault.value is not None and fault.value in spelt for fault in faults)
        faults[0].others = faults[1:]
        raise faults[0]
    return type_of(signature.result)


def _call_upstream(use: "CallSite", dispatcher: ToolRouter, call: Type) -> Type | None:
    """None unless the call spells out a tool with a known signature."""
    server, tool, arguments = (
        fields.or_default(fields.read(call, Type(STR, name)), NOTHING) for name in ("server", "tool", "args")
    )
    if (server_name := fields.name_of(server)) is None or (tool_name := fields.name_of(tool)) is None:
        return None
    target = _upstream_tool(dispatcher, server_name, tool_name)
    if target is None or target.signature is None:
        return None
    given = Type(MAP, entries=fields.entries_of(arguments.only(MAP | NILS)))
    return check_call(use, f"the tool `{server_name}/{tool_name}`", given, target.signature)


def _upstream_tool(dispatcher: ToolRouter, server: str, tool: str) -> "Tool | None":
    try:
        return dispatcher.find(server, tool)
    except Fault as miss:
        raise Problem("unknown_tool", miss.message, miss.details.get("hint"), reason=miss.reason) from None


def _named(tool: str, args: Sequence[Type], signature: Signature | None = None) -> Type:
    """The map of arguments, from either way of writing them."""
    if len(args) == 1 and args[0].kinds & MAP:
        return args[0].only(MAP)
    if len(args) % 2 == 0 and all(key.kinds & TEXT for key in args[::2]):
        return fields.literal(args[::2], args[1::2])
    message = f"the tool `{tool}` takes named arguments, but is given {wording.describe(args[0])}"
    names = [name for name, _ in signature.params[: max(len(args), 1)]] if signature else ["name"]
    hint = f"write `(tool/{tool} {{{' '.join(f':{name} value' for name in names)}}})`"
    raise Problem("invalid_tool_args", message, hint, reason="invalid_tool_args")
