"""The servers of one run: the main one, one for each named tool's layout, and their proxy."""

import socket
import threading
from collections.abc import Sequence

from roba.errors import PolicyError
from roba.sandbox.grants import Grants
from roba.sandbox.layout import Layout
from roba.sandbox.mechanism import Mechanism
from roba.sandbox.named_tools import Extra, widened
from roba.sandbox.proxy import Proxy
from roba.sandbox.server import Command, Server

_NO_EXTRA = Extra()


class Servers:
    """Starts each server when it is first needed, and again if it has retired."""

    def __init__(self, mechanism: Mechanism, layout: Layout, grants: Grants, lock: int) -> None:
        """`lock` is a descriptor that every server inherits."""
        self.mechanism, self.layout, self._lock = mechanism, layout, lock
        self._layouts = {_NO_EXTRA: layout}
        self._current: dict[Extra, Server] = {}
        self._retired: list[Server] = []
        self._starting, self._is_closed = threading.RLock(), False
        self._variables = mechanism.variables(layout)
        self.proxy = Proxy(grants)
        self._ports: list[int] = []
        if layout.limits_network and mechanism.has_own_loopback:
            self._ports = self.proxy.ports
            self._variables |= self.proxy.variables(self._ports[0])
        elif layout.limits_network and mechanism.holds_protected_files:
            self._variables |= self.proxy.variables(self.proxy.listen_here())

    @property
    def has_lingering(self) -> bool:
        """Whether a retired server still keeps background processes."""
        return any(server.is_running for server in self._retired)

    def layout_with(self, extra: Extra) -> Layout:
        with self._starting:
            if extra not in self._layouts:
                self._layouts[extra] = widened(self.layout, extra)
            return self._layouts[extra]

    def server(self, extra: Extra = _NO_EXTRA) -> Server:
        """Return the server for a layout. Raise UnavailableMechanism if it cannot start."""
        with self._starting:
            if self._is_closed:
                raise PolicyError("its confinement has ended")
            if extra not in self._current:
                server = Server(self.mechanism, self.layout_with(extra), self._ports, self._lock)
                self._current[extra] = server
                for listener in server.listeners:
                    self.proxy.serve(listener)
            return self._current[extra]

    def start(
        self, command: Command, descriptors: Sequence[int], extra: Extra = _NO_EXTRA
    ) -> socket.socket:
        """Start a command, and return the socket that reports its end."""
        command = command._replace(environ={**command.environ, **self._variables})
        with self._starting:
            for _ in range(3):
                if channel := self.server(extra).start(command, descriptors):
                    return channel
                self._retired.append(self._current.pop(extra))
        raise PolicyError("its confinement keeps ending")

    def close(self) -> None:
        with self._starting:
            self._is_closed = True
            servers = [*self._current.values(), *self._retired]
            for server in servers:
                server.ask_to_end()
            for server in servers:
                server.close()
            self.proxy.close()
