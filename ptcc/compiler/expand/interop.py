"""Other ways to spell a Java-shaped call. Each becomes a name that the table of builtins has, or lacks.

(.. s trim (substring 1))   =>   (.substring (.trim s) 1)
"""

import re
from typing import Final

from ptc_runtime.registry import Constant
from ptcc.compiler.diagnostics import Refusal
from ptcc.compiler.expand.expander import Expander, Use, special
from ptcc.compiler.ir import Node, prim
from ptcc.compiler.syntax.forms import Form, List, Name, write

_CLASS: Final = re.compile(r"(?:[a-z]+\.)*[A-Z]\w*")
_CLASS_TESTS: Final = {
    name: test
    for test, names in {
        "string?": "String CharSequence",
        "char?": "Character",
        "boolean?": "Boolean",
        "number?": "Number",
        "int?": "Long Integer BigInt BigInteger",
        "float?": "Double Float Ratio",
        "decimal?": "BigDecimal",
        "keyword?": "Keyword",
        "map?": "Map IPersistentMap PersistentArrayMap PersistentHashMap",
        "sequential?": "List Sequential ISeq LazySeq IPersistentList IPersistentVector PersistentVector",
        "set?": "Set IPersistentSet PersistentHashSet",
        "coll?": "IPersistentCollection",
        "ifn?": "IFn",
        "regex?": "Pattern",
        "inst?": "Date Instant",
        "ex-message": "Exception Throwable",
        "ex-data": "ExceptionInfo",
        "some?": "Object",
    }.items()
    for name in names.split()
}


def _named(use: Use, form: Form, what: str) -> str:
    if type(form) is not Name:
        raise use.malformed(f"needs the name of a {what}", form.at)
    return form.name


@special("new", 1)
def new(expander: Expander, use: Use) -> Node:
    constructor = Name(use.args[0].at, f"{_named(use, use.args[0], 'class')}.")
    return expander.expand(List(use.at, [constructor, *use.args[1:]]))


def _member(expander: Expander, use: Use, target: Form, call: list[Form]) -> Form:
    if len(call) == 1 and type(call[0]) is List and call[0].items:
        call = call[0].items
    at, member = call[0].at, _named(use, call[0], "method")
    if type(target) is Name and _CLASS.fullmatch(target.name) and not expander.names.is_taken(target.name):
        static = Name(at, f"{target.name}/{member}")
        record = expander.names.builtin(static.name)
        return static if type(record) is Constant and len(call) == 1 else List(at, [static, *call[1:]])
    return List(at, [Name(at, f".{member}"), target, *call[1:]])


@special(".", 2)
def dot(expander: Expander, use: Use) -> Node:
    return expander.expand(_member(expander, use, use.args[0], use.args[1:]))


@special("..", 2)
def dots(expander: Expander, use: Use) -> Node:
    form = use.args[0]
    for call in use.args[1:]:
        form = _member(expander, use, form, [call])
    return expander.expand(form)


@special("memfn", 1)
def memfn(expander: Expander, use: Use) -> Node:
    return expander.expand(Name(use.args[0].at, f".{_named(use, use.args[0], 'method')}"))


def is_instance(named: Form, value: Node) -> Node:
    if (test := _CLASS_TESTS.get(write(named).rpartition(".")[2])) is None:
        hint = "use a predicate such as `string?`, `number?` or `map?`"
        raise Refusal(
            "invalid_form", f"`instance?` does not know the class `{write(named)[:60]}`", named.at, hint
        )
    return prim(named.at, "boolean", prim(named.at, test, value))


@special("instance?", 2, 2)
def instance(expander: Expander, use: Use) -> Node:
    return is_instance(use.args[0], expander.expand(use.args[1]))
