"""How both doctors report."""

from collections.abc import Mapping
from typing import NamedTuple

from roba.output.console import Console

_STYLES = {"ok": "green", "warn": "yellow", "fail": "red"}


class HealthCheck(NamedTuple):
    status: str
    message: str
    remedy: str | None = None


def report_checks(console: Console, checks: Mapping[str, HealthCheck], **facts: object) -> int:
    """Returns the exit code. `facts` are for the JSON alone."""
    overall = max((verdict.status for verdict in checks.values()), key=list(_STYLES).index)
    if console.json:
        rows = [{"name": name, **verdict._asdict()} for name, verdict in checks.items()]
        console.print_json({"checks": rows, "overall": overall, **facts})
    else:
        width = max(map(len, checks))
        for name, (status, message, remedy) in checks.items():
            console.print(f"{f'[{status}]':6} {name:{width}}  {message}", _STYLES[status])
            if remedy:
                console.print(" " * (width + 9) + remedy)
    return int(overall == "fail")
