"""One line of a doctor's report, apart from the console so that a program can make it."""

from typing import NamedTuple


class HealthCheck(NamedTuple):
    status: str
    message: str
    remedy: str | None = None
