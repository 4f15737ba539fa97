"""Finding out what a program can call."""

import re
from functools import cache
from typing import Any, NamedTuple, NoReturn

from ptc_runtime import access
from ptc_runtime.adopt import adopt
from ptc_runtime.builtins.output import emit
from ptc_runtime.coerce import as_map, as_string, mismatch
from ptc_runtime.errors import Fault, did_you_mean
from ptc_runtime.meter import ENTRY, paced
from ptc_runtime.printing import describe
from ptc_runtime.registry import CORE, FORMS, REGISTRY, Arity, Builtin, builtin, full_namespace, split_name
from ptc_runtime.state import current_run
from ptc_runtime.tools import canonical
from ptc_runtime.values import Keyword, Symbol, Var

_TOOLS = "tool"
_LIBRARIES = (CORE, "clojure.math", "clojure.set", "clojure.string", "clojure.walk", "json")
_LONGEST_QUERY = 200
_LONGEST_SUMMARY = 120


class _Entry(NamedTuple):
    ref: str
    """The name as a program writes it."""
    kind: str
    description: str
    signatures: tuple[str, ...]
    section: str

    @property
    def namespace(self) -> str:
        return split_name(self.ref)[0] or CORE

    @property
    def name(self) -> str:
        return split_name(self.ref)[1]

    @property
    def source(self) -> str:
        return _TOOLS if self.kind == "tool" else "local"

    def line(self, label: str) -> str:
        summary = " ".join(self.description.split())
        summary = summary if len(summary) <= _LONGEST_SUMMARY else f"{summary[:_LONGEST_SUMMARY]}..."
        return f"{label} - {summary}" if summary else label


def _usage(name: str, arity: Arity) -> str:
    rest = ["&", arity.rest.name] if arity.rest else []
    return f"({' '.join([name, *(param.name for param in arity.params), *rest])})"


@cache
def _language() -> dict[str, _Entry]:
    entries = {}
    for name, record in REGISTRY.items():
        if not isinstance(record, Builtin):
            entries[name] = _Entry(name, "constant", record.doc, (), "constants")
        elif not record.hidden:
            usages = tuple(_usage(name, arity) for arity in record.signatures)
            entries[name] = _Entry(name, "function", record.doc, usages, record.topic)
    for name, form in FORMS.items():
        entries[name] = _Entry(name, "special form", form.doc, (form.usage,), form.topic)
    return entries


def _tools() -> list[_Entry]:
    entries = []
    for name, tool in current_run().tools.public.items():
        description, signature = tool.description or "", tool.signature
        signatures = () if signature is None else (str(signature),)
        entries.append(_Entry(f"{_TOOLS}/{name}", "tool", description, signatures, "tools"))
    return entries


def _everything() -> list[_Entry]:
    return [*_tools(), *_language().values()]


def _name(ref: Any) -> str:
    ref = adopt(ref)
    if type(ref) in (Symbol, Var, Builtin):
        ref = ref.name
    elif type(ref) is not str and type(ref) is not Keyword:
        raise mismatch("a name", ref)
    return str(ref[:_LONGEST_QUERY])


def _look_up(ref: str) -> _Entry | None:
    namespace, bare = split_name(ref)
    if namespace == _TOOLS and ref not in FORMS:
        return next((tool for tool in _tools() if canonical(tool.name) == canonical(bare)), None)
    entries = _language()
    if namespace is not None and ref not in entries:
        namespace = full_namespace(namespace)
        ref = bare if namespace == CORE else f"{namespace}/{bare}"
    return entries.get(ref)


def _members(ref: Any) -> list[_Entry]:
    namespace = full_namespace(_name(ref))
    members = [entry for entry in paced(_everything(), ENTRY) if entry.namespace == namespace]
    if not members and namespace != _TOOLS:
        hint = (
            did_you_mean(namespace, {entry.namespace for entry in _everything()}) or "`(all-ns)` lists them"
        )
        raise Fault("runtime_error", f"there is no namespace `{namespace}`", hint=hint)
    return sorted(members)


def _option(options: Any, name: str, default: int, least: int, most: int) -> int:
    given = adopt(access.get(as_map(options), name, default))
    if type(given) is not int or not least <= given <= most:
        raise Fault(
            "runtime_error", f"`:{name}` must be an integer from {least} to {most}, not {describe(given)}"
        )
    return given


def _record(**fields: Any) -> dict[Keyword, Any]:
    return {Keyword(name): value for name, value in fields.items()}


@builtin("doc clojure.repl/doc", "name -> nil", pure=False)
def doc(name: Any) -> None:
    """Prints how to call a builtin, a special form or a tool, and what it does."""
    ref = _name(name)
    if (entry := _look_up(ref)) is None:
        hint = did_you_mean(ref, (entry.ref for entry in _everything())) or 'search with `(apropos "words")`'
        raise Fault("runtime_error", f"there is no builtin or tool `{ref}`", hint=hint)
    emit("\n".join(filter(None, [f"{entry.ref} ({entry.kind})", *entry.signatures, entry.description])))


@builtin("meta", "x -> map?", pure=False)
def meta(x: Any) -> Any:
    """A map that describes the builtin, special form or tool with this name. Nil for any other value."""
    if type(adopt(x)) not in (Symbol, Var, Builtin, str) or (entry := _look_up(_name(x))) is None:
        return None
    return _record(
        kind=entry.kind,
        source=entry.source,
        namespace=entry.namespace,
        name=entry.name,
        ref=entry.ref,
        description=entry.description,
        signatures=list(entry.signatures),
        section=entry.section,
    )


@builtin("with-meta", "x:a metadata -> a")
def with_meta(x: Any, metadata: Any) -> Any:
    """x as it is: values carry no metadata."""
    return x


@builtin("vary-meta", "x:a f &args -> a")
def vary_meta(x: Any, *_: Any) -> Any:
    """x as it is: values carry no metadata."""
    return x


@builtin("dir clojure.repl/dir", "namespace -> vec(str)", "namespace options:map? -> vec(str)", pure=False)
def dir_(namespace: Any, options: Any = None) -> Any:
    """A line for each member of a namespace, a Java class or `tool`. The options are `:limit` (50 unless
    given) and `:offset`."""
    limit, offset = _option(options, "limit", 50, 1, 200), _option(options, "offset", 0, 0, 10**6)
    return [entry.line(entry.name) for entry in _members(namespace)[offset : offset + limit]]


def _words(text: str) -> tuple[str, ...]:
    """In lower case, and split also where camelCase starts a new one."""
    return tuple(word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z]+", text))


def _relevance(entry: _Entry, query: str, terms: set[str]) -> int:
    in_name, elsewhere = _words(entry.ref), _words(f"{entry.description} {entry.section}")
    score = 20 * (query in (entry.ref, entry.name))
    for term in terms:
        if term in in_name:
            score += 6
        elif term in entry.ref.lower():
            score += 3
        elif any(word.startswith(term) for word in elsewhere):
            score += 1
    return score


@builtin(
    "apropos clojure.repl/apropos", "query:str -> vec(str)", "query:str options:map? -> vec(str)", pure=False
)
def apropos(query: Any, options: Any = None) -> Any:
    """A line for each tool and builtin that matches the words of a query, tools first and then the best
    matches. The option is `:limit` (8 unless given)."""
    limit, wanted = _option(options, "limit", 8, 1, 50), as_string(query)[:_LONGEST_QUERY].strip()
    if not wanted:
        raise mismatch("some words to search for", query)
    terms = set(_words(wanted)) or {wanted}
    ranked = sorted(
        (entry.kind != "tool", -score, len(entry.ref), entry)
        for entry in paced(_everything(), ENTRY)
        if (score := _relevance(entry, wanted, terms))
    )
    return [entry.line(f"{entry.source}: {entry.ref}") for *_, entry in ranked[:limit]]


@builtin("ns-publics", "namespace -> map(str,map)", pure=False)
def ns_publics(namespace: Any) -> Any:
    """A map from each name in a namespace to its `:name`, `:doc` and `:arglists`."""
    return {
        entry.name: _record(
            name=entry.name,
            doc=entry.description,
            arglists=list(entry.signatures),
            section=entry.section,
            source=entry.source,
        )
        for entry in paced(_members(namespace), 6 * ENTRY)
    }


@builtin("ns-name", "namespace -> str", pure=False)
def ns_name(namespace: Any) -> str:
    """The full name of a namespace."""
    _members(namespace)
    return full_namespace(_name(namespace))


@builtin("all-ns", "-> vec(str)", pure=False)
def all_ns() -> Any:
    """The names of the namespaces, without the Java classes."""
    return list(_LIBRARIES)


@builtin("source clojure.repl/source", "name -> nil", pure=False)
def source(name: Any) -> None:
    """Prints the defining form of a name. Builtins and tools have none."""
    _name(name)
    emit("no source available")


@builtin("#servers", "-> never", hidden=True, pure=False)
def servers() -> NoReturn:
    """`(tool/servers)`."""
    message = "`tool/servers` lists upstream servers, and this run has none configured"
    raise Fault("runtime_error", message, hint="`(dir tool)` lists the tools of this run", blame=False)
