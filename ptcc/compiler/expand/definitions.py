"""`def` and its kin, and the namespace forms."""

from ptc_runtime import values
from ptc_runtime.errors import did_you_mean
from ptc_runtime.registry import CORE, REGISTRY, Builtin, Constant, full_namespace, split_name
from ptcc.compiler import ir
from ptcc.compiler.diagnostics import Refusal
from ptcc.compiler.expand.bindings import function
from ptcc.compiler.expand.expander import Expander, Use, special
from ptcc.compiler.expand.names import constructors_of
from ptcc.compiler.expand.patterns import plain_name
from ptcc.compiler.ir import Const, Node, prim
from ptcc.compiler.syntax.forms import (
    Collection,
    Form,
    List,
    Literal,
    Map,
    Name,
    Vector,
    head_of,
    keyword_of,
    write,
)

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


@special("defmulti", 2)
def defmulti(expander: Expander, use: Use) -> Node:
    name, parts = plain_name(use.args[0]), use.args[1:]
    while len(parts) > 1 and (_is_docstring(parts[0]) or type(parts[0]) is Map):
        parts = parts[1:]
    dispatch, *options = parts
    if options and (len(options) != 2 or keyword_of(options[0]) != "default"):
        raise use.malformed("takes only the option `:default`", options[0].at)
    default = expander.expand(options[1]) if options else Const(use.at, values.Keyword("default"))
    made = prim(use.at, "#multimethod", Const(use.at, name), expander.expand(dispatch), default)
    return ir.Def(use.at, made, name)


@special("defmethod", 3)
def defmethod(expander: Expander, use: Use) -> Node:
    name, value = plain_name(use.args[0]), expander.expand(use.args[1])
    method = function(expander, use, name, use.args[2:])
    return ir.Def(use.at, prim(use.at, "#with-method", expander.expand(use.args[0]), value, method), name)


@special("defrecord", 2)
def defrecord(expander: Expander, use: Use) -> Node:
    at, (name, fields, *protocols) = use.at, use.args
    if protocols:
        hint = "write its methods as functions, with `defn` or `defmulti`"
        raise Refusal("invalid_form", "a record cannot implement a protocol", protocols[0].at, hint)
    if type(fields) is not Vector:
        raise use.malformed("needs a vector of fields", fields.at)
    keys = [Literal(field.at, values.Keyword(plain_name(field))) for field in fields.items]
    filled = Map(at, [part for entry in zip(keys, fields.items) for part in entry])
    blank = Map(at, [part for key in keys for part in (key, Literal(at, None))])
    given = Name(at, "fields")
    positional: list[Form] = [fields, filled]
    from_map: list[Form] = [Vector(at, [given]), List(at, [Name(at, "clojure.core/merge"), blank, given])]
    definitions: list[ir.Binding] = [
        (None, ir.Def(at, function(expander, use, constructor, parts), constructor))
        for constructor, parts in zip(constructors_of(plain_name(name)), (positional, positional, from_map))
    ]
    return ir.let(definitions, Const(at, None))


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
            if kind in ("require", "use"):
                for spec in clause.items[1:]:
                    _require(expander, spec, refers_all=kind == "use")
            elif kind not in ("import", "gen-class", "refer-clojure"):
                raise use.malformed("takes only `:require`, `:use` and `:import` clauses", clause.at)
    return Const(use.at, None)


@special("require use")
def require(expander: Expander, use: Use) -> Node:
    for spec in use.args:
        unquoted = spec.items[-1] if type(spec) is List and head_of(spec) == "quote" else spec
        _require(expander, unquoted, refers_all=use.name == "use")
    return Const(use.at, None)


def _require(expander: Expander, spec: Form, *, refers_all: bool, prefix: str = "") -> None:
    name, *rest = spec.items if isinstance(spec, Collection) and spec.items else [spec]
    if rest and not prefix and keyword_of(rest[0]) is None:  # as in [clojure [string :as s] set]
        for part in rest:
            _require(expander, part, refers_all=refers_all, prefix=f"{write(name)}.")
        return
    namespace = _namespace(prefix + write(name), name)
    options = dict(zip(map(keyword_of, rest[::2]), rest[1::2]))
    if "as" in options:
        expander.names.aliases[plain_name(options["as"])] = namespace
    referred = options.get("refer") or options.get("only")
    if isinstance(referred, Collection):
        for wanted in referred.items:
            if (record := expander.names.builtin(f"{namespace}/{plain_name(wanted)}")) is None:
                hint = (
                    did_you_mean(write(wanted), _members(namespace)) or f"`(dir {namespace})` lists its names"
                )
                raise Refusal("unbound_var", f"`{namespace}` has no `{write(wanted)}`", wanted.at, hint)
            expander.names.referred[write(wanted)] = record
    elif referred or refers_all:
        expander.names.referred.update(_members(namespace))


def _namespace(written: str, form: Form) -> str:
    namespace = "json" if written in _JSON_LIBRARIES else full_namespace(written)
    known = {CORE} | {space for name in REGISTRY if (space := split_name(name)[0]) and space.islower()}
    if namespace not in known:
        hint = did_you_mean(namespace, known) or f"these are built in: {', '.join(sorted(known))}"
        raise Refusal("invalid_form", f"there is no namespace `{namespace[:60]}`", form.at, hint)
    return namespace


def _members(namespace: str) -> dict[str, Builtin | Constant]:
    prefix = f"{namespace}/"
    return {name.removeprefix(prefix): record for name, record in REGISTRY.items() if name.startswith(prefix)}
