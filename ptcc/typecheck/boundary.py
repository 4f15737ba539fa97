"""Where a program meets its signatures: inputs, tools and the result."""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Final

from ptc_runtime.signatures import types as declared
from ptc_runtime.signatures.types import Signature, canonical
from ptcc import ir
from ptcc.typecheck import fields, types, wording
from ptcc.typecheck.findings import CAUGHT, REACHED, Problem
from ptcc.typecheck.types import (
    ANY,
    BOOL,
    FLOAT,
    INT,
    KW,
    MAP,
    NILS,
    NUM,
    OPTIONAL,
    SET,
    STR,
    TEXT,
    TIME,
    UNSET,
    VEC,
    Entries,
    Type,
)

if TYPE_CHECKING:
    from ptc_runtime.tools import Toolbox
    from ptcc.typecheck.calls import Use
    from ptcc.typecheck.checker import Checker

_ARRIVES_AS: Final = {
    "string": STR, "keyword": STR, "int": INT, "float": NUM, "bool": BOOL, "datetime": TIME | STR, "map": MAP
}  # fmt: skip
_LEAVES_AS_TEXT: Final = TEXT | types.FN | types.REGEX | types.OTHER
_FITS: Final = {
    "string": _LEAVES_AS_TEXT, "keyword": _LEAVES_AS_TEXT, "int": INT, "float": NUM, "bool": BOOL,
    "datetime": TIME | _LEAVES_AS_TEXT, "map": MAP, "any": types.ALL | OPTIONAL,
}  # fmt: skip
_COERCED: Final = {"string": TIME, "int": TEXT | FLOAT, "float": TEXT, "bool": TEXT}
"""What else a tool's argument may be."""
_MOST_MISFITS: Final = 10


@lru_cache(maxsize=256)
def type_of(declaration: declared.Type) -> Type:
    """Of a value from outside. A tool's result is not validated, so there this takes the tool's word."""
    match declaration:
        case declared.Optional(inner):
            return types.join(type_of(inner), Type(OPTIONAL))
        case declared.ListOf(item):
            return types.collection(VEC | SET, type_of(item))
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

    def undeclared_input(self, name: str) -> Problem | None:
        if self._signature is None or self._signature.open or canonical(name) in self._inputs:
            return None
        names = [f"data/{known}" for known, _ in self._signature.params]
        hint = f"the inputs are {wording.listing(names)}" if names else "add it to the signature's parameters"
        misspelt = name, [known for known, _ in self._signature.params]
        return Problem("undeclared_input", f"the signature has no input `{name}`", hint, misspelt=misspelt)

    def check_result(self, checker: "Checker", result: Type, node: ir.Node, *, certain: bool = True) -> None:
        if self._signature is None or not result.kinds:
            return
        wanted, site = self._signature.result, (node, "result")
        problems = list(_Fitting("the result", None).check(result, wanted, ""))[:_MOST_MISFITS]
        faults = [problem for problem in problems if problem.reason]
        for problem in problems:
            if not (certain and problem.reason):
                checker.findings.suspect((node, problem.message), problem, node.at)
        if faults and certain:
            faults[0].others = faults[1:]
            # The result is validated after the program has ended, where no `try` can catch the fault.
            mode = REACHED if checker.mode == CAUGHT else checker.mode
            checker.findings.fault(site, faults[0], node.at, mode)
        else:
            checker.findings.cleared.add(site)

    def call_tool(self, use: "Use") -> Type:
        name, signature = use.args[0].constant, None
        if name is not None and self._tools is not None:
            signature = self._signature_of(self._tools, name)
        arguments = _named(name, use.args[1:])
        if signature is None:
            return ANY
        wanted = declared.Record(signature.params, closed=not signature.open)
        problems = list(_Fitting(f"the tool `{name}`", signature).check(arguments, wanted, ""))[
            :_MOST_MISFITS
        ]
        for problem in problems:
            if not problem.reason:
                use.suspect(problem.message, problem)
        if faults := [problem for problem in problems if problem.reason]:
            faults[0].others = faults[1:]
            raise faults[0]
        return type_of(signature.result)

    @cached_property
    def _tool_names(self) -> set[str]:
        return set(map(canonical, self._tools.tools)) if self._tools else set()

    def _signature_of(self, tools: "Toolbox", name: str) -> Signature | None:
        if canonical(name) in self._tool_names:
            return tools.find(name)[1].signature
        hint = f"the tools are {wording.listing(tools.tools)}" if tools.tools else "this run has no tools"
        raise Problem("unknown_tool", f"there is no tool `{name}`", hint, misspelt=(name, tools.tools))


def _named(tool: str, args: Sequence[Type]) -> Type:
    """The map of arguments, from either way of writing them."""
    if len(args) == 1 and args[0].kinds & MAP:
        return args[0].only(MAP)
    if len(args) % 2 == 0 and all(key.kinds & TEXT for key in args[::2]):
        return fields.literal(args[::2], args[1::2])
    message = f"the tool `{tool}` takes named arguments, but is given {wording.describe(args[0])}"
    raise Problem(
        "invalid_tool_args", message, f"write `(tool/{tool} {{:name value}})`", reason="invalid_tool_args"
    )


class _Fitting:
    """Holds a type to a declaration. A problem has a reason if validation is certain to fail."""

    def __init__(self, subject: str, tool: Signature | None) -> None:
        self._subject, self._tool = subject, tool

    def check(self, given: Type, wanted: declared.Type, path: str) -> Iterator[Problem]:
        if not given.kinds:
            return
        inner = wanted.inner if isinstance(wanted, declared.Optional) else wanted
        fits = self._kinds(inner) | (0 if inner is wanted else NILS)
        if not given.kinds & fits or not self._spells(given, inner):
            yield self._mismatch(given, wanted, path, _FITS.get(str(inner)[1:], 0))
            return
        if given.kinds & OPTIONAL and not fits & OPTIONAL:
            message = f"{self._place(path)} must be `{_brief(wanted)}`, but may be nil"
            yield Problem("possibly_nil", message, "give it a default with `or`, or test it with `when`")
        if isinstance(inner, declared.ListOf) and not given.kinds & fits & ~(VEC | SET):
            parts = given.parts
            for index, part in [("", given.item)] if parts is None else enumerate(parts):
                yield from self.check(part, inner.item, f"{path}[{index}]")
        elif isinstance(inner, declared.Record) and given.kinds & fits == MAP and given.entries is not None:
            yield from self._check_fields(given.entries, inner, path)

    def _kinds(self, wanted: declared.Type) -> int:
        if isinstance(wanted, declared.Scalar):
            return _FITS[wanted.name] | (_COERCED.get(wanted.name, 0) if self._tool else 0)
        return MAP if isinstance(wanted, declared.Record) else VEC | SET

    @staticmethod
    def _spells(given: Type, wanted: declared.Type) -> bool:
        """False for a constant that no coercion makes a number or a boolean."""
        value = given.constant
        if wanted == declared.BOOL and isinstance(value, str):
            return value in ("true", "false")
        if wanted in (declared.INT, declared.FLOAT) and isinstance(value, str):
            try:
                float(value)
            except ValueError:
                return False
        return wanted != declared.INT or type(value) is not float or value.is_integer()

    def _check_fields(self, entries: Entries, wanted: declared.Record, path: str) -> Iterator[Problem]:
        spellings: dict[str, list[str]] = {}
        for name in entries.fields:
            spellings.setdefault(canonical(name), []).append(name)
        names = [name for name, _ in wanted.fields]
        known = set(map(canonical, names))
        if len(known) < len(names):  # then the spelling decides which field a value is for
            return
        extra = [
            name
            for name, field in entries.fields.items()
            if canonical(name) not in known and not field.kinds & UNSET
        ]
        if wanted.closed:
            yield from (self._unknown(name, names, wanted, path) for name in extra)
        for name, field in wanted.fields:
            found = [entries.fields[spelt] for spelt in spellings.get(canonical(name), ())]
            required = not isinstance(field, declared.Optional)
            if not found and required and not entries.rest.kinds:
                yield self._missing(name, wanted, path)
            elif len(found) == 1 and (required or not found[0].kinds & UNSET):
                if found[0].kinds & UNSET and entries.rest.kinds and not entries.declared:
                    continue  # the other spelling may be among the rest
                yield from self.check(found[0].only(~UNSET), field, f"{path}.{name}" if path else name)

    def _place(self, path: str) -> str:
        if self._tool:
            return f"the argument `{path}` of {self._subject}"
        return f"`{path}` in {self._subject}" if path else self._subject

    def _hint(self, wanted: declared.Type, path: str) -> str:
        if self._tool and not path:
            return f"its parameters are `({_brief(wanted).strip('{}!')})`"
        return f"the signature asks for `{_brief(wanted)}`"

    def _mismatch(self, given: Type, wanted: declared.Type, path: str, kinds: int) -> Problem:
        message = f"{self._place(path)} must be `{_brief(wanted)}`, but is {wording.describe(given)}"
        other = "pass a value of the declared type" if self._tool else "change the value or the signature"
        hint = wording.conversion_hint(kinds & ~KW, given) or other
        code = "wrong_argument" if self._tool else "wrong_result"
        return Problem(code, message, hint, reason="validation_error")

    def _missing(self, name: str, wanted: declared.Record, path: str) -> Problem:
        owner = self._place(path) if path else self._subject
        what = "needs the argument" if self._tool and not path else "lacks the field"
        code = "missing_argument" if self._tool else "wrong_result"
        return Problem(code, f"{owner} {what} `{name}`", self._hint(wanted, path), reason="validation_error")

    def _unknown(self, name: str, names: list[str], wanted: declared.Record, path: str) -> Problem:
        owner = self._place(path) if path else self._subject
        what = "has no parameter" if self._tool and not path else "cannot have the field"
        code = "unknown_argument" if self._tool else "wrong_result"
        hint = self._hint(wanted, path)
        return Problem(
            code, f"{owner} {what} `{name}`", hint, reason="validation_error", misspelt=(name, names)
        )


def _brief(declaration: declared.Type) -> str:
    text = str(declaration)
    return text if len(text) <= 200 else f"{text[:200]}..."
