"""Missions as Mustache templates. Nothing is escaped, and a value is never read as a template."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, Final

from mystace import MustacheRenderer, MystaceError, create_mustache_tree
from mystace.mustache_tree import ContextNode, MustacheTreeNode, TagType

from ptc_runtime.errors import Stop
from ptc_runtime.signatures.decimals import as_declared
from ptc_runtime.signatures.types import ANY, canonical, spellings
from ptc_runtime.text.json_writer import Style, json_text
from ptc_runtime.values.adopt import UNREAD, adopt_now, as_record, peek
from ptc_runtime.values.export import as_data, export
from ptc_runtime.values.printing import text

_VARIABLES: Final = (TagType.VARIABLE, TagType.VARIABLE_RAW)
_SECTIONS: Final = (TagType.SECTION, TagType.INVERTED_SECTION)
_FOR_MODELS: Final = Style(
    exported=True, space=" ", other=partial(json.dumps, ensure_ascii=False, default=text), key=text
)
_LONGEST_INLINE: Final = 1000
_MOST_WORK: Final = 2**26
"""In characters. A program can write a template for `llm-query`, and nested sections multiply."""
_LEAST_WORK_AN_ITEM: Final = 256


class Template:
    def __init__(self, source: str, *, literal: bool = False) -> None:
        self._source = source
        try:
            self._nodes = [_literal(source)] if literal else create_mustache_tree(source).children or []
        except (MystaceError, IndexError) as error:
            hint = "for a prompt that is plain text, pass template=False"
            raise ValueError(f"the prompt is not a valid Mustache template: {error} ({hint})") from None

    @property
    def has_sections(self) -> bool:
        return any(node.tag_type in _SECTIONS for node in self._nodes)

    def missing_from(self, inputs: Iterable[Any]) -> list[str]:
        known = {canonical(name) for name in inputs if isinstance(name, str)}
        used = [_head(node) for node in self._nodes if node.tag_type in _VARIABLES + _SECTIONS]
        return [name for name in used if canonical(name) not in known]

    def render(self, context: Mapping[str, Any], by_name: Callable[[Any], bool]) -> str:
        """A value for which `by_name` is true is written as the code that reads it."""
        data = {
            name: context[spelt]
            for name in set(_names(self._nodes))
            for spelt in reversed(spellings(name))
            if spelt in context
        }
        work = _Work(max(len(self._source), _LEAST_WORK_AN_ITEM))
        data = _Scope(data, work)
        root = MustacheTreeNode(TagType.ROOT, "", 0)
        for node in self._nodes:
            if node.tag_type in _VARIABLES and _head(node) not in data:
                node = _literal(f"{{{{{node.data}}}}}")
            elif node.tag_type in _VARIABLES and by_name(_unwrapped(ContextNode(data).get(node.data))):
                node = _literal(_reading(node.data))
            root.add_child(node)
        try:
            return MustacheRenderer(root).render(data, work.written, str)
        except (Stop, RecursionError):
            raise ValueError("a value in the prompt contains itself, or is nested too deeply") from None


def is_bulky(value: Any) -> bool:
    value = peek(value)
    return (
        value is UNREAD
        or isinstance(value, list | dict | set)
        or (isinstance(value, str) and len(value) > _LONGEST_INLINE)
    )


def as_json(value: Any) -> str:
    return json_text(as_declared(export(value, 0, as_data), ANY), _FOR_MODELS)


def _literal(written: str) -> MustacheTreeNode:
    return MustacheTreeNode(TagType.LITERAL, written, 0)


def _head(node: MustacheTreeNode) -> str:
    return node.data.partition(".")[0]


def _names(nodes: list[MustacheTreeNode]) -> Iterator[str]:
    for node in nodes:
        if node.tag_type in _VARIABLES + _SECTIONS:
            yield _head(node)
            yield from _names(node.children or [])


def _reading(path: str) -> str:
    name, *steps = path.split(".")
    keys = " ".join(step if step.isdigit() else f":{step}" for step in steps)
    return f"(get-in data/{name} [{keys}])" if steps else f"data/{name}"


class _Work:
    def __init__(self, per_item: int) -> None:
        self.per_item, self._left = per_item, _MOST_WORK

    def spend(self, amount: int) -> None:
        self._left -= amount
        if self._left < 0:
            raise ValueError("the prompt is too large once its template is filled in")

    def written(self, shown: Any) -> str:
        value = _unwrapped(shown)
        written = as_json(value) if isinstance(value, list | dict | set) else text(value)
        self.spend(len(written))
        return written

    def shown(self, value: Any) -> Any:
        """One level of `value` as mystace is to see it."""
        value = adopt_now(as_record(value))
        if isinstance(value, dict):
            return _Scope(value, self)
        if isinstance(value, list | set):
            return _Items(value if isinstance(value, list) else export(value), self)
        return _Zero(value) if type(value) in (int, float) and not value else value


class _Scope(dict[Any, Any]):
    def __init__(self, original: dict[Any, Any], work: _Work) -> None:
        super().__init__(original)
        self.original, self._work = original, work

    def __getitem__(self, key: Any) -> Any:
        return self._work.shown(super().__getitem__(key))


class _Items(list[Any]):
    def __init__(self, original: list[Any], work: _Work) -> None:
        super().__init__(original)
        self.original, self._work = original, work

    def __getitem__(self, index: Any) -> Any:
        return self._work.shown(self.original[index])

    def __iter__(self) -> Iterator[Any]:
        self._work.spend(len(self) * self._work.per_item)
        return map(self._work.shown, self.original)


class _Zero:
    """Zero is true in the language, and mystace would skip its section."""

    def __init__(self, original: float) -> None:
        self.original = original


def _unwrapped(shown: Any) -> Any:
    return shown.original if isinstance(shown, _Scope | _Items | _Zero) else shown
