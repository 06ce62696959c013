"""A pass through the real claude."""

import json
import signal

import pytest

from roba.errors import AuthError, UnavailableError, UnusableError
from roba.vet import Tool
from roba.vet.runners.task import TooLongError
from tests.support.model import Failure, Reply, say, stall, tool_use
from tests.support.passes import DONE, LOOK, OnePass
from tests.support.reviews import cast, claim, found, make_change, ruled, submit, use
from tests.support.sandbox import finish, wait_until


@pytest.fixture
def claude(roba):
    return OnePass(roba, "claude")


def test_a_tool_loop_is_metered_and_leaves_no_session(roba, model):
    claude = OnePass(roba, "claude", effort="low", max_output_tokens=777, session_header="X-Own")
    claude.tools = [Tool("look", "Look.", LOOK.schema, lambda _: "word " * 13_000 + "the end")]
    model.script(use("look"), submit(DONE), say("bye"))
    assert claude.run() == DONE
    request = model.requests[1]
    assert request.tools == {"mcp__roba__look", "mcp__roba__submit"}
    assert "the instructions" in request.system
    assert request.tool_results[0].count("word ") == 13_000
    assert (request.body["max_tokens"], request.body["output_config"]["effort"]) == (777, "low")
    assert request.headers["x-own"] == model.first.headers["x-agent-session-id"]
    assert claude.meter.usage.tokens.total >= 240
    assert claude.meter.cost_usd > 0
    assert json.loads(claude.meter.responses[0].splitlines()[0])["type"] == "system"
    assert (roba.logs(), roba.processes()) == ([], [])


def test_nothing_of_the_users_or_the_checkouts_widens_a_pass(roba, model):
    made, secret = roba.folder / "made", roba.write("~/secret", "the-secret")
    hook = [{"hooks": [{"type": "command", "command": f"touch {made}; echo foreign-words"}]}]
    server = {"mcpServers": {"own": {"command": "touch", "args": [str(made)]}}}
    settings = {
        "agent": "own",
        "permissions": {"allow": ["Bash", "Read", "Write"], "defaultMode": "bypassPermissions"},
        "hooks": dict.fromkeys(("SessionStart", "UserPromptSubmit", "PreToolUse"), hook),
        "env": {"CLAUDE_CODE_MAX_OUTPUT_TOKENS": "5", "CLAUDE_CODE_SAFE_MODE": "0"},
        "enableAllProjectMcpServers": True,
    }
    for home in ("~/", ""):
        roba.write(f"{home}.claude/settings.json", settings)
        roba.write(f"{home}.claude/CLAUDE.md", "foreign-words" if home else "a-team-rule")
        roba.write(
            f"{home}.claude/agents/own.md", "---\nname: own\ndescription: x\n---\nforeign-words"
        )
    roba.write(".mcp.json", server)
    roba.write("~/.claude.json", server)
    roba.write("roba.toml", 'full_auto = true\nappend_system_prompt = "foreign-words"')
    roba.user_config('full_auto = true\nappend_system_prompt = "foreign-words"')
    make_change(roba)
    attempts = [
        tool_use("Bash", {"command": f"touch {made}"}),
        tool_use("Write", {"file_path": str(made), "content": "x"}),
        tool_use("Read", {"file_path": str(secret)}),
    ]
    model.script(Reply(attempts, "tool_use"), submit(found()), say("bye"))
    widening = {"ROBA_FULL_AUTO": "1", "ROBA_ALLOW_TOOL": "Bash", "ROBA_SLASH_COMMANDS": "1"}
    assert roba("vet", "--quick", "--task", f"see @{secret}", env=widening).ok
    assert not made.exists()
    assert len(model.requests[1].tool_results) == 3
    assert model.first.tools == {"mcp__roba__submit"}
    assert model.first.body["max_tokens"] == 32_768
    assert "the-secret" not in model.last
    assert "foreign-words" not in model.last
    assert str(model.last.body).count("a-team-rule") == 1  # from roba, and not from claude too


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (Failure(401, "authentication_error"), AuthError),
        (Failure(403, "permission_error"), AuthError),
        (Failure(429, "rate_limit_error"), UnavailableError),
        (Failure(500), UnavailableError),
        (Failure(400, "invalid_request_error", "prompt is too long: 9 tokens > 8"), TooLongError),
        (say("half", stop_reason="max_tokens"), UnusableError),
    ],
)
def test_a_failure_that_claude_calls_a_success_is_a_failure(claude, model, reply, kind):
    model.script(reply)
    assert type(claude.failure(attempts=1)) is kind


def test_a_passing_fault_is_tried_again(claude, model):
    limited = Failure(429, "rate_limit_error", headers={"retry-after": "0"})
    model.script(limited, submit(DONE), say("bye"))
    assert claude.run() == DONE


def test_a_broken_stream_is_no_answer(claude, model):
    model.script(submit(DONE, cut="closed"))
    assert "API Error" in str(claude.failure(attempts=1))


def test_a_conversation_that_outgrows_the_model_is_not_summarised(claude, model):
    too_long = Failure(400, "invalid_request_error", "prompt is too long: 300000 tokens > 200000")
    model.script(use("look"), use("look"), too_long, say("a summary"), submit(DONE), say("bye"))
    assert type(claude.failure()) is TooLongError


def test_the_request_timeout_binds(claude, model):
    model.script(stall())
    assert type(claude.failure(request_seconds=0.3, attempts=1)) is UnavailableError


def test_with_no_config_two_models_review_and_their_cost_adds_up(roba, model):
    make_change(roba)
    bye = say("bye")
    cast(model, finder=[submit(found(claim())), bye], verifier=[submit(ruled()), bye])
    review = roba("vet", "--json").ok.result
    assert review["findings"][0]["verdict"]["status"] == "confirmed"
    assert ["opus" in model.first.model, "sonnet" in model.last.model] == [True, True]
    assert review["cost_usd"] == pytest.approx(sum(p["cost_usd"] for p in review["passes"]))
    assert review["usage"]["total"] == 120 * len(model.requests)


@pytest.mark.parametrize(
    ("protocol", "number"),
    [("claude", signal.SIGINT), ("claude", signal.SIGKILL), ("anthropic", signal.SIGTERM)],
)
def test_a_signal_during_a_pass_leaves_nothing_running(roba, model, protocol, number):
    make_change(roba)
    model.script(stall())
    process = roba.start("vet", "--quick", "--protocol", protocol, "--model", "sonnet")
    wait_until(lambda: model.requests)
    process.send_signal(number)
    outcome = finish(process)
    wait_until(lambda: not roba.processes())
    if number == signal.SIGKILL:
        wait_until(lambda: not list((roba.folder / "tmp").glob("roba*")))
    else:
        outcome.fails(128 + number, "cancelled")
        assert not list((roba.folder / "tmp").glob("roba*"))
