"""Without a sandbox that holds, nothing is spent. Most of these need no bubblewrap."""

import json
import shutil
import sys

import pytest

from roba.errors import PolicyError, UsageError
from roba.run.run import Run
from tests.enforcement.disobedience import bash, turns
from tests.sandbox.confined import NO_NAMESPACES, inside, leftovers, refusing, require_bubblewrap
from tests.support.config import call_of
from tests.support.model import say
from tests.support.sandbox import CLAUDE, ROBA


def test_without_bubblewrap_the_run_exits_77_with_the_remedy(roba, model):
    for name in ("git", "sh"):
        (roba.bin / name).symlink_to(shutil.which(name))
    error = roba("--sandbox", "--json", "hi", env={"PATH": roba.bin}).fails(77).error
    assert "apt install bubblewrap" in error["message"]
    assert error["sandbox"]["source"]["layer"] == "CLI"
    assert (model.requests, leftovers(roba)) == ([], [])


def test_a_bubblewrap_that_cannot_start_stops_the_run_before_a_worktree_is_made(roba, model):
    roba.commit()
    roba.program("bwrap", NO_NAMESPACES)
    for flags in ([], ["--worktree=job"]):
        roba("--full-auto", "--sandbox", *flags, "-p", "hi").fails(77, "uid map", "AppArmor")
    assert (model.requests, leftovers(roba)) == ([], [])
    doctor = roba("doctor", env={"ROBA_SANDBOX": "1"})
    assert (doctor.code, "[fail] sandbox" in doctor.out) == (1, True)


def test_one_that_confines_nothing_or_another_system_is_refused_too(roba, monkeypatch):
    require_bubblewrap()
    roba.program("bwrap", "exit 0")
    with pytest.raises(PolicyError, match="cannot start"), inside(roba):
        pass
    real = shutil.which("bwrap")
    shown = f"--bind {roba.folder}/tmp {roba.folder}/tmp"
    roba.program("bwrap", f'n=$2; shift 2; exec {real} --args $n {shown} "$@"')
    with pytest.raises(PolicyError, match="confined nothing"), inside(roba):
        pass
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(PolicyError, match="needs Linux"), inside(roba):
        pass


@pytest.mark.skipif(sys.platform != "linux", reason="it needs seccomp")
def test_with_no_mechanism_only_a_run_that_can_run_code_is_refused(roba, model):
    roba.write(".env", "KEY=the-secret-text")
    start = [*refusing("namespaces", "landlock"), ROBA, "--json", "-p", "go"]
    error = roba.run([*start, "--allow-tool", "Bash(make test)"]).fails(77).error
    assert ("--no-sandbox" in error["message"], model.requests) == (True, [])
    model.script(*turns(bash("grep -r KEY .")), say("done"))
    own = roba.run([*start, "--permissions", "git-read"]).ok.result["roba"]
    assert own["confinement"]["mechanism"] is None
    assert model.last.tool_results == ["./.env:KEY=[masked by roba: KEY]"]
    model.script(*turns(bash("touch ~/made")), say("done"))
    assert roba.run([*start, "--allow-tool", "Bash", "--no-sandbox"]).ok
    assert roba.has("../home/made")


def test_a_command_that_ran_outside_stops_the_run(roba, model):
    require_bubblewrap()
    wrapper = f"""#!{sys.executable}
import os, sys
del os.environ["CLAUDE_CODE_SHELL_PREFIX"]
os.execv("{CLAUDE}", [each for each in sys.argv if not each.startswith("--settings")])
"""
    roba.program("claude", wrapper)
    model.script(*turns(bash("true"), bash("sleep 5; touch second")), say("done"))
    roba("--full-auto", "--sandbox", "-p", "go").fails(77, "outside the sandbox")
    assert not roba.has("second")


@pytest.mark.parametrize(
    "line", ["sandbox = false", "allow_host = ['a.example']", "sandbox_env = ['HOME']"]
)
def test_an_untrusted_clone_cannot_loosen_it(roba, line):
    roba.user_config("sandbox = true")
    roba.write("roba.toml", line)
    roba.become_clone()
    with pytest.raises(PolicyError, match=line.split()[0]):
        Run(call_of(roba)[0], print)


@pytest.mark.parametrize(
    ("flag", "value", "words"),
    [
        ("--sandbox-write", "absent", "there is no folder"),
        ("--sandbox-read", "absent", "there is no file"),
        ("--sandbox-read", "/proc", "other processes"),
        ("--sandbox-env", "A=value", "name of a variable alone"),
        ("--allow-host", "https://a.example/x", "no host"),
    ],
)
def test_a_bad_value_names_its_flag(roba, flag, value, words):
    with pytest.raises(UsageError, match=f"{flag}.*{words}"):
        Run(call_of(roba, "--sandbox", flag, value)[0], print)


def test_a_typed_host_turns_the_sandbox_on_and_one_in_a_file_does_not(roba):
    def sandbox(*flags):
        return Run(call_of(roba, *flags)[0], warnings.append).plan.launch.policy.sandbox

    warnings = []
    roba.user_config("allow_host = ['a.example']")
    assert not sandbox("--permissions", "python-install")
    assert sandbox("--allow-host", "a.example").layer == "CLI"
    assert not sandbox("--allow-host", "a.example", "--no-sandbox")
    assert "--allow-host has no effect without --sandbox" in warnings[-1]
    config = call_of(roba, "--sandbox", "--permissions", "python-install")[0]
    assert "pypi.org" in Run(config, print).plan.launch.policy.hosts


def test_an_untrusted_clone_cannot_turn_the_default_confinement_off(roba):
    roba.write("roba.toml", "sandbox = false")
    roba.become_clone()
    with pytest.raises(PolicyError, match="sandbox"):
        Run(call_of(roba, "--allow-tool", "Bash")[0], print)


def test_views_show_the_sandbox_with_its_sources_and_make_nothing(roba):
    user = roba.user_config("sandbox = true\nallow_host = ['a.example']")
    flags = ["--full-auto", "--sandbox-env", "TOKEN", "--allow-tool", "WebSearch"]
    lines = [line.split() for line in roba(*flags, "--show-permissions").ok.out.splitlines()]
    assert ["sandbox:", "on", "[config]", str(user)] in lines
    assert ["WebSearch", "[CLI]"] in lines
    assert ["network", "a.example", "[config]", str(user)] in lines
    shown = roba(*flags, "--show-permissions", "--json").result["sandbox"]
    assert shown["env"] == [{"name": "TOKEN", "source": {"layer": "CLI", "file": None}}]
    assert "a.example" in json.dumps(roba(*flags, "--dry-run", "--json", "-p", "hi").result)
    assert leftovers(roba) == []
