"""Reads a pattern in Java's syntax."""

import sys
from typing import Final

from ptc_runtime.errors import Fault
from ptc_runtime.text.regexes import charsets
from ptc_runtime.text.regexes.charsets import Chars
from ptc_runtime.text.regexes.tree import (
    BOUNDARY,
    LOOKAROUNDS,
    START,
    Anchor,
    Node,
    Repeat,
    Special,
    Subpattern,
)
from ptc_runtime.values.printing import show

_DEEPEST: Final = 40
_LARGEST_COUNT: Final = 1_000_000
_DIGITS: Final = "0123456789"
_CONTROLS: Final = {"t": 9, "n": 10, "f": 12, "r": 13, "a": 7, "e": 27}
_QUANTIFIERS: Final = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_ANCHORS: Final = {"A": START, "z": r"\Z", "b": BOUNDARY, "B": f"(?!{BOUNDARY})"}
_OUTSIDE_CRLF: Final = r"(?!(?<=\r)\n)"
_POSIX_BRACKETS: Final = {f":{name.lower()}:]": chars for name, chars in charsets.POSIX.items()}


def invalid(source: str, problem: str, hint: str | None = None) -> Fault:
    return Fault("runtime_error", f"the regex {show(source, 80)} is invalid: {problem}", hint=hint)


class Parser:
    def __init__(self, source: str) -> None:
        self.groups = 0
        self.names: dict[str, int] = {}
        self._source = source
        self._text = _unquoted(source)
        self._at = 0
        self._depth = 0
        self._flags: frozenset[str] = frozenset()

    def parse(self) -> Subpattern:
        root = Subpattern("(?:", self._branches())
        if self._take(")"):
            raise self._invalid("a `)` closes no group", ")")
        return root

    def _branches(self) -> list[list[Node]]:
        branches: list[list[Node]] = [[]]
        while (char := self._significant()) not in ("", ")"):
            self._at += 1
            if char == "|":
                branches.append([])
            elif (atom := self._atom(char)) is not None:
                branches[-1].append(self._repeated(atom))
        return branches

    def _atom(self, char: str) -> Node | None:
        if char == "(":
            return self._group()
        if char == "[":
            chars = self._class()
            unicode_case = {"i", "u"} <= self._flags
            return Chars(None, f"(?i-f:{chars.text})", chars.members) if unicode_case else chars
        if char == "\\":
            return self._escape()
        if char == ".":
            return charsets.ANYTHING if "s" in self._flags else charsets.negate(self._line_ends())
        if char == "^":
            return self._line_start() if "m" in self._flags else Anchor(START)
        if char == "$":
            return self._line_end(any_line="m" in self._flags)
        if char in _QUANTIFIERS or (char == "{" and self._peek().isdigit()):
            raise self._invalid(f"a `{char}` has nothing to repeat", char)
        return self._literal(ord(char))

    def _literal(self, code: int) -> Chars:
        if "i" not in self._flags or (code > 127 and "u" not in self._flags):
            return charsets.single(code)
        char = chr(code)
        cases = [case for case in (char, char.lower(), char.upper(), char.upper().lower()) if len(case) == 1]
        return charsets.of_ranges((ord(case), ord(case)) for case in cases)

    def _line_ends(self) -> Chars:
        return charsets.NEWLINE if "d" in self._flags else charsets.LINE_ENDS

    def _line_start(self) -> Anchor:
        whole = "" if "d" in self._flags else _OUTSIDE_CRLF
        return Anchor(rf"(?<!{charsets.negate(self._line_ends()).text}){whole}(?!\Z)")

    def _line_end(self, *, any_line: bool) -> Anchor:
        if "d" in self._flags:
            return Anchor(r"(?=\n|\Z)" if any_line else r"(?=\n?\Z)")
        ending = charsets.LINE_ENDS.text
        following = ending if any_line else rf"(?:\r\n|{ending})\Z"
        return Anchor(rf"(?=\Z|{_OUTSIDE_CRLF}{following})")

    def _repeated(self, atom: Node) -> Node:
        char = self._significant()
        if char in _QUANTIFIERS:
            self._at += 1
            least, most = _QUANTIFIERS[char]
        elif char == "{" and self._text.startswith(tuple(_DIGITS + ","), self._at + 1):
            self._at += 1
            least = self._count()
            most = least if not self._take(",") else None if self._peek() == "}" else self._count()
            if not self._take("}") or (most is not None and most < least):
                raise self._invalid("a repeat must look like {2}, {2,} or {2,5}", "{")
        else:  # any other brace is taken literally, where Java would refuse it
            return atom
        self._significant()
        return Repeat(atom, least, most, self._take("?", "+"))

    def _count(self) -> int:
        if not (digits := self._run_of(_DIGITS, 12)):
            raise self._invalid("a repeat must look like {2}, {2,} or {2,5}", "{")
        if int(digits) > _LARGEST_COUNT:
            raise self._invalid(f"a repeat count is above {_LARGEST_COUNT:,}")
        return int(digits)

    def _group(self) -> Node | None:
        outer_flags, opening = self._flags, "("
        if not self._take("?"):
            self.groups += 1
        elif kind := self._take(">", *(lookaround[2:] for lookaround in LOOKAROUNDS)):
            opening = "(?" + kind
        elif self._take("<", "P<"):
            name = self._until(">")
            if not name.isidentifier() or name in self.names:
                raise self._invalid("each group's name must be a word that is used once")
            self.names[name] = self.groups = self.groups + 1
        else:
            added = self._run_of("idmsuxU")
            removed = self._run_of("idmsuxU") if self._take("-") else ""
            self._flags = self._flags.union(added.replace("U", "Uu")).difference(removed)
            if self._take(")"):
                return None
            if not self._take(":"):
                raise self._invalid(f"`(?{added}{self._peek()}` starts no known kind of group")
            opening = "(?:"
        self._descend()
        group = Subpattern(opening, self._branches())
        if not self._take(")"):
            raise self._invalid("a `(` is never closed", "(")
        self._flags, self._depth = outer_flags, self._depth - 1
        return group

    def _class(self) -> Chars:
        self._descend()
        negated = self._take("^")
        operands: list[list[Chars]] = [[]]
        while (char := self._significant()) != "]" or not any(operands):
            if not char:
                raise self._invalid("a `[` is never closed", "[")
            if self._take("&&"):
                operands.append([])
            else:
                member = self._member()
                operands[-1].append(charsets.in_either_case(member) if "i" in self._flags else member)
        self._at += 1
        self._depth -= 1
        chars = charsets.intersection([charsets.union(members) for members in operands if members])
        return charsets.negate(chars) if negated else chars

    def _member(self) -> Chars:
        if self._take("["):
            return _POSIX_BRACKETS.get(self._take(*_POSIX_BRACKETS)) or self._class()
        low = self._character_or_set()
        if isinstance(low, Chars):
            return low
        if self._text.startswith(("-]", "-["), self._at) or not self._take("-"):
            return charsets.single(low)
        high = self._character_or_set()
        if isinstance(high, Chars) or high < low:
            raise self._invalid("a range in `[...]` must go from a character to a later one", "-")
        return charsets.of_ranges([(low, high)])

    def _character_or_set(self) -> int | Chars:
        char = self._next()
        return self._escaped(self._next()) if char == "\\" else ord(char)

    def _escape(self) -> Node:
        char = self._next()
        if char in _ANCHORS:
            return Anchor(_ANCHORS[char])
        if char == "Z":
            return self._line_end(any_line=False)
        if char == "R":
            return Subpattern("(?:", [[charsets.single(13), charsets.NEWLINE], [charsets.SHORTHANDS["v"]]])
        if char == "X":
            return Special(r"\X")
        if char in "k123456789":
            reference = f"\\g<{self._referred_group(char)}>"
            return Special(f"(?i-f:{reference})" if "i" in self._flags else reference)
        meaning = self._escaped(char)
        return meaning if isinstance(meaning, Chars) else self._literal(meaning)

    def _referred_group(self, first: str) -> int:
        if first == "k":
            number = self.names.get(self._until(">"), 0) if self._take("<") else 0
        else:
            number = int(first)
            while (digit := self._peek()) and digit in _DIGITS and number * 10 + int(digit) <= self.groups:
                number = number * 10 + int(self._next())
        if not 0 < number <= self.groups:
            raise self._invalid("a backreference names no earlier group")
        return number

    def _escaped(self, char: str) -> int | Chars:
        """What a backslash and `char` stand for, where that is the same inside `[...]` and outside."""
        if not (char.isascii() and char.isalnum()):
            return ord(char)
        if char in _CONTROLS:
            return _CONTROLS[char]
        if char == "c":
            return ord(self._next()) ^ 64
        if char == "0":
            return self._code(self._run_of("01234567", 3 if self._peek() <= "3" else 2), 8)
        if char == "x":
            return self._code(self._until("}") if self._take("{") else self._next() + self._next(), 16)
        if char == "u":
            return self._utf16()
        shorthands = charsets.UNICODE_SHORTHANDS if "U" in self._flags else charsets.SHORTHANDS
        chars = self._property() if char in "pP" else shorthands.get(char.lower())
        if chars is None:
            raise self._invalid(f"`\\{char}` is not supported here")
        return charsets.negate(chars) if char.isupper() else chars

    def _property(self) -> Chars:
        name = self._until("}") if self._take("{") else self._next()
        if "i" in self._flags and name in ("Lu", "Ll", "Lt"):
            name = "LC"
        if (chars := charsets.named(name)) is None:
            raise self._invalid(f"there is no class of characters called {show(name, 40)}")
        return charsets.in_either_case(chars) if "i" in self._flags else chars

    def _utf16(self) -> int:
        unit = self._code("".join(self._next() for _ in range(4)), 16)
        if 0xD800 <= unit < 0xDC00 and self._take("\\u"):
            if not 0xDC00 <= (low := self._utf16()) < 0xE000:
                raise self._invalid("half of a surrogate pair is missing")
            return 0x10000 + (unit - 0xD800) * 0x400 + low - 0xDC00
        return unit

    def _code(self, digits: str, base: int) -> int:
        if not digits or digits.strip(_DIGITS + "abcdefABCDEF") or int(digits, base) > sys.maxunicode:
            raise self._invalid("an escape gives no character's code")
        return int(digits, base)

    def _descend(self) -> None:
        self._depth += 1
        if self._depth > _DEEPEST:
            raise self._invalid(f"it is nested more than {_DEEPEST} levels deep")

    def _peek(self) -> str:
        return self._text[self._at : self._at + 1]

    def _significant(self) -> str:
        """The next character, after the spaces and comments that `(?x)` allows."""
        while "x" in self._flags and (skipped := self._take(*" \t\n\r\f\v#")):
            if skipped == "#":
                self._at = self._text.find("\n", self._at) + 1 or len(self._text)
        return self._peek()

    def _next(self) -> str:
        if not (char := self._peek()):
            raise self._invalid("it ends in the middle of an escape or a range")
        self._at += 1
        return char

    def _take(self, *options: str) -> str:
        for option in options:
            if self._text.startswith(option, self._at):
                self._at += len(option)
                return option
        return ""

    def _run_of(self, allowed: str, longest: int = sys.maxsize) -> str:
        start = self._at
        while self._at - start < longest and (char := self._peek()) and char in allowed:
            self._at += 1
        return self._text[start : self._at]

    def _until(self, closing: str) -> str:
        start, end = self._at, self._text.find(closing, self._at)
        if end < 0:
            raise self._invalid(f"a `{closing}` is missing")
        self._at = end + 1
        return self._text[start:end]

    def _invalid(self, problem: str, culprit: str | None = None) -> Fault:
        return invalid(self._source, problem, culprit and f"to match the character itself, write \\{culprit}")


def _unquoted(source: str) -> str:
    """With an escape for each character between `\\Q` and `\\E`."""
    parts, done, at = [], 0, 0
    while (at := source.find("\\", at)) >= 0:
        if source.startswith("Q", at + 1):
            end = source.find("\\E", at + 2)
            end = len(source) if end < 0 else end
            parts += [source[done:at], *(f"\\x{{{ord(char):x}}}" for char in source[at + 2 : end])]
            at, done = end, end + 2
        at += 2
    return "".join(parts) + source[done:]
