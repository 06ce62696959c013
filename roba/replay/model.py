"""A loopback server that stands in for the model's API, for replays and `roba policy prove`."""

import contextlib
import json
import os
import socketserver
import threading
from collections.abc import Callable, Iterator, Sequence
from http.server import BaseHTTPRequestHandler
from typing import Any, NamedTuple, Self

from roba.claude.wire import Event

_OTHER_ROUTES = (
    "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS", "ANTHROPIC_UNIX_SOCKET",
    "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_ANTHROPIC_AWS",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD", "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_GATEWAY", "CLAUDE_CODE_USE_MANTLE", "CLAUDE_CODE_USE_VERTEX",
)  # fmt: skip
"""The variables that would send claude to a real provider, or make it use a real credential."""


class Request(NamedTuple):
    """One request of claude's to the model."""

    body: Event
    agent_id: str | None
    """Set if a subagent sent it."""


class Response(NamedTuple):
    """The model's answer to a request: `text` and `tool_use` blocks, in the API's form."""

    blocks: Sequence[Event]
    id: str = ""
    is_cut: bool = False
    """Whether it ends as if at the output limit, so that claude asks for the rest."""


def text_block(text: str) -> Event:
    return {"type": "text", "text": text}


def tool_block(tool: str, given: Any) -> Event:
    """Return a `tool_use` block with a new id."""
    return {"type": "tool_use", "id": f"toolu_{_unique()}", "name": tool, "input": given}


class LoopbackServer(socketserver.ThreadingTCPServer):
    """A server on a free loopback port, which runs in a thread for the length of a `with`."""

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


class ScriptedModel(LoopbackServer):
    """Answers each request with what `respond` returns, or with an error if that is None."""

    def __init__(self, respond: Callable[[Request], Response | None]) -> None:
        super().__init__(_Handler)
        self.respond, self.lock = respond, threading.Lock()
        self.prefix = f"/{_unique()}"
        """The secret start of its URLs, which keeps the machine's other users out."""

    def variables(self) -> dict[str, str]:
        """Return the environment that sends claude here and to no provider, with a dummy key."""
        return dict.fromkeys(_OTHER_ROUTES, "") | {
            "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{self.port}{self.prefix}",
            "ANTHROPIC_API_KEY": "no-key-is-needed",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_COMPACT": "1",  # a script holds no summary
        }


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedModel

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # claude may be stopped at any moment
            super().handle()

    def do_POST(self) -> None:
        if self.path.partition("?")[0] != f"{self.server.prefix}/v1/messages":
            self.send_error(404)
            return
        size = int(self.headers["content-length"])
        if len(sent := self.rfile.read(size)) < size:  # claude was interrupted
            return
        body = json.loads(sent)
        with self.server.lock:
            response = self.server.respond(Request(body, self.headers["x-claude-code-agent-id"]))
        if not response:
            self.send_error(400, "The script has no more replies")
            return
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for kind, fields in _events(response, body["model"]):
            data = json.dumps({"type": kind, **fields})
            self.wfile.write(f"event: {kind}\ndata: {data}\n\n".encode())

    def log_message(self, *arguments: object) -> None:
        """Log nothing. The base class would write to stderr."""


def _events(response: Response, model: str) -> Iterator[tuple[str, Event]]:
    """Yield the server-sent events of a response that used no tokens."""
    usage, stop_reason = {"input_tokens": 0, "output_tokens": 0}, "end_turn"
    message = {"id": response.id or f"msg_{_unique()}", "type": "message", "role": "assistant"}
    yield "message_start", {"message": {**message, "model": model, "content": [], "usage": usage}}
    for index, block in enumerate(response.blocks):
        if block["type"] == "tool_use":
            empty, stop_reason = {**block, "input": {}}, "tool_use"
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        else:
            empty, delta = text_block(""), {"type": "text_delta", "text": block["text"]}
        yield "content_block_start", {"index": index, "content_block": empty}
        yield "content_block_delta", {"index": index, "delta": delta}
        yield "content_block_stop", {"index": index}
    ending = {"stop_reason": "max_tokens" if response.is_cut else stop_reason}
    yield "message_delta", {"delta": ending, "usage": usage}
    yield "message_stop", {}


def _unique() -> str:
    return os.urandom(12).hex()
