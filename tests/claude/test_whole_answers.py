"""Exit 0 needs an answer from the model, and all of it, however claude came to continue it."""

import json

import pytest

from tests.support import wires
from tests.support.model import Reply, call, say, tool_use
from tests.support.sandbox import hook
from tests.support.stand_in import stand_in

SETTINGS = "~/.claude/settings.json"
STOP = """echo '{"continue": false, "stopReason": "not today"}'"""
ONCE = "test -e once && exit 0; touch once; echo anything else? >&2; exit 2"


def skill(roba, text, more=""):
    roba.write(".claude/skills/ship/SKILL.md", f"---\ndescription: ships\n{more}---\n{text}\n")


@pytest.mark.parametrize("command", ["echo not today >&2; exit 2", STOP], ids=["exit 2", "json"])
def test_a_prompt_that_a_hook_blocks_is_a_failure(roba, model, command):
    roba.write(SETTINGS, hook("UserPromptSubmit", command))
    outcome = roba("-o", "answer.md", "hi").fails(6, "did not ask the model", "not today")
    assert (outcome.out, model.requests, roba.has("answer.md")) == ("", [], False)


def test_a_run_that_a_hook_stops_halfway_is_a_failure(roba, model):
    roba.write(SETTINGS, hook("PostToolUse", STOP))
    model.script(call("Glob", pattern="*"), say("never"))
    roba("hi").fails(6, "hook stopped")


def test_a_skill_whose_command_is_refused_is_a_failure(roba, model):
    skill(roba, "State: !`sh ./state.sh`")
    outcome = roba("--slash-commands", "/ship").fails(6, "state.sh")
    assert (outcome.out, model.requests) == ("", [])


def test_a_skill_that_a_hook_blocks_is_a_failure(roba, model):
    skill(roba, "Ship it.")
    roba.write(SETTINGS, hook("UserPromptExpansion", "echo not today >&2; exit 2"))
    outcome = roba("--slash-commands", "/ship").fails(6, "not today")
    assert (outcome.out, model.requests) == ("", [])


def test_a_slash_command_runs_after_context_too(roba, model):
    skill(roba, "Ship $ARGUMENTS today.")
    roba("--slash-commands", "/shipp v2", stdin="the log").fails(64, "/shipp")
    assert roba("--slash-commands", "/ship v2", stdin="the log").ok
    assert "Ship v2 today." in model.first
    assert "the log" in model.first


@pytest.mark.parametrize("prompt", ["/nightly:triage", "/shipp now"])
def test_an_unknown_slash_command_is_named_and_not_sent(roba, model, prompt):
    skill(roba, "Ship it.")
    roba("--slash-commands", prompt).fails(64, prompt.split()[0])
    assert model.requests == []


@pytest.mark.parametrize("prompt", ["/var/log/app.log is full", "/tmp is full"])
def test_a_path_is_no_slash_command(roba, model, prompt):
    assert roba("--slash-commands", prompt).ok.out == "scripted answer\n"
    assert prompt in model.first.text


def test_a_skill_in_a_context_of_its_own_is_an_answer(roba):
    skill(roba, "Ship it.", "context: fork\n")
    assert roba("--slash-commands", "/ship").ok.out == "scripted answer\n"


def test_a_command_of_claudes_own_succeeds_or_fails_as_it_reports(roba):
    assert "Context Usage" in roba("--slash-commands", "/context").ok.out
    roba("--slash-commands", "/compact").fails(6, "No messages")


@pytest.mark.parametrize(("flag", "gap"), [("--no-stream", "\n\n"), ("--stream", "\n")])
def test_a_stop_hook_does_not_cost_the_answer(roba, model, flag, gap):
    roba.write(SETTINGS, hook("Stop", ONCE))
    model.script(say("The answer."), call("Glob", pattern="*"), say("Nothing to note."))
    assert roba(flag, "hi").ok.out == f"The answer.{gap}Nothing to note.\n"


def test_nor_does_one_that_adds_context_behind_a_relay_with_one_id(roba, model, monkeypatch):
    more = json.dumps({"hookSpecificOutput": {"hookEventName": "Stop", "additionalContext": "so?"}})
    roba.write(SETTINGS, hook("Stop", f"test -e once && exit 0; touch once; echo '{more}'"))
    monkeypatch.setattr(wires, "new_id", lambda _: "relay")
    look = Reply([*say("Let me look.").blocks, tool_use("Glob", {"pattern": "*"})], "tool_use")
    model.script(look, say("The answer."), say("Nothing to note."))
    assert roba("hi").ok.out == "The answer.\n\nNothing to note.\n"


@pytest.mark.parametrize("flag", ["--no-stream", "--stream"])
def test_an_answer_resumed_after_a_dropped_connection_keeps_its_start(roba, model, flag):
    model.script(say("one t", cut="closed", cut_after=5), say("wo"))
    outcome = roba(flag, "hi")
    assert (outcome.ok.out, outcome.err.count("warning")) == ("one two\n", 0)


def test_text_that_claude_withdraws_is_left_out_or_marked(roba, model):
    replies = [say("abandoned", stop_reason="tool_use"), say("the answer")]
    model.script(*replies)
    assert roba("hi").ok.out == "the answer\n"
    model.script(*replies)
    assert "no part of the answer" in roba("--stream", "hi").ok.err


def test_a_stream_says_when_a_try_broke_off(roba, model):
    model.script(say("abandoned", cut="reset", cut_after=3, cut_delay=0.5), say("the answer"))
    outcome = roba("--stream", "hi").ok
    assert outcome.out == "aban\nthe answer\n"
    assert "no part of the answer" in outcome.err


def test_an_answer_that_the_api_paused_is_not_done(roba, model):
    model.script(Reply([{"type": "text", "text": "half"}], stop_reason="pause_turn"))
    assert roba("--json", "hi").fails(6).error["partial"] == "half"


@pytest.mark.parametrize("flag", ["--retry", "--no-retry"])
def test_missing_cloud_credentials_are_an_auth_failure(roba, model, flag):
    bedrock = {"CLAUDE_CODE_USE_BEDROCK": 1, "ANTHROPIC_BEDROCK_BASE_URL": model.url}
    roba(flag, "hi", env=bedrock | {"AWS_REGION": "us-east-1"}).fails(2, "cloud provider")


def test_a_bad_request_on_extra_usage_is_no_rate_limit(roba):
    ending = """
        limit = {"status": "rejected", "isUsingOverage": True, "resetsAt": 2000000000}
        emit(type="rate_limit_event", rate_limit_info=limit)
        result("API Error: 400", is_error=True, api_error_status=400)
        sys.exit(1)
    """
    stand_in(roba, ending)
    roba("hi").fails(1, "400")


def test_a_claude_that_scrubs_secrets_runs_under_the_same_policy(roba, model):
    roba.write(SETTINGS, {"env": {"CLAUDE_CODE_SUBPROCESS_ENV_SCRUB": "1"}})
    inside, outside = roba.project / "inside", roba.home / "outside"
    model.script(
        *(call("Write", file_path=str(p), content="") for p in (inside, outside)), say("ok")
    )
    assert roba("--writable", "hi").ok.out == "ok\n"
    assert (inside.exists(), outside.exists()) == (True, False)
