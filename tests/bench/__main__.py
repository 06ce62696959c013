"""`make bench`, or `make bench ONLY="run logs"`. docs/performance.md says what each figure is."""

import json
import os
import statistics
import sys
import tempfile
import timeit
from pathlib import Path

from roba.config.settings import Settings
from roba.config.source import COMMAND_LINE, Layer
from roba.policy.decision import ToolCall
from roba.policy.gate import decide
from roba.policy.policy import build_policy
from tests.bench.measure import interleaved, report, report_growth, report_ratio, timed
from tests.support.changes import make_large_change
from tests.support.logs import write_logs
from tests.support.model import ScriptedModel
from tests.support.sandbox import ROOT, Sandbox
from tests.support.stand_in import stand_in

SDK_SCRIPT = """
import anyio, claude_agent_sdk
async def main():
    async for message in claude_agent_sdk.query(prompt="hi"):
        pass
    print(message.result)
anyio.run(main)
"""
REVIEW_SCRIPT = """
from roba import vet
from roba.vet.reports import FORMATS
print(FORMATS["json"](vet.review(runner=lambda task: {"findings": []})))
"""


def run(roba):
    roba.user_config((ROOT / "config-samples/working-set.toml").read_text())
    roba.commit()
    ours, bare, sdk = interleaved(
        25,
        timed(roba, "roba", "--json", "hi"),
        timed(roba, "claude", "-p", "--output-format", "json", "hi"),
        timed(roba, sys.executable, "-c", SDK_SCRIPT),
    )
    assert all("scripted answer" in each.out for each in (ours, bare, sdk))
    report_ratio("a whole run / bare claude -p", ours, bare, 1.5)
    report_ratio("a whole run / a claude-agent-sdk script", ours, sdk, 1 / 3)
    small, large = (request.size for request in roba.model.requests[:2])
    report("first request / bare claude's", small / large, 0.35, f"{small} against {large} bytes")
    receipt, click = interleaved(
        40,
        timed(roba, "roba", "--show-permissions"),
        timed(roba, sys.executable, "-c", "import click"),
    )
    report_ratio("--show-permissions / import click", receipt, click, 2)


def gate(roba):
    rules = {"writable": True, "allow_tool": ["Bash(git:*)"], "deny_tool": ["Read(.env)"]}
    policy = build_policy(Settings([Layer(COMMAND_LINE, rules)], roba.project), roba.home)
    calls = {
        "Read": {"file_path": "src/main.py"},
        "Write": {"file_path": "src/main.py"},
        "Bash": {"command": 'git add -A && git commit -m "a message" > log.txt'},
    }
    for tool, tool_input in calls.items():
        call = ToolCall(tool, tool_input, roba.project)
        assert decide(policy, call).allowed
        times = timeit.repeat(lambda call=call: decide(policy, call), number=1, repeat=2000)
        report(f"one gate decision on {tool}, in ms", statistics.median(times) * 1000, 1)


def logs(roba):
    large, small = ({"CLAUDE_CONFIG_DIR": roba.folder / name} for name in ("large", "small"))
    totals = write_logs(large["CLAUDE_CONFIG_DIR"], files=400)
    write_logs(small["CLAUDE_CONFIG_DIR"], files=40)
    ccusage = (os.environ["TEST_CCUSAGE"], "claude", "daily", "--offline", "--json")
    ours, theirs = interleaved(
        9, timed(roba, "roba", "cost", "--json", env=large), timed(roba, *ccusage, env=large)
    )
    assert json.loads(ours.out)["result"]["total_tokens"] == totals["total"]
    assert json.loads(theirs.out)["totals"]["totalTokens"] == totals["total"]
    report_ratio("cost on 400 MB / ccusage, with equal totals", ours, theirs, 1)
    report("cost on 400 MB, in MB of memory", ours.megabytes, 150)
    for verb in (["cost"], ["history", "--all-projects", "-n", "0"]):
        pair = (timed(roba, "roba", *verb, "--json", env=env) for env in (large, small))
        report_growth(verb[0], *interleaved(3, *pair))
    report_growth("show", *interleaved(3, _show(roba, 100_000_000), _show(roba, 10_000_000)))


def _show(roba, size):
    folder = roba.folder / str(size)
    write_logs(folder, files=1, file_bytes=size)
    (log,) = folder.glob("projects/*/*.jsonl")
    return timed(roba, "roba", "show", log.stem, "--metrics", env={"CLAUDE_CONFIG_DIR": folder})


def events(roba):
    ending = """
        for turn in range(int(os.environ["TURNS"])):
            text("x" * 10_000, id=str(turn))
        result("done")
    """
    stand_in(roba, ending)
    pair = (timed(roba, "roba", "hi", env={"TURNS": turns}) for turns in (10_000, 1000))
    report_growth("100 MB of events", *interleaved(3, *pair))


def vet(roba):
    reviews = []
    for files in (5000, 500):
        (roba.folder / str(files)).mkdir()
        sandbox = Sandbox(roba.folder / str(files), roba.model)
        make_large_change(sandbox, files=files, size=2000 * files)
        reviews.append(timed(sandbox, sys.executable, "-c", REVIEW_SCRIPT))
    large, small = interleaved(5, *reviews)
    assert json.loads(small.out)["result"]["files_reviewed"] == 500
    report("vet's own work on 500 files and 1 MB, in s", small.seconds, 3)
    report("vet's own work on 500 files and 1 MB, in MB", small.megabytes, 200)
    report_ratio("vet, ten times the input: time", large, small, 10)


def main():
    benchmarks = {each.__name__: each for each in (run, gate, logs, events, vet)}
    for name in sys.argv[1:] or benchmarks:
        with tempfile.TemporaryDirectory(prefix="bench-") as folder, ScriptedModel() as model:
            benchmarks[name](Sandbox(Path(folder), model))


if __name__ == "__main__":
    main()
