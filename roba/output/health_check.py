"""One line of a doctor's report. It has a module of its own so that it needs no console."""

from typing import NamedTuple


class HealthCheck(NamedTuple):
    status: str
    message: str
    remedy: str | None = None
