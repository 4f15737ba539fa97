"""The one record of each builtin, which the resolver, checker, optimiser, `doc` and the reference read.

    @builtin("take-last", "n:num coll:seq(a) -> vec(a)?")
    def take_last(n: Any, coll: Any) -> Any:
        '''The last n items, or nil if there are none.'''

The first argument lists the names, the usual one first. Each further one is an arity: parameters as
`name:type`, then ` -> ` and the result's type. `&name:type` takes the remaining arguments, and a
parameter without a type takes anything. A type has no spaces:

    any  never  nil  bool  int  float  decimal  num  str  kw  regex  time  (a date, time or duration)
    vec(T)  set(T)  map(K,V)     or bare `vec`, `set` and `map`
    seq(T)                       anything seqable: a vector, set, map, string, stream or nil
    fn(A,B)->R                   anything callable, which the builtin calls with such arguments; or bare `fn`
    A|B   T?                     a union; T or nil
    a  b  ...                    a single letter is a type variable

Types are promises, because the checker's errors and the optimiser's shortcuts rest on them: an
argument outside a parameter's type always fails, and a result is always within its type. A result
of `vec` may be a stream, if an argument was or if the builtin is `endless`.
"""

from collections.abc import Callable
from typing import Any, Final, NamedTuple, TypeVar

from ptc_runtime.values import Function, arity_mask

F = TypeVar("F", bound=Callable[..., Any])

CORE: Final = "clojure.core"
NAMESPACE_ALIASES: Final = {
    "core": CORE,
    "str": "clojure.string",
    "string": "clojure.string",
    "set": "clojure.set",
    "walk": "clojure.walk",
    "math": "clojure.math",
    "edn": "clojure.edn",
}
_JAVA_PACKAGES: Final = (
    "java.time.format.", "java.time.temporal.", "java.time.", "java.lang.", "java.math.", "java.net.",
    "java.io.", "java.nio.charset.", "java.text.", "java.util.concurrent.", "java.util.regex.", "java.util.",
)  # fmt: skip


class Parameter(NamedTuple):
    name: str
    type: str


class Arity(NamedTuple):
    params: tuple[Parameter, ...]
    rest: Parameter | None
    result: str

    @classmethod
    def parse(cls, declaration: str) -> "Arity":
        written, _, result = f" {declaration}".rpartition(" -> ")
        params = [
            Parameter(name, kind or "any") for name, _, kind in (p.partition(":") for p in written.split())
        ]
        rest = params.pop() if params and params[-1].name.startswith("&") else None
        return cls(tuple(params), rest and Parameter(rest.name[1:], rest.type), result)

    def takes(self, count: int) -> bool:
        return count == len(self.params) or (self.rest is not None and count > len(self.params))


class Builtin(Function):
    __slots__ = ("_parsed", "declarations", "endless", "hidden", "names", "pure")

    def __init__(
        self,
        call: Callable[..., Any],
        names: list[str],
        declarations: tuple[str, ...],
        *,
        pure: bool,
        endless: bool,
        hidden: bool,
    ) -> None:
        mask = 0
        for declaration in declarations:  # not parsed in full, to keep importing quick
            variadic = "&" in declaration
            mask |= arity_mask(declaration.count(" ") - 1 - variadic, variadic=variadic)
        super().__init__(call, mask, names[0])
        self.names = names
        self.declarations = declarations
        self.pure = pure
        self.endless = endless
        self.hidden = hidden
        self._parsed: tuple[Arity, ...] = ()

    @property
    def signatures(self) -> tuple[Arity, ...]:
        self._parsed = self._parsed or tuple(map(Arity.parse, self.declarations))
        return self._parsed

    def signature_for(self, count: int) -> Arity | None:
        return next((arity for arity in self.signatures if arity.takes(count)), None)

    @property
    def doc(self) -> str:
        return " ".join((self.call.__doc__ or "").partition("\n\n")[0].split())

    @property
    def topic(self) -> str:
        return self.call.__module__.rpartition(".")[2]

    def show(self) -> str:
        return f"#fn[{self.name}]"

    def __reduce__(self) -> tuple[Any, ...]:
        return find, (self.name,)


class Constant(NamedTuple):
    names: list[str]
    value: Any
    doc: str

    @property
    def name(self) -> str:
        return self.names[0]


class SpecialForm(NamedTuple):
    """Syntax, which the compiler expands. It is recorded here so that `doc` works without the compiler."""

    name: str
    usage: str
    doc: str
    topic: str


REGISTRY: Final[dict[str, Builtin | Constant]] = {}
FORMS: Final[dict[str, SpecialForm]] = {}


def builtin(
    names: str, *arities: str, pure: bool = True, endless: bool = False, hidden: bool = False
) -> Callable[[F], F]:
    """Declare the decorated function. The first paragraph of its docstring is the doc.

    `pure`: the same arguments give the same result, with no effect but those of functions passed in.
    `endless`: can make a stream from arguments that are not streams.
    `hidden`: what a form expands to. Its name is one that no program can write.
    """

    def declare(call: F) -> F:
        _register(Builtin(call, names.split(), arities, pure=pure, endless=endless, hidden=hidden))
        return call

    return declare


def constant(names: str, value: Any, doc: str) -> None:
    _register(Constant(names.split(), value, doc))


def _register(record: Builtin | Constant) -> None:
    for name in record.names:
        if REGISTRY.setdefault(name, record) is not record:
            raise ValueError(f"the builtin {name} is declared twice")


def split_name(name: str) -> tuple[str | None, str]:
    """The namespace, if any, and the bare name."""
    namespace, _, bare = name.partition("/")
    return (namespace, bare) if namespace and bare else (None, name)


def full_namespace(namespace: str) -> str:
    for package in _JAVA_PACKAGES:
        namespace = namespace.removeprefix(package)
    return NAMESPACE_ALIASES.get(namespace, namespace)


def find(name: str) -> Builtin | Constant | None:
    """The record for a name as a program writes it, with any alias of its namespace."""
    if (record := REGISTRY.get(name)) is not None:
        return record
    namespace, bare = split_name(name)
    if namespace is None:
        return None
    namespace = full_namespace(namespace)
    return REGISTRY.get(f"{namespace}/{bare}") or (REGISTRY.get(bare) if namespace == CORE else None)
