"""Print the report of `roba doctor` and `roba vet doctor`."""

from collections.abc import Mapping

from roba.output.console import OUT, Console
from roba.output.health_check import HealthCheck

_STYLES = {"ok": "green", "warn": "yellow", "fail": "red"}


def report_checks(console: Console, checks: Mapping[str, HealthCheck], **facts: object) -> int:
    """Print the checks and return the exit code. `facts` appear only in the JSON."""
    overall = max((verdict.status for verdict in checks.values()), key=list(_STYLES).index)
    if console.json:
        rows = [{"name": name, **verdict._asdict()} for name, verdict in checks.items()]
        console.print_json({"checks": rows, "overall": overall, **facts})
    else:
        width = max(map(len, checks))
        indent = len("[warn] ") + width + 2
        for name, (status, message, remedy) in checks.items():
            line = f"{f'[{status}]':6} {name:{width}}  {message}"
            console.print(console.wrapped(line, OUT, indent), _STYLES[status])
            if remedy:
                console.print(console.wrapped(" " * indent + remedy, OUT, indent))
    return int(overall == "fail")
