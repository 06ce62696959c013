"""A scripted model on loopback that speaks the Messages API to the real claude binary."""

import itertools
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_ids = itertools.count(1)


@dataclass
class Reply:
    blocks: list
    stop_reason: str = "end_turn"
    usage: dict = field(default_factory=dict)
    delay: float = 0


@dataclass
class Failure:
    status: int
    kind: str = "api_error"
    message: str = "scripted failure"
    headers: dict = field(default_factory=dict)


def say(text, **details):
    return Reply([{"type": "text", "text": text}], **details)


def tool_use(name, tool_input):
    return {"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": name, "input": tool_input}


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

    @property
    def model(self):
        return self.body["model"]

    @property
    def tools(self):
        return {tool["name"] for tool in self.body.get("tools", [])} - {"DeferredToolPlaceholder"}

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


def _events(reply, model):
    usage = {"input_tokens": 100, "output_tokens": 20} | reply.usage
    message = {"id": f"msg_{next(_ids)}", "type": "message", "role": "assistant", "model": model}
    yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
    for index, block in enumerate(reply.blocks):
        if block["type"] == "tool_use":
            start = block | {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        elif block["type"] == "thinking":
            start = {"type": "thinking", "thinking": ""}
            deltas = [
                {"type": "thinking_delta", "thinking": block["thinking"]},
                {"type": "signature_delta", "signature": "scripted"},
            ]
        else:
            start, text = {"type": "text", "text": ""}, block["text"]
            halves = text[: len(text) // 2], text[len(text) // 2 :]
            deltas = [{"type": "text_delta", "text": half} for half in halves]
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": reply.stop_reason}, "usage": usage}
    yield {"type": "message_stop"}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model = self.server.model
        raw = self.rfile.read(int(self.headers["content-length"]))
        if self.path.split("?")[0] != "/v1/messages":
            return self._send(404, "application/json", "{}")
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(json.loads(raw), headers, len(raw))
        reply = model.answer(request)
        if isinstance(reply, Failure):
            error = {"type": "error", "error": {"type": reply.kind, "message": reply.message}}
            return self._send(reply.status, "application/json", json.dumps(error), reply.headers)
        model.closed.wait(reply.delay)
        events = _events(reply, request.model)
        body = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
        return self._send(200, "text/event-stream", body)

    def _send(self, status, content_type, body, headers=None):
        self.send_response(status)
        for name, value in ({"content-type": content_type} | (headers or {})).items():
            self.send_header(name, value)
        self.send_header("content-length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *args):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        """Tests kill claude in mid-request, so a broken connection is no news."""


class ScriptedModel:
    """Gives the scripted replies in order and repeats the last. A reply may be a function."""

    def __init__(self):
        self.requests = []
        self.closed = threading.Event()
        self._replies = [say("scripted answer")]
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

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

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()
