"""Strings."""

import sys
from types import NoneType
from typing import Any, Final

from ptc_runtime.budget.meter import ITEM, SLOT, SMALL, collect, paced, spend
from ptc_runtime.builtins.collections import shape
from ptc_runtime.builtins.output import emit
from ptc_runtime.builtins.sequences import map_
from ptc_runtime.registry import builtin
from ptc_runtime.text import substrings
from ptc_runtime.text.formatting import formatted
from ptc_runtime.text.regexes import Regex, compile_regex, operations
from ptc_runtime.text.regexes.operations import groups_of
from ptc_runtime.text.substrings import LINE, SHORT, WHITESPACE, reserve_text
from ptc_runtime.values import MISSING, NUMBERS, TIMES, Function, Keyword, access, arity_mask, truthy
from ptc_runtime.values.adopt import adopt
from ptc_runtime.values.calling import as_function, callee
from ptc_runtime.values.coerce import as_index, as_string, characters, each, is_simple, items, mismatch
from ptc_runtime.values.offsets import length_of
from ptc_runtime.values.printing import concatenate, text

TEXT: Final = "str|num|kw|bool|time"
"""The type of an argument that Clojure takes by its `toString`. A collection there is always a mistake."""
_TEXT_KINDS: Final = NUMBERS | TIMES | {Keyword, bool}
_only_strings: Final = frozenset({str}).issuperset


def as_text(value: Any) -> str:
    """The `TEXT` as a string, with time to scan it."""
    if type(value) is not str and type(adopt(value)) in _TEXT_KINDS:
        value = text(value)
    string = as_string(value)
    if len(string) >= SHORT:
        spend()
    return string


def to_copy(string: str) -> str:
    """`string`, once there is room for another of its size."""
    if len(string) >= SHORT:
        reserve_text(string)
    return string


def upper(string: str) -> str:
    """Beyond ASCII a character can become three, each of which CPython first gives four bytes."""
    if len(string) < SHORT or string.isascii():
        return to_copy(string).upper()
    starts = paced(range(0, len(string), SHORT), 6 * SHORT)
    return concatenate(collect(string[start : start + SHORT].upper() for start in starts))


def lower(string: str) -> str:
    """Not in pieces, since a sigma depends on its neighbours."""
    reserve_text(string, len(string) * (1 if string.isascii() else 3))
    return string.lower()


@builtin("upper-case clojure.string/upper-case upcase", f"s:{TEXT} -> str")
def upper_case(s: Any) -> str:
    """The string in upper case."""
    return s.upper() if type(s) is str and len(s) < SHORT else upper(as_text(s))


@builtin("lower-case clojure.string/lower-case downcase", f"s:{TEXT} -> str")
def lower_case(s: Any) -> str:
    """The string in lower case."""
    return s.lower() if type(s) is str and len(s) < SHORT else lower(as_text(s))


@builtin("capitalize clojure.string/capitalize", f"s:{TEXT} -> str")
def capitalize(s: Any) -> str:
    """The string with its first character in upper case and the others in lower case."""
    if type(s) is str and len(s) < SHORT and s.isascii():
        return s.capitalize()
    string = to_copy(as_text(s))
    return string[:1].upper() + lower(string[1:])


@builtin("trim clojure.string/trim .strip", "s:str -> str")
def trim(s: Any) -> str:
    """The string without whitespace at either end."""
    if type(s) is str and len(s) < SHORT and s.isascii():
        return s.strip()  # within ASCII, Python's whitespace is Java's
    return to_copy(as_string(s)).strip(WHITESPACE)


@builtin("triml clojure.string/triml .stripLeading", "s:str -> str")
def triml(s: Any) -> str:
    """The string without whitespace at its start."""
    return to_copy(as_string(s)).lstrip(WHITESPACE)


@builtin("trimr clojure.string/trimr .stripTrailing", "s:str -> str")
def trimr(s: Any) -> str:
    """The string without whitespace at its end."""
    return to_copy(as_string(s)).rstrip(WHITESPACE)


@builtin("trim-newline clojure.string/trim-newline", "s:str -> str")
def trim_newline(s: Any) -> str:
    """The string without newlines and carriage returns at its end."""
    return to_copy(as_string(s)).rstrip("\r\n")


@builtin("blank? clojure.string/blank? .isBlank", "s:str? -> bool")
def is_blank(s: Any) -> bool:
    """Whether s is nil, empty or all whitespace."""
    if type(s) is str and len(s) < SHORT and s.isascii():
        return not s or s.isspace()
    return adopt(s) is None or not trim(s)


@builtin("includes? clojure.string/includes?", f"s:{TEXT} part:str -> bool")
def includes(s: Any, part: Any) -> bool:
    """Whether part occurs in s."""
    if type(s) is str and type(part) is str and len(s) < SHORT:
        return part in s
    return as_string(part) in as_text(s)


@builtin("starts-with? clojure.string/starts-with?", f"s:{TEXT} prefix:str -> bool")
def starts_with(s: Any, prefix: Any) -> bool:
    """Whether s starts with prefix."""
    if type(s) is str and type(prefix) is str and len(prefix) < SHORT:
        return s.startswith(prefix)
    return as_text(s).startswith(as_string(prefix))


@builtin("ends-with? clojure.string/ends-with?", f"s:{TEXT} suffix:str -> bool")
def ends_with(s: Any, suffix: Any) -> bool:
    """Whether s ends with suffix."""
    if type(s) is str and type(suffix) is str and len(suffix) < SHORT:
        return s.endswith(suffix)
    return as_text(s).endswith(as_string(suffix))


@builtin(
    "index-of clojure.string/index-of", f"s:{TEXT} part:str -> int?", f"s:{TEXT} part:str from:num -> int?"
)
def index_of(s: Any, part: Any, start: Any = MISSING) -> int | None:
    """The index of the first occurrence of part, at from or after it, or nil."""
    if start is MISSING and type(s) is type(part) is str and len(s) < SHORT and s.isascii():
        index = s.find(part)
    else:
        index = substrings.find(as_text(s), as_string(part), 0 if start is MISSING else as_index(start))
    return None if index < 0 else index


@builtin(
    "last-index-of clojure.string/last-index-of",
    f"s:{TEXT} part:str -> int?",
    f"s:{TEXT} part:str from:num -> int?",
)
def last_index_of(s: Any, part: Any, start: Any = MISSING) -> int | None:
    """The index of the last occurrence of part, at from or before it, or nil."""
    index = substrings.find_last(as_text(s), as_string(part), None if start is MISSING else as_index(start))
    return None if index < 0 else index


@builtin("subs", "s:str start:num -> str", "s:str start:num end:num -> str")
def subs(s: Any, start: Any, end: Any = sys.maxsize) -> str:
    """The characters from start up to end. An index out of range is no error: it gives less, or nothing."""
    if type(s) is not str or type(start) is not int or type(end) is not int:
        s, start, end = as_string(s), as_index(start), as_index(end)
    if not 0 <= start < end:
        return ""
    if len(s) < SHORT and s.isascii():
        part: str = s[start:end]
        return part
    return substrings.substring(s, start, end)


@builtin("join clojure.string/join", "coll:seq(a) -> str", "separator coll:seq(a) -> str")
def join(separator: Any, coll: Any = MISSING) -> str:
    """The items as one string, each as `str` writes it, with the separator between them."""
    if coll is MISSING:
        separator, coll = "", separator
    elif type(separator) is not str:
        separator = text(separator)
    parts = coll if type(coll) is list else items(coll)
    if len(parts) <= SMALL:
        texts, size = [], len(separator) * len(parts)
        for part in parts:
            texts.append(part if type(part) is str else (part := text(part)))
            size += len(part)
        if size < LINE:
            joined: str = separator.join(texts)
            return joined
        parts = texts
    elif not _only_strings(map(type, paced(parts))):
        parts = collect(map(text, paced(parts, ITEM)))
    return concatenate(parts, separator)


@builtin(
    "split clojure.string/split",
    "s:str separator:regex|str -> vec(str)",
    "s:str separator:regex|str limit:num -> vec(str)",
)
def split(s: Any, separator: Any, limit: Any = 0) -> list[str]:
    """The parts of s between matches of a regex, or between occurrences of one character or of CR LF.

    Empty parts at the end are dropped unless there is a limit. A positive limit is the most parts to make.
    """
    if type(s) is not str or type(limit) is not int:
        s, limit = as_string(s), as_index(limit)
    if type(separator) is Regex:
        if separator.literal:
            return substrings.split_literal(s, separator.literal, limit)
        return operations.split(separator, s, limit)
    separator = adopt(separator)
    if type(separator) is not str or (length_of(separator) > 1 and separator != "\r\n"):
        hint = 'write a longer separator as a regex, as in #", "' if type(separator) is str else None
        raise mismatch("a regex or one character as the separator", separator, hint)
    if separator:
        return substrings.split_literal(s, separator, limit)
    return operations.split(compile_regex(""), s, limit) if limit else characters(s)


@builtin("split-lines clojure.string/split-lines", "s:str -> vec(str)")
def split_lines(s: Any) -> list[str]:
    """The lines of s, without their endings."""
    return substrings.split_literal(to_copy(as_string(s)).replace("\r\n", "\n"), "\n", 0)


@builtin("clojure.string/replace", f"s:{TEXT} match:regex|str replacement -> str")
def replace_all(s: Any, match: Any, replacement: Any) -> str:
    """Replaces each match of a string or a regex.

    For a regex, the replacement can hold `$1` or `${name}`, or be a function of what `re-find` would give.
    """
    if type(s) is type(replacement) is str and len(s) < SHORT:
        if type(match) is Regex:
            if match.required not in s:
                return s
            if not replacement and match.quick and len(s) < match.quick_limit and not match.may_be_empty:
                return match.quick.sub("", s)
            return operations.replace_with_template(match, s, replacement, once=False)
        if type(match) is str and (len(s) + 1) * len(replacement) < SHORT:
            return s.replace(match, replacement)
    return _replace(as_text(s), match, replacement, once=False)


@builtin("replace-first clojure.string/replace-first", f"s:{TEXT} match:regex|str replacement -> str")
def replace_first(s: Any, match: Any, replacement: Any) -> str:
    """Like `clojure.string/replace`, for the first match only."""
    return _replace(as_text(s), match, replacement, once=True)


def _replace(string: str, match: Any, replacement: Any, *, once: bool) -> str:
    match = adopt(match)
    if type(match) is str:
        return substrings.replace_literal(string, match, as_string(replacement), once=once)
    if type(match) is not Regex:
        raise mismatch("a string or a regex to replace", match)
    if type(adopt(replacement)) is str or as_function(replacement) is None:
        return operations.replace_with_template(match, string, as_string(replacement), once=once)
    call = callee(replacement, 1)
    return operations.replace_each(match, string, lambda found: as_text(call(groups_of(found))), once=once)


@builtin(
    "replace",
    "smap:map|vec|nil -> fn",
    "smap:map|vec|nil coll:seq(a) -> vec",
    f"s:{TEXT} match:regex|str replacement -> str",
)
def replace(subject: Any, second: Any = MISSING, replacement: Any = MISSING) -> Any:
    """The items of coll, with each that is a key of smap replaced by its value.

    With three arguments, `clojure.string/replace`.
    """
    if replacement is not MISSING:
        return replace_all(subject, second, replacement)
    if shape(subject) not in (dict, list, NoneType):
        raise mismatch("a map of replacements", subject, "for text, write `(replace s match replacement)`")
    swap = Function(lambda item: access.get(subject, item, item), arity_mask(1))
    return map_(swap) if second is MISSING else map_(swap, second)


@builtin("re-quote-replacement clojure.string/re-quote-replacement", f"s:{TEXT} -> str")
def re_quote_replacement(s: Any) -> str:
    """A replacement that `replace` inserts as it is, even if it holds `$` or a backslash."""
    quoted = substrings.replace_literal(as_text(s), "\\", "\\\\", once=False)
    return substrings.replace_literal(quoted, "$", "\\$", once=False)


@builtin("escape clojure.string/escape", "s:str cmap -> str")
def escape(s: Any, cmap: Any) -> str:
    """Replaces each character for which a map or a function gives something, by that."""
    call = callee(cmap, 1)
    parts: list[str] = []
    for character in each(as_string(s), SLOT):
        replacement = call(character)
        parts.append(text(replacement) if truthy(replacement) else character)
    return concatenate(parts)


@builtin("clojure.string/reverse", "s:str -> str")
def reverse(s: Any) -> str:
    """The characters in reverse order."""
    string = to_copy(as_string(s))
    return string[::-1] if is_simple(string) else "".join(reversed(characters(string)))


@builtin("format", "template:str &args -> str")
def format_(template: Any, *args: Any) -> str:
    """Fills in Java's specifiers, such as %s, %5d, %-10s, %,.2f and %2$s. Halves round up."""
    return formatted(template if type(template) is str else as_string(template), args)


@builtin("printf", "template:str &args -> nil", pure=False)
def printf(template: Any, *args: Any) -> None:
    """Adds one line to the prints, as `format` makes it."""
    emit(format_(template, *args))
