"""What the top-level forms of a prelude say, before any name in them has a meaning."""

import re
from dataclasses import dataclass, field
from typing import Final, Literal

from ptc_runtime.registry import CORE, full_namespace
from ptc_runtime.text.source import LINE_BREAK
from ptcc.compiler.diagnostics import START, Refusal, Span
from ptcc.compiler.syntax import forms
from ptcc.compiler.syntax.forms import Form, List, Map, Name, Vector, head_of, keyword_of, write

_RESERVED: Final = frozenset({"tool", "data", "budget", "mcp", "ptc.core", CORE})
_DEFINING: Final = ("def", "defn", "defn-")
_IGNORED: Final = ("comment", "declare")
_COMMENT: Final = re.compile(r";.*")

Visibility = Literal["prompt", "discoverable"]
Metadata = dict[str, Form]


@dataclass(slots=True)
class Declaration:
    name: str
    ref: str
    at: Span
    source: str
    doc: str
    value: Form | None
    """Of a `def`."""
    parts: list[Form]
    """Of a `defn`: its parameters and body, or a list of those for each arity."""
    private: bool
    visibility: Visibility
    requires: list[str]
    provider_ref: str | None
    effect: str | None

    @property
    def parameters(self) -> list[Vector]:
        """For each arity."""
        if self.parts and type(first := self.parts[0]) is Vector:
            return [first]
        heads = [part.items[0] for part in self.parts if type(part) is List and part.items]
        return [head for head in heads if type(head) is Vector]


@dataclass(slots=True)
class Namespace:
    name: str
    at: Span
    doc: str
    visibility: Visibility
    header: List
    """The `ns` form with its clauses alone."""
    declarations: dict[str, Declaration] = field(default_factory=dict)


def read_namespaces(program: list[Form], source: str) -> list[Namespace]:
    """Raises `Refusal` at the first fault."""
    namespaces: list[Namespace] = []
    lines = LINE_BREAK.split(source)
    for form in program:
        if (head := head_of(form)) in _IGNORED:
            continue
        if type(form) is not List or head not in ("ns", *_DEFINING):
            message = "only `ns`, `def`, `defn` and `defn-` can stand at the top of a prelude"
            raise Refusal("compile_error", message, form.at, "move it into a function")
        if head == "ns":
            opened = _namespace(form, lines)
            if any(earlier.name == opened.name for earlier in namespaces):
                raise repeated(opened)
            namespaces.append(opened)
        elif not namespaces:
            raise _no_namespace(form.at)
        else:
            declared = _declaration(form, namespaces[-1], lines)
            if namespaces[-1].declarations.setdefault(declared.name, declared) is not declared:
                raise Refusal(
                    "duplicate_ref", f"`{declared.ref}` is defined twice", declared.at, "rename one"
                )
    if not namespaces:
        raise _no_namespace(START)
    return namespaces


def repeated(namespace: Namespace) -> Refusal:
    message = f"the namespace `{namespace.name}` is declared twice"
    return Refusal("invalid_namespace", message, namespace.at, "join the two, or rename one")


def _no_namespace(at: Span) -> Refusal:
    return Refusal("missing_namespace", "a prelude must open a namespace first", at, "begin with `(ns name)`")


def _namespace(form: List, lines: list[str]) -> Namespace:
    name, _ = _name_in(form, "invalid_namespace", lines)
    if full_namespace(name.name) in _RESERVED:
        raise Refusal("reserved_namespace", f"the namespace `{name.name}` is reserved", name.at, "rename it")
    doc, metadata, clauses = _described(form.items[2:])
    if not all(type(clause) is List for clause in clauses):
        hint = 'write it as (ns name "doc" {:visibility :prompt} (:require ...))'
        raise Refusal("invalid_namespace", "`ns` has parts that it cannot take", form.at, hint)
    header = List(form.at, [*form.items[:2], *clauses])
    return Namespace(name.name, name.at, doc, _visibility(metadata, "prompt"), header)


def _declaration(form: List, namespace: Namespace, lines: list[str]) -> Declaration:
    head, (name, marked_private) = head_of(form), _name_in(form, "invalid_signature", lines)
    value, parts = None, form.items[2:]
    if head == "def" and parts:
        value = parts.pop()
    doc, metadata, parts = _described(parts)
    flag = metadata.get("private")
    declared = Declaration(
        name=name.name,
        ref=f"{namespace.name}/{name.name}",
        at=name.at,
        source=_text(lines, form.at),
        doc=doc,
        value=value,
        parts=parts,
        private=head == "defn-" or marked_private or (type(flag) is forms.Literal and flag.value is True),
        visibility=_visibility(metadata, namespace.visibility),
        requires=_requires(metadata),
        provider_ref=_provider_ref(metadata),
        effect=keyword_of(metadata["effect"]) if "effect" in metadata else None,
    )
    if (value is None or parts) if head == "def" else not declared.parameters:
        usage = "value" if head == "def" else "[params] body"
        hint = f'write it as ({head} name "doc" {{metadata}} {usage}); the doc and the metadata are optional'
        raise Refusal("invalid_signature", f"the definition of `{declared.ref}` is malformed", form.at, hint)
    return declared


def _name_in(form: List, code: str, lines: list[str]) -> tuple[Name, bool]:
    """And whether `^:private` stands before it. The reader drops such marks, so this looks at the text."""
    head, name = form.items[0], form.items[:2][-1]
    if name is head or type(name) is not Name or "/" in name.name:
        raise Refusal(
            code,
            f"`{write(head)}` needs a name without `/`",
            name.at,
            f"write it as ({write(head)} name ...)",
        )
    between = Span(head.at.end_line, head.at.end_column, name.at.line, name.at.column)
    marks = _COMMENT.sub("", _text(lines, between)).split()
    if not set(marks) <= {"^:private", "^:const"}:
        hint = "write it as a map after the name and the docstring"
        raise Refusal("invalid_metadata", "this metadata cannot stand before the name", name.at, hint)
    return name, "^:private" in marks


def _text(lines: list[str], at: Span) -> str:
    chosen = lines[at.line - 1 : at.end_line]
    chosen[-1] = chosen[-1][: at.end_column - 1]
    return "\n".join(chosen)[at.column - 1 :]


def _described(parts: list[Form]) -> tuple[str, Metadata, list[Form]]:
    """The docstring and the metadata that `parts` may start with, and the rest."""
    doc, metadata = _string_of(parts[0]) if parts else None, Metadata()
    if doc is not None:
        parts = parts[1:]
    if parts and type(written := parts[0]) is Map:
        parts = parts[1:]
        for key, value in zip(written.items[::2], written.items[1::2]):
            if (name := keyword_of(key)) is None:
                hint = "write it as {:effect :read}"
                raise Refusal("invalid_metadata", "the keys of metadata must be keywords", key.at, hint)
            if metadata.setdefault(name.replace("_", "-"), value) is not value:
                raise Refusal("invalid_metadata", f"the key `:{name}` is written twice", key.at, "remove one")
    return doc or "", metadata, parts


def _string_of(form: Form) -> str | None:
    return form.value if type(form) is forms.Literal and type(form.value) is str else None


def _visibility(metadata: Metadata, default: Visibility) -> Visibility:
    if (given := metadata.get("visibility")) is None:
        return default
    if keyword_of(given) not in ("prompt", "discoverable"):
        message, hint = "`:visibility` must be `:prompt` or `:discoverable`", "`defn-` hides a function"
        raise Refusal("invalid_visibility", message, given.at, hint)
    return "prompt" if keyword_of(given) == "prompt" else "discoverable"


def _requires(metadata: Metadata) -> list[str]:
    if (given := metadata.get("requires")) is None:
        return []
    entries = [_string_of(item) for item in given.items] if type(given) is Vector else [None]
    if None in entries:
        hint = 'write it as ["tool:NAME" "upstream:SERVER/TOOL"]'
        raise Refusal("invalid_requires", "`:requires` must be a vector of strings", given.at, hint)
    return [entry for entry in entries if entry is not None]


def _provider_ref(metadata: Metadata) -> str | None:
    if (given := metadata.get("provider-ref")) is not None and _string_of(given) is None:
        hint = 'write it as "upstream:SERVER/TOOL"'
        raise Refusal("invalid_metadata", "`:provider-ref` must be a string", given.at, hint)
    return None if given is None else _string_of(given)
