"""`make bench`, or `make bench ONLY="run cost"`. docs/performance.md says what each figure is."""

from importlib import import_module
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
    """A benchmark is a function here, or a module beside this one."""
    own = {each.__name__: each for each in (run, events, vet)}
    for name in sys.argv[1:] or [*own, "gate", "cost", "sandbox", "batch"]:
        if name not in own:
            import_module(f"tests.bench.{name}").main()
            continue
        with tempfile.TemporaryDirectory(prefix="bench-") as folder, ScriptedModel() as model:
            own[name](Sandbox(Path(folder), model))


if __name__ == "__main__":
    main()
