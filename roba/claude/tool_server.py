"""A launch of claude that takes several messages, and whose tools roba serves itself."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from roba.claude import failures, wire
from roba.claude.conversation import Conversation
from roba.claude.launch import Launch
from roba.claude.observer import Observer
from roba.claude.wire import Event
from roba.pricing.tokens import Tokens, Usage
from roba.prompt.message import Prompt
from roba.system.json_data import dict_at
from roba.version import __version__

SERVER = "roba"

_TOKEN_FIELDS = (
    "input_tokens",
    "output_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
)
# Or claude would move a long result to a file, which the model has no tool to read.
_KEEP_RESULTS = {"anthropic/maxResultSizeChars": 200_000}


class ServedTool(NamedTuple):
    name: str
    description: str
    schema: dict[str, Any]


class ToolProvider(Protocol):
    @property
    def tools(self) -> Sequence[ServedTool]: ...

    def call(self, name: str, arguments: object) -> tuple[str, bool]:
        """The result, and whether it is an error."""

    def has_enough(self) -> bool:
        """Whether the last call should end the model's turn."""

    def interrupts(self) -> bool: ...

    def account(self, dialogue: "ToolConversation") -> None:
        """Called whenever turns or tokens may have grown."""


class ToolConversation(Conversation):
    def __init__(self, launch: Launch, observer: Observer, host: ToolProvider) -> None:
        super().__init__(launch, observer)
        self._host = host
        self._is_interrupted = False
        self._unreported: dict[object, Usage] = {}

    @property
    def usage(self) -> Usage:
        """Claude sums up only at the end of a turn; until then its messages tell."""
        return Usage.sum([self.transcript.usage, *self._unreported.values()])

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        with self._launch.start() as self._child:
            self._stream = self._events()
            try:
                yield
            finally:
                self._wind_down()
                if self.transcript.result:
                    self._unreported.clear()
                self._host.account(self)

    def say(self, message: str) -> None:
        """Returns when the model's turn has ended, by itself or by the host's wish."""
        self.transcript.result, self._is_interrupted = None, False
        if self._opening:
            self._child.send(wire.prompt(Prompt(message), verbatim=True))
        else:
            self._open(Prompt(message))
        for event in self._stream:
            if event:
                self._handle(event)
                self._count(event)
            if self.transcript.result:
                break
            if self._host.interrupts() and self._is_prompted:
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

    def _count(self, event: Event) -> None:
        message = dict_at(event, "message")
        if event.get("type") == "result":
            self._unreported.clear()
        elif usage := dict_at(message, "usage"):
            tokens = Tokens(*wire.counts(usage, _TOKEN_FIELDS))
            self._unreported[message.get("id")] = Usage({str(message.get("model")): tokens})
        self._host.account(self)

    def _result(self, result: Event) -> None:
        """Stdin stays open for the next message."""

    def _answer(self, request_id: object, request: Event) -> None:
        if request.get("subtype") != "mcp_message":
            super()._answer(request_id, request)
            return
        message = dict_at(request, "message")
        result = self._serve(message.get("method"), dict_at(message, "params"))
        self._child.send(wire.served(request_id, message.get("id"), result))

    def _serve(self, method: object, params: Event) -> Event:
        if method == "initialize":
            return {
                "protocolVersion": params.get("protocolVersion"),
                "capabilities": {"tools": {}},
                "serverInfo": {"name": SERVER, "version": __version__},
            }
        if method == "tools/list":
            listed = [
                {"name": name, "description": text, "inputSchema": schema, "_meta": _KEEP_RESULTS}
                for name, text, schema in self._host.tools
            ]
            return {"tools": listed}
        if method != "tools/call":
            return {}
        text, failed = self._host.call(str(params.get("name")), params.get("arguments") or {})
        ending = {"_meta": {"claude/endTurn": True}} if self._host.has_enough() else {}
        return {"content": [{"type": "text", "text": text}], "isError": failed} | ending
