import json
import os

from roba.run.checks import TAIL_BYTES, run_check
from tests.support.model import call, say
from tests.support.sandbox import finish, wait_until

NEEDS_FILE = "test -f fixed || { echo 'fixed is missing' >&2; exit 9; }"


def write(name):
    return call("Write", file_path=name, content="x")


def attempts(checks):
    return [(check["attempt"], check["exit_code"]) for check in checks]


def test_checks_run_in_order_after_the_model_and_stay_off_stdout(roba, model):
    model.script(write("fixed"), say("done"))
    flags = ["--check", f"{NEEDS_FILE}; echo noise; touch one", "--check", "mv one two"]
    outcome = roba("--writable", *flags, "hi").ok
    assert (outcome.out, outcome.err) == ("done\n", "")
    assert roba.has("two")


def test_a_failed_check_is_exit_3_and_keeps_the_answer(roba, model):
    outcome = roba("--check", NEEDS_FILE, "--check", "touch later", "-o", "answer", "hi")
    outcome.fails(3, "\nfixed is missing\n", "status 9")
    assert outcome.out == (roba.project / "answer").read_text() == "scripted answer\n"
    assert (len(model.requests), roba.has("later")) == (1, False)


def test_a_failure_goes_back_into_the_same_session(roba, model):
    model.script(say("first try"), write("fixed"), say("second try"))
    roba.write("roba.toml", f"check = [{json.dumps(NEEDS_FILE)}]\ncheck_retries = 3")
    result = roba("--writable", "--json", "--trace", "trace", "mend it").ok.result
    assert result["result"] == "second try"
    assert attempts(result["roba"]["checks"]) == [(1, 9), (2, 0)]
    assert all(words in model.last for words in ("mend it", "first try", "status 9"))
    assert "\nfixed is missing\n" in model.last.text
    assert [log.stem for log in roba.logs()] == [result["session_id"]]
    assert result["roba"]["usage"]["output"] == 3 * 20
    events = map(json.loads, (roba.project / "trace").read_text().splitlines())
    assert attempts(e for e in events if e.get("subtype") == "check") == [(1, 9), (2, 0)]


def test_a_retry_is_under_the_same_policy_and_every_attempt_is_listed(roba, model):
    model.script(say("first try"), write("fixed"), say("not allowed"))
    error = roba("--json", "--check", NEEDS_FILE, "--check-retries", "1", "hi").fails(3).error
    assert (error["kind"], error["partial"]) == ("check", "not allowed")
    assert attempts(error["checks"]) == [(1, 9), (2, 9)]
    assert (error["denials"][0]["tool"], roba.has("fixed")) == ("Write", False)


def test_the_check_and_its_retry_are_in_the_worktree(roba, model):
    roba.write("fixed")
    roba.write(".gitignore", "fixed")
    roba.git("init", "--quiet")
    roba.git("commit", "--quiet", "--allow-empty", "--message", "empty")
    model.script(say("first try"), write("fixed"), say("done"))
    flags = ["--check", NEEDS_FILE, "--check-retries", "1"]
    result = roba("hi", "--writable", "--json", *flags, "-w").ok.result
    assert attempts(result["roba"]["checks"]) == [(1, 9), (2, 0)]
    assert len(list(roba.project.glob(".claude/worktrees/*"))) == 1


def test_retries_share_the_turn_cap(roba, model):
    model.script(say("first try"), call("Glob", pattern="*"))
    flags = ["--check", NEEDS_FILE, "--check-retries", "9", "--max-turns", "3"]
    roba(*flags, "hi").fails(5, "turn cap of 3", "\nfixed is missing\n")
    assert len(model.requests) == 3


def test_no_retry_begins_once_the_turns_are_used(roba, model):
    roba("--check", "false", "--check-retries", "9", "--max-turns", "1", "hi").fails(5)
    assert len(model.requests) == 1


def test_retries_share_the_spend_cap(roba, model):
    model.script(say("a try", usage={"input_tokens": 60_000, "output_tokens": 0}))
    flags = ["--check", "false", "--check-retries", "9", "--max-budget-usd", "0.1"]
    error = roba("--json", "--model", "claude-haiku-4-5", *flags, "hi").fails(7).error
    assert (len(model.requests), error["cost_usd"]) == (2, 0.12)


def test_the_time_limit_covers_the_check(roba):
    error = roba("--json", "--check", "sleep 600", "--timeout", "3", "hi").fails(4).error
    assert (error["partial"], roba.processes()) == ("scripted answer", [])


def test_a_check_does_not_outlive_a_roba_that_is_killed(roba):
    process = roba.start("--check", "touch started; sleep 600", "hi")
    wait_until(lambda: roba.has("started"))
    process.kill()
    finish(process)
    assert wait_until(lambda: not roba.processes())


def test_a_checks_output_cannot_pull_a_file_into_the_prompt(roba, model):
    secret = roba.write("~/secret", "the combination")
    flags = ["--check", f"echo ' @{secret} '; false", "--check-retries", "1"]
    roba("--slash-commands", *flags, "hi").fails(3)
    assert str(secret) in model.last.text
    assert "the combination" not in model.last


def test_retries_need_a_session_log(roba, model):
    flags = ["--check", "true", "--check-retries", "1", "--no-session-persistence"]
    roba(*flags, "hi").fails(64, "--check-retries")
    assert not model.requests


def test_only_the_end_of_a_long_output_is_kept(tmp_path):
    command = r"seq 200000; printf 'caf\351 ' >&2; cat; echo end; kill -9 $$"
    check = run_check(command, 1, tmp_path, os.environ, lambda: None)
    assert check.output.endswith("200000\ncaf\ufffd end")
    assert (len(check.output), check.exit_code) == (TAIL_BYTES - 1, 137)
