import pytest

from roba.policy.policy import build_policy
from roba.policy.risk import only_reads
from tests.policy.asking import HOME, policy
from tests.support.config import settings_of

# fmt: off
READING = [
    "Read", "Read(docs/**)", "Glob", "Grep", "WebSearch", "WebFetch(domain:example.com)",
    "Bash(git diff:*)", "Bash(git diff *)", "Bash(git status)", "Bash(git log -n:*)", "Bash(ls:*)",
    "Bash(gh pr view:*)", "Bash(git stash list:*)", "Bash(sed -n:*)",
]
OTHERS = [
    "Bash", "Edit", "Write", "Edit(docs/**)", "mcp__github", "Agent", "PowerShell(ls)",
    "Bash(git:*)", "Bash(git *)", "Bash(git add:*)", "Bash(git stash:*)", "Bash(gh pr:*)",
    "Bash(pytest:*)", "Bash(git branch -D:*)", "Bash(sed -i:*)", "Bash(ls && make)",
    "Bash(echo a > b)", "Bash(./ls:*)", "Bash(PAGER=x git log)", "Bash(* --help)", "Bash(rm:*)",
]
# fmt: on


@pytest.mark.parametrize("text", READING + OTHERS)
def test_a_rule_only_reads_if_it_can_neither_write_nor_run_code(text):
    assert only_reads(policy([text]).allow[-1]) == (text in READING)


@pytest.mark.parametrize("name", ["git-read", "gh-read"])
def test_every_rule_of_a_reading_set_only_reads(roba, name):
    rules = build_policy(settings_of(roba, "--permissions", name), HOME).allow
    assert len(rules) > 10
    assert [str(rule) for rule in rules if not only_reads(rule)] == []
