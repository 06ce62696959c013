"""The commit hook with the real reviewer behind it."""

from pathlib import Path

import pytest
import yaml

from roba.vet.integrations.commit_hook import CommitHook
from tests.support.model import Failure, stall
from tests.support.reviews import AFTER, BEFORE, asked, cast, claim, found, submit
from tests.support.sandbox import ROOT
from tests.support.screen import Screen, watch

QUESTION = "Review each commit here"


@pytest.fixture
def gate(roba):
    roba.write("stats.py", BEFORE)
    roba.commit()
    roba.write("stats.py", AFTER)
    return CommitHook(roba.project, roba.env)


def commit(roba, *arguments, **env):
    return roba.run(["git", "commit", "--message", "m", *arguments], env=env)


def test_a_serious_finding_stops_a_commit_of_all_until_the_bar_is_raised(roba, model, gate):
    cast(model, finder=submit(found(claim())))
    roba.write("untracked.py", "not in this commit\n")
    assert roba("vet", "gate", "enable", "--json").ok.result["enabled"]
    blocked = commit(roba, "--all", ROBA_GATE_TIMEOUT="soon")
    blocked.fails(1, "Empty input divides by zero", "ROBA_SKIP=1")
    assert roba.git("status", "--porcelain") == "M stats.py\n?? untracked.py"
    assert "not in this commit" not in model.first
    assert not asked(model, "verifier")
    allowed = commit(roba, "stats.py", ROBA_GATE_SEVERITY="critical", ROBA_GATE_TIMEOUT="0").ok
    assert "seen in run" in allowed.err
    assert "unreviewed" not in allowed.err


@pytest.mark.parametrize(
    ("reply", "env", "reason"),
    [
        (Failure(401, "authentication_error"), {}, "incomplete"),
        (stall(), {"ROBA_GATE_TIMEOUT": "0.5"}, "raise ROBA_GATE_TIMEOUT"),
        (submit(found(claim())), {"ROBA_GATE_SEVERITY": "severe"}, "ROBA_GATE_SEVERITY"),
    ],
)
def test_a_review_that_fails_lets_the_commit_through(roba, model, gate, reply, env, reason):
    model.script(reply)
    gate.enable()
    said = commit(roba, "--all", **env).ok.err
    assert (said.count("goes ahead unreviewed"), reason in said) == (1, True)


def test_the_first_releases_hook_stops_a_commit_until_the_finding_is_dismissed(roba, model, gate):
    released = Path(__file__).with_name("released-hook.sh").read_bytes()
    roba.write(".git/hooks/pre-commit", released).chmod(0o755)
    roba.git("config", "roba.gate", "true")
    cast(model, finder=submit(found(claim())))
    blocked = commit(roba, "--all").fails(1, "roba vet dismiss R-")
    alias = blocked.err.split("roba vet dismiss ")[1].split()[0]
    assert roba("vet", "dismiss", alias, "--reason", "Never empty.", "--json").ok.result["added"]
    assert "Dismissed: Never empty." in commit(roba, "--all").ok.err
    assert gate.status().enabled


def test_a_finding_in_a_file_that_the_commit_does_not_touch_stops_nothing(roba, model, gate):
    roba.write("other.py", "x = 1\n")
    roba.git("add", "other.py")
    cast(model, finder=submit(found(claim(code_quote="    return sum(values) / len(values)"))))
    gate.enable()
    said = commit(roba).ok.err
    assert ("divides by zero" in said, "touches no file" in said) == (True, True)


def test_status_and_disable_tell_how_it_stands(roba, gate):
    gate.enable()
    assert "the gate is on" in roba("vet", "gate", "status").ok.out
    assert roba("vet", "--json", "gate", "disable").ok.result["enabled"] is False
    assert not roba.has(".git/hooks/pre-commit")


def test_the_frameworks_entry_needs_no_opt_in_and_heeds_a_skip_or_a_baseline(roba, model, gate):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    cast(model, finder=submit(found(claim())))
    roba.git("add", "--all")
    assert roba.shell(hook["entry"], env={"ROBA_SKIP": "1"}).ok
    known = {"findings": [claim()]}
    baseline = {"ROBA_GATE_BASELINE": roba.write("../known.json", known)}
    assert "1 known" in roba.shell(hook["entry"], env=baseline).ok.out
    roba.write("../milder.json", {"findings": [claim(severity="MEDIUM")]})
    roba.shell(f"{hook['entry']} --baseline ../milder.json", env=baseline).fails(3, "1 finding")


@pytest.mark.parametrize(("keys", "is_wanted"), [("Y\n", True), ("\n", False)])
def test_the_first_review_on_a_terminal_asks_once(roba, model, gate, keys, is_wanted):
    cast(model, finder=submit(found()))
    with Screen(roba, "vet", "--quick") as screen:
        screen.expect(QUESTION)
        assert not roba.has(".git/hooks/pre-commit")
        screen.type(keys)
        assert screen.wait() == 0
    assert gate.status().opted_in == gate.status().installed == is_wanted
    if not is_wanted:
        assert QUESTION not in watch(roba, "vet", "--quick").raw


def test_nothing_is_asked_or_installed_in_a_pipe_or_under_the_variable(roba, model, gate):
    cast(model, finder=submit(found()))
    assert QUESTION not in roba("vet", "--quick", stdin="y\n").ok.err
    assert QUESTION not in watch(roba, "vet", "--quick", env={"ROBA_NO_HOOK": "1"}).raw
    assert (gate.status().opted_in, gate.status().installed) == (None, False)
