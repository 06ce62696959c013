"""Hold a conversation of several messages with claude, in which roba serves the tools over MCP."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from roba.claude import failures, wire
from roba.claude.conversation import Conversation
from roba.claude.launch import Launch
from roba.claude.observer import Observer
from roba.claude.wire import Event
from roba.prompt.message import Prompt
from roba.system.json_data import dict_at
from roba.version import __version__

SERVER = "roba"

# Without this, claude would move a long result to a file, which the model has no tool to read.
_KEEP_RESULTS = {"anthropic/maxResultSizeChars": 200_000}


class ServedTool(NamedTuple):
    name: str
    description: str
    schema: dict[str, Any]


class ToolProvider(Protocol):
    """Supplies and runs the tools of a `ToolConversation`."""

    @property
    def tools(self) -> Sequence[ServedTool]: ...

    def call(self, name: str, arguments: object) -> tuple[str, bool]:
        """Run a tool. Return its result, and whether that is an error."""

    def has_enough(self) -> bool:
        """Return whether the last call should end the model's turn."""

    def interrupts(self) -> bool: ...

    def account(self, conversation: "ToolConversation") -> None:
        """Take note of the turns and tokens so far. Called whenever they may have grown."""


class ToolConversation(Conversation):
    """A launch that stays open for several messages, and gets its tools from a provider."""

    def __init__(self, launch: Launch, observer: Observer, provider: ToolProvider) -> None:
        super().__init__(launch, observer)
        self._provider = provider
        self._is_interrupted = False

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Keep claude running for the length of the context."""
        with self._launch.start() as self._child:
            self._stream = self._events()
            try:
                yield
            finally:
                self._shut_down()
                self._provider.account(self)

    def say(self, message: Prompt) -> None:
        """Send a message, and return when the model's turn ends or the provider interrupts it."""
        self.transcript.result, self._is_interrupted = None, False
        if self._handshake:
            self._child.send(wire.prompt(message, verbatim=True))
        else:
            self._begin_handshake(message)
        for event in self._stream:
            if event:
                self._handle(event)
                self._provider.account(self)
            if self.transcript.result:
                break
            if self._provider.interrupts() and self._is_prompted:
                self._interrupt()
        # A claude that is still running has reported its failure, and would exit with 1.
        status = 1 if self._child.status is None else self._child.status
        error = failures.failure(self._launch, self.transcript, status, self._child.stderr)
        if error and not (self._is_interrupted and self.transcript.result):
            raise error

    def _interrupt(self) -> None:
        if not self._is_interrupted:
            self._is_interrupted = True
            self._child.send(wire.interrupt())

    def _result(self, result: Event) -> None:
        """Do nothing, so that stdin stays open for the next message."""

    def _answer(self, request_id: object, request: Event) -> None:
        if request.get("subtype") != "mcp_message":
            super()._answer(request_id, request)
            return
        message = dict_at(request, "message")
        result = self._serve(message.get("method"), dict_at(message, "params"))
        self._child.send(wire.served(request_id, message.get("id"), result))

    def _serve(self, method: object, params: Event) -> Event:
        """Return the result of one MCP request."""
        if method == "initialize":
            return {
                "protocolVersion": params.get("protocolVersion"),
                "capabilities": {"tools": {}},
                "serverInfo": {"name": SERVER, "version": __version__},
            }
        if method == "tools/list":
            listed = [
                {"name": name, "description": text, "inputSchema": schema, "_meta": _KEEP_RESULTS}
                for name, text, schema in self._provider.tools
            ]
            return {"tools": listed}
        if method != "tools/call":
            return {}
        text, failed = self._provider.call(str(params.get("name")), params.get("arguments") or {})
        ending = {"_meta": {"claude/endTurn": True}} if self._provider.has_enough() else {}
        return {"content": [{"type": "text", "text": text}], "isError": failed} | ending
