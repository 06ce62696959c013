"""The time limit, where a run is stuck in one call: a write that nobody reads, say."""

import contextlib
import signal
from collections.abc import Iterator

from roba.system.process import Deadline

_BEAT_SECONDS = 1
_SHUTDOWN_SECONDS = 8
_LONGEST_TIMER_SECONDS = 10**8


@contextlib.contextmanager
def watchdog(deadline: Deadline) -> Iterator[None]:
    if (left := deadline.seconds_left) is None:
        yield
        return

    def interrupt(_number: int, _frame: object) -> None:
        # A run that has noticed the limit by itself is winding down, and gets time for that.
        if not deadline.was_enforced or (deadline.seconds_left or 0) < -_SHUTDOWN_SECONDS:
            deadline.enforce()

    signal.signal(signal.SIGALRM, interrupt)
    first = min(max(left, 0) + _BEAT_SECONDS, _LONGEST_TIMER_SECONDS)
    signal.setitimer(signal.ITIMER_REAL, first, _BEAT_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
