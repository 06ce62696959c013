"""A scripted model on loopback that speaks the APIs of claude and of the reviewer's runners."""

import json
import threading
from dataclasses import dataclass, field

from tests.support.loopback import LoopbackServer, QuietHandler
from tests.support.wires import WIRES, new_id


@dataclass
class Reply:
    blocks: list
    stop_reason: str = "end_turn"
    usage: dict = field(default_factory=dict)
    delay: float = 0
    cut: str = ""
    """`closed` ends the stream early, and `reset` breaks the connection there."""
    cut_after: int = 2
    """How many events come before the cut."""
    cut_delay: float = 0


@dataclass
class Failure:
    status: int
    kind: str = "api_error"
    message: str = "scripted failure"
    headers: dict = field(default_factory=dict)


def say(text, **details):
    return Reply([{"type": "text", "text": text}], **details)


def tool_use(name, tool_input):
    return {"type": "tool_use", "id": new_id("toolu"), "name": name, "input": tool_input}


def call(tool, /, **tool_input):
    return Reply([tool_use(tool, tool_input)], stop_reason="tool_use")


def stall():
    """A reply that comes only when the test is over."""
    return say("too late", delay=120)


def _text_of(content):
    if isinstance(content, str):
        return content
    return "\n".join(block["text"] for block in content if block["type"] == "text")


@dataclass
class Request:
    body: dict
    headers: dict
    size: int
    path: str

    @property
    def model(self):
        return self.body["model"]

    @property
    def tools(self):
        names = {tool.get("function", tool)["name"] for tool in self.body.get("tools", [])}
        return names - {"DeferredToolPlaceholder"}

    @property
    def system(self):
        return _text_of(self.body.get("system", ""))

    @property
    def text(self):
        """Everything that was said to the model outside the system prompt."""
        said = (m for m in self.body["messages"] if m["role"] != "assistant")
        return "\n".join(_text_of(message["content"]) for message in said)

    @property
    def tool_results(self):
        lists = (m["content"] for m in self.body["messages"] if isinstance(m["content"], list))
        results = (block for blocks in lists for block in blocks if block["type"] == "tool_result")
        return [_text_of(result.get("content", "")) for result in results]

    def __contains__(self, text):
        return json.dumps(text)[1:-1] in json.dumps(self.body)


class _Handler(QuietHandler):
    def do_GET(self):
        listed = [{"id": name, "object": "model"} for name in self.server.listed]
        is_listing = self.path.split("?")[0].endswith("/v1/models")
        self._send(200 if is_listing else 404, "application/json", json.dumps({"data": listed}))

    def do_POST(self):
        model = self.server
        raw = self.rfile.read(int(self.headers["content-length"]))
        if not (wire := WIRES.get(self.path.split("?")[0].partition("/v1")[2])):
            return self._send(404, "application/json", "{}")
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(json.loads(raw), headers, len(raw), self.path)
        reply = model.answer(request)
        if isinstance(reply, Failure):
            error = {"type": "error", "error": {"type": reply.kind, "message": reply.message}}
            return self._send(reply.status, "application/json", json.dumps(error), reply.headers)
        model.closed.wait(reply.delay)
        events = list(wire(reply, request.model))
        body = "".join(events[: reply.cut_after] if reply.cut else events)
        model.sent.append(body)
        self._send(200, "text/event-stream", body, missing=100 if reply.cut == "reset" else 0)
        return model.closed.wait(reply.cut_delay)

    def _send(self, status, content_type, body, headers=None, missing=0):
        self.send_response(status)
        for name, value in ({"content-type": content_type} | (headers or {})).items():
            self.send_header(name, value)
        self.send_header("content-length", str(len(body.encode()) + missing))
        self.end_headers()
        self.wfile.write(body.encode())


class ScriptedModel(LoopbackServer):
    """Gives the scripted replies in order and repeats the last. A reply may be a function."""

    def __init__(self):
        super().__init__(_Handler)
        self.requests, self.sent, self.listed = [], [], []
        self._replies = [say("scripted answer")]
        self._lock = threading.Lock()

    def script(self, *replies):
        self._replies = list(replies)

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            reply = self._replies.pop(0) if len(self._replies) > 1 else self._replies[0]
        return reply(request) if callable(reply) else reply

    @property
    def first(self):
        return self.requests[0]

    @property
    def last(self):
        return self.requests[-1]
