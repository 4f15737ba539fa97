"""`def` and its kin, and the namespace forms."""

from ptc_runtime import values
from ptc_runtime.errors import did_you_mean
from ptc_runtime.registry import CORE, REGISTRY, full_namespace, split_name
from ptcc import ir
from ptcc.diagnostics import Refusal
from ptcc.expand.bindings import function
from ptcc.expand.expander import Expander, Use, special
from ptcc.expand.patterns import plain_name
from ptcc.ir import Const, Node
from ptcc.syntax.forms import Collection, Form, List, Literal, Map, Name, Vector, head_of, keyword_of, write

_JSON_LIBRARIES = ("cheshire.core", "clojure.data.json")


def _is_docstring(form: Form) -> bool:
    return type(form) is Literal and type(form.value) is str


@special("def", 2, 3)
def def_(expander: Expander, use: Use) -> Node:
    if len(use.args) == 3 and not _is_docstring(use.args[1]):
        raise use.malformed("has too many parts", code="invalid_arity")
    return ir.Def(use.at, expander.expand(use.args[-1]), plain_name(use.args[0]))


@special("defonce", 2, 3)
def defonce(expander: Expander, use: Use) -> Node:
    name = plain_name(use.args[0])
    return ir.let([(None, ir.Global(use.at, name, def_(expander, use)))], Const(use.at, values.Var(name)))


@special("defn defn-", 2)
def defn(expander: Expander, use: Use) -> Node:
    name, parts = plain_name(use.args[0]), use.args[1:]
    while parts and (_is_docstring(parts[0]) or type(parts[0]) is Map):
        parts = parts[1:]
    if not parts or type(parts[0]) is not Vector or expander.names.definitions[name] > 1:
        return ir.Def(use.at, function(expander, use, name, parts), name)
    # Nothing in this program sets the name again, so the function's calls to itself can be direct.
    with expander.scope():
        itself = expander.names.bind(name)
        made = function(expander, use, name, parts)
    if itself in expander.names.used and type(made) is ir.Fn:
        made = ir.LetFn(use.at, [(itself, made)], ir.Local(use.at, itself))
    return ir.Def(use.at, made, name)


@special("declare import")
def nothing_to_do(expander: Expander, use: Use) -> Node:
    return Const(use.at, None)


@special("var", 1, 1)
def var(expander: Expander, use: Use) -> Node:
    if type(use.args[0]) is not Name:
        raise use.malformed("needs a name")
    return expander.expand(use.args[0])


@special("ns", 1)
def ns(expander: Expander, use: Use) -> Node:
    for clause in use.args[1:]:
        if type(clause) is List and clause.items:
            kind = keyword_of(clause.items[0])
            if kind == "require":
                for spec in clause.items[1:]:
                    _require(expander, spec)
            elif kind not in ("import", "gen-class", "refer-clojure"):
                raise use.malformed("takes only `:require` and `:import` clauses", clause.at)
    return Const(use.at, None)


@special("require")
def require(expander: Expander, use: Use) -> Node:
    for spec in use.args:
        _require(expander, spec.items[-1] if type(spec) is List and head_of(spec) == "quote" else spec)
    return Const(use.at, None)


def _require(expander: Expander, spec: Form) -> None:
    name, *options = spec.items if isinstance(spec, Collection) and spec.items else [spec]
    namespace = "json" if write(name) in _JSON_LIBRARIES else full_namespace(write(name))
    known = {CORE} | {space for record in REGISTRY if (space := split_name(record)[0]) and space.islower()}
    if namespace not in known:
        hint = did_you_mean(namespace, known) or f"these are built in: {', '.join(sorted(known))}"
        raise Refusal("invalid_form", f"there is no namespace `{namespace[:60]}`", name.at, hint)
    for option, value in zip(map(keyword_of, options[::2]), options[1::2]):
        if option == "as":
            expander.names.aliases[plain_name(value)] = namespace
        elif option == "refer" and isinstance(value, Collection):
            for referred in value.items:
                if (record := expander.names.builtin(f"{namespace}/{plain_name(referred)}")) is None:
                    raise Refusal("unbound_var", f"`{namespace}` has no `{write(referred)}`", referred.at)
                expander.names.referred[write(referred)] = record
        elif option == "refer":
            prefix = f"{namespace}/"
            found = {
                name.removeprefix(prefix): REGISTRY[name] for name in REGISTRY if name.startswith(prefix)
            }
            expander.names.referred.update(found)
