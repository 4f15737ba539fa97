"""What a name means: a local, then a definition, then a builtin."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import Final

from ptc_runtime.errors import did_you_mean
from ptc_runtime.registry import FORMS, REGISTRY, Builtin, Constant, find, full_namespace, split_name
from ptc_runtime.values import Keyword
from ptcc.compiler import ir
from ptcc.compiler.expand.unsupported import advice_on, is_java_shaped, translation_of
from ptcc.compiler.ir import Const, Node, Variable, prim
from ptcc.compiler.syntax import forms
from ptcc.compiler.syntax.forms import Form, Name

_DEFINING: Final = frozenset({"def", "defn", "defn-", "defonce", "defmulti", "defmethod", "declare"})
_HISTORY: Final = {"*1": 1, "*2": 2, "*3": 3}
_MOST_SUGGESTIONS: Final = 20  # each takes milliseconds


class Names:
    def __init__(self, program: list[Form], remembered: Collection[str]) -> None:
        self.locals: dict[str, Variable] = {}
        collections = list(_collections_in(program))
        self.definitions = _defined_in(collections)
        """How many forms of the program set each name."""
        self.has_catch = any(head == "catch" for head, _ in collections)
        self.defined = {*self.definitions, *remembered}
        self.used: set[Variable] = set()
        self.aliases: dict[str, str] = {}
        """Namespaces by the names that `require` gave them."""
        self.referred: dict[str, Builtin | Constant] = {}
        self._shadowed: list[tuple[str, Variable | None]] = []
        self._ended: set[str] = set()
        self._suggestions = 0

    def bind(self, name: str, var: Variable | None = None) -> Variable:
        self._shadowed.append((name, self.locals.get(name)))
        var = self.locals[name] = var or Variable(name)
        return var

    def mark(self) -> int:
        return len(self._shadowed)

    def unbind_to(self, mark: int) -> None:
        while len(self._shadowed) > mark:
            name, outer = self._shadowed.pop()
            if outer is None:
                del self.locals[name]
                self._ended.add(name)
            else:
                self.locals[name] = outer

    def is_taken(self, name: str) -> bool:
        """Whether the program has given this name a meaning of its own."""
        return name in self.locals or name in self.defined

    def reference(self, form: Form, reader: str) -> str | None:
        """What the argument of `doc` or one of its kin names, whatever its alias. None if it is a value."""
        if type(form) is not Name or (name := form.name) in self.locals:
            return None
        if reader == "meta" and (name in self.defined or name.startswith("data/")):
            return None
        namespace, bare = split_name(name)
        if namespace is not None:
            return f"{self.aliases.get(namespace, namespace)}/{bare}"
        # With the alias `set`, `(dir set)` is about the namespace, but `(doc set)` about the function.
        if reader in ("doc", "meta", "source") and (member := self._member(name)) is not None:
            return member
        return self.aliases.get(name, name)

    def _member(self, bare: str) -> str | None:
        """The full name of a function or a constant that needs no namespace here."""
        return self.referred[bare].name if bare in self.referred else bare if bare in REGISTRY else None

    def builtin(self, name: str) -> Builtin | Constant | None:
        namespace, bare = split_name(name)
        if namespace in self.aliases:
            name = f"{self.aliases[namespace]}/{bare}"
        if namespace is None and name.endswith("."):  # a constructor, perhaps with its package
            name = name if name in REGISTRY else full_namespace(name)
        record = self.referred.get(name) or find(name)
        return None if isinstance(record, Builtin) and record.hidden else record

    def resolve(self, form: Name, *, nil_if_unbound: bool = False) -> Node:
        name, at = form.name, form.at
        if name in self.locals:
            self.used.add(var := self.locals[name])
            return ir.Local(at, var)
        record = self.builtin(name)
        if name in self.defined:
            # Until its `def` has run, the name still means the builtin.
            return ir.Global(
                at, name, ir.Ref(at, record) if record else Const(at, None) if nil_if_unbound else None
            )
        if record is not None:
            return ir.Ref(at, record)
        if name in _HISTORY:
            return prim(at, "#history", Const(at, _HISTORY[name]))
        namespace, bare = split_name(name)
        if namespace == "data":
            return prim(at, "#input", Const(at, Keyword(bare)))
        if name == "tool/servers":
            return ir.Ref(at, REGISTRY["#servers"])
        if namespace == "tool":
            arguments = Variable("arguments")
            tool = prim(at, "apply", ir.Ref(at, REGISTRY["#tool"]), Const(at, bare), ir.Local(at, arguments))
            return ir.Fn(at, name, [], arguments, tool, "& arguments")
        if nil_if_unbound and namespace is None:
            return ir.Global(at, name, Const(at, None))
        return prim(at, "#fault", *[Const(at, part) for part in self._unknown(name)])

    def _unknown(self, name: str) -> tuple[str, str, str | None]:
        """The reason, message and hint."""
        if name in FORMS:
            return (
                "unbound_var",
                f"`{name}` is syntax, not a value",
                f"wrap it in a function, as in `#({name} ...)`",
            )
        self._suggestions += 1
        reason = "unsupported_method" if name.startswith(".") else "unbound_var"
        namespace, bare = split_name(name)
        if advice := advice_on(f"{self.aliases[namespace]}/{bare}" if namespace in self.aliases else name):
            own = self._own_like(name)
            return reason, f"`{name}` is not supported", f"{own} If not, {advice}" if own else advice
        if name in self._ended and not name.startswith("%"):
            hint = "it is a local of a `let` or `fn` that has ended: move this inside, or name it with `def`"
            return reason, f"`{name}` is not defined here", hint
        if advice := translation_of(name, self.is_taken):
            own = None if "." in name else self._own_like(name)
            return reason, f"`{name}` is not defined", f"{own} If not, {advice}" if own else advice
        if name.startswith("%"):
            return reason, f"`{name}` is not defined", "`%`, `%2` and `%&` exist only inside `#(...)`"
        what = "is not a supported method" if name.startswith(".") else "is not defined"
        return reason, f"`{name}` {what}", self._suggestion(name)

    def _own_like(self, name: str) -> str | None:
        if self._suggestions > _MOST_SUGGESTIONS:
            return None
        return did_you_mean(name, [*self.locals, *self.defined][-500:])

    def _suggestion(self, name: str) -> str | None:
        if self._suggestions > _MOST_SUGGESTIONS:
            return None
        public = [known for known in REGISTRY if not known.startswith("#")]
        namespace, bare = split_name(name)
        if namespace is not None:
            prefix = f"{full_namespace(self.aliases.get(namespace, namespace))}/"
            siblings = [
                f"{namespace}/{known.removeprefix(prefix)}" for known in public if known.startswith(prefix)
            ]
            inputs = (
                []
                if is_java_shaped(name) and namespace.lower() not in ("data", "tool")
                else [f"data/{bare}", f"tool/{bare}"]
            )
            candidates = siblings or [*public, *inputs]
            return did_you_mean(name, candidates) or _apropos_hint(name)
        if is_java_shaped(name):
            return did_you_mean(name, public) or _apropos_hint(name)
        elsewhere = [known for known in public if known.endswith(f"/{name}")]
        return (
            self._own_like(name)
            or (f"did you mean `{elsewhere[0]}`?" if elsewhere else None)
            or did_you_mean(name, [*public, *FORMS])
            or f"define it with `def` or `let`; if it is an input, write `data/{name}`"
        )


def _apropos_hint(name: str) -> str:
    what = "Java-shaped functions" if is_java_shaped(name) else "namespaces and functions"
    return f'only the listed {what} exist; `(apropos "word")` finds them'


def constructors_of(record: str) -> tuple[str, str, str]:
    """The names that `defrecord` sets."""
    return f"->{record}", f"{record}.", f"map->{record}"


def _defined_in(collections: list[tuple[str, forms.Collection]]) -> Counter[str]:
    """Every name that any `def` may set, wherever it stands."""
    defined = Counter[str]()
    for head, form in collections:
        if head in _DEFINING:
            named = form.items[1:] if head == "declare" else form.items[1:2]
            defined.update(name.name for name in named if type(name) is Name)
        elif head == "defrecord" and form.items[1:] and type(record := form.items[1]) is Name:
            defined.update(constructors_of(record.name))
    return defined


def _collections_in(program: list[Form]) -> Iterator[tuple[str, forms.Collection]]:
    """Each one that can run, with the bare name at its head."""
    pending = list(program)
    while pending:
        if isinstance(form := pending.pop(), forms.Collection):
            yield (head := (forms.head_of(form) or "").rpartition("/")[2]), form
            if head != "comment" and head != "quote":
                pending += form.items
