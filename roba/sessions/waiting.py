"""Finding a session by its id, and waiting for its turn to end."""

import time
from collections.abc import Mapping
from pathlib import Path

from roba.errors import TimeLimitError, UsageError
from roba.sessions.lock import is_inside_a_run, is_locked
from roba.sessions.store import HistoryError, Log, LogStore, ambiguity
from roba.sessions.turn import LatestTurn
from roba.system.process import POLL_SECONDS, Deadline, Tick

# A run that has just been launched needs a moment to log its prompt.
_SETTLE_SECONDS = 2


def read_turn(store: LogStore, prefix: str, cwd: Path) -> LatestTurn:
    if not (log := _find(store, prefix, cwd)):
        raise HistoryError(f"no session's id begins with `{prefix}`; see `roba history`")
    turn = LatestTurn(log)
    turn.catch_up()
    return turn


def await_turn(
    environ: Mapping[str, str], prefix: str, cwd: Path, tick: Tick, timeout: float
) -> LatestTurn:
    """Wait until the latest turn is over, and the run that holds the session has ended.

    A turn that was already over may be the one before, so it counts only after a pause.
    """
    store, deadline = LogStore(environ), Deadline(timeout)

    def pause() -> None:
        if deadline.passed:
            raise TimeLimitError(f"`{prefix}` gave no answer in {timeout:g} s; raise --timeout")
        tick()
        time.sleep(POLL_SECONDS)

    while not (log := _find(store, prefix, cwd)):
        pause()
    turn, settled = LatestTurn(log), Deadline(_SETTLE_SECONDS)
    turn.catch_up()
    earlier = None if turn.state == "running" else turn.number
    while True:
        is_in_use = not is_inside_a_run(environ) and is_locked(log.path)
        turn.catch_up()
        may_be_earlier = turn.number == earlier and not (settled.passed or deadline.passed)
        if not (is_in_use or turn.state == "running" or may_be_earlier):
            return turn
        pause()


def _find(store: LogStore, prefix: str, cwd: Path) -> Log | None:
    if not prefix.strip():
        raise UsageError("the session's id is empty; see `roba history`")
    logs = store.matching(prefix.strip(), cwd)
    if len(logs) > 1:
        raise UsageError(ambiguity(prefix, logs))
    return logs[0] if logs else None
