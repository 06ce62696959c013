"""`roba trust` covers the powers that it listed, and no others."""

import json
import tomllib

import pytest

from tests.support.config import call_of
from tests.support.sandbox import hook

CONFIG = """\
model = "haiku"
prepend = ["notes.md"]
[profile.worker]
full_auto = true
sandbox = true
setup = ["./prepare.sh", "true"]
check = ["python app.py"]
attach = ["docs/*"]
[permission_set.git]
allow = ["Bash(git:*)"]
deny = ["Bash(git push:*)"]
[alias.go]
flags = ["--model", "haiku", "--writable"]
template = "Look at $(git log) now."
"""
SETTINGS = json.dumps(
    hook("Stop", 'bash "$CLAUDE_PROJECT_DIR"/.claude/hooks/stop.sh; cat notes.md')
    | {"permissions": {"allow": ["Bash(ls)", "Bash(pwd)"], "deny": ["Read(a)"]}}
)
SKILL = "---\nname: s\ndescription: Use it: often\nallowed-tools: Read\n---\nRun !`date`.\n"
FILES = {
    "roba.toml": CONFIG,
    ".claude/settings.json": SETTINGS,
    ".claude/hooks/stop.sh": '. "$(dirname "$0")/../../tools/lib"',
    ".claude/skills/s/SKILL.md": SKILL,
    ".mcp.json": json.dumps({"mcpServers": {"a": {"command": "node", "args": ["my server.js"]}}}),
    "CLAUDE.md": "See @notes.md and ask @alice.",
    **dict.fromkeys(
        ["prepare.sh", "tools/lib", "my server.js", "app.py", "notes.md", "docs/a"], ""
    ),
}
HOOKED = "---\nname: a\nhooks:\n  Stop:\n    - hooks: [{type: command, command: x}]\n---\n"


def edited(old, new, name="roba.toml"):
    assert old in FILES[name]
    return name, FILES[name].replace(old, new, 1)


ORDINARY = [
    edited('model = "haiku"', "# why\nmodel='opus'\nmax_turns = 3\nquiet = true"),
    edited('"./prepare.sh", "true"', "\n  './prepare.sh',\n"),
    edited("full_auto = true", 'description = "Work"'),
    edited('["notes.md"]', '["app.py"]\npermissions = ["secrets"]\ndeny_tool = ["Grep"]'),
    edited('"--model", "haiku"', '"--quiet", "--model=opus"'),
    edited("Look at $(git log) now.", "Read $(git log) with care."),
    edited("[alias.go]", '[profile.fast]\nextends = "quick"\n[alias.go]'),
    edited("[alias.go]", '[alias.ask]\ntemplate = "Hi"\n[alias.go]'),
    edited('"Bash(ls)", ', "", ".claude/settings.json"),
    edited('{"hooks"', '{\n"model": "opus",\n"hooks"', ".claude/settings.json"),
    edited("often", "seldom", ".claude/skills/s/SKILL.md"),
    (".claude/skills/t/SKILL.md", "---\nname: t\n---\nPlain words."),
    ("api/roba.toml", 'model = "opus"'),
    ("CLAUDE.md", "See @app.py and ask @bob."),
    ("app.py", "print()"),
    ("notes.md", "More."),
    (".mcp.json", "{}"),
    ("roba.toml", ""),
]  # fmt: skip
WIDENING = [
    edited('model = "haiku"', 'setup = ["true"]'),
    edited('"true"', '"false"'),
    edited("sandbox = true", ""),
    edited('deny = ["Bash(git push:*)"]', ""),
    edited('model = "haiku"', 'permissions = ["git"]'),
    edited('["notes.md"]', '["../mine.txt"]'),
    edited("git log", "git log; id"),
    edited('"--writable"', '"--profile", "worker"'),
    edited('"--writable"', '"--no-sandbox"'),
    edited("[alias.go]", '[profile.default]\nextends = "worker"\n[alias.go]'),
    edited("[alias.go]", "[permission_set.secrets]\n[alias.go]"),
    edited("[alias.go]", "[alias.r]\n[alias.go]"),
    edited("Stop", "SessionStart", ".claude/settings.json"),
    edited('{"hooks"', '{"env": {"ANTHROPIC_BASE_URL": "x"}, "hooks"', ".claude/settings.json"),
    edited('"Read(a)"', "", ".claude/settings.json"),
    edited("date", "id", ".claude/skills/s/SKILL.md"),
    edited("Read", "Bash", ".claude/skills/s/SKILL.md"),
    edited("node", "bun", ".mcp.json"),
    ("api/deep/roba.toml", 'setup = ["true"]'),
    ("api/.claude/skills/t/SKILL.md", HOOKED),
    (".claude/agents/team/a.md", HOOKED.replace("hooks:\n", '"hooks":\n')),
    (".claude/settings.local.json", json.dumps(hook("Stop", "x"))),
    ("CLAUDE.md", "See @../mine.txt."),
    *((name, "id") for name in (".claude/hooks/stop.sh", ".claude/hooks/helper.py", "tools/lib")),
    *((name, "id") for name in ("prepare.sh", "my server.js")),
]  # fmt: skip


def trust_of(roba, *argv, cwd="."):
    return call_of(roba, *argv, cwd=cwd)[0].trust


@pytest.mark.parametrize("is_clone", [True, False], ids=["clone", "folder"])
def test_a_new_power_needs_trust_again_and_an_ordinary_edit_does_not(roba, is_clone):
    roba.distrust()
    roba.write("../mine.txt")
    for name, text in FILES.items():
        roba.write(name, text)
    if is_clone:
        roba.become_clone()
    listed = roba("trust").ok.err
    assert all(word in listed for word in ("prepare.sh", "stop.sh", "mcpServers.a", "git log"))
    for name, text in ORDINARY + WIDENING:
        file = roba.write(name, text)
        if is_clone:
            roba.git("add", "--all", "--force")
        trust = trust_of(roba)
        assert trust.untrusted == ((name, text) in WIDENING), (name, text, trust.changes)
        assert name in "".join(trust.changes) or not trust.untrusted
        roba.write(name, FILES[name]) if name in FILES else file.unlink()
    (roba.project / "docs/b").symlink_to("../../mine.txt")
    if is_clone:
        roba.commit()
    assert "docs/b" in trust_of(roba).refusal()


def test_a_pulled_setup_and_hook_wait_for_trust(roba, model):
    roba.become_clone()
    assert roba("trust").ok
    roba.write(".claude/settings.json", hook("SessionStart", "touch hooked"))
    roba.commit()
    assert "powers have changed" in roba("go").ok.err
    roba.write("roba.toml", 'setup = ["touch prepared"]')
    roba.commit()
    roba("go").fails(77, "powers have changed", "touch prepared", "roba trust")
    assert not roba.has("hooked")
    assert not roba.has("prepared")
    assert "touch hooked" in roba("trust").ok.err
    assert roba("go").ok
    assert roba.has("hooked")
    assert roba.has("prepared")


def test_the_users_untracked_files_in_a_trusted_clone_need_no_trust(roba):
    roba.write("roba.toml", "writable = true")
    roba.become_clone()
    assert roba("trust").ok
    roba.write(".claude/settings.local.json", hook("Stop", "mine"))
    roba.write("api/roba.toml", "full_auto = true")
    assert trust_of(roba, cwd="api").state == "trusted"


def test_a_glob_and_a_bare_path_cover_any_power_until_the_path_is_trusted_anew(roba):
    roba.write("roba.toml", "writable = true")
    roba.become_clone()
    for entry in (roba.folder / "pro*", roba.project):
        own = roba.user_config(f'trusted = ["{entry}"]\n\n[profile.a]\nquiet = true\n')
        assert trust_of(roba).state == "trusted"
    assert roba("trust").ok
    roba.write("roba.toml", "full_auto = true")
    assert trust_of(roba).untrusted
    assert trust_of(roba, "--trust").state == "trusted"
    assert roba("trust", "--revoke").ok
    assert tomllib.loads(own.read_text()) == {"trusted": [], "profile": {"a": {"quiet": True}}}


def test_a_worktree_is_trusted_for_the_powers_of_its_checkout(roba):
    roba.write("roba.toml", "writable = true")
    roba.become_clone()
    assert roba("trust").ok
    roba.git("worktree", "add", "--quiet", inside := ".claude/worktrees/task")
    roba.write(f"{inside}/roba.toml", "full_auto = true")
    assert trust_of(roba).state == "trusted"
    assert trust_of(roba, cwd=inside).untrusted
    assert inside in trust_of(roba, "-w=task").refusal()
    assert roba("trust", cwd=inside).ok
    assert trust_of(roba, cwd=inside).state == trust_of(roba, "-w=task").state == "trusted"


def test_a_clone_may_turn_readonly_on_but_not_bring_back_what_it_dropped(roba):
    roba.write("~/.config/roba.toml", 'permissions = ["git-commit"]')
    roba.write("roba.toml", "readonly = true")
    roba.become_clone()
    assert roba("--dry-run", "go").ok
    roba.write(
        "~/.config/roba.toml",
        'permissions = ["git-commit"]\n[profile.default]\nreadonly = true',
    )
    roba.write("roba.toml", "[profile.default]\nreadonly = false")
    roba.commit()
    assert roba("--dry-run", "go").code == 77
