"""Receive commands from `programs/client.py`, and carry their output back."""

import contextlib
import os
import selectors
import socket
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from roba.errors import RobaError
from roba.sandbox.masks import MaskingStream, Masks
from roba.sandbox.server import Command

NOT_RUN = 126
_CHUNK_BYTES = 1 << 16
_PIPE_BYTES = 1 << 20
"""The most that a pipe can hold, and so the most that is left in one when a command ends."""
_SOCKET_PATH_BYTES = 100


class Request(NamedTuple):
    """A command as its client gave it."""

    kind: str
    """`line` from claude, `program` from roba, or `tool` from a wrapper on PATH."""
    command: Command
    descriptors: list[int]
    """Standard input, output and error. A line can have a fourth, for the shell's last folder."""
    client: socket.socket

    def say(self, message: str) -> None:
        """Write one of roba's own messages to the command's standard error."""
        _write_all(self.descriptors[2], f"roba: {message}\n".encode(errors="replace"))


class Broker:
    """Listens on a Unix socket, and gives each request to `run` in a thread of its own."""

    def __init__(self, path: Path, run: Callable[[Request], int]) -> None:
        self._run, self._path = run, path
        self._listener = socket.socket(socket.AF_UNIX)
        self._folder = os.open(path.parent, os.O_RDONLY)
        is_short = len(os.fsencode(path)) < _SOCKET_PATH_BYTES
        self._address = str(path) if is_short else f"/proc/self/fd/{self._folder}/{path.name}"
        self._listener.bind(self._address)
        self._listener.listen(128)
        self._is_closed = False
        self._thread = threading.Thread(target=self._accept, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._is_closed = True
        with socket.socket(socket.AF_UNIX) as waker, contextlib.suppress(OSError):
            waker.connect(self._address)
            self._thread.join()
        self._listener.close()
        os.close(self._folder)

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while (client := self._listener.accept()[0]) and not self._is_closed:
                threading.Thread(target=self._serve, args=[client], daemon=True).start()
            client.close()

    def _serve(self, client: socket.socket) -> None:
        with client, contextlib.ExitStack() as opened, contextlib.suppress(OSError, ValueError):
            size, descriptors, _, _ = socket.recv_fds(client, 4, 4)
            for descriptor in descriptors:
                opened.callback(os.close, descriptor)
            with client.makefile("rb") as stream:
                kind, command = _parsed(stream.read(int.from_bytes(size)))
            request = Request(kind, command, descriptors, client)
            try:
                status = self._run(request)
            except (RobaError, OSError) as problem:
                request.say(f"the command was not run: {problem}")
                status = NOT_RUN
            opened.close()
            client.send(bytes([status]))


def _parsed(body: bytes) -> tuple[str, Command]:
    kind, cwd, umask, count, *rest = map(os.fsdecode, body.split(b"\0"))
    argv, variables = rest[: int(count)], rest[int(count) :]
    return kind, Command(argv, cwd, int(umask), dict(v.partition("=")[::2] for v in variables))


class Output:
    """The pipes that carry one command's output to its client, masked on the way."""

    def __init__(self, targets: Sequence[int], masks: Masks) -> None:
        """Make a pipe for each target. Two that are one file share it, which keeps their order."""
        self._pipes: dict[int, tuple[int, MaskingStream]] = {}
        self._masks = masks
        self.writers: list[int] = []
        for target in targets:
            if self.writers and os.path.sameopenfile(target, targets[0]):
                self.writers.append(self.writers[0])
                continue
            reader, writer = os.pipe()
            os.set_blocking(reader, False)
            self._pipes[reader] = target, MaskingStream(masks)
            self.writers.append(writer)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """Pass on what is left. What a background process writes after that is thrown away."""
        self._close_writers()
        for reader, (target, stream) in self._pipes.items():
            is_open = self._copy(reader, _PIPE_BYTES)
            _write_all(target, stream.flush())
            if is_open:
                threading.Thread(target=_discard, args=[reader], daemon=True).start()
            else:
                os.close(reader)

    def _close_writers(self) -> None:
        for writer in set(self.writers):
            os.close(writer)
        self.writers = []

    def relay(self, channel: socket.socket, client: socket.socket) -> tuple[int, bool]:
        """Carry output until the command ends. Return its status, and if any process is left."""
        self._close_writers()
        with selectors.DefaultSelector() as selector:
            for source in (*self._pipes, channel.fileno(), client.fileno()):
                selector.register(source, selectors.EVENT_READ)
            while channel.fileno() not in (ready := [key.fd for key, _ in selector.select()]):
                for source in ready:
                    if source == client.fileno():
                        channel.shutdown(socket.SHUT_WR)  # the server then ends the command
                        selector.unregister(source)
                    elif not self._copy(source, _CHUNK_BYTES):
                        selector.unregister(source)
        status, is_busy = channel.recv(2).ljust(2, b"\x89")
        return status, bool(is_busy)

    def _copy(self, reader: int, size: int) -> bool:
        """Copy what a pipe holds, and return whether it is still open."""
        try:
            chunk = os.read(reader, size)
        except BlockingIOError:
            return True
        target, stream = self._pipes[reader]
        self._masks.refresh()  # the command may have written a secret file
        _write_all(target, stream.feed(chunk))
        return bool(chunk)


def _discard(reader: int) -> None:
    os.set_blocking(reader, True)
    with open(reader, "rb", 0) as pipe:
        while pipe.read(_CHUNK_BYTES):
            continue


def _write_all(descriptor: int, data: bytes) -> None:
    """Write it all, unless the reader has gone."""
    with contextlib.suppress(OSError):
        while data:
            data = data[os.write(descriptor, data) :]
