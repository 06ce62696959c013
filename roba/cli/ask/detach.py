"""`--detach`: the run goes on in a child, and the command returns once the session exists.

The child is forked and not started anew, since stdin and an alias's commands can be read only once.
macOS allows that while the process has one thread and keeps out of Apple's frameworks, which
`urllib.request` and `ssl` may enter. tests/system/test_portability.py holds both conditions.
"""

import os
import signal
import time
from pathlib import Path
from typing import Any

from roba.config.option import Option
from roba.config.settings import Settings
from roba.errors import UsageError
from roba.output.console import Console
from roba.output.progress import Progress
from roba.run.plan import gives_envelope
from roba.run.run import Run
from roba.sessions.store import LogStore
from roba.system.files import is_stream, write_text
from roba.system.process import POLL_SECONDS, Deadline

_LOG_SECONDS = 2
_VERDICTS: list[Option[Any]] = [
    *(Settings.check, Settings.require_changes, Settings.commit, Settings.json_schema),
    *(Settings.fail_on_denial, Settings.fail_on_warning),
]


class _Detached(Progress):
    """The child's observer. It prints the session's id, then lets the parent exit."""

    def __init__(self, console: Console, run: Run, parent: int) -> None:
        super().__init__(console, run.plan.config.settings)
        self._lock = run.lock
        self._parent: int | None = parent
        self._session_id = ""

    def started(self, session_id: str) -> None:
        self._session_id = session_id

    def tick(self) -> None:
        """Release the parent at the first tick after claude's start has been verified."""
        super().tick()
        if self._session_id and self._parent is not None:
            self._await_lock()
            self._release(self._parent)
            self._parent = None

    def _await_lock(self) -> None:
        """Wait for the session's log, so that whoever gets the id finds it, and finds it locked."""
        if self._settings.no_session_persistence:
            return
        patience = Deadline(_LOG_SECONDS)
        while not (self._lock.try_acquire(self._session_id) or patience.passed):
            time.sleep(POLL_SECONDS / 10)

    def _release(self, parent: int) -> None:
        """Print the session's id, let go of the standard streams, and tell the parent to exit."""
        out = _lasting_file(self._settings, Settings.out)
        if out and out.exists() and gives_envelope(self._settings):
            write_text(out, "")  # an earlier run's verdict must not pass for this one's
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


def detach(console: Console, run: Run) -> Progress:
    """Fork, and return in the child. A failure before the session starts is the command's own."""
    settings = run.plan.config.settings
    out, trace = _lasting_file(settings, Settings.out), _lasting_file(settings, Settings.trace)
    if not (trace or (out and gives_envelope(settings))):
        _require_no_verdict(settings)
    if not (out or trace):
        _require_log(settings, LogStore(run.plan.config.environ).folder)
    if not (settings.max_turns or settings.max_budget_usd or settings.timeout):
        console.warn("nothing limits this run; see --max-turns, --max-budget-usd and --timeout")
    from_child, to_parent = os.pipe()
    if not (child := os.fork()):
        os.close(from_child)
        os.setsid()
        return _Detached(console, run, to_parent)
    os.close(to_parent)
    try:
        has_started = os.read(from_child, 16)
    except BaseException:
        os.kill(child, signal.SIGTERM)
        raise
    status = 0 if has_started else os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    raise SystemExit(status if status >= 0 else 128 - status)


def _lasting_file(settings: Settings, option: Option[str]) -> Path | None:
    """Return the file that the option names, unless it is a stream such as /dev/stdout."""
    path = settings.path(option)
    return path if path and not is_stream(path) else None


def _require_no_verdict(settings: Settings) -> None:
    """Raise if a setting judges the run, since nobody would see its verdict."""
    for option in _VERDICTS:
        if settings.value(option):
            raise UsageError(
                f"--detach would lose the verdict of {settings.locate(option)}; "
                "add -o FILE.json, which will hold it"
            )


def _require_log(settings: Settings, logs: Path) -> None:
    """Raise if claude cannot write the session log that would hold the answer."""
    loss = "--detach without a session log would lose the answer"
    if settings.no_session_persistence:
        raise UsageError(f"{loss}; add -o PATH")
    nearest = next(folder for folder in (logs, *logs.parents) if os.path.exists(folder))
    if not os.access(nearest, os.W_OK):
        raise UsageError(f"{loss}, and {nearest} is read-only; add -o PATH")
