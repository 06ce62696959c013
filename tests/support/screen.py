"""Running a program on a pseudo-terminal, and reading what a person would see there."""

import os
import pty
import re
import select
import sys
import termios

from tests.support.sandbox import PATIENCE, ROBA, wait_until

_STYLE = re.compile(r"\x1b\[[0-9;]*m")
# Makes the terminal the program's own, so that Ctrl-C and job control work.
_LOGIN = "import os, sys; os.login_tty(os.dup(2)); os.execvp(sys.argv[1], sys.argv[1:])"


class Screen:
    def __init__(self, sandbox, *arguments, program=ROBA, env=None, columns=80):
        self._keyboard, terminal = pty.openpty()
        termios.tcsetwinsize(terminal, (50, columns))
        self._process = sandbox._start(
            [sys.executable, "-Sc", _LOGIN, program, *arguments],
            env={"TERM": "xterm"} | (env or {}),
            stdin=terminal,
            stdout=terminal,
            stderr=terminal,
        )
        os.close(terminal)
        self._received, self._has_closed = b"", False

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        os.close(self._keyboard)
        self._process.kill()
        self._process.wait()

    @property
    def raw(self):
        """All that was sent to the terminal."""
        while not self._has_closed and select.select([self._keyboard], [], [], 0)[0]:
            try:
                data = os.read(self._keyboard, 65536)
            except OSError:
                data = b""
            self._received, self._has_closed = self._received + data, not data
        return self._received.decode(errors="replace")

    @property
    def lines(self):
        """What stays in view, once each carriage return has been written over."""
        seen = []
        for line in _STYLE.sub("", self.raw).split("\n"):
            cells = ""
            for piece in line.split("\r"):
                cells = piece + cells[len(piece) :]
            seen.append(cells.rstrip())
        return "\n".join(seen).rstrip().split("\n")

    def expect(self, pattern):
        return wait_until(lambda: re.search(pattern, self.raw))

    def type(self, keys):
        os.write(self._keyboard, keys.encode())

    def wait(self):
        """The exit status, as a shell reports it."""
        wait_until(lambda: self.raw is not None and self._has_closed)
        status = self._process.wait(PATIENCE)
        return status if status >= 0 else 128 - status


def watch(sandbox, *arguments, code=0, **details):
    with Screen(sandbox, *arguments, **details) as screen:
        assert screen.wait() == code, screen.raw
    return screen
