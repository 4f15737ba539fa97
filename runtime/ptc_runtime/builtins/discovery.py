"""Finding out what a program can call."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from ptc_runtime.budget.meter import ENTRY, paced, spend, untimed
from ptc_runtime.builtins.output import emit
from ptc_runtime.effects.gateway import call_tool
from ptc_runtime.effects.tools import canonical
from ptc_runtime.effects.upstreams import SERVERS, is_upstream
from ptc_runtime.errors import Fault, did_you_mean
from ptc_runtime.registry import CORE, FORMS, REGISTRY, Arity, Builtin, builtin, full_namespace, split_name
from ptc_runtime.run.state import current_run
from ptc_runtime.text.ranking import matches
from ptc_runtime.values import Keyword, Symbol, Var, access
from ptc_runtime.values.adopt import adopt
from ptc_runtime.values.coerce import as_map, as_string, mismatch
from ptc_runtime.values.printing import describe

if TYPE_CHECKING:
    from ptc_runtime.run.library import Export

_TOOLS = "tool"
_LIBRARIES = (CORE, "clojure.math", "clojure.set", "clojure.string", "clojure.walk", "csv", "json")
_LONGEST_QUERY = 200
_LONGEST_SUMMARY = 120
_LONGEST_SEARCHED = 600
_LONGEST_PAGE = 1900


class _Entry(NamedTuple):
    ref: str
    """The name as a program writes it."""
    kind: str
    description: str
    signatures: tuple[str, ...]
    section: str
    source: str = "local"
    """Or `tool`, `upstream` or `prelude`."""

    @property
    def namespace(self) -> str:
        return _namespace_of(self.ref)

    @property
    def name(self) -> str:
        return split_name(self.ref)[1]

    @property
    def short_ref(self) -> str:
        return self.name if self.source == _TOOLS else self.ref

    @property
    def text(self) -> str:
        params = " ".join(self.signatures).partition("->")[0] if self.kind == "tool" else self.section
        return f"{self.description[:_LONGEST_SEARCHED]}\n{params}"

    def line(self, label: str) -> str:
        summary = " ".join(self.description.split())
        summary = summary if len(summary) <= _LONGEST_SUMMARY else f"{summary[:_LONGEST_SUMMARY]}..."
        return f"{label} - {summary}" if summary else label


def _namespace_of(ref: str) -> str:
    return split_name(ref)[0] or CORE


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


def _tools(wanted: Callable[[str], bool]) -> Iterator[_Entry]:
    """Those whose refs are `wanted`. In a worker, it takes the host to describe one."""
    for name, tool in current_run().tools.public.items():
        ref, source = (name, "upstream") if is_upstream(name) else (f"{_TOOLS}/{name}", _TOOLS)
        if wanted(ref):
            signatures = () if (signature := tool.signature) is None else (str(signature),)
            yield _Entry(ref, "tool", tool.description or "", signatures, "tools", source)


def _exports() -> "Mapping[str, Export]":
    return library.exports if (library := current_run().library) else {}


def _namespaces() -> Mapping[str, str]:
    return library.namespaces if (library := current_run().library) else {}


def _entry(export: "Export") -> _Entry:
    return _Entry(export.ref, export.kind, export.doc, export.arglists, export.namespace, "prelude")


def _everything(wanted: Callable[[str], bool] = bool) -> list[_Entry]:
    """Exports, tools and the language, of which an earlier one hides a later one with its ref."""
    entries = [*map(_entry, _exports().values()), *_tools(wanted), *_language().values()]
    return list({entry.ref: entry for entry in reversed(entries) if wanted(entry.ref)}.values())


def _refs() -> list[str]:
    tools = [name if is_upstream(name) else f"{_TOOLS}/{name}" for name in current_run().tools.public]
    return [*_exports(), *tools, *_language()]


def _attached() -> list[str]:
    """The namespaces of the prelude, and the upstream servers."""
    servers = [name.partition("/")[0] for name in current_run().tools.public if is_upstream(name)]
    return [*_namespaces(), *servers]


def _namespace(ref: Any) -> str:
    name = _name(ref)
    spellings = [known for known in _attached() if canonical(known) == canonical(name)]
    return name if name in spellings else spellings[0] if spellings else full_namespace(name)


def _name(ref: Any) -> str:
    ref = adopt(ref)
    if type(ref) in (Symbol, Var, Builtin):
        ref = ref.name
    elif type(ref) is not str and type(ref) is not Keyword:
        raise mismatch("a name", ref)
    return str(ref[:_LONGEST_QUERY])


def _look_up(ref: str) -> _Entry | None:
    if (export := _exports().get(ref)) is not None:
        return _entry(export)
    if (tool := next(_tools(lambda known: canonical(known) == canonical(ref)), None)) is not None:
        return tool
    entries, (namespace, bare) = _language(), split_name(ref)
    if namespace is not None and ref not in entries:
        namespace = full_namespace(namespace)
        ref = bare if namespace == CORE else f"{namespace}/{bare}"
    return entries.get(ref)


def _members(ref: Any) -> list[_Entry]:
    namespace = _namespace(ref)
    members = _everything(lambda known: _namespace_of(known) == namespace)
    spend(len(members) * ENTRY)
    if not members and namespace not in (_TOOLS, *_attached()):
        hint = did_you_mean(namespace, set(map(_namespace_of, _refs()))) or "`(all-ns)` lists them"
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
    return {Keyword(name.replace("_", "-")): value for name, value in fields.items()}


@builtin("doc clojure.repl/doc", "name -> nil", pure=False)
def doc(name: Any) -> None:
    """Prints how to call a builtin, a special form, a tool or an export, and what it does."""
    ref = _name(name)
    if (entry := _look_up(ref)) is None and ref in _namespaces():
        entry = _Entry(ref, "namespace", _namespaces()[ref], (), ref)
    if entry is None:
        hint = did_you_mean(ref, _refs()) or 'search with `(apropos "words")`'
        raise Fault("runtime_error", f"there is no builtin, tool or export `{ref}`", hint=hint)
    parts = [*entry.signatures, entry.description]
    if entry.kind == "tool":
        tool = current_run().tools.find(entry.short_ref)[1]
        with untimed():  # the first use imports modules
            parts = [tool._documentation()]
    for page in _pages("\n".join(filter(None, [f"{entry.ref} ({entry.kind})", *parts]))):
        emit(page)


def _pages(text: str) -> Iterator[str]:
    """Pieces that are short enough for a print to keep whole."""
    while len(text) > _LONGEST_PAGE:
        end = next(
            at
            for at in (text.rfind("\n", 0, _LONGEST_PAGE), text.rfind(" ", 0, _LONGEST_PAGE), _LONGEST_PAGE)
            if at > 0
        )
        yield text[:end]
        text = text[end:].removeprefix("\n")
    yield text


@builtin("meta", "x -> map?", pure=False)
def meta(x: Any) -> Any:
    """A map that describes the builtin, special form, tool or export so named. Nil for any other value."""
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
    ) | _capabilities(entry)


def _capabilities(entry: _Entry) -> dict[Keyword, Any]:
    if (export := _exports().get(entry.ref)) is None:
        return {}
    return _record(
        doc=export.doc,
        visibility=export.visibility,
        effect=export.effect,
        provider_ref=export.provider_ref,
        requires=list(export.requires),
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
    """A line for each member of a namespace, a Java class or `tool`. The options are `:limit` (all unless
    given) and `:offset`."""
    limit, offset = _option(options, "limit", 10**6, 1, 10**6), _option(options, "offset", 0, 0, 10**6)
    return [entry.line(entry.name) for entry in _members(namespace)[offset : offset + limit]]


@builtin(
    "apropos clojure.repl/apropos", "query:str -> vec(str)", "query:str options:map? -> vec(str)", pure=False
)
def apropos(query: Any, options: Any = None) -> Any:
    """A line for each export, tool and builtin that has the words of a query, in any order, singular or
    plural. The best come first, and a builtin before a tool only if it has more of the words. The option is
    `:limit` (8 unless given)."""
    limit, wanted = _option(options, "limit", 8, 1, 50), as_string(query)[:_LONGEST_QUERY].strip()
    if not wanted:
        raise mismatch("some words to search for", query)
    entries = _everything()
    found = zip(entries, matches(wanted, ((entry.short_ref, entry.text) for entry in paced(entries, ENTRY))))
    hits = [(entry, match) for entry, match in found if match.terms or wanted == entry.name]
    most = max((match.terms for entry, match in hits if entry.source != "local"), default=0)
    ranked = sorted(
        (
            0 if entry.source != "local" else -1 if match.terms > most else 1,
            canonical(wanted.replace(" ", "-")) not in (canonical(entry.ref), canonical(entry.name)),
            -match.score,
            len(entry.ref),
            entry,
        )
        for entry, match in hits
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
    return _namespace(namespace)


@builtin("all-ns", "-> vec(str)", pure=False)
def all_ns() -> Any:
    """The names of the namespaces, without the Java classes."""
    return sorted({*_LIBRARIES, *_attached()})


@builtin("source clojure.repl/source", "name -> nil", pure=False)
def source(name: Any) -> None:
    """Prints the defining form of an export, or of a helper that one uses. Builtins and tools have none."""
    sources = library.sources if (library := current_run().library) else {}
    emit(sources.get(_name(name), "no source available"))


@builtin("#servers", "-> vec(map)", hidden=True, pure=False)
def servers() -> Any:
    """`(tool/servers)`."""
    if SERVERS in current_run().tools.tools:
        return call_tool(SERVERS, {})
    message = "`tool/servers` lists upstream servers, and this run has none configured"
    raise Fault("runtime_error", message, hint="`(dir tool)` lists the tools of this run", blame=False)
