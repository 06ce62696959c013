"""Interleaved runs, so that a busy machine slows each side alike."""

import statistics
import sys
from typing import NamedTuple

# A process starts with its parent's peak of memory, so the parent has to be a small one.
_STOPWATCH = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print("\\n", time.perf_counter() - start, usage.ru_maxrss, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Sample(NamedTuple):
    seconds: float
    megabytes: float
    out: str

    def __str__(self):
        return f"{self.seconds * 1000:.0f} ms, {self.megabytes:.0f} MB"


def timed(roba, *argv, **details):
    """A function that runs the command once."""

    def run():
        done = roba.run([sys.executable, "-S", "-c", _STOPWATCH, *argv], **details).ok
        seconds, kilobytes = map(float, done.err.split()[-2:])
        return Sample(seconds, kilobytes / 1024, done.out)

    return run


def interleaved(rounds, *commands):
    """The median time and the peak memory of each, after a round that warms the caches."""
    samples = [[command() for command in commands] for _ in range(rounds + 1)][1:]
    return [
        Sample(statistics.median(s.seconds for s in own), max(s.megabytes for s in own), own[0].out)
        for own in zip(*samples, strict=True)
    ]


def report(work, figure, most, details=""):
    verdict = "met" if figure <= most else "MISSED"
    print(f"{work:52} {figure:7.2f}  at most {most:<5.4g} {verdict:6}  {details}", flush=True)


def report_ratio(work, ours, theirs, most):
    report(work, ours.seconds / theirs.seconds, most, f"{ours} against {theirs}")


def report_growth(work, large, small):
    """`large` had ten times the input."""
    report_ratio(f"{work}, ten times the input: time", large, small, 10)
    report(f"{work}, ten times the input: memory", large.megabytes / small.megabytes, 1.25)
