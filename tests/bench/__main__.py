"""`make bench`, or `make bench ONLY="run cost"`. docs/performance.md says what each figure is."""

import json
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from tests.bench.measure import interleaved, report, report_growth, report_ratio, timed
from tests.support.changes import make_large_change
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
    report_ratio("a whole run / bare claude -p", ours, bare, 1.65)
    report_ratio("a whole run / a claude-agent-sdk script", ours, sdk, 1 / 3)
    small, large = (request.size for request in roba.model.requests[:2])
    report("first request / bare claude's", small / large, 0.35, f"{small} against {large} bytes")
    receipt, click = interleaved(
        40,
        timed(roba, "roba", "--show-permissions"),
        timed(roba, sys.executable, "-c", "import click"),
    )
    report_ratio("--show-permissions / import click", receipt, click, 2)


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
    """A benchmark is a function here, or a module beside this one."""
    own = {each.__name__: each for each in (run, events, vet)}
    for name in sys.argv[1:] or [*own, "gate", "cost", "confinement", "worker", "tokens", "batch"]:
        if name not in own:
            import_module(f"tests.bench.{name}").main()
            continue
        with tempfile.TemporaryDirectory(prefix="bench-") as folder, ScriptedModel() as model:
            own[name](Sandbox(Path(folder), model))


if __name__ == "__main__":
    main()
