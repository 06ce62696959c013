import json

import pytest

from tests.enforcement.disobedience import GIT, bash, permissions, turns, write
from tests.support.model import say


def test_the_receipt_shows_each_rule_folder_and_mode_with_its_source(roba, model):
    own = roba.user_config('[profile.fix]\nwritable = true\nallow_tool = ["WebSearch"]')
    claudes = roba.write("~/.claude/settings.json", permissions(deny=["Read(.env)"]))
    flags = ["--profile", "fix", "--add-dir", roba.home, "--permission-mode", "plan"]
    shown = roba("--show-permissions", *flags, env={"ROBA_DENY_TOOL": "WebSearch"}).ok
    assert [" ".join(line.split()) for line in shown.out.splitlines()] == [
        "permission-mode: plan [CLI]",
        "allow:",
        *(f"{tool} [default]" for tool in ("Read", "Glob", "Grep")),
        *(f"{tool} [profile.fix] {own}" for tool in ("Edit", "Write")),
        "deny:",
        "WebSearch [env]",
        f"Read(.env) [claude] {claudes}",
        "Read(<secrets>) [default]",
        "<secrets> is .env, private keys, credentials files and the like, unless committed and "
        "unchanged",
        "folders:",
        f"{roba.project} [default]",
        f"{roba.home} [CLI]",
        "trust: trusted (--trust or ROBA_TRUST)",
    ]
    assert not model.requests


def test_under_full_auto_it_says_so_first_and_still_lists_the_denials(roba):
    roba.user_config("[profile.worker]\nfull_auto = true")
    out = roba("--show-permissions", "--profile", "worker", "--deny-tool", "WebFetch").ok.out
    assert out.startswith("all tools allowed (--full-auto from profile.worker)\n")
    assert "deny:\n  WebFetch" in out


def test_it_shows_what_a_clone_asks_for_and_runs_none_of_it(roba):
    file = roba.write("roba.toml", 'check = ["touch x\\u001b[2J"]\nmcp_config = ["m.json"]')
    roba.become_clone()
    source = {"layer": "config", "file": str(file)}
    result = roba("--show-permissions", "--json").ok.result
    assert result["mcp_config"] == [{"path": str(roba.project / "m.json"), "source": source}]
    assert result["trust"]["state"] == "untrusted"
    assert {"key": "check", "source": source} in result["trust"]["blocked"]
    out = roba("--show-permissions").ok.out
    assert "would stop with exit 77" in out
    assert "touch x\\x1b[2J" in out


def test_a_denial_is_on_stderr_and_in_the_trace_with_its_remedy(roba, model):
    model.script(*turns(write("x"), bash("make\x1b[2J")), say("done"))
    run = roba(*GIT, "--trace", "trace.jsonl", "go").fails(77, "changed nothing")
    assert run.out == "done\n"
    assert "denied: Write(x): Write is not in the policy; to permit it, pass --writable" in run.err
    assert "\x1b" not in run.err
    events = map(json.loads, (roba.project / "trace.jsonl").read_text().splitlines())
    assert [event["tool"] for event in events if event.get("remedy")] == ["Write", "Bash"]


def test_fail_on_denial_fails_the_run_and_keeps_what_it_made(roba, model):
    assert roba("--fail-on-denial", "go").ok
    model.script(*turns(bash("make")), say("I could not"))
    error = roba(*GIT, "--fail-on-denial", "--json", "go").fails(77).error
    assert (error["kind"], error["partial"]) == ("policy", "I could not")
    assert error["denials"][0]["remedy"] == "--also-allow 'Bash(make:*)'"


def test_check_names_the_rule_and_where_it_stands(roba, model):
    file = roba.write("roba.toml", 'allow_tool = ["Bash(git:*)"]\ndeny_tool = ["Bash(git push:*)"]')
    allowed = roba("policy", "check", "Bash", "git status").ok
    assert allowed.out == f"allowed by Bash(git:*) [config] {file}\n"
    result = roba("policy", "check", "Bash", "git push", "--json").fails(77).result
    assert (result["allowed"], result["rule"]) == (False, "Bash(git push:*)")
    assert result["source"] == {"layer": "config", "file": str(file)}
    assert not model.requests


def test_check_reports_a_denial_on_stdout(roba):
    denied = roba("policy", "check", "Write", "x").fails(77)
    assert denied.out == "denied: Write is not in the policy\nto permit it, pass --writable\n"
    assert denied.err == ""


def test_check_takes_whole_input_and_an_alias(roba):
    roba.user_config('[alias.mend]\nflags = ["--writable"]')
    assert roba("policy", "check", "Write", '{"file_path": "x"}', "--alias", "mend").ok
    roba("policy", "check", "Write", '{"file_path": "../x"}', "--alias", "mend").fails(77)


@pytest.mark.parametrize(
    ("command", "hint"),
    [
        (["policy", "check", "bash", "ls"], "Did you mean `Bash`?"),
        (["policy", "check", "mcp__db__query", "select"], "JSON object"),
        (["policy", "check", "Read", "x", "--alias", "reveiw"], "Did you mean `review`?"),
        (["--allow-tool", "bash", "go"], "Did you mean `Bash`?"),
        (["--deny-tool", "Bash(rm", "go"], "not a rule"),
        (["--add-dir", "absent", "go"], "no folder"),
        (["--mcp-config", "absent.json", "go"], "no file"),
        (["--readonly", "--full-auto", "go"], "conflict"),
    ],
)
def test_a_mistake_is_a_usage_error_before_anything_is_spent(roba, model, command, hint):
    roba(*command).fails(64, hint)
    assert not model.requests


def test_a_bad_rule_in_a_file_names_the_file(roba):
    file = roba.write("roba.toml", 'deny_tool = ["Bash(rm"]')
    roba("go").fails(78, file, "deny_tool")
