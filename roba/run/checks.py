"""Run the commands of `--check`, whose exit status judges the model's work."""

import re
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from roba.claude.observer import Supervisor
from roba.prompt.framing import fenced
from roba.system.process import Child, Tick

TAIL_BYTES = 8192
_NOT_FOUND = 127


class CheckRun(NamedTuple):
    """The outcome of one check."""

    attempt: int
    command: str
    exit_code: int
    duration_ms: int
    output: str
    """The tail of stdout and stderr, interleaved."""

    @property
    def lacks_its_program(self) -> bool:
        """Whether a program that the check names is not installed, which no retry can mend."""
        missing = re.search(r"([^\s:]+): (command )?not found$", self.output)
        if self.exit_code != _NOT_FOUND or not missing:
            return False
        is_the_projects = "/" in missing[1] and not missing[1].startswith("/")
        return missing[1] in re.split(r"[\s;&|()]+", self.command) and not is_the_projects

    def feedback(self) -> str:
        """Return the prompt that tells the model of this failure."""
        return "\n\n".join(
            [
                f"Your work failed a check, which ended with status {self.exit_code}.",
                fenced("The check:", self.command, "sh"),
                fenced("The end of its output:", self.output),
                "Fix the cause, and leave the check as it is. It runs again when you finish.",
            ]
        )


def run_check(
    command: str,
    attempt: int,
    cwd: Path,
    environ: Mapping[str, str],
    tick: Tick,
    supervisors: Sequence[Supervisor] = (),
    script: Sequence[str] = (),
    stdin: bytes = b"",
) -> CheckRun:
    """Run a shell command in `cwd`, through the supervisors' prefix, and return its outcome.

    With `script`, a shell script and its arguments from $0, `command` only names what runs.
    """
    text, *arguments = script or [command]
    prefix = [word for supervisor in supervisors for word in supervisor.check_prefix()]
    start, tail = time.monotonic(), b""
    with Child([*prefix, "/bin/sh", "-c", f"exec 2>&1\n{text}", *arguments], cwd, environ) as child:
        child.send_last(stdin)
        for chunk in child.output():
            tail = (tail + chunk)[-TAIL_BYTES:]
            tick()
        status, stderr = child.status or 0, child.stderr
    output = (tail.decode(errors="replace") + stderr).rstrip()
    for supervisor in supervisors:
        supervisor.check_ended(command, cwd, bool(status), output)
    return CheckRun(
        attempt=attempt,
        command=command,
        exit_code=status if status >= 0 else 128 - status,
        duration_ms=round((time.monotonic() - start) * 1000),
        output=output,
    )
