"""What keeping track of a run's changes costs in a large repository."""

import resource
import statistics
import tempfile
import time
from pathlib import Path

from tests.bench.measure import report
from tests.support.model import ScriptedModel, call, say
from tests.support.sandbox import Sandbox

FILES, ROUNDS, MOST_SECONDS = 50_000, 5, 0.5


def make_repository(roba):
    for number in range(FILES):
        roba.write(f"{number % 50}/{number % 1000}/file-{number}.txt", f"{number}\n")
    roba.write("edited.txt", "committed\n")
    roba.git("init", "--quiet")
    roba.git("config", "gc.auto", "0")
    roba.commit()
    roba.git("gc", "--quiet")
    roba.write("edited.txt", "uncommitted\n")
    roba.write("notes.txt", "untracked\n")


def settle(roba, folder):
    """Let the index grow older than the files, or git would read those that are as new as it."""
    time.sleep(1)
    roba.git("update-index", "-q", "--refresh", "--force-write-index", cwd=folder)


def childrens_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def status_seconds(roba):
    before = childrens_cpu_seconds()
    roba.git("--no-optional-locks", "status")
    return childrens_cpu_seconds() - before


def run_seconds(roba, *flags):
    """The CPU time of one run and of all that it starts. The model tries to write a file."""
    writing = call("Write", file_path="made.txt", content="made\n")
    roba.model.script(writing, say("done"))
    before = childrens_cpu_seconds()
    own = roba("--json", *flags, "-p", "go").ok.result["roba"]
    seconds = childrens_cpu_seconds() - before
    assert ("--writable" in flags) == ("changes" in own)
    if changes := own.get("changes"):
        Path(changes["folder"], "made.txt").unlink()
    return seconds


def main():
    with tempfile.TemporaryDirectory(prefix="bench-") as folder, ScriptedModel() as model:
        roba = Sandbox(Path(folder), model)
        make_repository(roba)
        for place, flags in (("checkout", []), ("worktree", ["-w=task"])):
            model.script(say("ready"))
            folder = roba("--json", "--writable", "--no-require-changes", *flags, "-p", "go")
            settle(roba, folder.ok.result["roba"]["changes"]["folder"])
            rounds = [
                (
                    run_seconds(roba, *flags, "--writable"),
                    run_seconds(roba, *flags),
                    status_seconds(roba),
                )
                for _ in range(ROUNDS + 1)
            ]
            writable, reading, status = map(statistics.median, zip(*rounds[1:], strict=True))
            details = f"{(writable - reading) / status:.1f} times `git status` ({status:.2f} s)"
            work = f"CPU that writing adds, {FILES:,} files, {place}, in s"
            report(work, writable - reading, MOST_SECONDS, details)


if __name__ == "__main__":
    main()
