"""Calls that wait for a person: on a terminal, across a pause, from Python and in a batch."""

import json
import re
import time
from types import SimpleNamespace

import pytest
from markdown_it import MarkdownIt

import roba as api
from roba.run.approval import add_commands
from tests.sandbox.confined import require_bubblewrap
from tests.support.config import settings_of
from tests.support.model import Reply, call, say, tool_use
from tests.support.sandbox import ROOT, hook
from tests.support.screen import Screen

ASK = ("--ask-tool", "Bash(deploy:*)")


def deploy():
    return call("Bash", command="deploy prod")


def together(*commands):
    return Reply([tool_use("Bash", {"command": each}) for each in commands], "tool_use")


@pytest.fixture
def deployed(roba):
    """Return the folder and the arguments of each run of the program `deploy`."""
    log = roba.write("deployed")
    roba.program("deploy", f'echo "${{PWD##*/}} $*" >> {log}')
    return lambda: log.read_text().splitlines()


def test_a_run_pauses_and_the_pasted_command_runs_that_call_once(roba, model, deployed):
    roba.user_config("alias.ship = {flags = ['--ask-tool', 'Bash(deploy:*)'], template = 'Go.'}")
    roba.write("sub/file")
    later = together("touch before", "deploy prod", "touch after", "deploy test")
    model.script(call("Bash", command="cd sub"), later, deploy(), say("done"))
    error = roba("ship", "--full-auto", "--json").fails(8).error
    assert error["kind"] == "approval"
    assert error["pending"] == {"tool": "Bash", "input": {"command": "deploy prod"}}
    assert [each["input"]["command"] for each in error["denials"]] == ["touch after", "deploy test"]
    assert (roba.has("sub/before"), roba.has("sub/after"), deployed()) == (True, False, [])
    resume = f"-c={error['session_id']}"
    roba("show", error["session_id"], "--wait").fails(8, "deploy prod")

    # Under a policy that denies the call, or from another folder, it goes on waiting.
    roba(resume, "--approve").fails(77, "still waits")
    roba(resume, "--approve", "--allow-tool", "Bash(make)").fails(77, "still waits")
    roba(resume, "--approve", *ASK, cwd="../bin").fails(64, "approve it there")
    roba(resume, "--approve", *ASK, "and more").fails(64, "no prompt")
    assert (len(model.requests), deployed()) == (2, [])

    # The same call, made again, needs an approval of its own.
    roba.shell(error["commands"]["approve"]).fails(8)
    assert (len(model.requests), deployed()) == (3, ["sub prod"])
    assert "make it again afterwards" in model.last
    assert (
        roba.shell(f"{error['commands']['reject']} 'once is enough'").ok.result["result"] == "done"
    )
    assert (len(model.requests), deployed()) == (4, ["sub prod"])
    assert "once is enough" in model.last.tool_results[-1]
    roba.shell(error["commands"]["approve"]).fails(64, "no call waits")


@pytest.mark.parametrize("flags", [["--full-auto"], []])
def test_a_plain_resume_approves_nothing(roba, model, deployed, flags):
    model.script(deploy(), say("the answer"))
    roba(*ASK, "go").fails(8, "| command: deploy prod", "to approve it: ", "roba --ask-tool")
    roba("-c", "--bare", "--full-auto", "-p", "more").fails(64, "unasked")
    result = roba("-c", *flags, "--json", "-p", "something else").ok.result
    assert (result["result"], len(model.requests), deployed()) == ("the answer", 2, [])
    assert "something else" in model.last.text
    assert [denial["by"] for denial in result["roba"]["denials"]] == ["person"]
    roba("-c", *ASK, "--approve").fails(64, "no call waits")


def test_a_call_that_cannot_pause_is_denied_with_the_reason(roba, model, deployed):
    task = call("Agent", description="d", prompt="ship", subagent_type="general-purpose")
    model.script(task, deploy(), say("I could not."), say("done"))
    roba(*ASK, "--also-allow", "Agent", "go").fails(77, "a subagent cannot wait")
    assert "the main agent must make this call" in model.requests[2]
    model.script(deploy(), say("done"))
    roba(*ASK, "--no-session-persistence", "go").fails(77, "no session log")
    assert deployed() == []


def test_a_hook_that_refuses_the_call_leaves_the_run_unpaused(roba, model, deployed):
    roba.write("~/.claude/settings.json", hook("PreToolUse", "if grep -q deploy; then exit 2; fi"))
    model.script(deploy(), call("Bash", command="touch after"), say("done"))
    assert roba(*ASK, "--full-auto", "go").ok.out == "done\n"
    assert (roba.has("after"), deployed()) == (True, [])


def test_on_a_terminal_the_whole_call_is_shown_and_the_answer_is_read(roba, model, deployed):
    hidden = f"deploy {'x' * 300} \\\n end-of-it"
    model.script(call("Bash", command=hidden), deploy(), say("done"))
    with Screen(roba, *ASK, "go") as screen:
        screen.type("y\n")  # too early to count
        screen.expect(r"end-of-it[\s\S]*Run it\?")
        assert deployed() == []
        screen.type("y\n")
        screen.expect(r"deploy prod[\s\S]*Run it\?")
        screen.type("not today\n")
        assert screen.wait() == 0, screen.raw
    assert deployed() == [f"project {'x' * 300} end-of-it"]
    assert "not today" in model.last.tool_results[-1]


def test_an_approved_call_runs_confined_in_its_worktree(roba, model):
    require_bubblewrap()
    roba.commit()
    model.script(call("Bash", command=f"touch made; touch {roba.home}/escaped; true"), say("done"))
    flags = ("--full-auto", "--sandbox", "-w", "job", "--ask-tool", "Bash(touch:*)", "--json")
    error = roba(*flags, "--check", "test -e made", "--commit", "Make it").fails(8).error
    roba.shell(f"{error['commands']['approve']} --setup false --fail-on-warning").fails(1)
    own = roba.shell(error["commands"]["approve"]).ok.result["roba"]
    assert [file["path"] for file in own["changes"]["files"]] == ["made"]
    assert [check["exit_code"] for check in own["checks"]] == [0]
    assert roba.git("show", "--format=%s", "--name-only", "worktree-job") == "Make it\n\nmade"
    assert (roba.has("made"), roba.has("../home/escaped")) == (False, False)


def test_a_relative_path_means_the_file_that_the_person_saw(roba, model):
    roba.write("sub/file")
    model.script(call("Bash", command="cd sub"), call("Write", file_path="a", content=""), say("k"))
    error = roba("--full-auto", "--ask-tool", "Write", "--json", "go").fails(8).error
    assert error["pending"]["input"]["file_path"] == str(roba.project / "sub/a")
    assert roba.shell(error["commands"]["approve"]).ok
    assert (roba.has("sub/a"), roba.has("a")) == (True, False)


def test_a_search_leaves_out_what_needs_approval(roba, model):
    for name in ("open.txt", "private/a.txt", ".env"):
        roba.write(name, f"word in {name}")
    model.script(call("Grep", pattern="word", output_mode="content"), say("done"))
    assert roba("--ask-tool", "Read(private/**),Read(.env)", "go").ok
    assert model.last.tool_results == ["open.txt:1:word in open.txt"]


def test_python_gets_a_callback_whose_wait_is_not_timed_or_the_error(roba, model, monkeypatch):
    options = {"cwd": roba.project, "environ": roba.env, "ask_tool": ["Write"], "timeout": 600}
    model.script(*(call("Write", file_path=name, content=name) for name in "abc"), say("done"))
    hours = []
    clock = {"monotonic": lambda: time.monotonic() + 3600 * len(hours)}
    monkeypatch.setattr("roba.system.process.time", SimpleNamespace(**vars(time) | clock))

    def answer_an_hour_later(_, given):
        hours.append(given)
        return {"a": True, "b": "no b"}.get(given["content"])

    with pytest.raises(api.ApprovalError) as paused:
        api.ask("go", on_ask=answer_an_hour_later, **options)
    assert paused.value.pending["input"]["content"] == "c"
    assert list(map(roba.has, "abc")) == [True, False, False]
    assert api.ask(resume=paused.value.session_id, approve=True, **options).text == "done"
    assert list(map(roba.has, "abc")) == [True, False, True]


def test_a_paused_input_holds_up_no_other_and_is_not_run_twice(roba, model, deployed):
    for name in ("risky", "safe"):
        roba.write(f"{name}.py", name)
    edits = (call("Bash", command=f"echo {word} >> risky.py") for word in ("before", "after"))
    steps = [next(edits), deploy(), next(edits), say("done")]
    model.script(lambda r: steps[len(r.tool_results) if "risky" in r.text else -1])
    flags = ("--each", "*.py", "--writable", "--check", 'test -e "$ROBA_ITEM"', "--max-total-usd=5")

    def batch():
        outcome = roba("batch", *ASK, *flags, "-o", "../out", "Improve it")
        lines = map(json.loads, (roba.folder / "out").read_text().splitlines())
        return outcome.code, {line["key"]: line for line in lines}

    code, results = batch()
    assert (code, results["safe.py"]["result"]["result"]) == (8, "done")
    code, results = batch()
    assert (code, len(model.requests)) == (8, 3)
    approve = results["risky.py"]["error"]["commands"]["approve"]
    assert "--max-budget-usd 4.99" in approve
    assert roba.shell(approve).ok
    assert (batch()[0], deployed()) == (0, ["project prod"])
    assert (roba.project / "risky.py").read_text() == "riskybefore\nafter\n"


def test_a_paused_input_starts_afresh_for_another_prompt(roba, model):
    model.script(deploy(), say("done"))
    roba("batch", *ASK, "-o", "../out", "ship {{item}}", stdin="it").fails(8)
    assert roba("batch", *ASK, "-o", "../out", "describe {{item}}", stdin="it").ok
    assert "ship it" not in model.last


def test_only_an_approved_call_gets_the_credentials_or_the_secret(roba, model):
    roba.write("Makefile", "ship:\n\t@git push origin HEAD\n")
    roba.commit()
    roba.git("remote", "add", "origin", "example.invalid:repository")
    roba.write("~/.ssh/id_ed25519", "the private key")
    roba.write(".env", "TOKEN=a-value-that-is-masked")
    roba.program("ssh", "grep -qs private ~/.ssh/id_ed25519 && echo with the key >&2; exit 1")
    make, push = (call("Bash", command=each) for each in ("make ship", "git push origin HEAD"))
    model.script(
        make, push, call("Bash", command="make ship"), call("Read", file_path=".env"), say("k")
    )
    rules = {
        "allow_tool": ["Bash(make ship)", "Bash(git:*)"],
        "ask_tool": ["Bash(git push:*)", "Read(.env)"],
    }
    options = {"cwd": roba.project, "environ": roba.env, "trust": True, **rules}
    with pytest.raises(api.ApprovalError) as paused:
        api.ask("go", **options)
    api.ask(resume=paused.value.session_id, approve=True, on_ask=lambda *_: True, **options)
    *pushes, read = model.last.tool_results
    assert ["with the key" in each for each in pushes] == [False, True, False]
    assert "a-value-that-is-masked" in read


def test_the_printed_commands_carry_the_runs_variables_but_no_token(roba):
    environ = {"ROBA_CHECK": "make test", "ROBA_SETTINGS": '{"env": {"A_KEY": "k"}}'}
    environ |= {"ROBA_SETUP": "make", "ROBA_ITEM": "it's"}
    error = api.ApprovalError("")
    error.session_id = "1"
    add_commands(error, SimpleNamespace(settings=settings_of(roba, "--check=x"), environ=environ))
    assert error.details["commands"]["approve"].startswith(
        """env ROBA_SETTINGS="${ROBA_SETTINGS:?}" ROBA_CHECK='make test' """
        """ROBA_ITEM='it'"'"'s' roba """
    )


def test_the_manuals_ci_job_stops_before_the_push_and_goes_on_after_approval(roba, model):
    page = MarkdownIt().parse((ROOT / "docs/approvals.md").read_text())
    config, first, second = (
        each.content for each in page if re.search(r"^# (ci/|roba.toml)", each.content)
    )
    roba.write("roba.toml", config)
    roba.commit()
    roba.git("init", "--quiet", "--bare", "../remote")
    roba.git("remote", "add", "origin", "../remote")
    commit = call("Bash", command="git commit --allow-empty -m 'Fix the typo'")
    model.script(commit, call("Bash", command="git push origin HEAD"), say("Pushed."))
    assert "git push origin HEAD" in roba.shell(first).ok.out
    assert roba.git("ls-remote", "origin") == ""
    assert roba.shell(second).ok.out == "Pushed.\n"
    assert roba.git("rev-parse", "HEAD") in roba.git("ls-remote", "origin")
