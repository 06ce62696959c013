"""The spend cap of a whole batch, shared out so that runs in flight cannot pass it together."""

import math

_HEADROOM = 2
"""A run starts beside others only if it can be given this many times the dearest one so far."""


class Budget:
    def __init__(self, total: float | None, for_one_run: float | None) -> None:
        self.total, self._for_one_run = total or math.inf, for_one_run or math.inf
        self.spent = 0.0
        self._shares: list[float] = []
        self._cheapest: float | None = None
        self._dearest: float | None = None

    @property
    def is_used_up(self) -> bool:
        """What is left would not have paid for any answer so far."""
        left = round(self.total - self.spent, 9)
        return left <= 0 or left < (self._cheapest or 0)

    def reserve(self, idle_jobs: int) -> float | None:
        """The next run's cap, or None if it must wait for others to end."""
        free = round(self.total - self.spent - sum(self._shares), 9)
        if self.total == math.inf:
            return self._for_one_run
        likely = math.inf if self._dearest is None else _HEADROOM * self._dearest
        needed = min(self._for_one_run, likely)
        if free <= 0 or (self._shares and free < needed):
            return None
        self._shares.append(min(self._for_one_run, free, max(needed, free / idle_jobs)))
        return self._shares[-1]

    def release(self, share: float) -> None:
        if share in self._shares:
            self._shares.remove(share)

    def count(self, cost_usd: float | None, ok: bool) -> None:
        cost = cost_usd or 0
        self.spent = round(self.spent + cost, 9)
        if ok or cost:
            self._dearest = max(self._dearest or 0, cost)
        if ok:
            self._cheapest = cost if self._cheapest is None else min(self._cheapest, cost)
