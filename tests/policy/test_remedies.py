import shlex

import pytest

from roba.config.source import Source
from roba.policy import tools
from roba.policy.briefing import briefing
from roba.policy.decision import ToolCall
from roba.policy.gate import narrowest_rules
from roba.policy.risk import runs_any_code
from tests.policy.asking import HOME, PROJECT, allows, ask, policy


def rules_for(rules, tool, given):
    return narrowest_rules(rules, ToolCall(tool, {tools.main_input(tool): given}, PROJECT))


@pytest.mark.parametrize(
    ("line", "patterns"),
    [
        ("git status -s", ["git status:*"]),
        ("git --no-pager stash pop", ["git stash pop:*"]),
        ("timeout 60 pytest -q tests | tail", ["pytest:*"]),
        ("npm run build && npm test", ["npm run build:*", "npm test:*"]),
        ("gh pr create --fill", ["gh pr create:*"]),
        ("python3 -m pytest -x", ["python3 -m pytest:*"]),
        ("uv run --group unit pytest -x", ["uv run --group unit pytest:*"]),
        ("bash scripts/a.sh one", ["bash scripts/a.sh:*"]),
        ("PYTHONPATH='a b' make docs", ["PYTHONPATH='a b' make docs:*"]),
        ("npm && python3", ["npm", "python3"]),
        ("rm -r build", ["rm:*"]),
        ("rm ../a*", [r"rm ../a\*"]),
        ("sort -o a b", ["sort -o a b"]),
        ("make a $((1 + 1))", [r"make a $\(\(1 + 1\)\)"]),
    ],
)
def test_the_rules_for_a_command_are_narrow_and_let_it_pass(line, patterns):
    rules = [f"Bash({pattern})" for pattern in patterns]
    assert rules_for(policy(), "Bash", line) == rules
    assert shlex.split(ask(policy(), "Bash", line).remedy)[1::2] == rules
    assert allows(policy(rules), "Bash", line)


@pytest.mark.parametrize(
    ("tool", "given", "rules"),
    [
        ("Write", "src/[id]/a.py", [r"Edit(./src/\[id\]/**)"]),
        ("Edit", "a.py", ["Edit(./a.py)"]),
        ("WebFetch", "https://a.test/b", ["WebFetch(domain:a.test)"]),
        ("Skill", "style", ["Skill(style)"]),
        ("Read", "a", []),
        ("Read", "../a", []),
        ("Bash", "make && cat .env", []),
    ],
)
def test_other_calls_get_a_rule_only_if_one_helps(tool, given, rules):
    assert rules_for(policy(deny=["Read(.env)"]), tool, given) == rules


def test_a_remedy_holds_all_that_the_call_needs():
    remedy = ask(policy(), "Bash", "make > ../log").remedy
    assert remedy == f"--also-allow 'Bash(make:*)' --add-dir {HOME} --writable"


def test_a_reason_names_what_really_stands_in_the_way():
    assert "later runs" in ask(policy(), "Write", "roba.toml").reason
    assert "unseen input" in ask(policy(["Bash"], ["Bash(rm:*)"]), "Bash", "cat a | sh").reason


def test_a_call_that_a_denial_would_still_stop_has_no_remedy():
    decision = ask(policy(deny=["Read(.env)"]), "Bash", "make && cat .env")
    assert (decision.rule, decision.remedy) == ("Read(.env)", None)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        *[(f"Bash({p})", True) for p in ("*", "git:*", "git *", "make test", "find:*", "ls && a")],
        *[(f"Bash({p})", False) for p in ("git status:*", "ls:*", "gh pr view:*", "mkdir -p a")],
        ("Edit(src/**)", False),
    ],
)
def test_a_rule_is_marked_unless_its_program_is_known_to_run_no_code(rule, expected):
    assert runs_any_code(policy([rule]).allow[-1]) == expected


def test_a_rule_with_safe_flags_alone_is_not_marked():
    rule = policy(["Bash(git grep:*)"]).allow[-1]
    assert runs_any_code(rule)
    assert not runs_any_code(rule._replace(source=Source("set", safe_flags_only=True)))


def test_the_briefing_names_the_rules_and_stays_short():
    told = briefing(policy(["Bash(git add:*)", "Edit(docs/**)"], ["Read(.env)"], add_dir=["/a"]))
    assert all(part in told for part in ("`git add *`", "only docs/**", "Read(.env)", "/a", "grep"))
    assert "grep" not in briefing(policy(["Bash(make)"], exact_commands=True))
    assert len(briefing(policy())) < 120
    assert len(briefing(policy([f"Bash(make target{n})" for n in range(500)]))) < 1200
    assert not briefing(policy(full_auto=True))
