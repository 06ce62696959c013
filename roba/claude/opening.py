"""From claude's start to the prompt, which is sent only when all is settled."""

from collections.abc import Callable, Iterable

from roba.claude import verification, wire
from roba.claude.launch import Launch
from roba.claude.observer import Observer, require_no_warning
from roba.claude.server_wait import ServerWait
from roba.claude.wire import Event
from roba.errors import RobaError
from roba.prompt.message import Prompt
from roba.system.process import Deadline

_HANDSHAKE_SECONDS = 120


class Opening:
    """The handshake, then the settings, then the MCP servers. Making one begins it."""

    def __init__(
        self, launch: Launch, prompt: Prompt, observer: Observer, send: Callable[[bytes], None]
    ) -> None:
        self._launch, self._prompt, self._observer, self._send = launch, prompt, observer, send
        self._patience = Deadline(_HANDSHAKE_SECONDS)
        self._server_wait: ServerWait | None = None
        self.is_over = False
        send(wire.initialize(launch.setup(), launch.may_move))

    def responded(self, response: Event) -> None:
        launch, request = self._launch, response.get("request_id")
        if request == wire.INITIALIZE:
            verification.verify_handshake(
                launch, response, self._prompt.command or self._prompt.text
            )
            if launch.settings_file:
                self._send(wire.question(wire.SETTINGS))
            else:
                self._verified()
        elif request == wire.SETTINGS:
            verification.verify_settings(launch, response)
            self._verified()
        elif request == wire.MCP_STATUS and self._server_wait:
            self._server_wait.note(response)

    def tick(self) -> None:
        if self.is_over:
            return
        if self._patience.passed:
            raise RobaError(f"claude did not start in {_HANDSHAKE_SECONDS} s; run `roba doctor`")
        if not (wait := self._server_wait):
            return
        if wait.is_over:
            self.warn(verification.server_warnings(self._launch, wait.servers, wait.pending))
            self._send_prompt()
        elif wait.should_ask_again():
            self._observer.status(f"waiting for the MCP server {wait.pending[0]}")
            self._send(wire.question(wire.MCP_STATUS))

    def warn(self, warnings: Iterable[str]) -> None:
        """Of what is known before the model has done anything."""
        for warning in warnings:
            if warning not in self._observer.warnings:
                self._observer.warning(warning)
        require_no_warning(self._launch.settings, self._observer.warnings)

    def _verified(self) -> None:
        if self._launch.awaits_servers:
            self._server_wait = ServerWait(self._launch.policy)
            self._send(wire.question(wire.MCP_STATUS))
        else:
            self._send_prompt()

    def _send_prompt(self) -> None:
        if not self.is_over:
            self.is_over = True
            self._send(wire.prompt(self._prompt, self._launch.is_verbatim))
