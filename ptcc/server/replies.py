"""Outcomes as MCP results of bounded size. A client may show its model only the text, or only the data."""

import json
import re
from collections import Counter
from typing import Any, Final

from mcp import types

from ptc_runtime import Step
from ptc_runtime.effects.upstreams import CALL, is_upstream
from ptc_runtime.errors import Stop
from ptc_runtime.text.json_writer import PORTABLE, Unwritable, json_text
from ptc_runtime.values.printing import show
from ptcc.compiler.diagnostics import Diagnostic

_CUT: Final = "... (truncated)"
_FRAMING: Final = 64
"""Bytes for the tags and labels around the parts of a reply."""
_MOST_FAULTS: Final = 5
_json: Final = json.JSONEncoder(ensure_ascii=False).encode
_ADVICE_FOR_HOSTS: Final = re.compile(r",? or raise Limits\(\w+=\.\.\.\)")


def clip(text: str, most: int) -> str:
    """At most that many bytes of UTF-8, which has no place for a lone surrogate."""
    encoded = text[: most + 1].encode(errors="backslashreplace")
    if len(encoded) <= most:
        return encoded.decode()
    return encoded[: max(most - len(_CUT), 0)].decode(errors="ignore") + _CUT


def _size(text: str) -> int:
    return len(text.encode())


def preview(value: Any, most: int) -> str | None:
    """None if only a worker could write it, as for a lazy sequence."""
    try:
        return clip(show(value, most), most)
    except (Stop, LookupError):
        return None


def _result(text: str, data: dict[str, Any], *, failed: bool = False) -> types.CallToolResult:
    return types.CallToolResult(
        content=[types.TextContent(text=text)],
        structured_content={"status": "error" if failed else "ok"} | data,
        is_error=failed,
    )


def refusal(reason: str, message: str, most: int) -> types.CallToolResult:
    message = clip(message, most - _FRAMING)
    return _result(f"{reason}: {message}", {"reason": reason, "message": message}, failed=True)


def record(fields: dict[str, Any], most: int, **lists: list[Any]) -> types.CallToolResult:
    """`fields`, and as much of each list as there is room for."""
    data, room = dict(fields), most - _FRAMING - _size(_json(fields))
    for name, items in lists.items():
        kept = data[name] = []
        for item in items:
            if (size := _size(_json(item)) + 2) > room:
                data["truncated"] = True
                break
            kept.append(item)
            room -= size
    return _result(_json(data), data)


def diagnostics(found: list[Diagnostic], source: str, most: int) -> types.CallToolResult:
    """A faulty program is not an error of the tool that checks it."""
    room, shown, items = most - _FRAMING, [], []
    for each in sorted(found, key=lambda each: each.severity != "error"):
        text = clip(f"{each.severity}[{each.code}]: {_for_clients(each.render(source))}", most // 2)
        if (room := room - _size(text) - 1) < 0:
            shown.append(_CUT)
            break
        shown.append(text)
        message, hint = clip(each.message, most // 2), each.hint and clip(_for_clients(each.hint), most // 2)
        place = {"line": each.line, "column": each.column}
        items.append({"severity": each.severity, "code": each.code, "message": message, "hint": hint} | place)
    valid = all(each.severity != "error" for each in found)
    data = {"valid": valid, "diagnostics": items, "truncated": room < 0}
    return _result("\n".join(shown) or "No faults found.", data)


def outcome(step: Step, most: int) -> types.CallToolResult:
    sections = {"prints": clip("\n".join(step.prints), most // 2), "calls": clip(_calls(step), most // 8)}
    sections = {name: text for name, text in sections.items() if text}
    room = most - _FRAMING - sum(map(_size, sections.values()))
    if step.fail is None:
        body = preview(step._result, room) or clip(show(step.value, room), room)
        label, data = "user=>", {"result": body} | ({} if body.endswith(_CUT) else _as_data(step.value, most))
    else:
        body = clip(_for_clients(step.fail.message), room)
        label, data = f"{step.fail.reason}:", {"reason": step.fail.reason, "message": body}
    truncated = any(text.endswith(_CUT) for text in (body, *sections.values()))
    tagged = [f"<{name}>\n{text}\n</{name}>" for name, text in sections.items()]
    text = "\n".join([*tagged, f"{label} {body}"])
    return _result(text, data | sections | {"truncated": truncated}, failed=not step.ok)


def _for_clients(message: str) -> str:
    return _ADVICE_FOR_HOSTS.sub("", message)


def _calls(step: Step) -> str:
    """What a model could not otherwise know: the calls of a failed program, and upstream faults."""
    made, faults = Counter[str](), Counter[str]()
    for call in step.tool_calls:
        made[f"{call.args.get('server')}/{call.args.get('tool')}" if call.name == CALL else call.name] += 1
        match call.result if call.name == CALL or is_upstream(call.name) else None:
            case {"ok": False, "reason": reason, "message": text}:
                faults[f"{reason}: {text}"[:200]] += 1
    lines = [f"{count} failed with {fault}" for fault, count in faults.most_common(_MOST_FAULTS)]
    if made and not step.ok:
        lines.insert(0, "made before the failure: " + ", ".join(f"{name} ({n})" for name, n in made.items()))
    return "\n".join(lines)


def _as_data(value: Any, most: int) -> dict[str, Any]:
    """Nothing if JSON, or a client's reader of it, could not hold the value."""
    try:
        text = json_text(value, PORTABLE)
    except Unwritable:
        return {}
    return {"value": json.loads(text)} if _size(text) <= most else {}
