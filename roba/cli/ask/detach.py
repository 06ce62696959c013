"""`--detach`: the run goes on in a child, and the command returns once the session exists."""

import os
import signal
from collections.abc import Mapping
from pathlib import Path

from roba.config.settings import Settings
from roba.errors import UsageError
from roba.output.console import Console
from roba.output.progress import Progress
from roba.sessions.store import LogStore


class _Detached(Progress):
    def __init__(self, console: Console, settings: Settings, parent: int) -> None:
        super().__init__(console, settings)
        self._parent: int | None = parent
        self._session_id = ""

    def started(self, session_id: str) -> None:
        self._session_id = session_id

    def tick(self) -> None:
        """By the first tick after the start, claude's tools and mode have passed the check."""
        super().tick()
        if self._session_id and self._parent is not None:
            self._release(self._parent)
            self._parent = None

    def _release(self, parent: int) -> None:
        self._console.print(self._session_id)
        if not (self._console.quiet or self._settings.no_session_persistence):
            follow = f"roba show {self._session_id[:8]} --wait"
            self._console.note(f"[roba] to follow it: {follow}", "dim")
        self._console.finish()
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in (0, 1, 2):
            os.dup2(nowhere, stream)
        os.write(parent, b"started")
        os.close(parent)


def detach(console: Console, settings: Settings, environ: Mapping[str, str]) -> Progress:
    """Returns in the child. A failure before the session starts is still the command's own."""
    if not (settings.out or settings.trace):
        _require_log(settings, LogStore(environ).folder)
    if not (settings.max_turns or settings.max_budget_usd or settings.timeout):
        console.warn("nothing limits this run; see --max-turns, --max-budget-usd and --timeout")
    from_child, to_parent = os.pipe()
    if not (child := os.fork()):
        os.close(from_child)
        os.setsid()
        return _Detached(console, settings, to_parent)
    os.close(to_parent)
    try:
        has_started = os.read(from_child, 16)
    except BaseException:
        os.kill(child, signal.SIGTERM)
        raise
    status = 0 if has_started else os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    raise SystemExit(status if status >= 0 else 128 - status)


def _require_log(settings: Settings, logs: Path) -> None:
    loss = "--detach without a session log would lose the answer"
    if settings.no_session_persistence:
        raise UsageError(f"{loss}; add -o PATH")
    nearest = next(folder for folder in (logs, *logs.parents) if os.path.exists(folder))
    if not os.access(nearest, os.W_OK):
        raise UsageError(f"{loss}, and {nearest} is read-only; add -o PATH")
