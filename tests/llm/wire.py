"""A scripted reply in each provider's wire format: whole, and as the events of a stream."""

import json
from dataclasses import replace
from struct import pack
from zlib import crc32

TOKENS_IN, TOKENS_OUT = 11, 7


def _pieces(text, gate=None):
    for start in range(0, len(text), 4):
        yield text[start : start + 4]
        assert gate is None or gate.wait(60)


def _arguments(args):
    return args if isinstance(args, str) else json.dumps(args)


def _openai(reply):
    calls = [
        {
            "index": at,
            "id": f"id{at}",
            "type": "function",
            "function": {"name": name, "arguments": _arguments(args)},
        }
        for at, (name, args) in enumerate(reply.calls)
    ]
    stop = {"length": "length", "refused": "content_filter"}.get(
        reply.stop, "tool_calls" if calls else "stop"
    )
    message = {"role": "assistant", "content": reply.text or None, "tool_calls": calls or None}
    message["reasoning_content"] = reply.reasoning
    return {
        "id": "reply",
        "object": "chat.completion",
        "created": 1,
        "model": "m",
        "provider": "loopback",
        "choices": [{"index": 0, "message": message, "finish_reason": stop}],
        "usage": {
            "prompt_tokens": TOKENS_IN,
            "completion_tokens": TOKENS_OUT,
            "total_tokens": TOKENS_IN + TOKENS_OUT,
        },
    }


def _openai_events(reply):
    whole = _openai(reply)
    usage, [choice] = whole.pop("usage"), whole.pop("choices")
    whole["object"] = "chat.completion.chunk"

    def chunk(stop=None, **delta):
        return whole | {"choices": [{"index": 0, "delta": delta, "finish_reason": stop}]}

    yield chunk(role="assistant", reasoning_content=reply.reasoning)
    yield from (chunk(content=piece) for piece in _pieces(reply.text, reply.gate))
    for call in choice["message"]["tool_calls"] or ():
        yield chunk(tool_calls=[call | {"function": {"name": call["function"]["name"], "arguments": ""}}])
        for piece in _pieces(call["function"]["arguments"]):
            yield chunk(tool_calls=[{"index": call["index"], "function": {"arguments": piece}}])
    if reply.stop == "error":
        yield {"error": {"type": "server_error", "code": "server_error", "message": "Overloaded"}}
    elif reply.stop != "drop":
        yield from (chunk(choice["finish_reason"]), whole | {"choices": [], "usage": usage}, "[DONE]")


def _responses(reply):
    reasoning = {"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": reply.signature}
    output = [reasoning] if reply.signature else []
    for item, phase, text in (("note", "commentary", reply.commentary), ("msg", None, reply.text)):
        if text:
            content = [{"type": "output_text", "text": text, "annotations": []}]
            output.append(
                {"type": "message", "id": item, "role": "assistant", "content": content, "phase": phase}
            )
    for at, (name, args) in enumerate(reply.calls):
        call = {"id": f"fc{at}", "call_id": f"id{at}", "name": name, "arguments": _arguments(args)}
        output.append({"type": "function_call"} | call)
    reason = {"length": "max_output_tokens", "refused": "content_filter"}.get(reply.stop)
    return {
        "id": "reply",
        "object": "response",
        "created_at": 1,
        "model": "m",
        "output": output,
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
        "usage": {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT},
    }


def _responses_events(reply):
    whole = _responses(reply)
    opening = {"output": [], "status": "in_progress", "incomplete_details": None, "usage": None}
    yield {"type": "response.created", "response": whole | opening}
    for at, item in enumerate(whole["output"]):
        is_text = item["type"] == "message"
        place = {"output_index": at, "content_index": 0, "item_id": item["id"]}
        empty = item | ({"content": []} if is_text else {"arguments": ""})
        yield {"type": "response.output_item.added", "item": empty} | place
        kind = "response.output_text.delta" if is_text else "response.function_call_arguments.delta"
        for piece in _pieces(
            item["content"][0]["text"] if is_text else item.get("arguments", ""), reply.gate
        ):
            yield {"type": kind, "delta": piece} | place
        yield {"type": "response.output_item.done", "item": item} | place
    if reply.stop == "error":
        yield {"type": "error", "code": "server_error", "message": "Overloaded"}
    elif reply.stop != "drop":
        yield {"type": f"response.{whole['status']}", "response": whole}


def _anthropic(reply):
    content = (
        [{"type": "thinking", "thinking": "hm", "signature": reply.signature}] if reply.signature else []
    )
    content += [{"type": "text", "text": reply.text}] if reply.text else []
    for at, (name, args) in enumerate(reply.calls):
        content.append({"type": "tool_use", "id": f"id{at}", "name": name, "input": args})
    stop = {"length": "max_tokens", "refused": "refusal"}.get(
        reply.stop, "tool_use" if reply.calls else "end_turn"
    )
    usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT}
    return {"id": "reply", "type": "message", "role": "assistant", "model": "m"} | {
        "content": content,
        "stop_reason": stop,
        "usage": usage,
    }


def _anthropic_events(reply):
    whole = _anthropic(reply)
    opening = {"content": [], "stop_reason": None, "usage": {"input_tokens": TOKENS_IN, "output_tokens": 1}}
    yield {"type": "message_start", "message": whole | opening}
    for at, block in enumerate(whole["content"]):
        deltas = ()
        if block["type"] == "text":
            deltas = ({"type": "text_delta", "text": piece} for piece in _pieces(reply.text, reply.gate))
            block["text"] = ""
        elif block["type"] == "tool_use":
            deltas = [
                {"type": "input_json_delta", "partial_json": piece}
                for piece in _pieces(_arguments(block["input"]))
            ]
            block["input"] = {}
        yield {"type": "content_block_start", "index": at, "content_block": block}
        yield from ({"type": "content_block_delta", "index": at, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": at}
    if reply.stop == "error":
        yield {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    elif reply.stop != "drop":
        yield {
            "type": "message_delta",
            "delta": {"stop_reason": whole["stop_reason"]},
            "usage": {"output_tokens": TOKENS_OUT},
        }
        yield {"type": "message_stop"}


def _google(reply):
    parts = [{"text": reply.text}] if reply.text else []
    signed = {"thoughtSignature": reply.signature} if reply.signature else {}
    parts += [{"functionCall": {"name": name, "args": args}} | signed for name, args in reply.calls]
    stop = {"length": "MAX_TOKENS", "refused": "SAFETY"}.get(reply.stop, "STOP")
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": stop}],
        "usageMetadata": {"promptTokenCount": TOKENS_IN, "candidatesTokenCount": TOKENS_OUT},
    }


def _google_events(reply):
    yield {"candidates": [{"content": {"role": "model", "parts": []}}]}
    for piece in _pieces(reply.text, reply.gate):
        yield {"candidates": [{"content": {"role": "model", "parts": [{"text": piece}]}}]}
    if reply.stop != "drop":
        yield _google(replace(reply, text=""))


def _bedrock_events(reply):
    yield "messageStart", {"role": "assistant"}
    for piece in _pieces(reply.text, reply.gate):
        yield "contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": piece}}
    for at, (name, args) in enumerate(reply.calls, 1):
        block = {"contentBlockIndex": at}
        yield "contentBlockStart", block | {"start": {"toolUse": {"toolUseId": f"id{at}", "name": name}}}
        yield "contentBlockDelta", block | {"delta": {"toolUse": {"input": _arguments(args)}}}
        yield "contentBlockStop", block
    if reply.stop != "drop":
        stops = {"length": "max_tokens", "refused": "content_filtered"}
        yield "messageStop", {"stopReason": stops.get(reply.stop, "tool_use" if reply.calls else "end_turn")}
        yield "metadata", {"usage": {"inputTokens": TOKENS_IN, "outputTokens": TOKENS_OUT}}


def frame(event, body):
    """One message of AWS's binary event stream."""
    headers = b"".join(
        bytes([len(name)]) + name + pack(">BH", 7, len(value)) + value
        for name, value in [(b":message-type", b"event"), (b":event-type", event.encode())]
    )
    payload = json.dumps(body).encode()
    prelude = pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = prelude + pack(">I", crc32(prelude)) + headers + payload
    return message + pack(">I", crc32(message))


FORMATS = {
    "/chat/completions": (_openai, _openai_events),
    "/responses": (_responses, _responses_events),
    "/messages": (_anthropic, _anthropic_events),
    "enerateContent": (_google, _google_events),
    "/converse-stream": (None, _bedrock_events),
}
