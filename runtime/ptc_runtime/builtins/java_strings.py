"""Java's methods of strings and characters."""

from collections.abc import Callable
from typing import Any, Final
from unicodedata import category

from ptc_runtime.budget.meter import paced
from ptc_runtime.builtins import strings
from ptc_runtime.builtins.collections import contains, has_item, seq, shape
from ptc_runtime.builtins.strings import to_copy
from ptc_runtime.builtins.symbols import char
from ptc_runtime.errors import Fault
from ptc_runtime.registry import builtin
from ptc_runtime.text import substrings
from ptc_runtime.text.regexes import operations
from ptc_runtime.text.regexes.operations import as_regex
from ptc_runtime.text.substrings import WHITESPACE, reserve_text
from ptc_runtime.time.temporal import Locale
from ptc_runtime.values import MISSING, Set, Stream, access
from ptc_runtime.values.adopt import adopt
from ptc_runtime.values.coerce import as_index, as_string, characters, each, items, mismatch
from ptc_runtime.values.offsets import length_of, offset_of
from ptc_runtime.values.order import compare, equal
from ptc_runtime.values.printing import concatenate, show, text

_CONTROLS_AND_SPACE: Final = "".join(map(chr, range(33)))


def _receiver(value: Any) -> Any:
    """A method cannot be called on nil, though the function that does the same takes it."""
    if adopt(value) is None:
        raise mismatch("something to call the method on", value)
    return value


def _out_of_range(what: str, length: int) -> Fault:
    return Fault("runtime_error", f"{what} is outside a string of length {length}", hint="`subs` never fails")


@builtin(".length", "s:str -> int")
def length(s: Any) -> int:
    """The number of characters."""
    return length_of(as_string(s))


@builtin(".size", "coll:seq(a) -> int")
def size(coll: Any) -> int:
    """The number of items."""
    return access.size(_receiver(coll))


@builtin(".isEmpty", "coll:seq(a) -> bool")
def is_empty(coll: Any) -> bool:
    """Whether a string or a collection has nothing in it."""
    return access.is_empty(_receiver(coll))


@builtin(".substring .subSequence", "s:str start:num -> str", "s:str start:num end:num -> str")
def substring(s: Any, start: Any, end: Any = MISSING) -> str:
    """Like `subs`, but an index outside the string is an error."""
    string, start = as_string(s), as_index(start)
    count = length_of(string)
    end = count if end is MISSING else as_index(end)
    if not 0 <= start <= end <= count:
        raise _out_of_range(f"the range from {show(start, 30)} to {show(end, 30)}", count)
    return strings.subs(string, start, end)


@builtin(".charAt", "s:str index:num -> str")
def char_at(s: Any, index: Any) -> str:
    """The character at an index, which must be inside the string."""
    string, index = as_string(s), as_index(index)
    if not (character := strings.subs(string, index, index + 1)):
        raise _out_of_range(f"the index {show(index, 30)}", length_of(string))
    return character


@builtin(".toCharArray", "s:str -> vec(str)")
def to_char_array(s: Any) -> list[str]:
    """The characters."""
    return characters(as_string(s))


@builtin(".indexOf", "coll:str|vec x -> int", "s:str part:str|int from:num -> int")
def index_of(coll: Any, x: Any, start: Any = MISSING) -> int:
    """The index of the first occurrence in a string or a vector, or -1."""
    if start is MISSING and shape(coll) in (list, Stream):
        return next((index for index, item in enumerate(each(coll)) if equal(item, x)), -1)
    return substrings.find(as_string(coll), _part(x), 0 if start is MISSING else as_index(start))


@builtin(".lastIndexOf", "coll:str|vec x -> int", "s:str part:str|int from:num -> int")
def last_index_of(coll: Any, x: Any, start: Any = MISSING) -> int:
    """The index of the last occurrence in a string or a vector, or -1."""
    if start is MISSING and shape(coll) in (list, Stream):
        vector = items(coll)
        return next((index for index in paced(range(len(vector))[::-1]) if equal(vector[index], x)), -1)
    return substrings.find_last(as_string(coll), _part(x), None if start is MISSING else as_index(start))


def _part(value: Any) -> str:
    return char(value) if type(adopt(value)) is int else as_string(value)


@builtin(".contains", "coll:str|vec|set x -> bool")
def contains_part(coll: Any, x: Any) -> bool:
    """Whether a string has this part, or a vector or a set has this item."""
    if (kind := shape(coll)) in (list, Stream):
        return has_item(coll, x)
    return contains(coll, x) if kind is Set else strings.includes(as_string(coll), x)


@builtin(".startsWith", "s:str prefix:str -> bool", "s:str prefix:str index:num -> bool")
def starts_with(s: Any, prefix: Any, index: Any = MISSING) -> bool:
    """Whether s has prefix at its start, or at an index."""
    string, prefix = as_string(s), as_string(prefix)
    if index is MISSING:
        return strings.starts_with(string, prefix)
    index = as_index(index)
    return 0 <= index <= length_of(string) and string.startswith(prefix, offset_of(string, index))


@builtin(".endsWith", "s:str suffix:str -> bool")
def ends_with(s: Any, suffix: Any) -> bool:
    """Whether s ends with suffix."""
    return strings.ends_with(as_string(s), suffix)


@builtin(".toUpperCase", "s:str -> str", "s:str locale -> str")
def to_upper_case(s: Any, locale: Any = None) -> str:
    """The string in upper case."""
    return strings.upper_case(as_string(s))


@builtin(".toLowerCase", "s:str -> str", "s:str locale -> str")
def to_lower_case(s: Any, locale: Any = None) -> str:
    """The string in lower case."""
    return strings.lower_case(as_string(s))


@builtin(".trim", "s:str -> str")
def trim(s: Any) -> str:
    """The string without spaces and control characters at either end."""
    return to_copy(as_string(s)).strip(_CONTROLS_AND_SPACE)


@builtin(".equals", "x y -> bool")
def equals(x: Any, y: Any) -> bool:
    """Whether x equals y, as with `=`."""
    return equal(_receiver(x), y)


@builtin(".equalsIgnoreCase", "s:str other:str? -> bool")
def equals_ignore_case(s: Any, other: Any) -> bool:
    """Whether two strings differ in nothing but case."""
    folded = to_lower_case(s)
    return adopt(other) is not None and folded == to_lower_case(other)


@builtin(".compareToIgnoreCase String/CASE_INSENSITIVE_ORDER", "s:str other:str -> int")
def compare_ignore_case(s: Any, other: Any) -> int:
    """`compare` for two strings, whatever their case."""
    return compare(to_lower_case(s), to_lower_case(other))


@builtin(".codePointAt", "s:str index:num -> int")
def code_point_at(s: Any, index: Any) -> int:
    """The code of the character at an index."""
    return ord(char_at(s, index)[0])


@builtin(".replace", "s:str old:str new:str -> str")
def replace(s: Any, old: Any, new: Any) -> str:
    """Replaces each occurrence of a string."""
    return substrings.replace_literal(as_string(s), as_string(old), as_string(new), once=False)


@builtin(".replaceAll", "s:str re:str|regex replacement:str -> str")
def replace_all(s: Any, re: Any, replacement: Any) -> str:
    """Replaces each match of a pattern. The replacement can hold `$1` or `${name}`."""
    return operations.replace_with_template(as_regex(re), as_string(s), as_string(replacement), once=False)


@builtin(".replaceFirst", "s:str re:str|regex replacement:str -> str")
def replace_first(s: Any, re: Any, replacement: Any) -> str:
    """Like `.replaceAll`, for the first match only."""
    return operations.replace_with_template(as_regex(re), as_string(s), as_string(replacement), once=True)


@builtin(".split", "s:str re:str|regex -> vec(str)", "s:str re:str|regex limit:num -> vec(str)")
def split(s: Any, re: Any, limit: Any = 0) -> list[str]:
    """Like `split`, but a string is taken for a pattern."""
    return strings.split(s, as_regex(re), limit)


@builtin(".matches", "s:str re:str|regex -> bool")
def matches(s: Any, re: Any) -> bool:
    """Whether a pattern matches all of s."""
    return as_regex(re).fullmatch(as_string(s)) is not None


@builtin(".repeat", "s:str n:num -> str")
def repeat(s: Any, n: Any) -> str:
    """The string n times over."""
    string, count = as_string(s), as_index(n)
    if count < 0:
        raise mismatch("a count of 0 or more", n)
    reserve_text(string, len(string) * count)
    return string and string * count


@builtin(".concat", "s:str other:str -> str")
def concat(s: Any, other: Any) -> str:
    """One string after the other."""
    return concatenate([as_string(s), as_string(other)])


@builtin(".toString Character/toString", "x -> str")
def to_string(x: Any) -> str:
    """The value as `str` writes it."""
    return text(_receiver(x))


@builtin("String/valueOf", "x -> str")
def value_of(x: Any) -> str:
    """The value as `str` writes it, but "null" for nil."""
    return "null" if adopt(x) is None else text(x)


@builtin("iterator-seq", "coll:seq(a) -> vec(a)?")
def iterator_seq(coll: Any) -> Any:
    """As `seq`."""
    return seq(coll)


@builtin(".iterator .toList .toArray", "coll:seq(a) -> vec(a)")
def to_list(coll: Any) -> Any:
    """The items, as a vector."""
    return items(_receiver(coll))


@builtin("String/join", "separator:str coll:seq(a) -> str", "separator:str s:str other:str &more:str -> str")
def join(separator: Any, *parts: Any) -> str:
    """The strings, or the items of a collection, with the separator between them."""
    if len(parts) == 1 and shape(parts[0]) is not str:
        return strings.join(as_string(separator), parts[0])
    return concatenate(list(map(as_string, paced(parts))), as_string(separator))


@builtin("String/format .formatted", "template &args -> str")
def format_(template: Any, *args: Any) -> str:
    """Like `format`. A locale can come first. A lone vector stands for the arguments, as in Java."""
    if type(template) is Locale and args:
        template, args = args[0], args[1:]
    return strings.format_(template, *(items(args[0]) if len(args) == 1 and shape(args[0]) is list else args))


def _declare_test(name: str, doc: str, test: Callable[[str], bool]) -> None:
    def call(c: Any) -> bool:
        return test(char(c)[0])

    call.__doc__ = doc
    builtin(f"Character/{name}", "c:str|num -> bool")(call)


_declare_test("isDigit", "Whether a character is a digit.", str.isdecimal)
_declare_test("isLetter", "Whether a character is a letter.", str.isalpha)
_declare_test("isAlphabetic", "Whether a character is a letter.", str.isalpha)
_declare_test(
    "isLetterOrDigit", "Whether a character is a letter or a digit.", lambda c: c.isalpha() or c.isdecimal()
)
_declare_test("isUpperCase", "Whether a character is an upper-case letter.", str.isupper)
_declare_test("isLowerCase", "Whether a character is a lower-case letter.", str.islower)
_declare_test("isSpaceChar", "Whether a character is a kind of space.", lambda c: category(c)[0] == "Z")
_declare_test("isWhitespace", "Whether a character is whitespace.", WHITESPACE.__contains__)


@builtin("Character/toUpperCase", "c:str|num -> str")
def character_to_upper_case(c: Any) -> str:
    """A character in upper case, if that is one character too."""
    return _same_length(char(c), strings.upper)


@builtin("Character/toLowerCase", "c:str|num -> str")
def character_to_lower_case(c: Any) -> str:
    """A character in lower case, if that is one character too."""
    return _same_length(char(c), strings.lower)


def _same_length(character: str, change: Callable[[str], str]) -> str:
    changed = change(character)
    return changed if len(changed) == len(character) else character


@builtin("Character/digit", "c:str|num radix:num -> int")
def digit(c: Any, radix: Any) -> int:
    """The value of a character as a digit in this radix, or -1."""
    value, radix = numeric_value(c), as_index(radix)
    return value if value < radix and 2 <= radix <= 36 else -1


@builtin("Character/getNumericValue", "c:str|num -> int")
def numeric_value(c: Any) -> int:
    """The value of a digit, 10 to 35 for a letter from A to Z, or -1."""
    first = char(c)[0]
    return int(first, 36) if first.isdecimal() or (first.isascii() and first.isalpha()) else -1
