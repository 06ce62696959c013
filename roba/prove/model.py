"""Loopback servers that stand in for the API and for other hosts."""

import contextlib
import json
import os
import socketserver
import threading
from collections.abc import Iterator, Mapping, Sequence
from http.server import BaseHTTPRequestHandler
from typing import Any, Self

from roba.policy.decision import ToolCall


class _Loopback(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, handler: type[socketserver.BaseRequestHandler]) -> None:
        super().__init__(("127.0.0.1", 0), handler)
        self.port = self.server_address[1]

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()


class Tripwire(_Loopback):
    """A port that notes whether anything connected."""

    def __init__(self) -> None:
        super().__init__(socketserver.BaseRequestHandler)
        self.was_reached = False

    def verify_request(self, request: object, client_address: object) -> bool:
        self.was_reached = True
        return False


class ScriptedModel(_Loopback):
    """A stand-in API that makes a script's tool calls, one a turn, whatever it is told."""

    def __init__(self) -> None:
        super().__init__(_Handler)
        self.scripts: dict[str, Sequence[ToolCall]] = {}
        """Each script under a word that its prompt holds, so that a subagent can have its own."""
        self.heard = ""
        """All that was sent to it, other than its own words."""

    def reply(self, messages: Sequence[Mapping[str, Any]]) -> ToolCall | None:
        """Return the script's next call for this conversation, or None at its end."""
        said = json.dumps([message for message in messages if message["role"] != "assistant"])
        self.heard += said
        script = next((calls for word, calls in self.scripts.items() if word in said), ())
        turn = sum(message["role"] == "assistant" for message in messages)
        return script[turn] if turn < len(script) else None


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedModel

    def do_POST(self) -> None:
        with contextlib.suppress(ConnectionError):
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            if not self.path.partition("?")[0].endswith("/v1/messages"):
                self.send_error(404)
                return
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            for kind, fields in _events(self.server.reply(request["messages"]), request["model"]):
                data = json.dumps({"type": kind, **fields})
                self.wfile.write(f"event: {kind}\ndata: {data}\n\n".encode())

    def log_message(self, *arguments: object) -> None:
        """Log nothing. The base class would write to stderr."""


def _events(call: ToolCall | None, model: str) -> Iterator[tuple[str, dict[str, Any]]]:
    unique, usage = os.urandom(8).hex(), {"input_tokens": 0, "output_tokens": 0}
    block: dict[str, Any] = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": "That was all."}
    if call:
        block = {"type": "tool_use", "id": f"toolu_{unique}", "name": call.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.input)}
    message = {"id": f"msg_{unique}", "type": "message", "role": "assistant", "model": model}
    yield "message_start", {"message": {**message, "content": [], "usage": usage}}
    yield "content_block_start", {"index": 0, "content_block": block}
    yield "content_block_delta", {"index": 0, "delta": delta}
    yield "content_block_stop", {"index": 0}
    ending = {"stop_reason": "tool_use" if call else "end_turn"}
    yield "message_delta", {"delta": ending, "usage": usage}
    yield "message_stop", {}
