"""A server on the loopback address that gives scripted replies in the providers' wire formats."""

import json
import sys
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain, starmap
from threading import Event, Thread
from typing import NamedTuple

from llm.wire import FORMATS, frame

KEY = "dummy-key-0123456789"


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
    reasoning: str | None = None
    commentary: str | None = None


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

    @property
    def last_message(self):
        return (self.body.get("messages") or self.body["input"])[-1]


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
        whole, events = next(format for sign, format in FORMATS.items() if sign in self.path)
        match reply:
            case Silence():
                self.server.closing.wait(60)
            case Page(html):
                self._send(200, html, {"content-type": "text/html"})
            case Refusal(status, message, headers, code):
                error = {"message": message, "type": code, "code": code or status}
                self._send(status, json.dumps({"type": "error", "error": error, "message": message}), headers)
            case _ if self.path.endswith("/converse-stream"):
                self._stream("application/vnd.amazon.eventstream", starmap(frame, events(reply)))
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
