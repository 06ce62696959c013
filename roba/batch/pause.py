"""The wait that all runs of a batch share when the API turns one of them away."""

import threading
import time
from datetime import datetime

from roba.errors import UnavailableError

WAITS = (2, 4, 8, 16, 32)
"""Seconds, for each outage in a row. Claude has retried for minutes before each."""
_LONGEST_WAIT = 6 * 3600


class Pause:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._until = self._outage_until = 0.0
        self._outages = 0

    @property
    def seconds_left(self) -> float:
        return max(0, self._until - time.time())

    def last_for(self, seconds: float) -> None:
        with self._lock:
            self._until = max(self._until, time.time() + seconds)

    def begin(self, outage: UnavailableError, earlier_tries: int) -> bool:
        """False if waiting is of no more use. Runs that fail together count as one outage."""
        with self._lock:
            now, resets = time.time(), outage.details.get("resets_at")
            asked = datetime.fromisoformat(resets).timestamp() - now if resets else 0
            if asked > _LONGEST_WAIT or earlier_tries >= len(WAITS):
                return False
            if now >= self._outage_until:
                if self._outages >= len(WAITS):
                    return False
                self._outage_until = now + WAITS[self._outages]
                self._outages += 1
            self._outage_until = max(self._outage_until, now + asked)
            self._until = max(self._until, self._outage_until)
            return True

    def note_success(self) -> None:
        self._outages = 0
