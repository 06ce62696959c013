"""Without a sandbox that holds, nothing is spent. Most of these need no bubblewrap."""

import json
import shutil
import sys

import pytest

from roba.errors import PolicyError, UsageError
from roba.run.run import Run
from roba.sandbox.enclosure import require_working
from tests.enforcement.disobedience import bash, turns
from tests.sandbox.confined import leftovers, require_bubblewrap
from tests.support.config import call_of
from tests.support.model import say
from tests.support.sandbox import CLAUDE

NO_NAMESPACES = "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1"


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
    roba.program("bwrap", "exit 0")
    with pytest.raises(PolicyError, match="cannot start"):
        require_working(roba.env, [], roba.home)
    roba.program("bwrap", 'shift 5; exec "$@"')
    with pytest.raises(PolicyError, match="confined nothing"):
        require_working(roba.env, [], roba.home)
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(PolicyError, match="needs Linux"):
        require_working(roba.env, [], roba.home)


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


def test_a_grant_without_the_sandbox_is_warned_of(roba):
    Run(call_of(roba, "--allow-host", "a.example")[0], (warnings := []).append)
    assert "--allow-host has no effect without --sandbox" in warnings[0]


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
