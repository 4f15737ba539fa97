"""From the text and the JSON that servers send to values, with nothing lost."""

import json
import math
import re
from typing import Any, Final

from mcp import types

from ptcc.upstream.connection import Reply, UpstreamError

_ESCAPE: Final = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE)


def without_half_pairs(text: str) -> str:
    """JSON in which half a surrogate pair is U+FFFD. The SDK refuses one, and so does UTF-8."""
    return _ESCAPE.sub(lambda escape: r"\ufffd" if escape[1] else escape[0], text)


def parse_json(text: str) -> Any:
    """Raises `ValueError`."""
    try:
        return json.loads(without_half_pairs(text), parse_float=_finite, parse_constant=_finite)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a finite number")
    return number


def json_or_text(text: str) -> Any:
    """For text of no declared type. `1.10` and `12e345` stay text, since no number is written so."""
    try:
        value = parse_json(text)
    except ValueError:
        return text
    return text if type(value) in (int, float) and repr(value) != text.strip() else value


def tool_reply(result: types.CallToolResult) -> Reply:
    texts = [block.text for block in result.content if isinstance(block, types.TextContent)]
    structured = result.structured_content
    if result.is_error:
        why = "\n".join(texts) or ("" if structured is None else json.dumps(structured))
        raise UpstreamError("tool_error", why or "the tool failed, and did not say why", is_refusal=True)
    items = list(map(json_or_text, texts))
    if any(item is text for item, text in zip(items, texts)):  # among words, `7` is a word too
        items = [item if isinstance(item, dict | list) else text for item, text in zip(items, texts)]
    value = items if len(items) > 1 else items[0] if items else None
    if structured is None:
        is_whole = len(texts) <= 1
    else:
        # The Python SDK wraps a result that is not an object, and writes its text without the wrapping.
        repeated = [structured, *(structured.values() if isinstance(structured, dict) else ())]
        is_whole = not texts or any(each in repeated for each in (value, items, texts, "\n".join(texts)))
        value = structured
    if is_whole and len(texts) == len(result.content):
        return Reply(value)
    blocks = [block.model_dump(mode="json", by_alias=True, exclude_none=True) for block in result.content]
    return Reply(value, blocks)
