"""What a source declares about itself in its leading comments."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from types import MappingProxyType
from typing import Any, Final, NamedTuple

from ptc_runtime.effects.tools import Toolbox, ToolMismatch, Tools
from ptc_runtime.signatures.contract import Contract
from ptc_runtime.signatures.signature import Signature
from ptc_runtime.signatures.types import canonical
from ptc_runtime.text.source import LINE_BREAK
from ptcc.compiler.diagnostics import CompileError, Diagnostic, Span, error
from ptcc.compiler.pipeline import CompileRequest

_CODE: Final = "invalid_signature"
_LONGEST_KEPT: Final = 16_384

_COMMENTS: Final = re.compile(r"\ufeff?(?:#![^\r\n]*+)?(?:[\s,]*+;[^\r\n]*+)++")
_MARGIN: Final = re.compile(r"[\ufeff\s,]*+;++[ \t]*+")
_LABEL: Final = re.compile(r"(?:signature|tool[ \t]++(?P<tool>[^\s:]++))[ \t]*+:[ \t]*+")
_SIGNATURE_START: Final = re.compile(r"[(\[{:]|->")
_BRACKET: Final = re.compile(r'"(?:[^"\\]++|\\.)*+"?|([(\[{])|([)\]}])')


class Declared(NamedTuple):
    signature: Signature | None
    tools: Mapping[str, Signature]


_NOTHING: Final = Declared(None, MappingProxyType({}))


class _Comment(NamedTuple):
    """The text of a comment, and where it starts."""

    text: str
    number: int
    column: int


class _Declaration(NamedTuple):
    tool: str | None
    at: Span
    signature: Signature | None
    fault: Diagnostic | None


def request_for(source: str, signature: Any, tools: Tools | Toolbox | None, **options: Any) -> CompileRequest:
    """What the caller gives takes the place of what the source declares."""
    contract = None if signature is None else Contract.of(signature)
    toolbox = None if tools is None else Toolbox.of(tools)
    if declarations := _declarations(source):
        declared = _collected(source, [each for each in declarations if each.tool or contract is None])
        if declared.signature is not None:
            contract = Contract.of(declared.signature)
        if declared.tools:
            toolbox = Toolbox(declared.tools) if toolbox is None else _typed(source, toolbox, declared.tools)
    interface = None if toolbox is None else toolbox.interface
    overlaps = tools is None or (toolbox is not None and toolbox.overlaps)
    return CompileRequest(source, contract, toolbox, interface, overlaps=overlaps, **options)


def declared_in(source: str) -> Declared:
    """The program's signature, and its tools' by name. Raises `CompileError` if one is at fault."""
    return _collected(source, _declarations(source))


def tools_declared_in(source: str) -> Mapping[str, Signature]:
    """Unlike `declared_in`, this minds no fault in a signature, which the caller may have replaced."""
    return _collected(source, [each for each in _declarations(source) if each.tool]).tools


def _collected(source: str, declarations: Sequence[_Declaration]) -> Declared:
    if not declarations:
        return _NOTHING
    if faults := [each.fault for each in declarations if each.fault]:
        raise CompileError(source, faults)
    own = next((each.signature for each in declarations if each.tool is None), None)
    return Declared(own, {each.tool: each.signature for each in declarations if each.tool and each.signature})


def _typed(source: str, toolbox: Toolbox, declared: Mapping[str, Signature]) -> Toolbox:
    try:
        return toolbox.typed_by(declared)
    except ToolMismatch as mismatch:
        at = next(each.at for each in _declarations(source) if each.tool == mismatch.name)
        hint = "declare the parameters that the function has"
        raise CompileError(source, [error(_CODE, str(mismatch), at, hint)]) from None


def _declarations(source: str) -> tuple[_Declaration, ...]:
    if (comments := _COMMENTS.match(source)) is None:
        return ()
    return (_read if comments.end() <= _LONGEST_KEPT else _read.__wrapped__)(comments[0])


@lru_cache(maxsize=256)
def _read(comments: str) -> tuple[_Declaration, ...]:
    declarations, seen = [], set()
    for tool, at, lines in _entries(comments):
        signature, fault = _parsed(lines)
        if (key := tool and canonical(tool)) in seen:
            twice = f"{f'the tool `{tool[:60]}`' if tool else 'the signature'} is declared twice"
            fault = error(_CODE, twice, at, "remove one")
        seen.add(key)
        declarations.append(_Declaration(tool, at, signature, fault))
    return tuple(declarations)


def _entries(comments: str) -> Iterator[tuple[str | None, Span, list[_Comment]]]:
    """For each declaration: its tool, the place of its label, and the lines that its signature takes up."""
    lines = [
        _Comment(text[margin.end() :].rstrip(), number, margin.end() + 1)
        for number, text in enumerate(LINE_BREAK.split(comments), 1)
        if (margin := _MARGIN.match(text))
    ]
    index = 0
    while index < len(lines):
        text, number, column = lines[index]
        index += 1
        if (label := _LABEL.match(text)) is None:
            continue
        parts = [_Comment(text[label.end() :], number, column + label.end())]
        start = parts[0].text or (lines[index].text if index < len(lines) else "")
        if label["tool"] and not _SIGNATURE_START.match(start):
            continue  # prose, such as ";; tool calls: keep them few"
        depth = _opened(parts[0].text)
        while index < len(lines) and _continues(parts[-1].text, depth, lines[index].text):
            parts.append(lines[index])
            depth += _opened(lines[index].text)
            index += 1
        yield label["tool"], Span(number, column, number, column + len(label[0].rstrip())), parts


def _opened(text: str) -> int:
    return sum(bool(match[1]) - bool(match[2]) for match in _BRACKET.finditer(text))


def _continues(last: str, depth: int, following: str) -> bool:
    """Whether a signature that has come as far as the line `last` goes on."""
    label = _LABEL.match(following)
    # Inside brackets, `signature :string` is a field.
    if label and (depth <= 0 or label["tool"] or following.startswith("(", label.end())):
        return False
    return depth > 0 or not last or last.endswith("->") or (last.endswith(")") and following.startswith("->"))


def _parsed(lines: list[_Comment]) -> tuple[Signature | None, Diagnostic | None]:
    from ptc_runtime.signatures.parser import SignatureError

    text = "\n".join(line.text for line in lines)
    try:
        return Signature.parse(text), None
    except SignatureError as bad:
        before = text[: bad.offset].split("\n")
        line = lines[len(before) - 1]
        column = line.column + len(before[-1])
        at = Span(line.number, column, line.number, column + 1)
        return None, error(_CODE, f"bad signature: {bad.problem}", at, bad.hint)
