"""An OpenAPI document, with the files that its references lead to."""

import json
import logging
from collections.abc import Callable
from typing import Any, Final, Literal
from urllib.parse import urldefrag, urljoin

from ptc_runtime.signatures.json_schema import target_of
from ptcc.encodings import encoding_of

Json = dict[str, Any]
Direction = Literal["request", "response"]

_MOST_HOPS: Final = 16
_MOST_FILES: Final = 10_000
_COMBINATIONS: Final = ("allOf", "anyOf", "oneOf")
_NOT_SENT: Final = {"request": "readOnly", "response": "writeOnly"}
_UNUSED: Final = ("example", "examples", "xml", "x-", "$defs", "definitions")


class ApiDocument:
    """Its methods raise `ValueError`. A file is read when something in it is first needed."""

    def __init__(self, uri: str, content: bytes, read: Callable[[str], bytes]) -> None:
        self._uri, self._read = uri, read
        self.root = _parsed(content, "its schema")
        self._files: dict[str, Any] = {uri: self.root}
        self._unknown: set[str] = set()
        self._definitions: Json = {}
        self._names: dict[tuple[str, Direction], str] = {}
        self._pending: list[tuple[str, Direction]] = []
        self._translated: dict[tuple[int, Direction, frozenset[str]], tuple[Json, Json]] = {}

    def follow(self, node: Any) -> Any:
        """What `node` refers to, with whatever it says beside its `$ref`."""
        for _ in range(_MOST_HOPS):
            if not isinstance(node, dict) or "$ref" not in node:
                return node
            target = self._target(node["$ref"])
            beside = {key: value for key, value in node.items() if key != "$ref"}
            node = target | beside if beside and isinstance(target, dict) else target
        raise ValueError("it has a `$ref` that is circular")

    def _target(self, reference: str) -> Any:
        file, _, pointer = reference.partition("#")
        uri = urljoin(self._uri, file)
        if uri not in self._files:
            if len(self._files) > _MOST_FILES:
                raise ValueError(f"its references lead to more than {_MOST_FILES:,} files")
            self._files[uri] = _with_absolute_references(_parsed(self._read(uri), f"`{file}`"), uri)
        if (target := target_of(f"#{pointer}", self._files[uri])) is None:
            raise ValueError(f"the `$ref` to `{reference}` leads to nothing")
        return target

    def outline(self, schema: Any) -> Json:
        """A schema's top level, with the properties of all that it combines. Empty if it cannot be read."""
        merged: Json = {}
        properties: Json = {}
        parts, seen = [schema], set()
        for part in parts:
            if isinstance(part, dict) and id(part) not in seen:
                seen.add(id(part))
                merged, properties = part | merged, (part.get("properties") or {}) | properties
                parts += [each for keyword in _COMBINATIONS for each in part.get(keyword) or ()]
                if isinstance(part.get("$ref"), str):
                    parts.append(self._schema_at(part["$ref"]))
        return merged | {"properties": properties}

    def json_schema(self, schema: Json, direction: Direction) -> Json:
        """One that stands alone. All that a document gives share their `$defs`."""
        translated = self._translate(schema, direction)
        while self._pending:
            reference, way = key = self._pending.pop()
            self._definitions[self._names[key]] = self._translate(self._schema_at(reference), way)
        return translated | {"$defs": self._definitions}

    def _schema_at(self, reference: str) -> Any:
        """Without a schema a call is only less well checked, so the operation is still offered."""
        try:
            return {} if reference in self._unknown else self._target(reference)
        except ValueError as error:
            self._unknown.add(reference)
            logging.getLogger("ptcc.upstream").warning("a type in an OpenAPI document is unknown: %s", error)
            return {}

    def _translate(self, schema: Any, direction: Direction, unsent: frozenset[str] = frozenset()) -> Json:
        if not isinstance(schema, dict):
            return {}
        if (key := (id(schema), direction, unsent)) in self._translated:  # YAML's aliases share nodes
            return self._translated[key][1]
        made = {keyword: value for keyword, value in schema.items() if not keyword.startswith(_UNUSED)}
        if schema.get("x-nullable") is True:
            made["nullable"] = True
        if isinstance(reference := schema.get("$ref"), str):
            if (reference, direction) not in self._names:
                self._names[reference, direction] = str(len(self._names))
                self._pending.append((reference, direction))
            made["$ref"] = f"#/$defs/{self._names[reference, direction]}"
        if "required" in schema or "allOf" in schema:
            members = self.outline(schema)["properties"].items()
            unsent |= {name for name, each in members if self.outline(each).get(_NOT_SENT[direction])}
        if isinstance(required := schema.get("required"), list):
            made["required"] = [name for name in required if name not in unsent]
        if isinstance(properties := schema.get("properties"), dict):
            made["properties"] = {name: self._translate(each, direction) for name, each in properties.items()}
        if "items" in schema:
            made["items"] = self._translate(schema["items"], direction)
        for keyword in schema.keys() & _COMBINATIONS:
            made[keyword] = [self._translate(each, direction, unsent) for each in schema[keyword] or ()]
        self._translated[key] = schema, made  # holding `schema` keeps its id from being used again
        return made


def _parsed(content: bytes, name: str) -> Any:
    text = content.decode(encoding_of(content).name, "replace").removeprefix("\ufeff")
    try:
        if text.lstrip().startswith(("{", "[")):
            return json.loads(text)
        from ptcc.upstream.openapi.yaml_reader import read_yaml

        return read_yaml(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{name} is not JSON or YAML: {error}") from None


def _with_absolute_references(root: Any, uri: str) -> Any:
    nodes, seen = [root], set()
    for node in nodes:
        if isinstance(node, dict | list) and id(node) not in seen:
            seen.add(id(node))
            nodes += node.values() if isinstance(node, dict) else node
            if isinstance(node, dict) and isinstance(node.get("$ref"), str):
                file, pointer = urldefrag(node["$ref"])
                node["$ref"] = f"{urljoin(uri, file)}#{pointer}"
    return root
