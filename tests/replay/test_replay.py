import json
import shutil
import socket
from pathlib import Path

import pytest

from roba.errors import RobaError
from roba.replay.model import ScriptedModel
from roba.replay.script import load_script
from tests.support.config import settings_of
from tests.support.model import call, say
from tests.support.reviews import make_change

RELEASED = Path(__file__).with_name("released-trace.jsonl")
"""Written by roba 0.2.0 in another folder: a subagent, a denial, an edit and a schema."""
AS_RECORDED = ("--writable", "--allow-tool", "Agent,Bash(grep:*)", "--json-schema", "~/s.json")


def script(roba, *lines):
    return roba.write("~/script.jsonl", "".join(f"{json.dumps(line)}\n" for line in lines))


@pytest.fixture
def app(roba):
    roba.write("~/s.json", {"type": "object", "required": ["fixed"]})
    path = roba.write("app.py", "def add(a, b):\n    return a - b\n")
    roba.commit()
    return path


def test_the_sample_shows_a_run_a_denial_and_an_envelope_with_no_account(roba, model):
    outcome = roba("--replay", "sample", "--json", env={"ANTHROPIC_API_KEY": None}).ok
    own = outcome.result["roba"]
    assert [denial["tool"] for denial in own["denials"]] == ["Write"]
    assert (own["cost_usd"], Path(own["replay"]).name) == (0, "sample.jsonl")
    assert "denied: Write(roba-sample.txt)" in outcome.err
    assert not roba.has("roba-sample.txt")


def test_a_replay_reaches_no_provider_and_leaves_real_sessions_and_costs_alone(roba, model):
    real = "6f1c2a9e-52b0-4c1d-9d57-0b6f3e8a7c41"
    roba.user_config(f"session.work = '{real}'")
    assert roba("--session", "work", "hi").ok
    cost = roba("cost", "--json").ok.result
    routes = {"ANTHROPIC_BASE_URL": model.url, "HTTP_PROXY": model.url}
    roba.write("~/.claude/settings.json", {"env": routes, "apiKeyHelper": "touch asked; echo k"})
    env = {"ROBA_REPLAY": script(roba, {"text": "done"}), "CLAUDE_CODE_USE_BEDROCK": 1}
    env |= {"ANTHROPIC_BEDROCK_BASE_URL": model.url}
    for session in ("--session=work", f"-c={real}"):
        assert roba(session, "pretend", env=env).ok.out == "done\n"
    roba(f"-c={real}", "--approve", env=env).fails(78, "real session")
    assert (len(model.requests), roba.has("asked")) == (1, False)
    assert roba("cost", "--json").ok.result == cost
    roba.write("~/.claude/settings.json", {})
    assert roba("-c", "--json", "-p", "more").ok.result["session_id"] == real
    assert "pretend" not in model.last


def test_written_lines_meet_the_real_gate_subagents_and_checks(roba, model):
    task = {"description": "d", "prompt": "look", "subagent_type": "general-purpose"}
    file = script(
        roba,
        {"tool": "Agent", "input": task},
        "Bash(touch by-subagent)",
        {"text": "I made it."},
        {"tool": "Bash", "input": "rm by-subagent"},
        {"text": "first try"},
        {"tool": "Bash", "input": "touch fixed"},
        {"text": "second try"},
    )
    flags = ("--allow-tool", "Agent,Bash(touch:*)", "--check", "test -e fixed", "--check-retries=1")
    outcome = roba("--replay", file, *flags, "go").ok
    assert (outcome.out, roba.has("by-subagent")) == ("second try\n", True)
    assert "denied: Bash(rm by-subagent)" in outcome.err


def test_a_file_that_ends_before_the_run_is_an_error(roba, model):
    file = script(roba, {"tool": "Glob", "input": "*"})
    schema = roba.write("s.json", {"type": "object"})
    error = roba("--replay", file, "--json-schema", schema, "--json").fails(78).error
    assert "script.jsonl ends before the run does" in error["message"]
    assert 'such as {"tool": "StructuredOutput", "input": {...}}' in error["message"]


def test_a_replay_pauses_and_goes_on_from_the_next_line(roba, model):
    file = script(roba, {"tool": "Bash", "input": "echo x >> made"}, {"text": "done"})
    flags = ("--writable", "--ask-tool", "Bash(echo:*)", "--json", "--trace", "../t", "go")
    approve = roba(*flags, env={"ROBA_REPLAY": file}).fails(8).error["commands"]["approve"]
    assert roba.shell(approve).ok.result["result"] == "done"
    assert (roba.project / "made").read_text() == "x\n"
    first, _ = load_script(settings_of(roba, "--replay", "../t"), lambda: None).replies
    assert first.calls[0].failed is False  # the trace has both halves


def test_a_released_trace_replays_in_a_worktree_of_another_folder(roba, model, app):
    result = roba("--replay", RELEASED, *AS_RECORDED, "-w", "again", "--json").ok.result
    assert result["structured_output"] == {"fixed": True}
    assert "a + b" in (roba.project / ".claude/worktrees/again/app.py").read_text()
    assert "a - b" in app.read_text()


@pytest.mark.parametrize(
    ("flags", "text", "tool", "recorded", "now"),
    [
        (["--deny-tool", "Read(app.py)"], None, "Read", "succeeded", "denied"),
        ([], "def add(a, b): ...\n", "Edit", "succeeded", "failed"),
        (["--also-allow", "Bash(curl:*)"], None, "Bash", "denied", "failed"),
    ],
)
def test_the_first_difference_stops_the_replay(roba, model, app, flags, text, tool, recorded, now):
    roba.program("curl", "false")
    app.write_text(text or app.read_text())
    error = roba("--replay", RELEASED, *AS_RECORDED, *flags, "--json").fails(3).error
    found = error["difference"]
    assert (found["tool"], found["recorded"], found["now"]) == (tool, recorded, now)
    assert f'"name":"{tool}"' in RELEASED.read_text().split("\n")[found["line"] - 1]
    assert "a + b" not in app.read_text()


def test_a_trace_follows_saved_output_cut_text_and_a_retry(roba, model):
    def read_it(request):
        saved = request.tool_results[-1].partition("saved to: ")[2].split()[0]
        return call("Read", file_path=saved, limit=1)

    model.script(
        *(call("Bash", command="seq 100000"), read_it, say("first try")),
        *(call("Bash", command="touch fixed"), say("one t", stop_reason="max_tokens"), say("wo")),
    )
    policy = ("--allow-tool", "Bash(seq:*),Bash(touch:*)")
    check = ("--check", "test -e fixed", "--check-retries=1")
    assert roba(*policy, *check, "--trace", "../t.jsonl", "go").ok.out == "one two\n"
    (roba.project / "fixed").unlink()
    shutil.rmtree(roba.home / ".claude/projects")
    assert roba(*policy, *check, "--replay", "../t.jsonl").ok.out == "one two\n"
    roba(*policy, "--replay", "../t.jsonl").fails(3, "Bash(touch fixed)", "ended before it")


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b'{"text": "a"}\n\n{"tool": "Bash", input}', "line 3: it is not valid JSON"),
        (b'{"tool": "Bsh", "input": "ls"}', "line 1: .*`Bash`"),
        (b'{"text": "a"}\n{"txt": "b"}', "line 2: write"),
        (b'{"tool": "Bash"}', "line 1: write"),
        (b'{"text": 1}', "line 1: `text` must be a string"),
        (b"[1]", "line 1: write"),
        (b'{"text": "\xff"}', "line 1: it is not UTF-8"),
        (b"\n", "holds no reply"),
    ],
)
def test_a_bad_line_is_named(roba, content, problem):
    roba.write("bad", content)
    with pytest.raises(RobaError, match=problem):
        load_script(settings_of(roba, "--replay", "bad"), lambda: None)


def test_a_file_may_have_a_bom_and_crlf(roba):
    roba.write("f", b'\xef\xbb\xbf{"tool": "Read", "input": "a"}\r\n\r\n{"text": "b"}')
    first, second = load_script(settings_of(roba, "--replay", "f"), lambda: None).replies
    assert (first.calls[0].input, second.parts) == ({"file_path": "a"}, ["b"])


@pytest.mark.parametrize(
    "config", ["replay = 'f'", "profile.p.replay = 'f'", "alias.a.flags = ['--replay', 'f']"]
)
def test_no_config_file_can_name_one(roba, config):
    roba.user_config(config)
    with pytest.raises(RobaError, match="replay"):
        settings_of(roba, "a")


def test_a_request_that_breaks_off_prints_nothing(capsys):
    with ScriptedModel(lambda request: None) as server:
        start = f"POST {server.prefix}/v1/messages HTTP/1.1\r\ncontent-length: 50\r\n\r\n{{"
        with socket.create_connection(("127.0.0.1", server.port)) as client:
            client.sendall(start.encode())
            client.shutdown(socket.SHUT_WR)
            assert client.recv(1) == b""
    assert capsys.readouterr().err == ""


def test_a_trace_does_not_overwrite_the_file_that_is_replayed(roba):
    file = script(roba, {"text": "done"})
    roba("--replay", file, "--trace", file).fails(64, "would replace")


def test_a_review_refuses_to_spend_under_the_variable(roba, model):
    make_change(roba)
    roba("vet", env={"ROBA_REPLAY": "sample"}).fails(78, "unset ROBA_REPLAY")
    assert model.requests == []
