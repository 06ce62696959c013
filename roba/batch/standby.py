"""A process that writes the lines of the runs in flight if roba is killed."""

import contextlib
import subprocess
import sys
from pathlib import Path
from typing import IO, BinaryIO, cast

# It is told `RUN LINE`, or `RUN ` once that run has ended. Anything else is the end.
_PROGRAM = """
import os, sys
held = {}
for told in sys.stdin.buffer:
    run, _, line = told.partition(b" ")
    if not line.endswith(b"\\n"):
        break
    held[run] = line
    if line == b"\\n":
        del held[run]
if held:
    os.write(os.open(sys.argv[1], os.O_WRONLY | os.O_APPEND), b"".join(held.values()))
"""


class Standby:
    def __init__(self, path: Path, locked: BinaryIO) -> None:
        """It shares the lock on the file, so that no other batch reads it too soon."""
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _PROGRAM, path],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[locked.fileno()],
            start_new_session=True,
        )

    def hold(self, run: str, line: str) -> None:
        """In place of the run's last one. An empty line withdraws it."""
        pipe = cast(IO[bytes], self._process.stdin)
        with contextlib.suppress(BrokenPipeError):  # the batch can do without it
            pipe.write(f"{run} {line}\n".encode())
            pipe.flush()

    def close(self) -> None:
        # A fork of the caller may hold the pipe open, so closing it is not enough.
        self._process.communicate(b"\n")
