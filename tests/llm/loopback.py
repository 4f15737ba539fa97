"""A server on the loopback address that gives scripted replies in the providers' wire formats."""

import json
import sys
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain, starmap
from struct import pack
from threading import Event, Thread
from typing import NamedTuple
from zlib import crc32

KEY = "dummy-key-0123456789"
TOKENS_IN, TOKENS_OUT = 11, 7


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)
    """Pairs of a name and arguments. A string stands for arguments as they are on the wire."""
    stop: str = "stop"
    """Or "length" or "refused". With "drop" a stream ends early, and with "error" it ends in an error."""
    gate: Event | None = None
    """The rest of a stream waits for this after its first chunk."""
    signature: str | None = None
    """Of the reasoning before the calls."""


@dataclass
class Refusal:
    status: int
    message: str = "no"
    headers: dict = field(default_factory=dict)
    code: str | None = None


@dataclass
class Page:
    html: str


class Silence:
    """No answer comes."""


class Received(NamedTuple):
    path: str
    headers: dict
    body: dict


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.replies, self.requests, self.closing = [], [], Event()

    def will(self, *replies):
        self.replies += [Reply(reply) if isinstance(reply, str) else reply for reply in replies]

    def handle_error(self, *details):
        if not isinstance(sys.exception(), ConnectionError):  # a client may hang up when it has had enough
            super().handle_error(*details)

    def __enter__(self):
        Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.requests.append(Received(self.path, headers, body))
        reply = self.server.replies.pop(0)
        whole, events = next(format for sign, format in _FORMATS.items() if sign in self.path)
        match reply:
            case Silence():
                self.server.closing.wait(60)
            case Page(html):
                self._send(200, html, {"content-type": "text/html"})
            case Refusal(status, message, headers, code):
                error = {"message": message, "type": code, "code": code or status}
                self._send(status, json.dumps({"type": "error", "error": error, "message": message}), headers)
            case _ if self.path.endswith("/converse-stream"):
                self._stream("application/vnd.amazon.eventstream", starmap(_frame, events(reply)))
            case _ if body.get("stream") or "alt=sse" in self.path:
                self._stream("text/event-stream", map(_server_sent, events(reply)))
            case _:
                self._send(200, json.dumps(whole(reply)), {})

    def _send(self, status, text, headers):
        self._begin(status, {"content-type": "application/json", "content-length": len(text)} | headers)
        self.wfile.write(text.encode())

    def _stream(self, kind, chunks):
        self._begin(200, {"content-type": kind, "transfer-encoding": "chunked"})
        for chunk in chain(chunks, [b""]):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()


def _server_sent(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {event if event == '[DONE]' else json.dumps(event)}\n\n".encode()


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

    yield chunk(role="assistant")
    yield from (chunk(content=piece) for piece in _pieces(reply.text, reply.gate))
    for call in choice["message"]["tool_calls"] or ():
        yield chunk(tool_calls=[call | {"function": {"name": call["function"]["name"], "arguments": ""}}])
        for piece in _pieces(call["function"]["arguments"]):
            yield chunk(tool_calls=[{"index": call["index"], "function": {"arguments": piece}}])
    if reply.stop == "error":
        yield {"error": {"type": "server_error", "code": "server_error", "message": "Overloaded"}}
    elif reply.stop != "drop":
        yield from (chunk(choice["finish_reason"]), whole | {"choices": [], "usage": usage}, "[DONE]")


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
        yield _google(Reply(calls=reply.calls, stop=reply.stop))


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


def _frame(event, body):
    """One message of AWS's binary event stream."""
    headers = b"".join(
        bytes([len(name)]) + name + pack(">BH", 7, len(value)) + value
        for name, value in [(b":message-type", b"event"), (b":event-type", event.encode())]
    )
    payload = json.dumps(body).encode()
    frame = pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame += pack(">I", crc32(frame)) + headers + payload
    return frame + pack(">I", crc32(frame))


_FORMATS = {
    "/chat/completions": (_openai, _openai_events),
    "/messages": (_anthropic, _anthropic_events),
    "enerateContent": (_google, _google_events),
    "/converse-stream": (None, _bedrock_events),
}
