"""A turn that runs `true`, with the sandbox and without."""

import itertools
import statistics
import tempfile
import time
from pathlib import Path

from tests.bench.measure import Sample, interleaved, report, report_ratio, timed
from tests.support.model import ScriptedModel, call, say
from tests.support.sandbox import ROBA, Sandbox

ROUNDS, TURNS, MOST = 9, 20, 1.5


def main():
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model:
        roba = Sandbox(Path(folder), model)
        roba.commit()
        # A narrow policy, so that claude is started alike on both sides.
        argv = [ROBA, "--writable", "--allow-tool", "Bash(true)", "-p", "go"]

        def whole_run(*flags):
            def run():
                model.script(call("Bash", command="true"), say("done"))
                return timed(roba, *argv, *flags)()

            return run

        def one_turn(*flags):
            """From one request to the next."""

            def run():
                times = []

                def reply(request):
                    times.append(time.perf_counter())
                    return call("Bash", command="true") if len(times) <= TURNS else say("done")

                model.script(reply)
                assert roba.run([*argv, *flags, "--fail-on-denial"]).code == 0
                gaps = [later - earlier for earlier, later in itertools.pairwise(times)]
                return Sample(statistics.median(gaps), 0, "")

            return run

        ours, plain = interleaved(ROUNDS, one_turn("--sandbox"), one_turn())
        details = f"{ours.seconds * 1000:.0f} ms against {plain.seconds * 1000:.0f} ms"
        report(
            "a turn that runs `true`, in the sandbox", ours.seconds / plain.seconds, MOST, details
        )
        runs = interleaved(ROUNDS, whole_run("--sandbox"), whole_run())
        report_ratio("a whole run of one such turn", *runs, MOST)


if __name__ == "__main__":
    main()
