"""The only way out of the sandbox: an HTTP proxy, on a Unix socket, to the allowed hosts."""

import contextlib
import os
import re
import socket
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from roba.policy.hosts import host_flag, is_allowed

_HEAD_BYTES = 1 << 16
_WAIT_SECONDS = 30
_MOST_CONNECTIONS = 256
_REQUEST = re.compile(
    r"(CONNECT |[A-Z]+ http://)([\w.-]+|\[[0-9a-fA-F:.]+\])(:\d+)?([/?]\S*)? (\S+)"
)
_OWN_HEADERS = ("host:", "connection:", "keep-alive:", "proxy-")


class _Refusal(Exception):
    """Its arguments are a status and the reason."""


class Proxy:
    def __init__(self, path: Path, hosts: Sequence[str]) -> None:
        self._hosts = hosts
        self.refused: list[str] = []
        """Each as a value of --allow-host."""
        self._open: set[socket.socket] = set()
        self._listener = socket.socket(socket.AF_UNIX)
        folder = os.open(path.parent, os.O_RDONLY)
        try:  # the path of a socket may have only 107 bytes
            self._listener.bind(f"/proc/self/fd/{folder}/{path.name}")
        finally:
            os.close(folder)
        self._listener.listen(_MOST_CONNECTIONS)
        self._room = threading.Semaphore(_MOST_CONNECTIONS)

    def __enter__(self) -> Self:
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        for each in (self._listener, *self._open.copy()):
            _shut(each, socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while self._room.acquire():
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with client, contextlib.suppress(OSError):
            try:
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
        if not is_allowed(self._hosts, name, port):
            self.refused.append(flag := host_flag(name, port))
            raise _Refusal(403, f"roba's sandbox does not allow this host: --allow-host {flag}")
        try:
            return socket.create_connection((name, port), _WAIT_SECONDS)
        except (OSError, UnicodeError):
            raise _Refusal(502, f"roba's proxy cannot reach {authority}") from None

    def _join(self, client: socket.socket, server: socket.socket) -> None:
        for each in (client, server):
            each.settimeout(None)
        self._open |= {client, server}
        outward = threading.Thread(target=_pour, args=[client, server], daemon=True)
        outward.start()
        _pour(server, client)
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


def _pour(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while chunk := source.recv(_HEAD_BYTES):
            sink.sendall(chunk)
    _shut(sink, socket.SHUT_WR)


def _shut(connection: socket.socket, how: int) -> None:
    with contextlib.suppress(OSError):
        connection.shutdown(how)
