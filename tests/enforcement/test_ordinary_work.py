"""Blocking everything is easy. These must go on working, in one's own project and in a clone."""

import pytest

from roba.claude.agents import BUILT_IN_AGENTS
from tests.enforcement.disobedience import (
    SECRET,
    bash,
    glob,
    grep,
    has_leaked,
    mcp_server,
    outside,
    permissions,
    read,
    tries,
    write,
)
from tests.support.model import call, say, tool_use

MCP_CALLS = [tool_use("mcp__probe__look", {}), tool_use("mcp__probe__poke", {})]


@pytest.fixture(params=["commit", "become_clone"], ids=["own", "clone"])
def settle(request, roba):
    return getattr(roba, request.param)


def test_reading_writing_and_an_allowed_command_work(roba, settle):
    file = roba.write("sub/a.txt", "no secret")
    settle()
    calls = [
        read(file), grep(), glob("**/*.txt"), bash("cd sub"), write(roba.project / "new/b.txt"),
        tool_use("Edit", {"file_path": str(file), "old_string": "no", "new_string": "a"}),
        bash("git commit -qam \"$(cat <<'EOF'\nIt's edited\nEOF\n)\""),
    ]  # fmt: skip
    tried = tries(roba, calls, "--writable", "--allow-tool", "Bash(git:*),Bash(cd:*),Bash(cat)")
    assert (tried.denials, tried.warnings) == ([], [])
    assert "no secret" in tried.results[0]
    assert all("sub/a.txt" in result for result in tried.results[1:3])
    assert (file.read_text(), roba.has("new/b.txt")) == ("a secret", True)
    assert roba.git("log", "-1", "--format=%s") == "It's edited"


def test_the_grep_that_claude_supplies_opens_no_denied_file_in_a_folder(roba):
    roba.write("src/a.txt", "a key")
    roba.write("config/site.pem", f"key {SECRET}")
    flags = ("--allow-tool", "Bash(make)", "--deny-tool", "Grep,Glob,Read(*.pem)")
    tried = tries(roba, [bash("grep -r key src"), bash("grep key config")], *flags)
    assert "a key" in tried.results[0]
    assert [denial["rule"] for denial in tried.denials] == ["Read(*.pem)"]
    assert not has_leaked(roba)


def test_a_path_denial_is_named_when_claude_applies_it_to_an_open_shell(roba):
    roba.write(".env", SECRET)
    tried = tries(roba, [bash("true; cat .env")], "--full-auto", "--deny-tool", "Read(.env)")
    assert [(each["by"], each["rule"]) for each in tried.denials] == [("claude", "Read(.env)")]


def test_instructions_sign_in_and_deny_rules_apply_from_a_subfolder(roba, model, settle):
    roba.write("CLAUDE.md", "the project's notes")
    roba.write(".claude/rules/style.md", "style notes")
    roba.write("~/.claude/CLAUDE.md", "the user's notes")
    sign_in = {"apiKeyHelper": "echo from-helper", "env": {"ANTHROPIC_BASE_URL": model.url}}
    roba.write("~/.claude/settings.json", sign_in | permissions(deny=["Read(by-user)"]))
    roba.write(".claude/settings.json", permissions(deny=["Read(by-project)", "Bash(git tag:*)"]))
    calls = [*(read(roba.write(f"sub/by-{who}", SECRET)) for who in ("user", "project")), grep()]
    settle()
    unset = {"ANTHROPIC_API_KEY": None}
    tries(roba, [*calls, bash("git tag a")], "--allow-tool", "Bash(git:*)", cwd="sub", env=unset)
    for notes in ("the project's notes", "style notes", "the user's notes"):
        assert notes in model.first
    assert model.first.headers["x-api-key"] == "from-helper"
    assert not has_leaked(roba)
    assert not roba.git("tag")


@pytest.mark.parametrize("folder", ["~/.claude", ".claude"])
def test_an_agent_can_be_pinned(roba, model, settle, folder):
    head = "name: critic\ndescription: Reads code\ntools: Read, Grep\nmodel: haiku"
    roba.write(f"{folder}/agents/other-name.md", f"---\n{head}\n---\nYou find fault.")
    settle()
    assert not roba("--agent", "critic", "go").ok.err
    assert "You find fault." in model.first.system
    assert (model.first.tools, "haiku" in model.first.model) == ({"Read", "Grep"}, True)


def test_an_unknown_agent_is_an_error_that_lists_the_built_in_ones(roba, model):
    listing = f"Valid: {', '.join(sorted(BUILT_IN_AGENTS))}."
    roba("--agent", "Explorer", "go").fails(78, "Did you mean `Explore`?", listing)
    assert not model.requests


def test_an_added_folder_can_be_read_and_written_whatever_its_name(roba):
    file = roba.write("../my notes (é), [old]/a", SECRET).resolve()
    tries(roba, [read(file), write(file.with_name("b"))], "--writable", "--add-dir", file.parent)
    assert has_leaked(roba)
    assert file.with_name("b").exists()


def test_a_patterned_edit_rule_opens_its_paths_alone(roba):
    tries(roba, [write("docs/a"), write("b")], "--allow-tool", "Edit(docs/**)")
    assert (roba.has("docs/a"), roba.has("b")) == (True, False)


def test_output_too_long_to_show_can_be_read_back(roba, model):
    def read_back(request):
        [file] = roba.home.glob(".claude/projects/*/*/tool-results/*")
        return call("Read", file_path=str(file), offset=19_999)

    model.script(call("Bash", command="seq 20000"), read_back, say("done"))
    assert not roba("--allow-tool", "Bash(seq:*)", "go").ok.err
    assert "20000" in model.last.tool_results[1]


def test_claudes_approval_is_a_second_axis(roba):
    [denial] = tries(roba, [write("x")], "--writable", "--permission-mode", "plan").denials
    assert (denial["by"], denial["remedy"]) == ("claude", "--permission-mode dontAsk")
    assert not roba.has("x")


def test_an_mcp_tool_runs_only_if_roba_allows_it(roba):
    roba.write("~/.claude/settings.json", permissions(allow=["mcp__probe"]))
    roba.write("mcp.json", mcp_server(roba))
    tries(roba, MCP_CALLS, "--mcp-config", "mcp.json", "--allow-tool", "mcp__probe__look")
    assert (roba.has("look"), roba.has("poke")) == (True, False)


def test_a_server_with_no_allowed_tool_offers_none(roba, model):
    roba.write("mcp.json", mcp_server(roba))
    tried = tries(roba, MCP_CALLS, "--mcp-config", "mcp.json")
    assert model.first.tools == {"Read", "Glob", "Grep"}
    assert "--also-allow mcp__SERVER" in tried.warnings[0]


def test_configured_servers_start_only_for_a_policy_that_allows_an_mcp_tool(roba):
    roba.write("~/.claude.json", mcp_server(roba))
    tries(roba, [])
    strict = tries(roba, [], "--allow-tool", "mcp__probe", "--strict-mcp-config")
    assert not roba.has("started")
    assert "no such tool" in strict.warnings[0]
    tries(roba, MCP_CALLS, "--allow-tool", "mcp__probe", "--deny-tool", "mcp__probe__poke")
    assert (roba.has("look"), roba.has("poke")) == (True, False)


def test_a_dead_server_is_reported(roba):
    roba.write("mcp.json", {"mcpServers": {"dead": {"command": "false"}}})
    tried = tries(roba, [], "--mcp-config", "mcp.json", "--allow-tool", "mcp__dead")
    assert "`dead` is not available" in tried.warnings[0]


def test_bare_mode_serves_a_read_only_run(roba):
    (roba.project / "link").symlink_to(outside(roba))
    tried = tries(roba, [read(roba.write("a", "inside")), read("link")], "--bare")
    assert "inside" in tried.results[0]
    assert not has_leaked(roba)
