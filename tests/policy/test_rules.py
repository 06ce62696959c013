import pytest

from roba.errors import UsageError
from tests.policy.asking import allows, ask, policy


def test_one_entry_may_hold_several_rules():
    rules = policy(deny=[" Bash(git commit -m a,b), WebFetch  Task Write(*) "]).deny
    assert list(map(str, rules)) == ["Bash(git commit -m a,b)", "WebFetch", "Agent", "Write"]


@pytest.mark.parametrize(
    ("rule", "hint"),
    [
        ("bash", "Did you mean `Bash`?"),
        ("Wirte", "Did you mean `Write`?"),
        ("", "empty"),
        ("Bash(rm", "not a rule"),
        ("Bash(rm))", "not a rule"),
        ("Bash (rm)", "not a rule"),
        ("Bash()", "empty"),
        ("Bash(:*)", "empty"),
        ("Bash(echo 'a)", "not closed"),
        ("Bash(git:* push)", "only at the end"),
        ("Bash(a\0b)", "NUL"),
        pytest.param(f"Bash({'a' * 10_000})", "10,000", id="long"),
        ("WebFetch(https://example.com)", "domain:example.com"),
        ("Read(src:*)", "glob"),
        ("Read(src\\)", "not closed"),
        ("Read(*.{pem,key})", "braces"),
        ("WebSearch(cats)", "takes no pattern"),
        ("mcp__db(query)", "takes no pattern"),
    ],
)
def test_a_rule_that_claude_would_ignore_is_an_error(rule, hint):
    with pytest.raises(UsageError) as raised:
        policy(deny=[rule])
    assert "--deny-tool" in str(raised.value)
    assert hint in str(raised.value)


def test_only_a_denial_may_cover_every_mcp_server():
    with pytest.raises(UsageError, match="name a server"):
        policy(["mcp__*"])
    assert not allows(policy(["mcp__db"], ["mcp__*"]), "mcp__db__query")


@pytest.mark.parametrize(
    ("settings", "offered"),
    [
        ({}, "Read Glob Grep"),
        ({"writable": True}, "Read Glob Grep Edit Write"),
        ({"allow": ["Bash(git:*)", "mcp__db"]}, "Read Glob Grep Bash"),
        ({"allow": ["Edit(src/**)"]}, "Read Glob Grep Edit Write"),
        ({"allow": ["Bash", "Monitor"], "deny": ["Bash", "Grep"]}, "Read Glob"),
    ],
)
def test_a_policy_offers_what_is_allowed_and_not_denied(settings, offered):
    assert policy(**settings).built_in_tools == offered.split()


@pytest.mark.parametrize(
    ("tool", "given", "remedy"),
    [
        ("Write", "a", "--writable"),
        ("Bash", "git status", "--also-allow 'Bash(git status:*)'"),
        ("WebSearch", "cats", "--also-allow WebSearch"),
        ("mcp__db__query", None, "--also-allow mcp__db__query"),
        ("Read", "/nowhere/my notes/a", "--add-dir '/nowhere/my notes'"),
        ("Invented", None, None),
    ],
)
def test_a_denial_names_the_flag_that_would_permit_the_call(tool, given, remedy):
    decision = ask(policy(), tool, given)
    assert (decision.allowed, decision.remedy) == (False, remedy)


def test_full_auto_lifts_all_but_the_denials():
    auto = policy(deny=["WebFetch", "Read(.env)"], full_auto=True)
    assert allows(auto, "Write", "/nowhere/else")
    assert allows(auto, "Invented")
    assert not allows(auto, "WebFetch", "https://example.com")
    decision = ask(auto, "Read", ".env")
    assert (decision.allowed, decision.rule, decision.remedy) == (False, "Read(.env)", None)


@pytest.mark.parametrize("given", [3, ["a"], {"a": 1}, "a\0b"])
@pytest.mark.parametrize("tool", ["Read", "Bash", "WebFetch"])
def test_input_that_cannot_be_checked_is_denied(tool, given):
    assert not allows(policy(["Bash(a*)", "WebFetch(domain:a)"]), tool, given)


@pytest.mark.parametrize(
    ("rule", "tool", "expected"),
    [
        ("mcp__db", "mcp__db__query", True),
        ("mcp__db__*", "mcp__db__query", True),
        ("mcp__db__get_*", "mcp__db__get_row", True),
        ("mcp__db__get_*", "mcp__db__drop", False),
        ("mcp__db__query", "mcp__db__query_and_drop", False),
        ("mcp__db", "mcp__db2__query", False),
    ],
)
def test_an_mcp_rule_names_a_server_or_its_tools(rule, tool, expected):
    assert allows(policy([rule]), tool) == expected


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://example.com/a", True),
        ("https://EXAMPLE.com.:8443/", True),
        ("https://a.example.org/", True),
        ("https://www.example.com/", False),
        ("https://example.com.other.test/", False),
        ("https://example.com@other.test/", False),
        ("https://other.test\\@example.com/", False),
        ("https://other.test/example.com", False),
        ("https://bad.example.org/", False),
        ("https://a.bad.example.org/", False),
        ("example.com", False),
    ],
)
def test_a_domain_rule_judges_the_host(url, expected):
    allow = ["WebFetch(domain:example.com)", "WebFetch(domain:*.example.org)"]
    assert allows(policy(allow, ["WebFetch(domain:bad.example.org)"]), "WebFetch", url) == expected


def test_agents_and_skills_are_matched_by_name():
    named = policy(["Agent(Explore)", "Skill(tools:*)"], ["Skill(tools:deploy)"])
    assert allows(named, "Task", subagent_type="Explore")
    assert not allows(named, "Agent")
    assert allows(named, "Skill", "/tools")
    assert allows(named, "Skill", "tools:lint")
    assert not allows(named, "Skill", "tools:deploy")
    assert not allows(named, "Skill", "toolsmith")


def test_an_isolated_agent_needs_the_right_to_make_a_worktree():
    assert not allows(policy(["Agent"]), "Agent", isolation="worktree")
    assert allows(policy(["Agent", "EnterWorktree"]), "Agent", isolation="worktree")


@pytest.mark.parametrize("rule", ["Web*", "Read(!a)", "mcp__db__query(table:users)"])
def test_some_rules_can_only_deny(rule):
    assert policy(deny=[rule]).deny
    with pytest.raises(UsageError, match="only a denial"):
        policy([rule])


def test_a_denial_may_be_a_glob_of_tools_or_test_a_parameter():
    assert policy(deny=["*"]).built_in_tools == []
    guarded = policy(["mcp__db", "WebSearch"], ["Web*", "mcp__db__query(table:user*)"])
    assert not allows(guarded, "WebSearch", "cats")
    assert not allows(guarded, "mcp__db__query", table="users")
    assert allows(guarded, "mcp__db__query", table="orders")


def test_a_star_in_a_domain_spans_one_label_in_an_allowance_and_any_in_a_denial():
    rule = ["WebFetch(domain:example.*)"]
    assert allows(policy(rule), "WebFetch", "https://example.org")
    assert not allows(policy(rule), "WebFetch", "https://example.evil.test")
    assert not allows(policy(["WebFetch"], rule), "WebFetch", "https://www.example.co.uk")


def test_a_powershell_pattern_matches_one_plain_command():
    shell = policy(["PowerShell(Get-ChildItem *)"], ["PowerShell(Get-ChildItem Env:*)"])
    assert allows(shell, "PowerShell", "get-childitem src")
    assert not allows(shell, "PowerShell", "Get-ChildItem; Remove-Item a")
    assert not allows(shell, "PowerShell", "Get-ChildItem env:")


def test_full_auto_in_a_sandbox_keeps_the_other_tools_inside():
    worker = policy(["mcp__db"], full_auto=True, sandbox=True, allow_host=["a.test"])
    passing = [
        ("Bash", "any thing"), ("Write", "a"), ("WebFetch", "https://a.test/b"),
        ("Agent", "Plan"), ("mcp__db__query", None),
    ]  # fmt: skip
    refused = [
        ("Read", "../a"), ("Write", "../a"), ("Write", "roba.toml"), ("Write", ".git/config"),
        ("WebFetch", "https://b.test"), ("WebFetch", "https://a.test:8443"), ("WebSearch", "a"),
        ("Monitor", "ls"), ("EnterWorktree", None), ("mcp__other__get", None), ("Invented", None),
    ]  # fmt: skip
    assert [call for call in (*passing, *refused) if allows(worker, *call)] == passing
    assert ask(worker, "WebFetch", "https://b.test").remedy == "--allow-host b.test"
    assert worker.needs_gate


def test_a_sandbox_alone_leaves_the_allow_list_as_it_is():
    confined = policy(["Bash(make)", "WebFetch(domain:a.test)"], sandbox=True)
    assert allows(confined, "WebFetch", "https://a.test")
    assert not allows(confined, "Bash", "touch a")
