"""Each way in which the real claude ends, and the exit code that it becomes."""

import os
import socket

import pytest

from tests.support.model import Failure, Reply, call, say, stall, tool_use

TOO_LONG = "prompt is too long: 2000000 tokens > 1000000 maximum"


def test_a_bad_key_ends_the_run_after_one_retry_of_claudes_ten(roba, model):
    model.script(Failure(401, "authentication_error"))
    outcome = roba("--json", "hi").fails(2, "claude auth login")
    assert outcome.error["kind"] == "auth"
    assert len(model.requests) <= 3


def test_no_credentials_is_an_auth_failure(roba):
    roba("hi", env={"ANTHROPIC_API_KEY": None}).fails(2, "Sign in")


@pytest.mark.parametrize(
    ("failure", "code", "kind", "remedy"),
    [
        (Failure(403, "permission_error"), 2, "auth", "Sign in"),
        (Failure(429, "rate_limit_error", "401 invalid api key"), 75, "unavailable", "later"),
        (Failure(500), 75, "unavailable", "later"),
        (Failure(529, "overloaded_error"), 75, "unavailable", "later"),
        (Failure(400, "invalid_request_error", TOO_LONG), 1, "other", "Send less"),
        (Failure(400, message="Your credit balance is too low"), 1, "other", "Add credit"),
    ],
    ids=["forbidden", "rate limit", "server error", "overload", "too long", "no credit"],
)
def test_without_retries_one_api_failure_ends_the_run(roba, model, failure, code, kind, remedy):
    model.script(failure)
    error = roba("--json", "--no-retry", "hi").fails(code, remedy).error
    assert (error["kind"], error["partial"], len(model.requests)) == (kind, None, 1)


def test_claudes_settings_cannot_bring_the_retries_back(roba, model):
    roba.write("~/.claude/settings.json", {"env": {"CLAUDE_CODE_MAX_RETRIES": "5"}})
    model.script(Failure(500))
    roba("--no-retry", "hi").fails(75)
    assert len(model.requests) == 1


def test_passing_failures_are_retried_and_a_long_wait_is_explained(roba, model):
    model.script(Failure(500), Failure(500), Failure(500), say("at last"))
    outcome = roba("hi").ok
    assert outcome.out == "at last\n"
    assert outcome.err.count("the API keeps failing (500)") == 1


def test_a_refused_connection_is_worth_trying_later(roba):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        roba("--no-retry", "hi", env={"ANTHROPIC_BASE_URL": url}).fails(75)


def test_a_misspelt_model_is_no_auth_failure(roba, model):
    model.script(Failure(404, "not_found_error"))
    roba("--model", "claude-opsu", "hi").fails(1, "claude-opsu", "--model")


def test_a_change_of_model_that_nobody_asked_for_is_reported(roba, model):
    model.script(Failure(403, "permission_error"), say("from an older model"))
    outcome = roba("hi")
    if len(model.requests) == 1:
        pytest.skip("this claude keeps to its model")
    assert f"from {model.first.model} to {model.last.model}" in outcome.ok.err


def test_the_turn_cap_keeps_the_session_the_cost_and_the_last_words(roba, model):
    def look(request):
        words = {"type": "text", "text": "still looking"}
        return Reply([words, tool_use("Glob", {"pattern": "*"})], stop_reason="tool_use")

    model.script(look)
    error = roba("--json", "--max-turns", "2", "hi").fails(5).error
    assert (error["kind"], error["partial"], len(model.requests)) == ("turns", "still looking", 2)
    assert error["session_id"] == roba.logs()[0].stem
    assert error["cost_usd"] > 0


def test_the_spend_cap_keeps_the_answer_that_passed_it(roba, model):
    model.script(say("a dear answer", usage={"input_tokens": 100_000}))
    error = roba("--json", "--max-budget-usd", "0.01", "hi").fails(7, "$0.01").error
    assert (error["kind"], error["partial"]) == ("budget", "a dear answer")
    assert error["cost_usd"] > 0.01


def test_the_time_limit_leaves_a_session_that_can_be_resumed(roba, model):
    model.script(stall())
    error = roba("--json", "--timeout", "3", "remember 42").fails(4).error
    assert (error["kind"], roba.processes()) == ("timeout", [])
    model.script(say("resumed"))
    assert roba("-c", error["session_id"], "go on").ok.out == "resumed\n"
    assert "remember 42" in model.last.text


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (say(""), "empty"),
        (say("no", stop_reason="refusal"), "refused"),
        (say("on and on", stop_reason="max_tokens"), "token limit"),
    ],
    ids=["empty", "refused by the API", "never finished"],
)
def test_an_answer_that_cannot_be_used_is_a_failure(roba, model, reply, words):
    model.script(reply)
    assert roba("--json", "hi").fails(6, words).error["kind"] == "unusable"


def test_a_refusal_in_words_is_a_success_that_is_marked(roba, model):
    model.script(say("I can\N{RIGHT SINGLE QUOTATION MARK}t help with that."))
    assert '"refusal": true' in roba("--json", "hi").ok.out


@pytest.mark.parametrize("flag", ["--no-stream", "--stream"])
def test_an_answer_cut_at_the_token_limit_comes_out_whole(roba, model, flag):
    cut = {"stop_reason": "max_tokens"}
    model.script(say("one t", **cut), say("wo th", **cut), say("ree"))
    assert roba(flag, "hi").ok.out == "one two three\n"


@pytest.mark.parametrize(("flag", "opening"), [("--no-stream", ""), ("--stream", "Looking.\n")])
def test_an_answer_in_several_blocks_comes_out_in_one_piece(roba, model, flag, opening):
    before, *pieces = ({"type": "text", "text": text} for text in ("Looking.", "one ", "two"))
    look = Reply([before, tool_use("Glob", {"pattern": "*"})], stop_reason="tool_use")
    model.script(look, Reply(pieces))
    assert roba(flag, "hi").ok.out == f"{opening}one two\n"


def test_with_a_subagent_the_result_is_the_final_one(roba, model):
    task = {"description": "look", "prompt": "look around", "subagent_type": "general-purpose"}
    model.script(
        call("Agent", **task, run_in_background=True),
        call("Glob", pattern="*"),
        say("the subagent's report"),
        say("the final answer"),
    )
    assert roba("--allow-tool", "Agent", "hi").ok.out == "the final answer\n"
    assert "the subagent's report" in model.last


def test_denied_work_can_count_as_failure(roba, model):
    model.script(call("Write", file_path="x", content=""), say("I could not"))
    error = roba("--json", "--fail-on-denial", "hi").fails(77).error
    assert (error["kind"], error["partial"]) == ("policy", "I could not")
    assert [denial["tool"] for denial in error["denials"]] == ["Write"]


@pytest.mark.skipif(os.geteuid() != 0, reason="claude refuses only root")
def test_full_auto_as_root_explains_claudes_refusal(roba):
    roba("--full-auto", "hi", env={"IS_SANDBOX": None}).fails(77, "as root", "IS_SANDBOX")
