"""What limits a batch: its shard, its number of jobs, its spend cap and the API's rate limits."""

import math
import re
import threading
import time
from datetime import datetime
from typing import NamedTuple

from roba.batch.inputs import digest
from roba.errors import UnavailableError, UsageError

DEFAULT_JOBS, MOST_JOBS = 4, 100
_HEADROOM = 2
"""A run starts beside others only if it can be given this many times the costliest one so far."""
WAITS = (2, 4, 8, 16, 32)
"""Seconds to pause after each outage in a row. Claude has already retried for minutes by then."""
_LONGEST_WAIT = 6 * 3600


class Shard(NamedTuple):
    """Part `number` of a batch that is split in `of` parts, the same on every machine."""

    number: int
    of: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text.strip())
        if not (match and 1 <= int(match[1]) <= int(match[2])):
            raise UsageError(f"--shard must be K/N, with K from 1 to N, as in 2/4; found {text!r}")
        return cls(int(match[1]), int(match[2]))

    def holds(self, key: str) -> bool:
        return int.from_bytes(digest(key)[:8]) % self.of == self.number - 1


class Limits(NamedTuple):
    """The values of `--jobs`, `--max-total-usd` and `--shard`."""

    jobs: int
    max_total_usd: float | None
    shard: Shard


class Budget:
    """The batch's spend cap, shared out so that the runs in flight cannot pass it together."""

    def __init__(self, total: float | None, for_one_run: float | None) -> None:
        self.total, self._for_one_run = total or math.inf, for_one_run or math.inf
        self.spent = 0.0
        self._shares: list[float] = []
        self._cheapest: float | None = None
        self._costliest: float | None = None

    @property
    def is_used_up(self) -> bool:
        """Whether what is left is less than the cheapest answer so far."""
        left = round(self.total - self.spent, 9)
        return left <= 0 or left < (self._cheapest or 0)

    def reserve(self, idle_jobs: int) -> float | None:
        """Set money aside for one more run and return its cap, or None if it must wait."""
        free = round(self.total - self.spent - sum(self._shares), 9)
        if self.total == math.inf:
            return self._for_one_run
        likely = math.inf if self._costliest is None else _HEADROOM * self._costliest
        needed = min(self._for_one_run, likely)
        if free <= 0 or (self._shares and free < needed):
            return None
        self._shares.append(min(self._for_one_run, free, max(needed, free / idle_jobs)))
        return self._shares[-1]

    def release(self, share: float) -> None:
        if share in self._shares:
            self._shares.remove(share)

    def count(self, cost_usd: float | None, ok: bool) -> None:
        """Add a finished run's cost to what is spent."""
        cost = cost_usd or 0
        self.spent = round(self.spent + cost, 9)
        if ok or cost:
            self._costliest = max(self._costliest or 0, cost)
        if ok:
            self._cheapest = cost if self._cheapest is None else min(self._cheapest, cost)


class Pause:
    """The wait that all runs share when the API refuses one of them. It is thread-safe."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._until = self._outage_until = 0.0
        self._outages = 0

    @property
    def seconds_left(self) -> float:
        return max(0, self._until - time.time())

    def extend(self, seconds: float) -> None:
        """Make the pause last at least this many seconds from now."""
        with self._lock:
            self._until = max(self._until, time.time() + seconds)

    def begin(self, outage: UnavailableError, earlier_tries: int) -> bool:
        """Start a pause for an outage. Return False if it is time to give up instead.

        Runs that fail together count as one outage.
        """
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
