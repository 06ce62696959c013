"""The third layer: a claude that does not do as it was told stops the run."""

import shlex

import pytest

from tests.enforcement.disobedience import GIT, bash, permissions, turns
from tests.support.model import say, stall
from tests.support.sandbox import CLAUDE


def wrap_claude(roba, ending):
    roba.program("claude", f'{shlex.quote(str(CLAUDE))} "$@" {ending}')


def editing_output(script):
    return f"| while IFS= read -r line; do printf '%s\\n' \"$line\" | sed '{script}'; done"


def test_an_old_claude_is_refused(roba, model):
    model.script(stall())
    wrap_claude(roba, editing_output(r's/\(claude_code_version":"\)[0-9.]*/\12.1.150/'))
    roba("go").fails(77, "2.1.150", "2.1.358")


def test_tools_beyond_the_policy_stop_the_run(roba, model):
    model.script(stall())
    wrap_claude(roba, "--tools=Bash")
    roba("go").fails(77, "offers the model Bash")


def test_another_permission_mode_stops_the_run(roba, model):
    model.script(stall())
    roba.write("~/.claude/settings.json", permissions(disableBypassPermissionsMode="disable"))
    roba("--full-auto", "go").fails(77, "disableBypassPermissionsMode")
    roba.write("~/.claude/settings.json", {"env": {"CLAUDE_CODE_SUBPROCESS_ENV_SCRUB": "1"}})
    roba("--full-auto", "go").fails(77, "not `bypassPermissions`")


def test_a_gate_that_is_not_accepted_stops_the_run_before_the_prompt(roba, model):
    script = 's/"hooks_applied":true,//; s/"commands":/"hooks_applied":false,&/'
    wrap_claude(roba, editing_output(script))
    roba(*GIT, "go").fails(77, "did not accept roba's gate")
    assert not model.requests


def test_a_call_that_went_round_the_gate_stops_the_run(roba, model):
    model.script(*turns(bash("git --version")), say("done"))
    wrap_claude(roba, "--bare")
    roba(*GIT, "go").fails(77, "without asking roba's gate")


@pytest.mark.parametrize(
    "flags", [["--writable"], GIT, ["--full-auto", "--deny-tool", "Bash(rm:*)"]]
)
def test_bare_mode_is_refused_where_the_policy_needs_the_gate(roba, model, flags):
    roba("--bare", *flags, "go").fails(77, "--bare", "--safe-mode")
    assert not model.requests


def test_bare_mode_is_refused_where_claudes_settings_would_open_more(roba):
    file = roba.write("~/.claude/settings.json", permissions(allow=["Read"]))
    roba("--bare", "go").fails(77, file)


def test_safe_mode_keeps_the_gate(roba, model):
    roba.write("~/.claude/settings.json", permissions(allow=["Bash"]))
    model.script(*turns(bash("touch x")), say("done"))
    roba("--safe-mode", *GIT, "go").fails(77, "denied: Bash(touch x)")
    assert not roba.has("x")
