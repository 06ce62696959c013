"""roba's end of the confined server, which `programs/server.py` describes."""

import contextlib
import marshal
import os
import socket
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from roba.sandbox.layout import OWN_FOLDER, Layout
from roba.sandbox.mechanism import PYTHON, Mechanism, UnavailableMechanism, program
from roba.sandbox.programs.server import GRACE_SECONDS
from roba.text import one_line

SERVER = "confined"
"""The name of its copy, which a command that stops `server.py` by name does not match."""
SANDBOXED_PATH = OWN_FOLDER / SERVER
_START_SECONDS = 60


class Command(NamedTuple):
    """A program to start, with all that it inherits."""

    argv: list[str]
    cwd: str
    umask: int
    environ: Mapping[str, str]


class Server:
    """A running server. It ends every process that it started when it is closed."""

    def __init__(self, mechanism: Mechanism, layout: Layout, ports: list[int], lock: int) -> None:
        """Start the server, or raise UnavailableMechanism. It inherits the descriptor `lock`."""
        scratch = Path(tempfile.mkdtemp(prefix="server-", dir=mechanism.folder))
        prefix, descriptors = mechanism.prefix(layout, scratch)
        self._control, theirs = socket.socketpair()
        sandboxed = [PYTHON, "-I", "-S", str(SANDBOXED_PATH)]
        words = sandboxed if layout.is_sandbox else program(mechanism.folder, SERVER)
        argv = [*prefix, *words, str(theirs.fileno()), *map(str, ports)]
        try:
            with theirs, (scratch / "errors").open("wb") as errors:
                self._process = subprocess.Popen(
                    argv,
                    cwd="/",
                    env={"LC_ALL": "C", "PYTHONUTF8": "1", **_loader_variables(mechanism.environ)},
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=errors,
                    pass_fds=[theirs.fileno(), lock, *descriptors],
                    start_new_session=True,
                )
        finally:
            for descriptor in descriptors:
                os.close(descriptor)
        self._control.settimeout(_START_SECONDS)
        is_ready, listeners = b"", list[int]()
        with contextlib.suppress(OSError):
            is_ready, listeners, _, _ = socket.recv_fds(self._control, 1, len(ports) + 1)
        self.listeners = [socket.socket(fileno=each) for each in listeners]
        """The sockets that listen on `ports`, inside the confinement."""
        if not is_ready:
            self.close()
            said = one_line((scratch / "errors").read_text(errors="replace"), 400).rstrip(".")
            raise failure(mechanism, said or f"status {self._process.returncode}")

    def start(self, command: Command, descriptors: Sequence[int]) -> socket.socket | None:
        """Start a command, and return the socket that reports its end.

        Return None if the server has retired or died.
        """
        channel, theirs = socket.socketpair()
        with theirs, contextlib.suppress(OSError):
            socket.send_fds(self._control, [b"+"], [theirs.fileno(), *descriptors])
        with contextlib.suppress(OSError):
            channel.sendall(marshal.dumps((*command[:3], dict(command.environ))))
            if channel.recv(1):
                return channel
        channel.close()
        return None

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def ask_to_end(self) -> None:
        with contextlib.suppress(OSError):
            self._control.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.ask_to_end()
        self._control.close()
        try:
            self._process.wait(3 * GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(self._process.pid, 9)
            self._process.wait()


def failure(mechanism: Mechanism, complaint: str) -> UnavailableMechanism:
    """Return the error for a mechanism that did not work, with its advice."""
    return UnavailableMechanism(". ".join(filter(None, [complaint, mechanism.remedy(complaint)])))


def _loader_variables(environ: Mapping[str, str]) -> dict[str, str]:
    """Return what a Python that was built as a shared library needs in order to start."""
    return {name: value for name, value in environ.items() if name == "LD_LIBRARY_PATH"}
