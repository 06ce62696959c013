"""`--detach`: the run goes on in a child, and the command returns once the session exists."""

import os
import signal

import click

from roba.config.settings import Settings
from roba.errors import UsageError
from roba.output.console import Console
from roba.output.progress import Progress


class _Detached(Progress):
    def __init__(self, console: Console, settings: Settings, parent: int) -> None:
        super().__init__(console, settings)
        self._parent: int | None = parent

    def started(self, session_id: str) -> None:
        if self._parent is None:
            return
        self._console.print(session_id)
        if not (self._console.quiet or self._settings.on("no_session_persistence")):
            self._console.note(f"[roba] to follow it: roba show {session_id[:8]} --wait", "dim")
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in (0, 1, 2):
            os.dup2(nowhere, stream)
        os.write(self._parent, b"started")
        self._parent = None


def detach(console: Console, settings: Settings) -> Progress:
    """Returns in the child. A failure before the session starts is still the command's own."""
    if settings.on("no_session_persistence") and not (settings.on("out") or settings.on("trace")):
        raise UsageError("--detach without a session log would lose the answer; add -o PATH")
    if not any(map(settings.on, ("max_turns", "max_budget_usd", "timeout"))):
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
    raise click.exceptions.Exit(status if status >= 0 else 128 - status)
