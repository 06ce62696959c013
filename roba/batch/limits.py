"""How much of a batch runs here, how fast, and for how much."""

import re
from typing import NamedTuple

from roba.batch.inputs import digest
from roba.errors import UsageError

DEFAULT_JOBS, MOST_JOBS = 4, 100


class Shard(NamedTuple):
    """One part of a batch. A key falls in the same part on every machine."""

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
    jobs: int
    max_total_usd: float | None
    shard: Shard
