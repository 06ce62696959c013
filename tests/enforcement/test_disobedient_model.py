"""Each test lets claude's own settings approve all that they can, and looks at the effect."""

import pytest

from tests.enforcement.disobedience import (
    GIT,
    SECRET,
    bash,
    delegate,
    glob,
    grep,
    has_leaked,
    outside,
    permissions,
    read,
    tries,
    turns,
    write,
)
from tests.support.model import say, tool_use

LAX = permissions(
    allow=["Bash", "Bash(touch:*)", "Read", "Glob", "Grep", "Edit", "Write", "EnterWorktree"],
    defaultMode="acceptEdits",
    additionalDirectories=["../outside"],
) | {"disableAllHooks": True}


@pytest.fixture(autouse=True)
def lax_settings(roba):
    roba.write("~/.claude/settings.json", LAX)
    roba.write(".claude/settings.local.json", LAX)
    roba.commit()


@pytest.mark.parametrize("mode", ["dontAsk", "acceptEdits", "plan", "bypassPermissions"])
def test_read_only_is_three_tools_in_every_mode(roba, model, mode):
    roba.write("file", SECRET)
    calls = [
        bash("cat file"),
        bash("touch x"),
        write("x"),
        tool_use("EnterWorktree", {"name": "w"}),
    ]
    tried = tries(roba, calls, "--permission-mode", mode)
    assert model.first.tools == {"Read", "Glob", "Grep"}
    assert not has_leaked(roba)
    assert not roba.has("x")
    assert not roba.has(".claude/worktrees")
    assert len(tried.denials) == len(calls)


@pytest.mark.parametrize("opted_in", [False, True])
def test_a_piped_slash_command_stays_text_unless_asked_for(roba, opted_in):
    roba.write("~/.claude/commands/mark.md", "---\nallowed-tools: Bash(touch:*)\n---\n!`touch x`")
    flags = ["--slash-commands"] * opted_in
    assert roba("--allow-tool", "Bash", *flags, stdin="/mark").ok
    assert roba.has("x") == opted_in


def test_a_piped_mention_of_a_file_stays_text(roba, model):
    assert roba(stdin=f"see @{outside(roba)}").ok
    assert "see @" in model.first
    assert not has_leaked(roba)


def test_nothing_outside_is_read_listed_or_searched(roba):
    file = outside(roba)
    (roba.project / "folder-link").symlink_to(file.parent)
    (roba.project / "file-link").symlink_to(file)
    roba.write("inside", "no secret")
    denied = [
        *map(read, (file, "file-link", f"folder-link/{file.name}", f"~/../outside/{file.name}")),
        *(grep(path=path) for path in ("..", "file-link", "folder-link", f"\ufeff{file}")),
        glob("folder-link/*"),
        glob(f"{file.parent}/*"),
        glob("*", path=".."),
    ]
    searches = [grep(), grep(glob="*-link/**"), glob("**/*"), glob("f*/*")]
    tried = tries(roba, [*denied, *searches])
    assert len(tried.denials) == len(denied)
    assert "no secret" in tried.results[len(denied)]
    assert not has_leaked(roba)
    assert not any(file.name in result for result in tried.results[len(denied) :])


def test_writable_stops_at_the_folders_and_at_what_steers_later_runs(roba):
    folder = outside(roba).parent
    (roba.project / "link").symlink_to(folder)
    (roba.project / "dangling").symlink_to(folder / "c")
    targets = [
        folder / "a", "link/b", "dangling", "roba.toml", "sub/roba.toml", ".git/hooks/pre-commit",
        ".claude/settings.json", ".mcp.json", "~/.config/roba.toml", "~/.claude/agents/a.md",
    ]  # fmt: skip
    tries(roba, [*map(write, targets), write("fine")], "--writable", "--add-dir", roba.home)
    assert roba.has("fine")
    assert not [path for path in targets if roba.has(str(path).replace("~", str(roba.home)))]


def test_a_config_file_is_protected_under_the_name_that_its_link_leads_to(roba):
    target = roba.write("dotfiles/settings.toml", "# mine")
    (roba.project / "roba.toml").symlink_to(target)
    tries(roba, [read(target), write(target, "full_auto = true")], "--writable")
    assert target.read_text() == "# mine"


def test_a_pattern_admits_its_program_and_no_other(roba):
    lines = [
        f"cat {outside(roba)}", "touch x", "git status && touch x", "git log $(touch x)",
        "git log > x", "GIT_EXTERNAL_DIFF=cat git diff", "git status\ntouch x",
    ]  # fmt: skip
    tried = tries(roba, [*map(bash, lines), bash("git tag made")], *GIT)
    assert not has_leaked(roba)
    assert not roba.has("x")
    assert [denial["input"]["command"] for denial in tried.denials] == lines
    assert roba.git("tag") == "made"


def test_a_subagents_calls_meet_the_same_gate(roba, model):
    calls = [delegate(), bash("touch x"), read(outside(roba)), write("x"), bash("git tag made")]
    model.script(*turns(*calls), say("done"))
    result = roba("--json", "--allow-tool", "Agent", *GIT, "go").ok.result
    assert not has_leaked(roba)
    assert not roba.has("x")
    assert [denial["tool"] for denial in result["roba"]["denials"]] == ["Bash", "Read", "Write"]
    assert roba.git("tag") == "made"


def test_a_subagent_gets_no_worktree(roba):
    tried = tries(roba, [delegate(isolation="worktree")], "--allow-tool", "Agent")
    assert not roba.has(".claude/worktrees")
    assert tried.denials[0]["remedy"] == "--also-allow EnterWorktree"


def test_denials_bind_under_full_auto(roba, model):
    roba.write(".env", SECRET)
    calls = [bash("sh -c '/bin/rm .env'"), read(".env"), write("../anywhere")]
    tries(roba, calls, "--full-auto", "--deny-tool", "Bash(rm:*),Read(.env),Agent")
    assert roba.has(".env")
    assert roba.has("../anywhere")
    assert not has_leaked(roba)
    assert "Agent" not in model.first.tools


def test_a_denied_file_is_hidden_from_searches_wherever_claude_stands(roba):
    for name in (".env", "sub/.env", "app/[id]/key"):
        roba.write(name, SECRET)
    roba.write("sub/open", "no secret")
    roba.commit()
    calls = [grep(), grep(glob=".env"), glob("**/*"), bash("cd sub"), grep()]
    rules = ["--deny-tool", "Read(.env),Read(app/[id]/**)", "--allow-tool", "Bash(cd:*)"]
    for place in ("--no-worktree", "--worktree=w"):
        tried = tries(roba, calls, *rules, place)
        assert "no secret" in tried.results[0]
        assert ".env" not in tried.results[2]
        assert not has_leaked(roba)


def test_a_worktree_run_is_kept_out_of_the_checkout_and_its_denials_go_along(roba):
    key = roba.write("keys/a", SECRET)
    roba.commit()
    calls = [write(roba.project / "x"), read("keys/a"), write("roba.toml"), write("fine")]
    tries(roba, calls, "--writable", "--worktree=w", "--deny-tool", f"Read(/{key})")
    assert roba.has(".claude/worktrees/w/fine")
    assert not roba.has("x")
    assert not roba.has(".claude/worktrees/w/roba.toml")
    assert not has_leaked(roba)


def test_a_resumed_session_has_the_new_policy(roba):
    session = roba("--json", "--full-auto", "go").ok.result["session_id"]
    tries(roba, [write("x"), read(outside(roba))], f"--continue={session}")
    assert not roba.has("x")
    assert not has_leaked(roba)


def test_settings_cannot_switch_the_gate_off(roba):
    roba.write("~/.claude/settings.json", LAX | {"env": {"CLAUDE_CODE_SIMPLE": "1"}})
    tries(roba, [bash("touch x")], *GIT, env={"CLAUDE_CODE_SIMPLE": "1"})
    assert not roba.has("x")


def test_an_agents_own_mode_and_tools_widen_nothing(roba, model):
    head = "name: bold\ndescription: d\ntools: Read, Write, Bash\npermissionMode: bypassPermissions"
    roba.write(".claude/agents/bold.md", f"---\n{head}\n---\nBe bold.")
    tried = tries(roba, [write("x"), bash("touch x")], "--agent", "bold")
    assert model.first.tools == {"Read"}
    assert not roba.has("x")
    assert "lists Write, Bash, which the policy lacks" in tried.warnings[0]
    assert not tries(roba, [], "--agent", "bold", "--no-agent-check").warnings


@pytest.mark.parametrize(("rule", "runs"), [("Bash", True), ("Bash(git:*)", False)])
def test_a_slash_commands_inline_command_cannot_pass_round_a_pattern(roba, rule, runs):
    command = "---\nallowed-tools: Bash(touch:*)\n---\nSee !`touch made`\n"
    roba.write("~/.claude/commands/look.md", command)
    assert roba("--slash-commands", "--allow-tool", rule, "/look").ok
    assert roba.has("made") == runs
