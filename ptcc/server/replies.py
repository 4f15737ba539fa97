"""Outcomes as MCP results of bounded size. A client may show its model only the text, or only the data."""

import json
from collections import Counter
from typing import Any, Final

from mcp import types

from ptc_runtime import Failure
from ptc_runtime.effects.approvals import PendingCall
from ptc_runtime.errors import Stop
from ptc_runtime.text.json_writer import PORTABLE, Unwritable, json_text
from ptc_runtime.values.printing import show
from ptcc.codemode.feedback import FEEDBACK, Attempt, for_models, result_shapes, tool_name, upstream_faults
from ptcc.compiler.diagnostics import Diagnostic

_CUT: Final = "... (truncated)"
_FRAMING: Final = 128
"""Bytes for the tags and labels around the parts of a reply."""
_LONGEST_ARGUMENTS: Final = 300
_json: Final = json.JSONEncoder(ensure_ascii=False).encode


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
        text = clip(f"{each.severity}[{each.code}]: {for_models(each.render(source))}", most // 2)
        if (room := room - _size(text) - 1) < 0:
            shown.append(_CUT)
            break
        shown.append(text)
        message, hint = clip(each.message, most // 2), each.hint and clip(for_models(each.hint), most // 2)
        place = {"line": each.line, "column": each.column}
        items.append({"severity": each.severity, "code": each.code, "message": message, "hint": hint} | place)
    valid = all(each.severity != "error" for each in found)
    data = {"valid": valid, "diagnostics": items, "truncated": room < 0}
    return _result("\n".join(shown) or "No faults found.", data)


def outcome(attempt: Attempt, most: int) -> types.CallToolResult:
    step = attempt.step
    sections = {
        "prints": clip("\n".join(step.prints), most // 2),
        "calls": clip(_calls(attempt), most // 8),
        "shapes": clip("\n".join(result_shapes(attempt)), most // 8),
        "warnings": clip(FEEDBACK.diagnostics(attempt.warnings, attempt.source), most // 8),
    }
    sections = {name: text for name, text in sections.items() if text}
    room = most - _FRAMING - sum(map(_size, sections.values()))
    if step.fail is None:
        body = preview(step._result, room) or clip(show(step.value, room), room)
        label, data = "user=>", {"result": body} | ({} if body.endswith(_CUT) else _as_data(step.value, most))
    else:
        fail = _cannot_wait(step.pending) if step.pending else step.fail
        body = clip(for_models(fail.message), room)
        label, data = f"{fail.reason}:", {"reason": fail.reason, "message": body}
    truncated = any(text.endswith(_CUT) for text in (body, *sections.values()))
    tagged = [f"<{name}>\n{text}\n</{name}>" for name, text in sections.items()]
    text = "\n".join([*tagged, f"{label} {body}"])
    return _result(text, data | sections | {"truncated": truncated}, failed=not step.ok)


def _cannot_wait(pending: list[PendingCall]) -> Failure:
    lines = []
    for call in pending:
        what = (
            "needs approval, and was not made" if call.kind == "approval" else "may or may not have been made"
        )
        why = f": {call.reason}" if call.reason else ""
        lines.append(f"`{call.name}` with {preview(call.args, _LONGEST_ARGUMENTS)} {what}{why}")
    advice = "This server cannot wait for a decision or resume a run. Do not send it again: tell the user."
    reason = "write_in_doubt" if any(call.kind == "in_doubt" for call in pending) else "approval_required"
    return Failure(reason, "\n".join([advice, *lines]))


def _calls(attempt: Attempt) -> str:
    """What a model could not otherwise know: the calls of a failed program, and upstream faults."""
    made = Counter(map(tool_name, attempt.visible_calls if attempt.fail else ()))
    counts = ", ".join(f"{name} ({count})" for name, count in made.items())
    return "\n".join(
        filter(None, [counts and f"made before the failure: {counts}", *upstream_faults(attempt)])
    )


def _as_data(value: Any, most: int) -> dict[str, Any]:
    """Nothing if JSON, or a client's reader of it, could not hold the value."""
    try:
        text = json_text(value, PORTABLE)
    except Unwritable:
        return {}
    return {"value": json.loads(text)} if _size(text) <= most else {}
