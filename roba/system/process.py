"""Child processes that cannot outlive roba, and the deadline that they share."""

import contextlib
import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Self, cast

from roba.errors import RobaError, TimeLimitError

MARK_VARIABLE = "ROBA_PROCESS_MARK"
POLL_SECONDS = 0.1
_EXIT_POLL_SECONDS = 0.001
_GRACE_SECONDS = 2
_CHUNK_BYTES = 1 << 16
_REAPER = Path(__file__).with_name("reaper.sh")


class Deadline:
    """A time limit that starts when it is created."""

    def __init__(self, seconds: float) -> None:
        """Start the clock. Zero seconds means no limit."""
        self._seconds = seconds
        self._end = time.monotonic() + seconds
        self._is_suspended = self.was_enforced = False

    @property
    def seconds_left(self) -> float | None:
        """The time that remains, negative once it has passed, or None if there is no limit."""
        return self._end - time.monotonic() if self._seconds else None

    @property
    def passed(self) -> bool:
        return bool(self._seconds) and not self._is_suspended and time.monotonic() >= self._end

    @contextlib.contextmanager
    def suspended(self) -> Iterator[None]:
        """Stop the clock for the length of the block."""
        start, self._is_suspended = time.monotonic(), True
        try:
            yield
        finally:
            self._end += time.monotonic() - start
            self._is_suspended = False

    def after(self, tick: "Tick") -> "Tick":
        """Return a tick that calls `tick` and then enforces this deadline."""

        def both() -> None:
            tick()
            self.enforce()

        return both

    def enforce(self) -> None:
        """Raise TimeLimitError if the time has passed."""
        if self.passed:
            self.was_enforced = True
            raise TimeLimitError(f"the time limit of {self._seconds:g} s passed; raise --timeout")


class Child:
    """A process in a session of its own, whose pipes never block roba.

    A small shell process, reaper.sh, ends it and its descendants even if roba is killed.
    """

    def __init__(self, argv: Sequence[str], cwd: Path, environ: Mapping[str, str]) -> None:
        mark, pipe = os.urandom(16).hex(), subprocess.PIPE
        self._reaper = subprocess.Popen(
            ["/bin/sh", _REAPER, mark],
            env={"PATH": f"{os.defpath}:{environ.get('PATH', '')}"},
            cwd="/",
            stdin=pipe,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            self._process = subprocess.Popen(
                argv,
                cwd=cwd,
                env={**environ, MARK_VARIABLE: mark},
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                start_new_session=True,
            )
        except OSError as cause:
            self._reaper.kill()
            self._reaper.communicate()
            raise RobaError(f"cannot start {argv[0]} in {cwd}: {cause.strerror}") from None
        os.write(cast(IO[bytes], self._reaper.stdin).fileno(), b"%d\n" % self._process.pid)
        self._stdin, self._stdout, self._stderr = cast(
            tuple[IO[bytes], ...], (self._process.stdin, self._process.stdout, self._process.stderr)
        )
        os.set_blocking(self._stdin.fileno(), False)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._stdout, selectors.EVENT_READ)
        self._selector.register(self._stderr, selectors.EVENT_READ)
        self._unsent, self._is_last = bytearray(), False
        self._stderr_tail = b""
        self._wait_after_exit: Deadline | None = None

    @property
    def stderr(self) -> str:
        return self._stderr_tail.decode(errors="replace").strip()

    @property
    def status(self) -> int | None:
        return self._process.poll()

    def send(self, data: bytes) -> None:
        """Queue data for the child's stdin. `output` writes what does not fit in the pipe now."""
        if self._stdin.closed:
            return
        if not self._unsent:
            self._selector.register(self._stdin, selectors.EVENT_WRITE)
        self._unsent += data
        self._write()

    def send_last(self, data: bytes) -> None:
        """Queue data like `send`, and close the child's stdin once all is written."""
        self._is_last = True
        self.send(data)

    def close_input(self) -> None:
        if self._unsent:
            self._selector.unregister(self._stdin)
            self._unsent.clear()
        self._stdin.close()

    def output(self) -> Iterator[bytes]:
        """Yield stdout as it comes, and b"" during silence so that the caller can time out."""
        while not self._has_ended():
            ready = [key.fileobj for key, _ in self._selector.select(POLL_SECONDS)]
            if self._stdin in ready:
                self._write()
            if self._stderr in ready:
                self._stderr_tail = (self._stderr_tail + self._read(self._stderr))[-_CHUNK_BYTES:]
            chunk = self._read(self._stdout) if self._stdout in ready else b""
            if not ready and self._wait_after_exit:
                return
            yield chunk

    def _has_ended(self) -> bool:
        if not self._selector.get_map():
            return self._ends_within(POLL_SECONDS)
        if self.status is None:
            return False
        # A descendant may hold the pipes open for ever.
        self._wait_after_exit = self._wait_after_exit or Deadline(_GRACE_SECONDS)
        return self._wait_after_exit.passed

    def _ends_within(self, seconds: float) -> bool:
        """Wait up to `seconds` for the exit. `Popen.wait` backs off, and so would oversleep."""
        patience = Deadline(seconds)
        while self.status is None and not patience.passed:
            time.sleep(_EXIT_POLL_SECONDS)
        return self.status is not None

    def _read(self, pipe: IO[bytes]) -> bytes:
        chunk = os.read(pipe.fileno(), _CHUNK_BYTES)
        if not chunk:
            self._selector.unregister(pipe)
        return chunk

    def _write(self) -> None:
        try:
            del self._unsent[: os.write(self._stdin.fileno(), self._unsent[:_CHUNK_BYTES])]
        except BlockingIOError:
            return
        except BrokenPipeError:
            self.close_input()
            return
        if not self._unsent:
            self._selector.unregister(self._stdin)
            if self._is_last:
                self._stdin.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._reaper.returncode is not None and self._stdout.closed:
            return
        try:
            for stage in (signal.SIGTERM, signal.SIGKILL):
                if self.status is None:
                    # macOS refuses to signal a group whose processes have all just exited.
                    with contextlib.suppress(PermissionError, ProcessLookupError):
                        os.killpg(self._process.pid, stage)
                    self._ends_within(_GRACE_SECONDS)
        finally:
            self._selector.close()
            for pipe in (self._stdin, self._stdout, self._stderr):
                pipe.close()
            # A fork of the caller may hold the reaper's pipe open, so closing it is not enough.
            self._reaper.communicate(b"\n")
            self._process.poll()


def find_program(name: str, environ: Mapping[str, str]) -> Path | None:
    """Find an executable by path or on PATH. `shutil.which` is too slow to import."""
    name = os.path.expanduser(name)
    # A relative entry of PATH would run a clone's own program.
    folders = ["."] if "/" in name else filter(os.path.isabs, os.get_exec_path(environ))
    paths = (Path(folder, name).absolute() for folder in folders)
    return next((path for path in paths if os.access(path, os.X_OK) and path.is_file()), None)


def shell(script: str, arguments: Sequence[str], cwd: Path, environ: Mapping[str, str]) -> Child:
    """Start a shell script with no input. `arguments` are its positional parameters."""
    child = Child(["/bin/sh", "-c", script, "sh", *arguments], cwd, environ)
    child.close_input()
    return child


Tick = Callable[[], None]
"""Called several times a second while roba waits. It ends the wait by raising."""
