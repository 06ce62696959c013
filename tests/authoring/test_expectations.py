import json
import subprocess

from roba.config.pool import SETS, load_pool
from tests.cli.commands.test_completions import offered
from tests.support.sandbox import finish

TESTED = """
    [permission_set.docs]
    description = "Edit the manual"
    extends = ["git-read"]
    allow = ["Edit(docs/**)", "Bash(make:*)", "WebFetch(domain:example.com)"]
    must_allow = ["Write(docs/a.md)", "Bash(git status)", "WebFetch(domain:example.com)"]
    must_deny = ["Write(src/a.py)", "Bash(git push)"]

    [profile.base]
    must_deny = ["Write(x)"]

    [profile.worker]
    extends = ["base"]
    writable = true
    must_allow = ["Write(x)"]
"""


def test_the_shipped_sets_pass_their_own_tests(roba):
    names = load_pool(roba.project, roba.env).names(SETS)
    assert {"git-read", "git-commit", "gh-read", "python", "node", "rust", "go"} < set(names)
    result = roba("policy", "test", *names, "--json").result
    assert [test for test in result["tests"] if not test["passed"]] == []
    assert {test["source"]["layer"] for test in result["tests"]} == {f"{SETS}.{n}" for n in names}


def test_tests_need_no_trust_and_do_not_depend_on_the_folder_or_on_variables(roba):
    roba.write("roba.toml", TESTED)
    roba.write("sub/a")
    roba.become_clone()
    outcome = roba("policy", "test", cwd="sub", env={"ROBA_FULL_AUTO": "1"})
    assert outcome.ok.out == "7 passed, 0 failed\n"


def test_a_failing_test_fails_the_verb_and_the_lint(roba):
    roba.write("roba.toml", TESTED.replace('"Bash(make:*)"', '"Bash(git:*)"'))
    tested, linted = roba("policy", "test"), roba("config", "lint")
    assert (tested.code, linted.code) == (3, 1)
    failure = "`Bash(git push)` of `must_deny` in [permission_set.docs]: allowed by Bash(git:*)"
    assert failure in tested.out
    assert failure in linted.out
    assert roba("policy", "test", "worker").ok.out == "1 passed, 0 failed\n"


def test_the_lint_finds_what_is_unsound_in_a_table_that_no_run_uses(roba):
    roba.user_config("""
        permission_set.loop.extends = ["loop"]
        permission_set.rule.allow = ["Bash(git"]
        permission_set.typo.must_deny = ["Bsah(rm x)"]
        permission_set.vacuous.must_deny = ["Bash(git push:*)"]
        profile.lost.permissions = ["gone"]
    """)
    findings = roba("config", "lint", "--json").result["findings"]
    rules = ["missing-set", "extends", "bad-rule", "policy-test", "policy-test"]
    assert [finding["rule"] for finding in findings] == rules
    roba("policy", "test", "typo").fails(78, "Did you mean `Bash`")


def test_list_and_show_give_each_rule_with_its_source(roba):
    file = roba.write("roba.toml", TESTED)
    listed = {each["name"]: each for each in roba("policy", "list", "--json").ok.result}
    assert (listed["docs"]["source"]["file"], listed["secrets"]["allow"]) == (str(file), [])
    shown = roba("policy", "show", "docs").ok.out
    assert "safe flags only, from [permission_set.git-read] via [permission_set.docs]" in shown
    assert ["Bash(make:*)", "can", "run", "any", "code"] in map(str.split, shown.splitlines())
    assert "[permission_set.docs]" in roba("config", "show").ok.out


def test_a_batch_answers_each_line_as_it_comes_and_outlives_a_bad_one(roba):
    process = roba.start("policy", "check", "--batch", "--writable", stdin=subprocess.PIPE)
    process.stdin.write(b'\xef\xbb\xbf{"tool": "Write", "input": "a"}\r\n')
    process.stdin.flush()
    assert json.loads(process.stdout.readline())["allowed"]
    rest = b'\n{"tool_name": "Bash", "tool_input": {"command": "make"}}\n[\n"Read(a)"'
    outcome = finish(process, rest).fails(64, "line 4")
    answers = [
        (each["line"], each["allowed"]) for each in map(json.loads, outcome.out.splitlines())
    ]
    assert answers == [(3, False), (4, False), (5, True)]
    assert roba("policy", "check", "--batch", stdin='"Read(a)"\n"Write(a)"').code == 77
    assert roba("policy", "check", "--batch", stdin='"Read(a)"').ok


def test_a_shell_is_offered_the_sets(roba):
    roba.write("roba.toml", TESTED)
    assert offered(roba, "--permissions git-") == ["git-commit", "git-read", "git-sync"]
    assert offered(roba, "policy show d") == ["dart", "docs", "dotnet"]
