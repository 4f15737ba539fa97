"""Names that providers take in place of Lisp's, which may hold `?`, `!` or `/`."""

import re
from collections.abc import Mapping
from hashlib import sha256
from typing import Any, Final

_TOOL: Final = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")
_PROPERTY: Final = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_DATA: Final = ("const", "default", "enum", "examples")
_BY_NAME: Final = ("$defs", "definitions", "patternProperties")


def tool_name(name: str) -> str:
    return name if _TOOL.fullmatch(name) else f"t_{_stand_in(name)}"


def _stand_in(name: str) -> str:
    digest = sha256(name.encode(errors="backslashreplace")).hexdigest()[:6]
    return f"{re.sub('[^A-Za-z0-9_-]', '_', name)[:54]}_{digest}"


def with_plain_properties(schema: Any, stand_ins: dict[str, str]) -> Any:
    """The schema with only such names of properties as Anthropic takes. `stand_ins` gains the new ones."""
    if isinstance(schema, list):
        return [with_plain_properties(each, stand_ins) for each in schema]
    if not isinstance(schema, dict):
        return schema

    def plain(name: str) -> str:
        return name if _PROPERTY.fullmatch(name) else stand_ins.setdefault(name, _stand_in(name))

    result: dict[str, Any] = {}
    for keyword, part in schema.items():
        if keyword == "properties" and isinstance(part, dict):
            result[keyword] = {plain(name): with_plain_properties(part[name], stand_ins) for name in part}
        elif keyword == "required" and isinstance(part, list):
            result[keyword] = list(map(plain, part))
        elif keyword in _BY_NAME and isinstance(part, dict):
            result[keyword] = {name: with_plain_properties(part[name], stand_ins) for name in part}
        else:
            result[keyword] = part if keyword in _DATA else with_plain_properties(part, stand_ins)
    return result


def renamed(value: Any, names: Mapping[str, str]) -> Any:
    """With other keys, at any depth."""
    if names and isinstance(value, dict):
        return {names.get(key, key): renamed(item, names) for key, item in value.items()}
    return [renamed(item, names) for item in value] if names and isinstance(value, list) else value
