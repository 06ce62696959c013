"""One run at a time in a session, or the next turn would lack one of them.

The lock is `flock` on the session's log, opened for reading. So no file is made or written, and
the kernel releases the lock when the process ends, however it ends.
"""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from roba.claude.observer import Supervisor
from roba.errors import RobaError, UnavailableError
from roba.sessions.store import LogStore
from roba.system.process import MARK_VARIABLE, POLL_SECONDS, Tick
from roba.system.scratch import temporary_root


class SessionLock(Supervisor):
    """Holds the locks of the sessions that one run works in."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ, self._store = environ, LogStore(environ)
        self._held: dict[Path, int] = {}
        self._locked_ids: set[str] = set()

    def acquire(self, session_id: str, tick: Tick) -> None:
        """Lock a session that has a log, waiting for any other run in it."""
        while not self.try_acquire(session_id) and self._store.logs_of(session_id):
            self._pause(session_id, tick)

    def reserve(self, session_id: str, tick: Tick) -> None:
        """Lock an id that has no log yet. A temporary file stands in until the log is locked."""
        while not self._try_lock(self._reservation(session_id), os.O_CREAT | os.O_NOFOLLOW):
            self._pause(session_id, tick)

    def try_acquire(self, session_id: str) -> bool:
        """Lock the session if it has a log and is free. Return whether this run holds it."""
        if session_id not in self._locked_ids:
            logs = self._store.logs_of(session_id)
            if not (logs and all(self._try_lock(log.path) for log in logs)):
                return False
            self._locked_ids.add(session_id)
            self._unlock(self._reservation(session_id))
        return True

    def in_session(self, session_id: str) -> None:
        """Lock a new session as soon as claude has made its log."""
        self.try_acquire(session_id)

    def release(self) -> None:
        for path in list(self._held):
            self._unlock(path)
        self._locked_ids.clear()

    def _pause(self, session_id: str, tick: Tick) -> None:
        if is_inside_a_run(self._environ):
            raise UnavailableError(
                f"another run is using the session {session_id}, and may be waiting for this "
                "command; pass --fork, or try again when it has ended"
            )
        tick()
        time.sleep(POLL_SECONDS)

    def _reservation(self, session_id: str) -> Path:
        return temporary_root(self._environ) / f"roba-{os.getuid()}-{session_id}.lock"

    def _try_lock(self, path: Path, flags: int = 0) -> bool:
        if path in self._held:
            return True
        with _reporting(path):
            descriptor = os.open(path, os.O_RDONLY | flags, 0o600)
            # The last holder of a reservation removes the file before it lets go.
            if _try_flock(descriptor, fcntl.LOCK_EX) and os.fstat(descriptor).st_nlink:
                self._held[path] = descriptor
                return True
            os.close(descriptor)
        return False

    def _unlock(self, path: Path) -> None:
        if (descriptor := self._held.pop(path, None)) is None:
            return
        if path.suffix == ".lock":
            path.unlink(missing_ok=True)
        _try_flock(descriptor, fcntl.LOCK_UN)  # a fork of the caller may have it open too
        os.close(descriptor)


def is_locked(log: Path) -> bool:
    """Return whether a run is at work in the session of this log."""
    with _reporting(log), log.open("rb") as file:
        return not _try_flock(file.fileno(), fcntl.LOCK_SH)


def is_inside_a_run(environ: Mapping[str, str]) -> bool:
    """Return whether a check or a model started this process, so that waiting could deadlock."""
    return MARK_VARIABLE in environ


def _try_flock(descriptor: int, operation: int) -> bool:
    try:
        fcntl.flock(descriptor, operation | fcntl.LOCK_NB)
    except OSError as cause:
        return not isinstance(cause, BlockingIOError)  # a file system without locks stops no run
    return True


@contextlib.contextmanager
def _reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as cause:
        raise RobaError(f"cannot lock the session at {path}: {cause.strerror}") from None
