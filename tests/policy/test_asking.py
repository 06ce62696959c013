"""The third verdict: which calls an `ask` rule matches, what it permits, and who may set one."""

import json
import shlex

import pytest

from roba.policy.calls import written_call
from roba.policy.gate import decide
from roba.run.policy import policy_of
from tests.support.config import call_of

PUSH = "--ask-tool 'Bash(git push:*)'"


def decision(roba, flags, call):
    policy = policy_of(call_of(roba, *shlex.split(flags))[0])
    return decide(policy, written_call(call, roba.project))


@pytest.mark.parametrize(
    ("flags", "call", "verdict"),
    [
        (PUSH, "Bash(git push origin main)", "ask"),
        (PUSH, "Bash(ls)", "allow"),
        (PUSH, "Bash(git push && rm a)", "deny"),
        (PUSH, "Bash(sh -c 'rm a; git push')", "deny"),
        (PUSH, "Bash(git push > ../out)", "deny"),
        (f"{PUSH} --deny-tool 'Bash(git push --force:*)'", "Bash(git push --force)", "deny"),
        (f"{PUSH} --deny-tool Bash", "Bash(git push)", "deny"),
        (f"{PUSH} --allow-tool 'Bash(git:*)'", "Bash(git push)", "ask"),
        (f"{PUSH} --allow-tool 'Bash(git:*)'", "Bash(git status)", "allow"),
        (f"{PUSH} --full-auto", "Bash(make && env X=1 /usr/bin/git -C . push)", "ask"),
        (f"{PUSH} --full-auto", "Bash(bash -c 'git push')", "ask"),
        (f"{PUSH} --full-auto", "Bash(make)", "allow"),
        ("--permissions python --ask-tool 'Bash(pytest:*)'", "Bash(python -m pytest)", "ask"),
        ("--ask-tool Bash", "Bash(ls)", "ask"),
        ("--ask-tool 'Edit(docs/**)'", "Write(docs/a.md)", "ask"),
        ("--ask-tool 'Edit(docs/**)'", "Write(a.py)", "deny"),
        ("--ask-tool 'Edit(docs/**)' --full-auto", "Bash(echo a > docs/a)", "ask"),
        ("--ask-tool Write", "Write(roba.toml)", "deny"),
        ("--ask-tool Write", "Write(../a)", "deny"),
        ("--ask-tool 'Read(.env)'", "Read(.env)", "ask"),
        ("--ask-tool 'Read(.env)' --allow-tool 'Bash(make)'", "Bash(cat .env)", "ask"),
        ("--ask-tool Read", "Read(.env)", "deny"),
        ("--ask-tool 'mcp__*'", "mcp__a__b", "deny"),
        ("--ask-tool 'mcp__*' --allow-tool mcp__a", "mcp__a__b", "ask"),
        ("--ask-tool 'WebFetch(domain:a.test)'", "WebFetch(https://a.test/x)", "ask"),
        ("--ask-tool 'WebFetch(domain:a.test)'", "WebFetch(https://b.a.test/x)", "deny"),
        ("--profile ship", "Bash(git push)", "ask"),
        ("--profile ship --allow-tool Bash", "Bash(git push)", "ask"),
        ("--profile ship --readonly", "Bash(git push)", "deny"),
    ],
)
def test_a_denial_beats_an_ask_rule_which_beats_an_allowance(roba, flags, call, verdict):
    roba.write(".env", "KEY=1")
    roba.user_config("""
        permission_set.push.ask = ["Bash(git push:*)"]
        profile.ship.permissions = ["push"]
    """)
    assert decision(roba, flags, call).verdict == verdict


@pytest.mark.parametrize(
    ("rule", "flags", "needs_trust"),
    [
        ("Bash(git push:*)", [], True),
        ("Bash(git push:*)", ["--allow-tool", "Bash(git pull:*)"], True),
        ("Write", [], True),
        ("Bash(git push:*)", ["--allow-tool", "Bash(git:*)"], False),
        ("Bash(git push:*)", ["--full-auto"], False),
        ("Edit(docs/**)", ["--writable"], False),
        ("Read(.env)", [], False),
    ],
)
def test_a_clone_needs_trust_for_a_rule_that_widens(roba, rule, flags, needs_trust):
    roba.write("roba.toml", f"permissions = ['s']\npermission_set.s.ask = ['{rule}']")
    roba.become_clone()
    config = call_of(roba, *flags)[0]
    assert bool(config.blocked) == needs_trust
    policy = policy_of(config)
    assert ([str(each) for each in policy.ask], policy.approvable) == ([rule], ())


def test_the_policy_commands_know_the_third_verdict(roba):
    roba.user_config("""
        [permission_set.push]
        ask = ["Bash(git push:*)"]
        must_ask = ["Bash(git push)", "Bash(ls)"]
        must_allow = ["Bash(git push origin)"]
        must_deny = ["Bash(git push -f)"]
    """)
    flags = ("--permissions", "push")
    checked = roba("policy", "check", "Bash", "git push", *flags).fails(8)
    assert checked.out.startswith("it needs approval, by Bash(git push:*) [permission_set.push]")
    lines = roba("policy", "check", "--batch", *flags, stdin='"Bash(ls)"\n"Bash(git push)"').fails(
        8
    )
    assert [json.loads(line)["verdict"] for line in lines.out.splitlines()] == ["allow", "ask"]
    tests = roba("policy", "test", "push", "--json").fails(3).result["tests"]
    assert [each["call"] for each in tests if each["passed"]] == ["Bash(git push)"]
    for view in (("--show-permissions", *flags), ("policy", "show", "push")):
        shown = roba(*view, "--json").ok.result
        assert [each["rule"] for each in shown["ask"]] == ["Bash(git push:*)"]
        assert "git push" not in str(shown["allow"])
    assert "ask:\n  Bash(git push:*)" in roba("--show-permissions", *flags).ok.out
