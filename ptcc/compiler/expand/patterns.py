"""Destructuring.

(let [[a & more] xs] ...)   =>   (let [v (#sequential xs)  a (nth v 0)  more (nthnext v 1)] ...)
"""

from collections.abc import Callable
from typing import Any, Final

from ptc_runtime.budget.stack import recursive
from ptc_runtime.registry import split_name
from ptc_runtime.values import Keyword, Symbol
from ptcc.compiler.diagnostics import Refusal
from ptcc.compiler.expand.expander import Expander, Use
from ptcc.compiler.ir import Binding, Const, Local, Node, Variable, prim
from ptcc.compiler.syntax.forms import Form, Map, Name, Vector, is_name, keyword_of, write

_VECTOR_PATTERN: Final = "write it as `[a b & more :as all]`"
_MAP_PATTERN: Final = "write it as `{:keys [a b] :or {b 0} :as all}`"
_KEY_KINDS: Final[dict[str, Callable[[str], Any]]] = {"keys": Keyword, "strs": str, "syms": Symbol}


def binding_pairs(use: Use, form: Form) -> list[tuple[Form, Form]]:
    if type(form) is not Vector:
        raise use.malformed("needs a vector of bindings", form.at)
    if len(form.items) % 2:
        raise use.malformed("has a binding with no value", form.items[-1].at)
    return list(zip(form.items[::2], form.items[1::2]))


def single_binding(use: Use) -> tuple[Form, Form]:
    pairs = binding_pairs(use, use.args[0])
    if len(pairs) != 1:
        raise use.malformed("takes exactly one binding", use.args[0].at)
    return pairs[0]


def plain_name(form: Form) -> str:
    if type(form) is not Name or form.name == "&" or split_name(form.name)[0] is not None:
        raise Refusal(
            "invalid_form", f"`{write(form)[:60]}` cannot be bound", form.at, "use a name without `/`"
        )
    return form.name


@recursive
def bind(expander: Expander, pattern: Form, value: Node) -> list[Binding]:
    """Bring the names of `pattern` into the current scope."""
    if type(pattern) is Vector:
        return _bind_vector(expander, pattern, value)
    if type(pattern) is Map:
        return _bind_map(expander, pattern, value)
    return [(expander.names.bind(plain_name(pattern)), value)]


def bind_rest(expander: Expander, pattern: Form, value: Node) -> list[Binding]:
    """After `&`, a map pattern takes keyword arguments."""
    return bind(expander, pattern, prim(pattern.at, "#options", value) if type(pattern) is Map else value)


def parameter(expander: Expander, pattern: Form, bindings: list[Binding], *, rest: bool = False) -> Variable:
    """The variable that receives a value for `pattern`. What takes it apart is added to `bindings`."""
    if type(pattern) is not Vector and type(pattern) is not Map:
        return expander.names.bind(plain_name(pattern))
    whole = Variable("item")
    bindings += (bind_rest if rest else bind)(expander, pattern, Local(pattern.at, whole))
    return whole


def _bind_vector(expander: Expander, pattern: Vector, value: Node) -> list[Binding]:
    at, whole, sequence = pattern.at, Variable("whole"), Variable("parts")
    # With `&`, Clojure walks the value, so a set or a map will do.
    walked = [Const(at, True)] if any(is_name(part, "&") for part in pattern.items) else []
    bindings: list[Binding] = [(whole, value), (sequence, prim(at, "#sequential", Local(at, whole), *walked))]
    parts, index, has_rest = iter(pattern.items), 0, False
    for part in parts:
        if is_name(part, "&") or keyword_of(part) == "as":
            if (following := next(parts, None)) is None:
                raise Refusal("invalid_form", f"a name must follow `{write(part)}`", part.at, _VECTOR_PATTERN)
            if is_name(part, "&"):
                remaining = prim(at, "nthnext", Local(at, sequence), Const(at, index))
                bindings += bind_rest(expander, following, remaining)
                has_rest = True
            else:
                bindings += bind(expander, following, Local(at, whole))
        elif has_rest:
            raise Refusal("invalid_form", "only one pattern can follow `&`", part.at, _VECTOR_PATTERN)
        else:
            bindings += bind(expander, part, prim(part.at, "nth", Local(at, sequence), Const(at, index)))
            index += 1
    return bindings


def _bind_map(expander: Expander, pattern: Map, value: Node) -> list[Binding]:
    whole = Variable("fields")
    if expander.spellings.get(value.var if type(value) is Local else value) == "list":
        value = prim(pattern.at, "#options", value)
    bindings: list[Binding] = [(whole, value)]
    entries = list(zip(pattern.items[::2], pattern.items[1::2]))
    defaults: dict[str, Form] = {}
    for key, given in entries:
        if keyword_of(key) == "as":
            bindings += bind(expander, given, Local(given.at, whole))
        elif keyword_of(key) == "or":
            if type(given) is not Map:
                raise Refusal(
                    "invalid_form", "`:or` needs a map from names to defaults", given.at, _MAP_PATTERN
                )
            defaults = {
                keyword_of(n) or plain_name(n): d for n, d in zip(given.items[::2], given.items[1::2])
            }

    def take(target: Form, key: Node) -> None:
        lookup = prim(target.at, "get", Local(target.at, whole), key)
        if type(target) is Name and target.name in defaults:
            lookup.args.append(expander.expand(defaults[target.name]))
        bindings.extend(bind(expander, target, lookup))

    for key, given in entries:
        namespace, option = split_name(keyword_of(key) or "")
        if option in _KEY_KINDS:
            if type(given) is not Vector:
                raise Refusal("invalid_form", f"`:{option}` needs a vector of names", given.at, _MAP_PATTERN)
            for item in given.items:
                name = keyword_of(item) or (item.name if type(item) is Name else plain_name(item))
                spelt = f"{namespace}/{name}" if namespace else name
                take(Name(item.at, split_name(name)[1]), Const(item.at, _KEY_KINDS[option](spelt)))
        elif not option:
            take(key, expander.expand(given))
        elif option not in ("as", "or"):
            hint = "the name goes first, as in `{total :amount}`; the options are :keys, :strs, :or and :as"
            raise Refusal("invalid_form", f"`{write(key)}` is not an option of a map pattern", key.at, hint)
    return bindings
