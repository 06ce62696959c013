"""A batch against `xargs -P`, and its memory as the inputs grow.

python -m tests.bench.batch [TIMED_INPUTS FEW_INPUTS MANY_INPUTS]
"""

import sys
import tempfile
from pathlib import Path

from tests.bench.measure import interleaved, report, report_ratio, timed
from tests.support import sandbox
from tests.support.model import ScriptedModel
from tests.support.sandbox import Sandbox

JOBS = "4"
# In the shell, since starting Python 100,000 times would be most of the wait.
QUICK_CLAUDE = """
    read -r request
    answer='"subtype":"success","request_id":"initialize"'
    facts='"response":{"claude_code_version":"2.1.358"}'
    echo '{"type":"control_response","response":{'"$answer,$facts"'}}'
    read -r prompt
    echo '{"type":"system","subtype":"init","session_id":"stand-in"}'
    echo '{"type":"result","subtype":"success","result":"fine","total_cost_usd":0.001}'
"""


def batch(roba, count):
    """A function that runs so many inputs from the start."""
    inputs = roba.write(f"{count}.txt", "".join(f"item-{number}\n" for number in range(count)))
    results = roba.project / "results.jsonl"
    flags = "--input", inputs, "-o", results, "--jobs", JOBS
    once = timed(roba, "roba", "batch", *flags, "Fix {{item}}")

    def run():
        results.unlink(missing_ok=True)
        sample = once()
        with results.open() as lines:
            assert sum('"error"' not in line for line in lines) == count
        return sample

    return run


def speed(roba, count):
    singles = f"xargs -P {JOBS} -I % roba --no-stdin --json 'Fix %' < {count}.txt"
    ours, theirs = interleaved(2, batch(roba, count), timed(roba, "sh", "-c", singles))
    assert theirs.out.count('"result": "scripted answer"') == count
    report_ratio(f"a batch of {count} / xargs -P {JOBS}", ours, theirs, 0.9)


def memory(roba, few, many):
    roba.program("claude", QUICK_CLAUDE)
    small, large = batch(roba, few)(), batch(roba, many)()
    work = f"a batch of {many:,} / of {few:,}: memory"
    report(work, large.megabytes / small.megabytes, 1.25, f"{large} against {small}")


def main(timed_inputs=200, few=1000, many=100_000):
    sandbox.PATIENCE = 4 * 3600
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model:
        roba = Sandbox(Path(folder), model)
        roba.commit()
        speed(roba, timed_inputs)
        memory(roba, few, many)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
