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
