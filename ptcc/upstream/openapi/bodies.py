"""From `:body` to the content of a request, and from the content of a reply to `:value`."""

import json
import mimetypes
import re
from base64 import b64decode, b64encode
from dataclasses import dataclass
from typing import Any, Final

import httpx2

from ptcc.encodings import encoding_of
from ptcc.upstream.connection import Reply, UpstreamError
from ptcc.upstream.openapi.document import ApiDocument, Json
from ptcc.upstream.openapi.parameters import ApiParameter, unsendable
from ptcc.upstream.results import json_or_text, parse_json

JSON: Final = "application/json"
FORM: Final = "application/x-www-form-urlencoded"
MULTIPART: Final = "multipart/form-data"
_BYTES: Final = "application/octet-stream"
_ROWS: Final = re.compile(r".*/(?:x-)?(?:nd-?json|jsonl|json-?lines|json-seq|stream\+json)|.*\+json-seq")
_JSON: Final = re.compile(r".*[/+.-]json(?:[+-].*)?")
_MEDIA_TYPE: Final = re.compile(r"[\w.+-]+/[\w.+-]+(?:;[ -~]*)?", re.ASCII)
_TEXT: Final = {"type": "string"}
_FILE_KEYS: Final = ("text", "base64", "filename", "content_type")
_FILE_MAP: Final = {"properties": dict.fromkeys(_FILE_KEYS, _TEXT), "additionalProperties": False}
_FILE: Final[Json] = {
    "anyOf": [_TEXT, _FILE_MAP],
    "description": "A file: its text, or a map of :text or :base64, and perhaps :filename and :content-type",
}

_Part = tuple[str, tuple[str | None, bytes, str | None]]


def essence(media: str) -> str:
    return media.partition(";")[0].strip().lower()


def is_rows(media: str) -> bool:
    return bool(_ROWS.fullmatch(essence(media)))


def is_json(media: str) -> bool:
    return bool(_JSON.fullmatch(essence(media))) and not is_rows(media)


@dataclass(frozen=True, slots=True)
class RequestBody:
    media: str
    schema: Json
    """Of `:body`."""
    fields: dict[str, ApiParameter]
    """How the declared fields of a form are written."""
    part_types: dict[str, str]
    files: frozenset[str] = frozenset()
    not_files: frozenset[str] = frozenset()
    """A field that is in neither set is a file if it is given as one."""

    @staticmethod
    def of(content: Json, document: ApiDocument) -> "RequestBody":
        """In the most useful of the media types that are offered. Raises `ValueError`."""
        written = min(content, key=lambda media: _rank(media, content[media] or {}, document))
        schema, encoding = ((content[written] or {}).get(key) or {} for key in ("schema", "encoding"))
        media = _concrete(written, outline := document.outline(schema))
        if essence(media) in (FORM, MULTIPART):
            return _form(essence(media), schema, encoding, document)
        if essence(media).startswith("multipart/"):
            raise ValueError(f"its body is {media}, and only {MULTIPART} can be sent")
        if is_rows(media):
            schema = schema if outline.get("type") == "array" else {"type": "array", "items": schema}
        elif not is_json(media):
            schema = _FILE
        return RequestBody(media, schema, {}, {})

    def arguments(self, value: Any) -> Json:
        """For `httpx2.Request`. Raises `Fault`."""
        media = self.media
        if media == MULTIPART:
            # Some servers, such as Box and S3, read no field that comes after a file.
            entries = sorted(_entries(value), key=lambda entry: self._is_file(*entry))
            if not (parts := [part for entry in entries for part in self._parts(*entry)]):
                raise unsendable("body", "needs at least one field")
            return {"files": parts}
        if media == FORM:
            content = "&".join(pair for entry in _entries(value) for pair in self._pairs(*entry)).encode()
        elif is_rows(media):
            start = b"\x1e" if essence(media).endswith("json-seq") else b""
            content = b"".join(start + _json(row) + b"\n" for row in value)
        elif is_json(media):
            content = _json(value)
        else:
            _, content, media = _file("body", value, media)
        return {"content": content, "headers": {"content-type": media}}

    def _is_file(self, name: str, value: Any) -> bool:
        is_file_map = isinstance(value, dict) and bool(value.keys() & {"text", "base64"})
        return name in self.files or (is_file_map and name not in self.not_files)

    def _field(self, name: str) -> ApiParameter:
        return self.fields.get(name) or ApiParameter(name, "query", "form", True, False, None)

    def _pairs(self, name: str, value: Any) -> list[str]:
        """A field that is emptied must be sent, or the server would leave it as it was."""
        return self._field(name).in_query(value) or self._field(name).in_query("")

    def _parts(self, name: str, value: Any) -> list[_Part]:
        media, items = self.part_types.get(name), value if isinstance(value, list) else [value]
        if self._is_file(name, value):
            return [(name, _file(name, item, media)) for item in items]
        if name not in self.fields and any(isinstance(item, dict | list) for item in items):
            return [(name, (None, _json(value), media or JSON))]
        return [(key, (None, text.encode(), media)) for key, text in self._field(name).fields(value, str)]


def _concrete(media: str, outline: Json) -> str:
    if "*" not in media:
        return media
    if media.startswith("text/"):
        return "text/plain"
    return JSON if "json" in media or (media in ("*/*", "application/*") and _is_data(outline)) else _BYTES


def _is_data(outline: Json) -> bool:
    return not _is_file(outline) and bool(outline["properties"] or "type" in outline)


def _is_file(outline: Json) -> bool:
    return outline.get("format") == "binary" or "contentMediaType" in outline


def _is_free_text(outline: Json) -> bool:
    return outline.get("type") == "string" and "enum" not in outline


def _rank(media: str, offer: Json, document: ApiDocument) -> tuple[bool, ...]:
    outline = document.outline(offer.get("schema"))
    kind = essence(_concrete(media, outline))
    is_upload = kind == MULTIPART and bool(_files(outline, document))
    return not is_upload, kind != JSON, not is_json(kind), kind != FORM, kind != MULTIPART


def _files(outline: Json, document: ApiDocument) -> Json:
    """The fields that are files or lists of them, each with the schema of its argument."""
    files = {}
    for name, each in outline["properties"].items():
        if _is_file(field := document.outline(each)):
            files[name] = _FILE
        elif _is_file(document.outline(field.get("items"))):
            files[name] = {"type": "array", "items": _FILE}
    return files


def _form(media: str, schema: Json, encoding: Json, document: ApiDocument) -> RequestBody:
    outline = document.outline(schema)
    if outline.get("type", "object") != "object":
        schema = {"type": "object"}  # the schema is that of one field, which it does not name
    files = _files(outline, document) if media == MULTIPART else {}
    # Where no field is marked as the file, any text could be it.
    texts = [name for name, each in outline["properties"].items() if _is_free_text(document.outline(each))]
    maybe_files = texts if media == MULTIPART and not files else []
    if files or maybe_files:
        either = {name: {"anyOf": [outline["properties"][name], _FILE_MAP]} for name in maybe_files}
        schema = outline | {"properties": outline["properties"] | files | either}
        schema = {key: schema[key] for key in schema.keys() & {"properties", "required"}}
    fields, part_types = {}, {}
    for name in outline["properties"] | encoding:
        how, field = encoding.get(name, {}), document.outline(outline["properties"].get(name))
        written = how | {"name": name, "in": "query"}
        if _MEDIA_TYPE.fullmatch(declared := how.get("contentType", "")):
            part_types[name] = declared
        if how.keys() & {"style", "explode"}:
            fields[name] = ApiParameter.of(written, field)
        elif is_json(declared) or (media == FORM and (field.get("type") == "object" or field["properties"])):
            fields[name] = ApiParameter.of(written | {"content": [JSON]}, field)
    not_files = frozenset(outline["properties"]).difference(files, maybe_files)
    return RequestBody(media, schema, fields, part_types, frozenset(files), not_files)


def _entries(value: Any) -> list[tuple[str, Any]]:
    if not isinstance(value, dict):
        raise unsendable("body", "is sent as a form, so it must be a map")
    return [(name, item) for name, item in value.items() if item is not None]


def _json(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def _file(name: str, value: Any, media: str | None) -> tuple[str, bytes, str]:
    given = value if isinstance(value, dict) else {"text": value}
    file = {key.replace("-", "_"): item for key, item in given.items() if item is not None}
    is_well_formed = file.keys() <= set(_FILE_KEYS) and all(type(item) is str for item in file.values())
    if not is_well_formed or ("text" in file) == ("base64" in file):
        raise unsendable(name, "is a file: give its text, or a map with either :text or :base64")
    try:
        content = file["text"].encode() if "text" in file else b64decode(file["base64"], validate=True)
    except ValueError:
        raise unsendable(name, "has a :base64 that is not Base64") from None
    filename = file.get("filename", name)
    media = file.get("content_type") or media or mimetypes.guess_type(filename)[0] or _BYTES
    if not _MEDIA_TYPE.fullmatch(media):
        raise unsendable(name, "has a :content-type that is not a media type")
    return filename, content, media


def reply_of(response: httpx2.Response) -> Reply:
    """Goes by the content type. Raises `UpstreamError`."""
    media, content = essence(response.headers.get("content-type", "")), response.content
    if is_rows(media) or (is_json(media) and content):
        text = response.text.removeprefix("\ufeff")
        try:
            if is_json(media):
                return Reply(parse_json(text))
            rows = text.split("\x1e" if media.endswith("json-seq") else "\n")
            return Reply([parse_json(row) for row in rows if row.strip()])
        except ValueError:
            message = "the reply is said to be JSON, but cannot be read as JSON"
            raise UpstreamError("upstream_error", message) from None
    if not content:
        return Reply("" if media.startswith("text/") and response.status_code == 200 else None)
    try:
        guessed = encoding_of(content).name if media.startswith("text/") else "utf-8"
        text = content.decode(response.charset_encoding or guessed).removeprefix("\ufeff")
    except (UnicodeError, LookupError):
        return Reply(b64encode(content).decode(), kind="base64")
    return Reply(text if media else json_or_text(text))
