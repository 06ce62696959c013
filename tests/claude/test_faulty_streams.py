"""What other versions of claude have been seen to send."""

import os
import sys

import pytest

from tests.support.stand_in import stand_in

ONLY_LINUX = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


def test_noise_and_unknown_events_are_passed_over(roba):
    stand_in(
        roba,
        r"""
        raw(b"not JSON\n\n\xff\xfe\n[1]\n" + b"[" * 100_000 + b"\n")
        emit(type="novelty", subtype=["odd"])
        emit(type=["odd"])
        emit(type="system", subtype="novelty")
        emit(type="system", subtype="api_retry", attempt=None, error_status=401)
        emit(type="assistant", message="odd")
        emit(type="user", message={"content": [None, 3]})
        emit(type="control_request", request_id="r", request={"subtype": "novelty"})
        assert json.loads(input())["response"]["subtype"] == "error"
        sys.stderr.write("chatter " * 100_000)
        result("one\u2028line", novelty=1, modelUsage=[])
        """,
    )
    result = roba("--json", "hi").ok.result
    assert (result["result"], result["novelty"]) == ("one\u2028line", 1)


def test_a_line_of_50_megabytes_is_read(roba):
    stand_in(roba, 'result("x" * 50_000_000)')
    assert len(roba("hi").ok.out) == 50_000_001


@ONLY_LINUX
def test_memory_stays_flat_over_100_megabytes_of_events(roba):
    def peak_megabytes(turns):
        stand_in(
            roba,
            f"""
            for turn in map(str, range({turns})):
                text("x" * 5000, id=turn)
                block = {{"type": "tool_result", "tool_use_id": turn, "content": "x" * 5000}}
                emit(type="user", message={{"content": [block]}})
            status = open(f"/proc/{{os.getppid()}}/status").read()
            result(status.split("VmHWM:")[1].split()[0])
            """,
        )
        return int(roba("--trace", os.devnull, "hi").ok.out) / 1024

    assert peak_megabytes(10_000) < peak_megabytes(100) + 10


def test_an_error_dressed_as_a_success_stays_off_stdout(roba):
    stand_in(roba, 'result("API Error", is_error=True)')
    assert roba("hi").fails(6, "API Error").out == ""


def test_a_blank_result_falls_back_on_the_last_text_and_says_so(roba):
    stand_in(roba, 'text("the real answer"); result("")')
    outcome = roba("hi").ok
    assert outcome.out == "the real answer\n"
    assert "blank" in outcome.err


def test_a_result_with_a_task_pending_is_not_the_last(roba):
    stand_in(
        roba,
        """
        emit(type="system", subtype="task_started", task_id="t")
        result("interim")
        emit(type="control_request", request_id="r", request={})
        input()
        emit(type="system", subtype="task_notification", task_id="t")
        result("final")
        """,
    )
    outcome = roba("hi").ok
    assert (outcome.out, outcome.err) == ("final\n", "")


def test_a_task_that_never_ended_is_reported(roba):
    stand_in(roba, 'emit(type="system", subtype="task_started", task_id="t"); result("interim")')
    assert "unfinished" in roba("hi").ok.err


def test_a_good_result_outlives_a_bad_exit(roba):
    stand_in(roba, 'result("good work"); sys.exit(1)')
    outcome = roba("hi").ok
    assert outcome.out == "good work\n"
    assert "status 1" in outcome.err


def test_a_stream_that_stops_in_mid_line_is_a_failure_that_keeps_the_text(roba):
    stand_in(roba, """text("so far"); raw(b'{"type": "result", "result": "cut')""")
    error = roba("--json", "hi").fails(6, "no result").error
    assert (error["partial"], error["session_id"]) == ("so far", "stand-in")


def test_a_crash_shows_claudes_last_words(roba):
    stand_in(roba, 'print("out of memory", file=sys.stderr, flush=True); os.kill(os.getpid(), 9)')
    roba("hi").fails(1, "signal 9", "out of memory")


def test_a_claude_that_exits_without_reading_is_no_broken_pipe(roba):
    roba.program("claude", "echo no thanks >&2; exit 3")
    roba.user_config(f'system_prompt = "{"x" * 500_000}"')
    roba("hi").fails(1, "status 3", "no thanks")


def test_a_usage_limit_gives_the_time_of_its_reset(roba):
    limit = {"status": "rejected", "resetsAt": 1_900_000_000}
    stand_in(roba, f'emit(type="rate_limit_event", rate_limit_info={limit}); sys.exit(1)')
    assert roba("--json", "hi").fails(75).error["resets_at"] == "2030-03-17T17:46:40Z"


@ONLY_LINUX
def test_a_claude_that_hangs_after_its_result_is_ended_and_the_result_kept(roba):
    stand_in(roba, 'result("done"); time.sleep(600)')
    assert roba("hi").ok.out == "done\n"
    assert roba.processes() == []


@ONLY_LINUX
def test_a_descendant_that_holds_stdout_neither_hangs_the_run_nor_outlives_it(roba):
    stand_in(roba, 'subprocess.Popen(["sleep", "600"], start_new_session=True); result("done")')
    assert roba("hi").ok.out == "done\n"
    assert roba.processes() == []


@ONLY_LINUX
def test_a_claude_that_ignores_every_request_to_stop_is_killed(roba):
    roba.program("claude", "trap '' TERM; sleep 600")
    roba("--timeout", "1", "hi").fails(4)
    assert roba.processes() == []
