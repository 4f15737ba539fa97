"""The walk over forms. Each special form is a function in a sibling module, declared with `@special`."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Final

from ptc_runtime.budget.stack import recursive
from ptc_runtime.errors import Fault
from ptc_runtime.registry import CORE, FORMS, Builtin, full_namespace, split_name
from ptc_runtime.values import Symbol
from ptcc.compiler import ir
from ptcc.compiler.diagnostics import START, Diagnostic, Refusal, Span, error
from ptcc.compiler.expand.differences import find_differences
from ptcc.compiler.expand.differences.flow import Spellings
from ptcc.compiler.expand.names import Names
from ptcc.compiler.expand.unsupported import is_java_shaped
from ptcc.compiler.ir import Const, Node, prim
from ptcc.compiler.outline import Outline
from ptcc.compiler.syntax import forms
from ptcc.compiler.syntax.forms import Form, List, Literal, Name, RegexForm

MAX_DEPTH: Final = 2000
"""Of the expanded tree, in which each clause of a `cond` and each step of a `->` is one more level."""

_NEVER_SHADOWED: Final = frozenset({"if", "do", "def", "recur", "quote", "try", "fn*", "var"})
_QUOTING: Final = frozenset({"doc", "dir", "meta", "source", "ns-publics", "ns-name"})
_PARSERS: Final = frozenset({"parse-long", "parse-double", "Long/valueOf", "Double/valueOf"})
_DISTINCT: Final = frozenset(
    {"list", "array-map", "seq?", "list?", "map-entry?", "symbol?", "record?", "uuid?", "bytes?"}
)
"""Each shares its builtin with a function that Clojure tells it from."""
_TRANSIENT: Final = frozenset({"conj!", "assoc!", "dissoc!", "disj!", "pop!"})
_CONSTRUCTORS: Final[dict[type, str]] = {
    forms.Vector: "vector",
    forms.Map: "hash-map",
    forms.SetForm: "hash-set",
}


@dataclass(slots=True)
class Target:
    """What a `recur` in tail position starts again."""

    count: int
    used: bool = False


@dataclass(slots=True, eq=False)
class Expanded(Form):
    """Lets a macro put a variable of its own into a form, out of reach of the program's names."""

    var: ir.Variable


@dataclass(slots=True)
class Use:
    """One use of a special form."""

    name: str
    at: Span
    args: list[Form]
    tail: Target | None

    def malformed(self, problem: str, at: Span | None = None, code: str = "invalid_form") -> Refusal:
        usage = FORMS[self.name.rstrip("*")].usage
        return Refusal(code, f"`{self.name.rstrip('*')}` {problem}", at or self.at, f"write it as {usage}")


Expansion = Callable[["Expander", Use], Node]
SPECIAL: Final[dict[str, tuple[Expansion, int, int | None]]] = {}


def special(names: str, least: int = 0, most: int | None = None) -> Callable[[Expansion], Expansion]:
    """Declare the expansion of forms that take from `least` to `most` arguments."""

    def declare(expansion: Expansion) -> Expansion:
        SPECIAL.update(dict.fromkeys(names.split(), (expansion, least, most)))
        return expansion

    return declare


def expand(program: list[Form], remembered: Collection[str]) -> tuple[Outline, list[Diagnostic]]:
    """`remembered` names the definitions of earlier runs."""
    expander = Expander(Names(program, remembered))
    return expander.program(program), expander.diagnostics


class Expander:
    def __init__(self, names: Names) -> None:
        self.names = names
        self.diagnostics: list[Diagnostic] = []
        self.spellings: Spellings = {}
        """List literals and rest parameters are in it too, as `list`."""
        self.depth = 0
        self.catching = 0
        """How many `try` forms with a `catch` are around the form at hand."""

    @recursive
    def expand(self, form: Form, tail: Target | None = None) -> Node:
        if type(form) is Name:
            node = self.names.resolve(form)
            if type(node) is ir.Ref and (bare := split_name(form.name)[1]) in _DISTINCT:
                self.spellings[node] = bare
            return node
        if type(form) is Literal:
            return Const(form.at, form.value)
        if type(form) is Expanded:
            return ir.Local(form.at, form.var)
        depth = self.depth
        try:
            self.deepen(1, form.at)
            if type(form) is List and form.items:
                return self._list(form, tail)
            return self.literal(form, self.expand)
        except Refusal as refusal:
            if refusal.diagnostic.code == "source_limit_exceeded":
                raise
            # Go on, so that all the faults of a program are reported at once.
            self.diagnostics.append(refusal.diagnostic)
            return prim(form.at, "#history", Const(form.at, 1))  # any value of unknown type will do
        finally:
            self.depth = depth

    def program(self, body: Sequence[Form]) -> Outline:
        outline = Outline(self.body(body, START))
        self.diagnostics += find_differences(outline, self.spellings)
        return outline

    def deepen(self, levels: int, at: Span) -> None:
        """Count levels that a macro adds. They are given back when its form is done."""
        self.depth += levels
        if self.depth > MAX_DEPTH:
            message = f"this has more than {MAX_DEPTH:,} levels, counting each clause and step as one"
            raise Refusal("source_limit_exceeded", message, at, "look values up in a map, or split the form")

    def body(self, body: Sequence[Form], at: Span, tail: Target | None = None) -> Node:
        if not body:
            return Const(at, None)
        effects: list[ir.Binding] = [self.for_effect(self.expand(form)) for form in body[:-1]]
        return ir.let(effects, self.expand(body[-1], tail))

    def for_effect(self, node: Node) -> ir.Binding:
        """A step whose result is dropped. A change to a transient would be lost with it."""
        results = [node]
        while results:
            match result := results.pop():
                case ir.If():
                    results += [result.then, result.otherwise]
                case ir.Let():
                    results.append(result.body)
                case ir.Prim() if result.builtin.name in _TRANSIENT:
                    message = (
                        f"the result of `{result.builtin.name}` is dropped, and nothing changes in place"
                    )
                    hint = "carry the collection with `reduce` or `loop`"
                    self.diagnostics.append(error("invalid_form", message, result.at, hint))
        return None, node

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Names bound inside are forgotten at the end."""
        mark = self.names.mark()
        try:
            yield
        finally:
            self.names.unbind_to(mark)

    def literal(self, form: Form, item: Callable[[Form], Node]) -> Node:
        """A regex, or a collection of what `item` makes of its parts."""
        if type(form) is RegexForm:
            pattern = prim(form.at, "re-pattern", Const(form.at, form.source))
            try:
                pattern.builtin.call(form.source)
            except Fault as fault:
                raise Refusal("invalid_regex", fault.message, form.at, fault.details.get("hint")) from None
            return pattern
        assert isinstance(form, forms.Collection)
        if type(form) is forms.Map or type(form) is forms.SetForm:
            _refuse_duplicates(form)
        made = prim(form.at, _CONSTRUCTORS.get(type(form), "vector"), *[item(part) for part in form.items])
        if type(form) is List:
            self.spellings[made] = "list"
        return made

    @recursive
    def quoted(self, form: Form) -> Node:
        if type(form) is Name:
            return Const(form.at, Symbol(form.name))
        return self.literal(form, self.quoted) if isinstance(form, forms.Collection) else self.expand(form)

    def _list(self, form: List, tail: Target | None) -> Node:
        head, args, at = form.items[0], form.items[1:], form.at
        if type(head) is Name and (head.name in _NEVER_SHADOWED or not self.names.is_taken(head.name)):
            namespace, name = split_name(head.name)
            if name in SPECIAL and (namespace is None or full_namespace(namespace) == CORE):
                return self._special(Use(name, at, args, tail))
            if namespace == "tool" and name != "servers":
                return prim(at, "#tool", Const(head.at, name), *_as_one_map([self.expand(a) for a in args]))
        function = self.expand(head)
        if type(function) is not ir.Ref:
            return ir.Call(at, [function, *[self.expand(arg) for arg in args]])
        record = function.record
        if not args and not isinstance(record, Builtin) and any(map(is_java_shaped, record.names)):
            return function  # a static field, as in `(Math/PI)`
        if record.name in _QUOTING and args and (named := self.names.reference(args[0], record.name)):
            values = [Const(args[0].at, Symbol(named)), *[self.expand(arg) for arg in args[1:]]]
        else:
            values = [self.expand(arg) for arg in args]
        if isinstance(record, Builtin) and record.arities >> len(values) & 1:
            call = ir.Prim(at, values, record)
            if function in self.spellings:
                self.spellings[call] = self.spellings[function]
            return self._watched(call, is_java=type(head) is Name and not head.name.islower())
        return ir.Call(at, [function, *values])

    def _watched(self, call: ir.Prim, *, is_java: bool) -> Node:
        """Adds a check where only the run can tell that Clojure would do otherwise."""
        name = call.builtin.name
        if name in _PARSERS and is_java:
            if self.catching or self.names.has_catch:
                return _throwing(call, "#parsed" if self.catching else "#parsed-if-awaited")
            return ir.Or(call.at, [call, prim(call.at, "#unparsed")])
        if name == "nth" and len(call.args) == 2 and self.catching:
            return prim(call.at, "#nth-in-try", *call.args)
        if name == "dissoc":
            _check_renaming(call)
        return call

    def _special(self, use: Use) -> Node:
        expansion, least, most = SPECIAL[use.name]
        if len(use.args) < least or (most is not None and len(use.args) > most):
            problem = "too few" if len(use.args) < least else "too many"
            is_branching = problem == "too many" and use.name.startswith("if")
            advice = "; `do` makes one part of several" if is_branching else ""
            raise use.malformed(f"has {problem} parts{advice}", code="invalid_arity")
        return expansion(self, use)


def _as_one_map(args: list[Node]) -> list[Node]:
    """`:k v` means `{:k v}`. Where the names are written out, no call has to pair them up."""
    if args and not len(args) % 2 and all(type(n) is Const and isinstance(n.value, str) for n in args[::2]):
        return [prim(args[0].at, "hash-map", *args)]
    return args


def _throwing(parse: ir.Prim, check: str) -> Node:
    """Java's parsers give nil for bad text, except where the program is waiting to catch an exception."""
    at, text = parse.at, ir.Variable("text")
    given, parse.args[0] = parse.args[0], ir.Local(at, text)
    return ir.Let(at, [(text, given)], prim(at, check, parse, ir.Local(at, text)))


def _check_renaming(dissoc: ir.Prim) -> None:
    """In `(dissoc (assoc m new v) old)` with a computed `old`, only the run can tell if the keys are one."""
    match dissoc.args:
        case [ir.Prim(builtin=Builtin(name="assoc"), args=[_, new, _]) as assoc, ir.Local(var=old)]:
            assoc.args[1] = prim(dissoc.at, "#new-key", new, ir.Local(dissoc.at, old))


def _refuse_duplicates(form: forms.Collection) -> None:
    seen: set[object] = set()
    for key in form.items[:: 2 if type(form) is forms.Map else 1]:
        if (identity := _identity(key, 8)) in seen:
            what = "key" if type(form) is forms.Map else "member"
            message = f"the {what} `{forms.write(key)[:60]}` is written twice"
            raise Refusal("duplicate_key", message, key.at, "remove one of them")
        seen.add(identity)


def _identity(form: Form, depth: int) -> object:
    """Equal for forms that are written alike. Looking only so deep keeps nested sets from being quadratic."""
    if type(form) is Literal:
        return type(form.value), form.value
    if type(form) is Name:
        return form.name
    if not isinstance(form, forms.Collection) or type(form) is List or not depth:
        return form
    parts = [_identity(part, depth - 1) for part in form.items]
    if type(form) is forms.Map:
        return forms.Map, frozenset(zip(parts[::2], parts[1::2]))
    return frozenset(parts) if type(form) is forms.SetForm else tuple(parts)
