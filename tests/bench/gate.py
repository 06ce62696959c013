"""How much honest work the gate denies, and how long a decision takes."""

import statistics
import tempfile
import time
import timeit
from pathlib import Path

from roba.policy.decision import ToolCall
from roba.policy.gate import decide
from tests.bench.measure import report
from tests.policy.shell.honest_work import ALLOWED, BEYOND_THE_TABLE, READING, WORKING
from tests.policy.shell.project import Project


def milliseconds(policy, call):
    times = timeit.repeat(lambda: decide(policy, call), timer=time.thread_time, number=1, repeat=30)
    return statistics.median(times) * 1000


def main():
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        project = Project(Path(folder))
        policy = project.policy(ALLOWED, writable=True)
        lines = [*READING, *WORKING, *BEYOND_THE_TABLE]
        exact = policy._replace(exact_commands=True)
        denied, without = (
            sum(not project.ask(line, each).allowed for line in lines) for each in (policy, exact)
        )
        details = f"{denied} of {len(lines)}; {without} under --exact-commands"
        report("needless denials, in percent", 100 * denied / len(lines), 3, details)
        for tool in ("Read", "Write"):
            call = ToolCall(tool, {"file_path": "src/app.py"}, project.root)
            report(f"one gate decision on {tool}, in ms", milliseconds(policy, call), 1)
        calls = [ToolCall("Bash", {"command": line}, project.root) for line in lines]
        times = sorted(milliseconds(policy, call) for call in calls)
        details = f"median of {len(times)} commands; the slowest took {times[-1]:.1f}"
        report("one gate decision on Bash, in ms", statistics.median(times), 1, details)


if __name__ == "__main__":
    main()
