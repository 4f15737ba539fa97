"""Text as bytes, in URLs, in Base64 and in Unicode's normal forms. Bytes are a vector of integers."""

import re
from typing import Any, Final

from ptc_runtime.budget.meter import ITEM, SLOT, collect, paced, spend
from ptc_runtime.errors import Fault
from ptc_runtime.registry import builtin, constant
from ptc_runtime.values import Byte
from ptc_runtime.values.adopt import adopt
from ptc_runtime.values.coerce import as_int, as_string, each, mismatch
from ptc_runtime.values.printing import concatenate, describe

_CHARSETS: Final = {"UTF-8": "utf-8", "UTF8": "utf-8", "ISO-8859-1": "latin-1", "US-ASCII": "ascii"}
_UNRESERVED: Final = re.compile(r"[A-Za-z0-9.*_-]")
_IN_URL: Final = [
    chr(byte) if _UNRESERVED.match(chr(byte)) else "+" if byte == 32 else f"%{byte:02X}"
    for byte in range(256)
]
_SIGNED: Final = [*range(128), *map(Byte, range(-128, 0))]
_URL_PART: Final = re.compile(r"((?:%[0-9A-Fa-f]{2})++)|[^%]++|%")
_ALPHABETS: Final = {"base64": b"+/", "base64url": b"-_"}
_FORMS: Final = ("NFC", "NFD", "NFKC", "NFKD")
# Putting marks in order takes quadratic time, so text is normalised in pieces, cut before ASCII.
_TO_NORMALISE: Final = re.compile(r"(?s).{1,256}[^\x00-\x7f]{0,1024}")

for _charset in ("UTF-8", "ISO-8859-1", "US-ASCII"):
    constant(f"StandardCharsets/{_charset.replace('-', '_')}", _charset, f'The character set "{_charset}".')
for _form in _FORMS:
    constant(f"Normalizer$Form/{_form}", _form, f"Unicode's normal form {_form}.")


def _codec(charset: Any) -> str:
    if (codec := _CHARSETS.get(as_string(charset)[:20].upper())) is None:
        raise mismatch('"UTF-8", "ISO-8859-1" or "US-ASCII"', charset)
    return codec


def _encoded(s: Any, charset: Any) -> bytes:
    spend(4 * len(string := as_string(s)))
    return string.encode(_codec(charset), "replace")


def _as_vector(octets: bytes) -> list[int]:
    return collect(map(_SIGNED.__getitem__, paced(octets, SLOT)))


def _as_bytes(vector: Any) -> bytes:
    return bytes(as_int(number) & 255 for number in each(vector, SLOT))


@builtin(".getBytes", "s:str -> vec(int)", "s:str charset:str -> vec(int)")
def get_bytes(s: Any, charset: Any = "UTF-8") -> list[int]:
    """The bytes of a string, each from -128 to 127."""
    return _as_vector(_encoded(s, charset))


@builtin("String.", "x:seq(a) -> str", "bytes:seq(a) charset:str -> str")
def new_string(x: Any, charset: Any = "UTF-8") -> str:
    """The string for a vector of bytes or of characters."""
    parts, codec = collect(map(adopt, each(x, SLOT))), _codec(charset)
    if parts and type(parts[0]) is str:
        return concatenate(collect(map(as_string, paced(parts))))
    return _as_bytes(parts).decode(codec, "replace")


@builtin("URLEncoder/encode", "s:str -> str", "s:str charset:str -> str")
def url_encode(s: Any, charset: Any = "UTF-8") -> str:
    """Text as it is written in a URL's query, with `+` for a space."""
    return concatenate(collect(map(_IN_URL.__getitem__, paced(_encoded(s, charset), SLOT))))


@builtin("URLDecoder/decode", "s:str -> str", "s:str charset:str -> str")
def url_decode(s: Any, charset: Any = "UTF-8") -> str:
    """The reverse of `URLEncoder/encode`."""
    string, codec, parts = as_string(s), _codec(charset), []
    spend(4 * len(string))
    for part in paced(_URL_PART.finditer(string), 2 * ITEM):
        if part[0] == "%":
            raise Fault("runtime_error", f"{describe(string)} has a `%` without two hexadecimal digits")
        escaped = part[1] and bytes.fromhex(part[1].replace("%", "")).decode(codec, "replace")
        parts.append(escaped or part[0].replace("+", " "))
    return concatenate(parts)


@builtin("Base64/getEncoder Base64/getDecoder", "-> str")
def base64() -> str:
    """The usual Base64 alphabet, for `.encodeToString` and `.decode`."""
    return "base64"


@builtin("Base64/getUrlEncoder Base64/getUrlDecoder", "-> str")
def base64_for_urls() -> str:
    """The Base64 alphabet with `-` and `_`."""
    return "base64url"


def _alphabet(coder: Any) -> bytes:
    if (name := as_string(coder)) not in _ALPHABETS:
        raise mismatch("`(Base64/getEncoder)` or one of its kin", coder)
    return _ALPHABETS[name]


@builtin(".encodeToString", "encoder:str bytes:seq(a) -> str")
def encode_to_string(encoder: Any, octets: Any) -> str:
    """Bytes as Base64 text."""
    from base64 import b64encode

    return b64encode(_as_bytes(octets), _alphabet(encoder)).decode()


@builtin(".decode", "decoder:str s:str -> vec(int)")
def decode(decoder: Any, s: Any) -> list[int]:
    """The bytes that Base64 text stands for. Its padding is optional."""
    from base64 import b64decode

    written = _encoded(s, "US-ASCII")
    try:
        return _as_vector(b64decode(written + b"=" * (-len(written) % 4), _alphabet(decoder), validate=True))
    except ValueError:
        raise Fault("runtime_error", f"{describe(s)} is not Base64") from None


@builtin("Normalizer/normalize", "s:str form:str -> str")
def normalize(s: Any, form: Any) -> str:
    """A string in one of Unicode's normal forms, such as `Normalizer$Form/NFD`."""
    import unicodedata

    name: Any = as_string(form)
    if name not in _FORMS:
        raise mismatch("a form such as `Normalizer$Form/NFD`", form)
    pieces = paced(_TO_NORMALISE.finditer(as_string(s)), 64 * ITEM)
    return concatenate(collect(unicodedata.normalize(name, piece[0]) for piece in pieces))
