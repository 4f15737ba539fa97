"""Taking a URL apart, as Java's URI does. Nothing here reaches a network."""

import re
from typing import Any, Final

from ptc_runtime.budget.meter import spend
from ptc_runtime.builtins.encodings import url_decode
from ptc_runtime.errors import Fault
from ptc_runtime.registry import builtin
from ptc_runtime.time.temporal import Labelled, expect
from ptc_runtime.values.coerce import as_string
from ptc_runtime.values.printing import describe

_LONGEST: Final = 2**16
_ILLEGAL: Final = r'[\s\x00-\x1f"<>\\^`{|}]|%(?![0-9A-Fa-f]{2})'
_PARTS: Final = (
    r"(?:(?P<scheme>[A-Za-z][A-Za-z0-9+.-]*+):)?"
    r"(?://(?:(?:[^/?#@]*+@)?(?P<host>[A-Za-z0-9.-]++|\[[0-9A-Fa-f:.]++\])(?::(?P<port>[0-9]{0,9}+))?(?![^/?#])"
    r"|[^/?#]*+))?(?P<path>[^?#]*+)(?:\?(?P<query>[^#]*+))?(?:#(?P<fragment>[^#]*+))?"
)


class Uri(Labelled):
    __slots__ = ()
    kind = "uri"


@builtin("URI. java.net.URI. URI/create", "s:str -> any")
def uri(s: Any) -> Uri:
    """A URL, for `.getHost` and its kin."""
    if len(string := as_string(s)) > _LONGEST:
        raise Fault("runtime_error", f"a URL can have at most {_LONGEST:,} characters")
    spend(len(string))
    if re.search(_ILLEGAL, string) or not re.fullmatch(_PARTS, string):
        raise Fault("runtime_error", f"{describe(string)} is not a valid URL")
    return Uri(string)


def _part(url: Any, name: str) -> str | None:
    spend(len(string := expect(url, "a URL, as from `URI/create`", Uri).name))
    parts = re.fullmatch(_PARTS, string)
    assert parts is not None
    is_opaque = parts["scheme"] and not string.startswith("/", parts.end("scheme") + 1)  # as mailto:a is
    return None if is_opaque and name in ("path", "query") else parts[name]


def _declare_part(method: str, name: str, *, decoded: bool = False) -> None:
    def part(url: Any) -> str | None:
        written = _part(url, name)
        return url_decode(written.replace("+", "%2B")) if written and decoded else written

    part.__doc__ = f"The {name} of a URL{', with its escapes decoded' if decoded else ''}, or nil."
    builtin(method, "url -> str?")(part)


_declare_part(".getScheme", "scheme")
_declare_part(".getHost", "host")
for _name in ("path", "query", "fragment"):
    _declare_part(f".get{_name.capitalize()}", _name, decoded=True)
    _declare_part(f".getRaw{_name.capitalize()}", _name)


@builtin(".getPort", "url -> int")
def port(url: Any) -> int:
    """The port of a URL, or -1."""
    return int(_part(url, "port") or -1)
