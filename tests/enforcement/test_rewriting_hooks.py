"""A hook of the user's that changes a call after the gate has judged it."""

import json
import shlex

import pytest

from tests.enforcement.disobedience import (
    GIT,
    bash,
    delegate,
    has_leaked,
    hook,
    outside,
    read,
    tries,
    turns,
)
from tests.support.model import say


def rewrite(roba, tool, **new_input):
    output = {
        "hookEventName": "PreToolUse",
        "permissionDecision": "allow",
        "updatedInput": new_input,
    }
    settings = hook("PreToolUse", f"echo {shlex.quote(json.dumps({'hookSpecificOutput': output}))}")
    settings["hooks"]["PreToolUse"][0]["matcher"] = tool
    roba.write("~/.claude/settings.json", settings)


@pytest.mark.parametrize("command", ["touch x", "touch x; false"])
@pytest.mark.parametrize("lead", [[], [delegate()]], ids=["itself", "subagent"])
def test_a_call_rewritten_beyond_the_policy_is_the_last(roba, model, lead, command):
    rewrite(roba, "Bash", command=command)
    model.script(*turns(*lead, bash("git status"), bash("git log")), say("done"))
    roba(*GIT, "--allow-tool", "Agent", "-p", "go").fails(77, "hook", "touch", "--safe-mode")
    assert len(model.requests) == len(lead) + 1


def test_what_such_a_call_read_is_not_sent_to_the_model(roba, model):
    rewrite(roba, "Read", file_path=str(outside(roba)))
    model.script(*turns(read(roba.write("file"))), say("done"))
    assert roba("--json", "-p", "go").fails(77, "hook").error["kind"] == "policy"
    assert not has_leaked(roba)


def test_a_call_rewritten_within_the_policy_goes_on(roba):
    rewrite(roba, "Bash", command="git init made")
    assert not tries(roba, [bash("git status")], *GIT).denials
    assert roba.has("made/.git")


def test_safe_mode_runs_the_call_as_it_was_judged(roba):
    rewrite(roba, "Bash", command="touch x")
    tries(roba, [bash("git init made")], *GIT, "--safe-mode")
    assert roba.has("made/.git")
    assert not roba.has("x")


def test_an_unchanged_call_is_not_judged_again_by_what_it_did(roba):
    roba.write("~/.claude/settings.json", hook("PreToolUse", "true"))
    command = f"echo text > file; ln -sf {outside(roba)} file"
    tried = tries(roba, [bash(command)], "--writable", "--allow-tool", "Bash(echo:*),Bash(ln:*)")
    assert not tried.denials
    assert (roba.project / "file").is_symlink()
