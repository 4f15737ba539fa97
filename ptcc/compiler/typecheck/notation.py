"""The types in the builtins' records, parsed, matched against arguments, and filled in."""

import re
from functools import cache, lru_cache
from typing import Final

from ptc_runtime.registry import Arity, Builtin
from ptcc.compiler.typecheck import types
from ptcc.compiler.typecheck.types import NEVER, Type, collection, items_of, join, keys_and_values, mapping

Bindings = dict[str, Type]

_KINDS: Final = {
    "any": types.ALL, "never": 0, "nil": types.NIL, "bool": types.BOOL, "int": types.INT,
    "float": types.FLOAT, "num": types.NUM, "str": types.STR, "kw": types.KW, "regex": types.REGEX,
    "time": types.TIME, "vec": types.VEC, "set": types.SET, "map": types.MAP,
    "seq": types.SEQABLE & types.ALL, "fn": types.CALLABLE, "decimal": types.DECIMAL,
}  # fmt: skip


class Term:
    """One alternative, such as `vec(a)`. The last of a function's `args` is its result."""

    __slots__ = ("args", "kinds", "name")

    def __init__(self, name: str, args: list["Pattern"]) -> None:
        self.name, self.args = name, args
        self.kinds = types.ALL if len(name) == 1 else _KINDS[name]

    def bind(self, given: Type, bindings: Bindings) -> None:
        name, args = self.name, self.args
        if len(name) == 1:
            bindings[name] = join(bindings[name], given) if name in bindings else given
        elif name == "seq":
            args[0].bind(items_of(given), bindings)
        elif name == "map":
            for pattern, part in zip(args, keys_and_values(given)):
                pattern.bind(part, bindings)
        elif name != "fn" and given.kinds & self.kinds:
            args[0].bind(given.item, bindings)

    def fill(self, bindings: Bindings) -> Type:
        if len(self.name) == 1:
            return bindings.get(self.name, NEVER)
        if self.name == "fn":
            return Type(types.FN)
        if not self.args:
            return types.ANY if self.name == "any" else Type(self.kinds)
        if self.name == "map":
            return mapping({}, self.args[0].fill(bindings), self.args[1].fill(bindings))
        return collection(self.kinds, self.args[0].fill(bindings))


class Pattern:
    """A union of terms."""

    __slots__ = ("callback", "fixed", "generic", "kinds", "plain", "terms")

    def __init__(self, terms: list[Term]) -> None:
        self.terms = terms
        self.generic: list[Term] = [
            term for term in terms if len(term.name) == 1 or any(arg.generic for arg in term.args)
        ]
        self.callback = next((term for term in terms if term.name == "fn"), None)
        self.plain = 0
        """The kinds that it takes as data, and not to call."""
        for term in terms:
            self.plain |= 0 if term is self.callback else term.kinds
        self.kinds = types.ALL if self.callback else self.plain
        """The kinds that do not fail at once. What cannot be called fails only if it is."""
        if self.kinds & types.NIL:
            self.kinds |= types.OPTIONAL
        self.fixed = types.join_all(term.fill({}) for term in terms if term not in self.generic)

    def bind(self, given: Type, bindings: Bindings) -> None:
        for term in self.generic:
            term.bind(given, bindings)

    def fill(self, bindings: Bindings) -> Type:
        filled = self.fixed
        for term in self.generic:
            filled = join(filled, term.fill(bindings))
        return filled


@cache
def parse(written: str) -> Pattern:
    return _union(re.findall(r"\w+|->|\S", written)[::-1])


def _union(tokens: list[str]) -> Pattern:
    terms = _alternative(tokens)
    while _take(tokens, "|"):
        terms += _alternative(tokens)
    return Pattern(terms)


def _alternative(tokens: list[str]) -> list[Term]:
    name, args = tokens.pop(), []
    if _take(tokens, "("):
        while not _take(tokens, ")"):
            args.append(_union(tokens))
            _take(tokens, ",")
    if _take(tokens, "->"):
        args.append(Pattern(_alternative(tokens)))
    return [Term(name, args), Term("nil", [])] if _take(tokens, "?") else [Term(name, args)]


def _take(tokens: list[str], token: str) -> bool:
    return bool(tokens and tokens[-1] == token and tokens.pop())


class Scheme:
    """One arity of a builtin, with a pattern for each of so many arguments."""

    __slots__ = ("arity", "calls", "params", "result")

    def __init__(self, arity: Arity, count: int) -> None:
        self.arity = arity
        self.params = [parse(param.type) for param in arity.params]
        if arity.rest is not None:
            self.params += [parse(arity.rest.type)] * (count - len(arity.params))
        self.result = parse(arity.result)
        self.calls = [index for index, param in enumerate(self.params) if param.callback]
        """Where it takes functions."""


@lru_cache(maxsize=4096)
def scheme_for(builtin: Builtin, count: int) -> Scheme:
    arity = builtin.signature_for(count)
    assert arity is not None
    return Scheme(arity, count)
