"""The only way out of a limited network: an HTTP proxy to the allowed hosts.

It runs in roba, and accepts on sockets that listen inside the confinement.
"""

import contextlib
import re
import socket
import threading
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from roba.policy.hosts import host_flag, is_allowed, parse_host
from roba.sandbox.grants import Grants

_PORT = 61080
"""The proxy's port in a sandbox. It is above those that Linux hands out by itself."""
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_FIRST_OPEN_PORT = 1024
_HEAD_BYTES = 1 << 16
_WAIT_SECONDS = 30
_MOST_CONNECTIONS = 256
_REQUEST = re.compile(
    r"(CONNECT |[A-Z]+ http://)([\w.-]+|\[[0-9a-fA-F:.]+\])(:\d+)?([/?]\S*)? (\S+)"
)
_OWN_HEADERS = ("host:", "connection:", "keep-alive:", "proxy-")


class _Refusal(Exception):
    """A request that the proxy does not serve. Its arguments are a status and the reason."""


class Proxy:
    """Serves listening sockets until it is closed."""

    def __init__(self, grants: Grants) -> None:
        self._hosts, self._claudes = [host for host, _ in grants.hosts], grants.claudes_sandbox
        self.refused: list[str] = []
        """Each host that was refused, as a value of --allow-host."""
        self._open: set[socket.socket] = set()
        self._listeners: list[socket.socket] = []
        self._room = threading.Semaphore(_MOST_CONNECTIONS)
        # Programs skip the proxy for loopback, as a test suite needs, so such a port is forwarded.
        self._forwarded: dict[int, str] = {}
        self._direct = list(_LOOPBACK)
        for host in (host for host in map(parse_host, self._hosts) if host.name in _LOOPBACK):
            if min(host.ports) < _FIRST_OPEN_PORT or ":" in host.name:
                self._direct = [name for name in self._direct if name != host.name]
            else:
                self._forwarded |= dict.fromkeys(set(host.ports) - {_PORT}, host.name)

    @property
    def ports(self) -> list[int]:
        """The ports to listen on inside: the proxy's own, and then those that are forwarded."""
        return [_PORT, *self._forwarded]

    def variables(self, port: int) -> dict[str, str]:
        """Return the variables that lead programs to the proxy on this port."""
        url = f"http://127.0.0.1:{port}"
        # With this, Node 22 starts every program with a warning. So it is set only where it helps.
        found = {"NODE_USE_ENV_PROXY": "1"} if self._hosts or self._claudes else {}
        for name, value in {"http": url, "https": url, "no": ",".join(self._direct)}.items():
            found |= dict.fromkeys((f"{name}_proxy", f"{name.upper()}_PROXY"), value)
        return found

    def listen_here(self) -> int:
        """Serve on a free port of this machine's own loopback, and return it."""
        self.serve(listener := socket.create_server(("127.0.0.1", 0)))
        return int(listener.getsockname()[1])

    def serve(self, listener: socket.socket) -> None:
        self._listeners.append(listener)
        threading.Thread(target=self._accept, args=[listener], daemon=True).start()

    def close(self) -> None:
        for each in (*self._listeners, *self._open.copy()):
            _shut(each, socket.SHUT_RDWR)
        for listener in self._listeners:
            listener.close()

    def _accept(self, listener: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = listener.accept()
                self._room.acquire()
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with client, contextlib.suppress(OSError):
            try:
                if name := self._forwarded.get(port := client.getsockname()[1]):
                    with socket.create_connection((name, port), _WAIT_SECONDS) as server:
                        self._join(client, server)
                else:
                    self._forward(client)
            except _Refusal as refusal:
                status, reason = refusal.args
                # Many clients show only the status line of a refused tunnel.
                head = f"HTTP/1.1 {status} {reason}\r\nContent-Length: {len(reason) + 1}"
                client.sendall(f"{head}\r\nConnection: close\r\n\r\n{reason}\n".encode())
                client.shutdown(socket.SHUT_WR)
                while client.recv(_HEAD_BYTES):  # closing on an unread body would lose the reply
                    continue
            finally:
                self._room.release()

    def _forward(self, client: socket.socket) -> None:
        """Read one request, connect to its host if that is allowed, and relay the rest."""
        client.settimeout(_WAIT_SECONDS)
        (request, *headers), rest = _read_head(client)
        if not (request.isascii() and (match := _REQUEST.fullmatch(request))):
            raise _Refusal(400, "roba's proxy takes CONNECT, or a request for an http:// URL")
        method, authority = match[1].split()[0], match[2] + (match[3] or "")
        with self._connect(authority) as server:
            if method == "CONNECT":
                client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            else:
                # One request a connection: the next one may be for another host.
                kept = [line for line in headers if not line.lower().startswith(_OWN_HEADERS)]
                start = f"{method} /{(match[4] or '').removeprefix('/')} {match[5]}"
                lines = [start, f"Host: {authority}", "Connection: close", *kept, "", ""]
                rest = "\r\n".join(lines).encode("latin-1") + rest
            server.sendall(rest)
            self._join(client, server)

    def _connect(self, authority: str) -> socket.socket:
        try:
            url = urlsplit(f"//{authority}")
            name, port = url.hostname or "", 80 if url.port is None else url.port
        except ValueError:
            raise _Refusal(400, f"{authority} is no host") from None
        if claudes := self._claudes:
            is_denied = any(fnmatchcase(name, pattern) for pattern in claudes.denied_hosts)
            if is_denied or not any(fnmatchcase(name, pattern) for pattern in claudes.hosts):
                raise _Refusal(403, f"claude's sandbox settings do not allow {name}")
        elif not is_allowed(self._hosts, name, port):
            self.refused.append(flag := host_flag(name, port))
            raise _Refusal(403, f"roba's sandbox does not allow this host: --allow-host {flag}")
        try:
            return socket.create_connection((name, port), _WAIT_SECONDS)
        except (OSError, UnicodeError):
            raise _Refusal(502, f"roba's proxy cannot reach {authority}") from None

    def _join(self, client: socket.socket, server: socket.socket) -> None:
        """Relay bytes both ways until both sides have finished."""
        for each in (client, server):
            each.settimeout(None)
        self._open |= {client, server}
        outward = threading.Thread(target=_relay, args=[client, server], daemon=True)
        outward.start()
        _relay(server, client)
        outward.join()
        self._open -= {client, server}


def _read_head(client: socket.socket) -> tuple[list[str], bytes]:
    data = b""
    while b"\r\n\r\n" not in data:
        if len(data) > _HEAD_BYTES or not (chunk := client.recv(_HEAD_BYTES)):
            raise _Refusal(400, "the head of the request is unfinished or too long")
        data += chunk
    head, _, rest = data.partition(b"\r\n\r\n")
    return head.decode("latin-1").split("\r\n"), rest


def _relay(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while chunk := source.recv(_HEAD_BYTES):
            sink.sendall(chunk)
    _shut(sink, socket.SHUT_WR)


def _shut(connection: socket.socket, how: int) -> None:
    with contextlib.suppress(OSError):
        connection.shutdown(how)
