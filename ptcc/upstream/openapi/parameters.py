"""Arguments in a path, a query, a header or a form. One that would not stay data raises `Fault`."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Final
from urllib.parse import quote

from ptc_runtime.errors import Fault
from ptcc.upstream.openapi.document import Json

_DELIMITERS: Final = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}
_STYLES: Final = {
    "path": ("simple", "label", "matrix", "form", *_DELIMITERS),
    "query": ("form", "deepObject", "simple", *_DELIMITERS),
    "header": ("simple", "form", *_DELIMITERS),
    "cookie": ("form",),
}
"""The first is the default. Documents often write `form` for `simple`, or the reverse."""
_HEADER_VALUE: Final = re.compile(r"(?:[!-~](?:[\t -~]*[!-~])?)?")


def unsendable(name: str, why: str) -> Fault:
    return Fault("validation_error", f"the argument `{name[:100]}` {why}", blame=False)


def escaped(text: str) -> str:
    return quote(text, safe="")


@dataclass(frozen=True, slots=True)
class ApiParameter:
    name: str
    place: str
    style: str
    explode: bool
    is_json: bool
    keys: frozenset[str] | None
    """The properties that its schema declares. None unless that is of an object."""

    @staticmethod
    def of(written: Json, outline: Json) -> "ApiParameter":
        """Raises `ValueError` for a style that OpenAPI does not define."""
        name, place = written["name"], written["in"]
        if place not in _STYLES:
            raise ValueError(f"`{name}` is in `{place}`, which is no place for a parameter")
        if (style := written.get("style", _STYLES[place][0])) not in _STYLES[place]:
            raise ValueError(f"`{name}` has the style `{style}`, which is not one for a {place}")
        is_json = any("json" in media for media in written.get("content", ()))
        is_object = "object" in str(outline.get("type")) or outline["properties"]
        keys = frozenset(outline["properties"]) if is_object else None
        return ApiParameter(name, place, style, written.get("explode", style == "form"), is_json, keys)

    def in_path(self, value: Any) -> str:
        name, style = escaped(self.name), self.style
        if style == "matrix" and self.explode:
            text = "".join(f";{escaped(key)}={item}" for key, item in self._exploded(value, escaped))
        else:
            prefix = {"label": ".", "matrix": f";{name}="}.get(style, "")
            text = prefix + self._joined(value, "." if style == "label" and self.explode else None, escaped)
        # No escape protects these: `%2E%2E` is `..` to a server, and a proxy may take `%2F` for a slash.
        if value in (None, "", [], {}, [""]) or {".", ".."} & set(re.split("%2F|%5C|%3B|;", text)):
            raise unsendable(
                self.name, "goes in a path, so it cannot be empty, or have `.` or `..` as a part"
            )
        return text

    def in_header(self, value: Any) -> str:
        if not _HEADER_VALUE.fullmatch(text := self._joined(value, None, str)):
            raise unsendable(self.name, "goes in a header, so it must be one line of ASCII, with no padding")
        return text

    def in_query(self, value: Any) -> list[str]:
        return [f"{escaped(name)}={text}" for name, text in self.fields(value, escaped)]

    def fields(self, value: Any, escape: Callable[[str], str]) -> list[tuple[str, str]]:
        """Names and texts. Only the texts have been through `escape`."""
        if self.style == "deepObject" and not self.is_json:
            return [(name, escape(text)) for name, text in self._bracketed(self.name, value)]
        if self.explode:
            return self._exploded(value, escape)
        return [(self.name, self._joined(value, None, escape))]

    def _exploded(self, value: Any, escape: Callable[[str], str]) -> list[tuple[str, str]]:
        if self.is_json or not isinstance(value, dict | list):
            return [(self.name, escape(self._text(value)))]
        if isinstance(value, list):
            return [(self.name, escape(self._text(item))) for item in value]
        # Each key becomes a parameter, so a free choice of them could stand for any other.
        if strays := value.keys() - (self.keys or frozenset()):
            raise unsendable(self.name, f"cannot have the key `{min(strays)[:100]}`, which is not declared")
        return [(key, escape(self._text(item))) for key, item in value.items() if item is not None]

    def _joined(self, value: Any, delimiter: str | None, escape: Callable[[str], str]) -> str:
        if self.is_json or not isinstance(value, dict | list):
            return escape("" if value is None else self._text(value))
        delimiter = delimiter or _DELIMITERS.get(self.style, ",")
        if isinstance(value, list):
            entries = [[self._text(item)] for item in value]
        elif self.keys is None:
            raise unsendable(self.name, "cannot be a map")
        else:
            entries = [[key, self._text(item)] for key, item in value.items() if item is not None]
        # Escaping it would not do: most servers decode first, and then split.
        if any(delimiter in text for entry in entries for text in entry):
            raise unsendable(self.name, f"has {json.dumps(delimiter)} in an item, and that parts its items")
        between = delimiter if delimiter in ",." else escape(delimiter)
        return between.join(("=" if self.explode else between).join(map(escape, each)) for each in entries)

    def _bracketed(self, name: str, value: Any) -> Iterator[tuple[str, str]]:
        """OpenAPI defines one level. The rest is as Stripe, Rails and PHP read it."""
        if isinstance(value, dict | list):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                if key == "" or {"[", "]"} & set(str(key)):
                    raise unsendable(self.name, "cannot have a key that is empty, or has a square bracket")
                yield from (
                    [(f"{name}[{key}]", "")] if item in ([], {}) else self._bracketed(f"{name}[{key}]", item)
                )
        elif value is not None:
            yield name, self._text(value)

    def _text(self, value: Any) -> str:
        if self.is_json:
            return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        if isinstance(value, dict | list):
            raise unsendable(self.name, f"is nested too deeply for the style `{self.style}`")
        if value is None:
            raise unsendable(self.name, "has nil as an item, and only JSON can hold that")
        return value if isinstance(value, str) else json.dumps(value)
