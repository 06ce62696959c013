"""The views of claude's logs: `roba cost` beside ccusage, and how each view grows."""

import json
import os
import tempfile
from pathlib import Path

from tests.bench.measure import interleaved, report, report_growth, report_ratio, timed
from tests.support.logs import write_logs
from tests.support.model import ScriptedModel
from tests.support.sandbox import Sandbox


def main():
    with tempfile.TemporaryDirectory(prefix="bench-") as folder, ScriptedModel() as model:
        _measure(Sandbox(Path(folder), model))


def _measure(roba):
    large, small = ({"CLAUDE_CONFIG_DIR": roba.folder / name} for name in ("large", "small"))
    totals = write_logs(large["CLAUDE_CONFIG_DIR"], files=400)
    write_logs(small["CLAUDE_CONFIG_DIR"], files=40)
    cost = ("roba", "cost", "--json")
    ccusage = (os.environ["TEST_CCUSAGE"], "claude", "daily", "--offline", "--json")
    one_core = ("taskset", "--cpu-list", min(os.sched_getaffinity(0)), *cost)
    commands = (timed(roba, *argv, env=large) for argv in (cost, ccusage, one_core))
    ours, theirs, alone = interleaved(9, *commands)
    assert json.loads(ours.out)["result"]["total_tokens"] == totals["total"]
    assert json.loads(theirs.out)["totals"]["totalTokens"] == totals["total"]
    assert ours.out == alone.out
    report_ratio("cost on 400 MB / ccusage, with equal totals", ours, theirs, 0.7)
    report_ratio("cost on every core / on one", ours, alone, 0.8)
    report("cost on 400 MB, in MB of its largest process", ours.megabytes, 150)
    for verb in (["cost"], ["history", "--all-projects", "-n", "0"]):
        pair = (timed(roba, "roba", *verb, "--json", env=env) for env in (large, small))
        report_growth(verb[0], *interleaved(3, *pair))
    report_growth("show", *interleaved(3, _show(roba, 100_000_000), _show(roba, 10_000_000)))


def _show(roba, size):
    folder = roba.folder / str(size)
    write_logs(folder, files=1, file_bytes=size)
    (log,) = folder.glob("projects/*/*.jsonl")
    return timed(roba, "roba", "show", log.stem, "--metrics", env={"CLAUDE_CONFIG_DIR": folder})
