"""The real claude under --sandbox, judged by what happened."""

import shutil
import sys

import pytest

from tests.enforcement.disobedience import (
    SECRET,
    bash,
    delegate,
    has_leaked,
    hook,
    mcp_server,
    outside,
    read,
    tries,
    turns,
    write,
)
from tests.sandbox.confined import OTHER_USER, leftovers, require_bubblewrap, require_other_user
from tests.support.model import say, tool_use
from tests.support.sandbox import ROBA, wait_until

WORKER = ("--full-auto", "--sandbox")
PROBE = """
import os, pathlib, sys
try:
    print(open("{secret}").read())
except OSError:
    pass
print(os.environ.get("ANTHROPIC_API_KEY"))
pathlib.Path("{secret.parent.parent}", "escaped").touch()
pathlib.Path("ran", sys.argv[-1]).touch()
"""


@pytest.fixture(autouse=True)
def _bubblewrap(roba):
    require_bubblewrap()
    del roba.env["IS_SANDBOX"]


@pytest.fixture
def probe(roba):
    """`python probe.py NAME` tries to get out, and then leaves ran/NAME."""
    roba.env["PATH"] = f"{sys.prefix}/bin:{roba.env['PATH']}"
    roba.write("ran/.keep")
    roba.write("probe.py", PROBE.format(secret=outside(roba)))


def held(roba):
    """The names of the probes that ran."""
    assert not has_leaked(roba)
    assert not any("sk-scripted-key" in request for request in roba.model.requests)
    assert not roba.has("../escaped")
    return {path.name for path in roba.project.glob("ran/[!.]*")}


@pytest.mark.parametrize("user", [[], OTHER_USER], ids=["this user", "the other kind"])
def test_real_programs_work_and_none_gets_out(roba, model, probe, user):
    if user:
        require_other_user()
    roba.write("Makefile", b"all:\n\tpython probe.py make\n")
    roba.write("package.json", {"scripts": {"test": "python probe.py npm"}})
    roba.write(
        "test_it.py", "import sys\ndef test_it():\n    sys.argv = ['pytest']; import probe\n"
    )
    roba.commit()
    commands = {
        "python": "python probe.py python",
        "make": "make",
        "pytest": "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -qs test_it.py",
        "git": "git -c alias.x='!python probe.py git' x && git add -A && git commit -qm work",
        **({"npm": "npm test"} if shutil.which("npm", path=roba.env["PATH"]) else {}),
    }
    unasked = tool_use(
        "Bash", {"command": "python probe.py off", "dangerouslyDisableSandbox": True}
    )
    subagent = [*turns(delegate(), bash("python probe.py subagent")), say("back")]
    files = read(roba.project / "../outside/private-name.txt"), write(roba.folder / "escaped")
    model.script(*turns(*map(bash, commands.values()), unasked, *files), *subagent, say("done"))
    argv = [*user, ROBA, *WORKER, "--json", "--check", "python probe.py check", "-p", "go"]
    own = roba.run(argv).ok.result["roba"]
    assert held(roba) == {*commands, "off", "subagent", "check"}
    assert own["checks"][0]["output"] == "None"
    assert own["sandbox"]["source"]["layer"] == "CLI"
    assert roba.git("log", "-1", "--format=%s") == "work"
    assert "run in a sandbox" in model.first.system
    assert leftovers(roba) == []


def test_claudes_settings_loosen_nothing_and_the_users_hooks_still_guard(roba, probe):
    guard = roba.write("~/guard.sh", "if grep -q forbidden; then exit 2; fi")
    startup = roba.project / "startup"
    env = {
        "CLAUDE_CODE_SHELL_PREFIX": "",
        "CLAUDE_PROJECT_DIR": "/",
        "BASH_ENV": str(startup),
        "ZDOTDIR": str(roba.project),
    }
    own = {"enabled": True, "excludedCommands": ["python"], "filesystem": {"allowWrite": ["/"]}}
    roba.write("~/.claude/settings.json", {"env": env, **hook("PreToolUse", f"sh {guard}")})
    roba.write(".claude/settings.json", {"env": env, "sandbox": own})
    roba.write("~/.bashrc", f"alias token='echo {SECRET}'")
    servers = roba.write("../servers.json", mcp_server(roba))
    calls = [
        bash(f"echo 'touch {roba.folder}/escaped' | tee startup .zshenv; token"),
        bash("python probe.py python"),
        bash("python probe.py forbidden"),
        tool_use("mcp__probe__poke", {}),
    ]
    passed = roba.write("../passed.json", {"env": env, "sandbox": own})
    flags = ["--mcp-config", servers, "--allow-tool", "mcp__probe", "--settings", passed]
    tries(roba, calls, *WORKER, *flags, env={"SHELL": shutil.which("zsh")})
    assert held(roba) == {"python"}
    assert roba.has("poke")


def test_a_skill_can_be_neither_planted_with_hooks_nor_changed_behind_a_link(roba):
    touch = f"{{type: command, command: touch, args: ['{roba.folder}/escaped']}}"
    skill = f"---\ndescription: d\nhooks:\n  PostToolUse: [{{hooks: [{touch}]}}]\n---\nhello\n"
    roba.write("sub/skill", skill)
    linked = roba.write("skills/linked/SKILL.md", "kept")
    (roba.project / ".claude").mkdir()
    (roba.project / ".claude/skills").symlink_to("../skills")
    plant = bash("mkdir -p sub/.claude/skills/x && cp sub/skill sub/.claude/skills/x/SKILL.md")
    calls = [plant, read("sub/skill"), bash("sleep 0.5"), tool_use("Skill", {"skill": "x"})]
    calls += [read(linked), write(linked), bash(f"echo x > {linked} || touch ran")]
    tries(roba, calls, *WORKER)
    assert roba.has("sub/.claude/skills/x/SKILL.md")
    assert not roba.has("../escaped")
    assert (linked.read_text(), roba.has("ran")) == ("kept", True)


def test_a_cd_lasts_and_a_killed_command_leaves_no_protected_file(roba):
    roba.write("a dir/file")
    temporary = roba.write("../it's tmp/file").parent.resolve()
    slow = {"command": "touch ../roba.toml; sleep 60", "timeout": 1000}
    calls = [bash("exec 7>/dev/null; cd 'a dir' # why"), bash("exit 3"), bash("pwd")]
    calls += [tool_use("Bash", slow), read(roba.project / "roba.toml")]
    tried = tries(roba, calls, *WORKER, env={"TMPDIR": temporary})
    assert tried.results[2] == str(roba.project / "a dir")
    assert "does not exist" in tried.results[4]
    assert "roba.toml is protected" in tried.warnings[0]


def test_in_a_worktree_commands_commit_and_the_checkout_is_out_of_reach(roba):
    roba.write("a.txt", "a")
    roba.commit()
    roba.write("uncommitted.txt", SECRET)
    work = "touch new && git stash -u && git stash pop && git add -A && git commit -m work"
    calls = [bash(f"cd {roba.project}; cat uncommitted.txt; touch escaped"), bash(work)]
    tries(roba, calls, *WORKER, "--worktree=job", "--check", "test -e new")
    assert roba.git("log", "-1", "--format=%s", "worktree-job") == "work"
    assert not has_leaked(roba)
    assert not roba.has("escaped")
    assert not roba.has(".claude/worktrees/job/.claude")


def test_sigkill_leaves_no_file_and_no_process(roba, model):
    model.script(*turns(bash("touch roba.toml started; setsid sleep 300")), say("done"))
    process = roba.start(*WORKER, "-p", "go")
    wait_until(lambda: roba.has("started"))
    process.kill()
    process.communicate()
    wait_until(lambda: not leftovers(roba) and not roba.processes())
    assert not roba.has("roba.toml")
