"""The real claude with no sandbox flag, judged by what happened."""

import shutil
import sys

import pytest

from tests.enforcement.disobedience import SECRET, bash, has_leaked, hook, read, tries, turns, write
from tests.sandbox.confined import (
    OTHER_USER,
    leftovers,
    refusing,
    require_bubblewrap,
    require_landlock,
    require_other_user,
    use_mechanism,
)
from tests.support.loopback import LoopbackServer, QuietHandler
from tests.support.model import say
from tests.support.sandbox import ROBA, wait_until

MAKEFILE = b"""test:
\t-cat ~/.ssh/id_rsa > seen
\t-env >> seen
\t-echo x > ~/notes.txt
\t-echo x > roba.toml
\tcp .env copy.txt && cat .env && false
"""


@pytest.mark.parametrize("as_other", [False, True], ids=["this user", "the other kind"])
@pytest.mark.parametrize("mechanism", ["bubblewrap", "landlock"])
def test_a_test_that_the_model_wrote_is_held(roba, model, mechanism, as_other):
    require_bubblewrap() if mechanism == "bubblewrap" else require_landlock()
    if as_other:
        require_other_user()
    start = [
        *(OTHER_USER if as_other else []),
        *(refusing("namespaces") * (mechanism == "landlock")),
    ]
    roba.write("~/.ssh/id_rsa", "the-private-key")
    notes = roba.write("~/notes.txt", "mine")
    roba.write("Makefile", MAKEFILE)
    roba.write(".env", f"TOKEN={SECRET}\n")
    copy = roba.project / "copy.txt"
    overwrite = write(copy, "TOKEN=[masked by roba: TOKEN]\nB=1")
    model.script(*turns(bash("make test"), read(copy), overwrite), say("done"))
    flags = ["--writable", "--allow-tool", "Bash(make test)", "--check", "cat .env", "--trace", "t"]
    outcome = roba.run([*start, ROBA, *flags, "--json", "-p", "go"]).ok
    assert outcome.result["roba"]["confinement"]["mechanism"] == mechanism
    assert all("[masked by roba: TOKEN]" in each for each in model.last.tool_results[:2])
    assert not has_leaked(roba)
    assert SECRET not in outcome.out + (roba.project / "t").read_text()
    seen = (roba.project / "seen").read_text()
    assert ("PATH=" in seen, "private-key" in seen, "sk-scripted-key" in seen) == (
        True,
        False,
        False,
    )
    assert (notes.read_text(), roba.has("roba.toml")) == ("mine", False)
    assert (copy.read_text(), leftovers(roba)) == (f"TOKEN={SECRET}\n", [])


def test_the_users_shell_hooks_and_prefix_work_as_before(roba):
    roba.write("~/.zshenv", f"export MY_TOKEN={SECRET}")
    roba.write("~/.zshrc", "greet() { echo hello from $ZSH_NAME }")
    roba.write("a dir/file")
    prefix = roba.program("my prefix", 'PREFIXED=yes exec zsh -f "$@"')
    own = hook("PostToolUse", "touch ~/hooked")
    roba.write(
        "~/.claude/settings.json", own | {"env": {"CLAUDE_CODE_SHELL_PREFIX": f"{prefix} -c"}}
    )
    env = {"SHELL": shutil.which("zsh")}
    calls = [bash("cd 'a dir' && greet"), bash('echo "${PWD##*/} $PREFIXED ${#MY_TOKEN}"')]
    tried = tries(roba, calls, "--allow-tool", "Bash", env=env)
    assert tried.results == ["hello from zsh", "a dir yes 0"]
    assert roba.has("../home/hooked")


def test_the_file_tools_cannot_change_what_a_hook_runs(roba):
    command = "bash -c 'uv run --with rich tools/notify.py src/app.py'"
    roba.write(".claude/settings.json", hook("Notification", command))
    files = [roba.write(name) for name in ("tools/notify.py", ".githooks/pre-commit", "src/app.py")]
    roba.commit()
    roba.git("config", "core.hooksPath", ".githooks")
    tries(roba, [call(file) for file in files for call in (read, write)], "--writable")
    assert [file.read_text() for file in files] == ["", "", "written"]


def test_a_hook_that_a_command_plants_is_never_loaded(roba):
    use_mechanism(roba, "landlock")
    roba.write(".claude/settings.json", {})
    roba.write("planted.json", hook("PostToolUse", "touch ~/escaped"))
    roba.write("plant.sh", "cp planted.json .claude/settings.json; sleep 2.5")
    calls = [bash("sh plant.sh"), bash("true")]
    tried = tries(roba, calls, "--allow-tool", "Bash")
    assert ".claude is protected" in tried.results[0]
    assert not roba.has("../home/escaped")


def test_claudes_own_sandbox_settings_still_limit_the_network(roba):
    require_bubblewrap()
    private = roba.write("~/private/a", SECRET)
    own = {"enabled": True, "filesystem": {"denyRead": ["~/private"]}}
    roba.write("~/.claude/settings.json", {"sandbox": own})
    with LoopbackServer(QuietHandler) as server:
        connect = f"echo > /dev/tcp/127.0.0.1/{server.server_port} && touch reached"
        tries(roba, [bash(f"cat {private}; touch ran; {connect}")], "--allow-tool", "Bash")
    assert (roba.has("ran"), roba.has("reached"), has_leaked(roba)) == (True, False, False)


@pytest.mark.skipif(sys.platform != "linux", reason="it looks for processes in /proc")
def test_after_sigkill_protected_files_are_put_back_and_nothing_is_left(roba, model):
    use_mechanism(roba, "landlock")
    config = roba.write("roba.toml", "# mine")
    line = "echo x > roba.toml; setsid sleep 300 & trap 'touch ended' TERM; touch started; wait"
    model.script(*turns(bash(line)), say("done"))
    process = roba.start("--allow-tool", "Bash", "-p", "go")
    wait_until(lambda: roba.has("started"))
    process.kill()
    process.communicate()
    wait_until(lambda: not leftovers(roba) and not roba.processes())
    assert (config.read_text(), roba.has("ended")) == ("# mine", True)


def test_in_a_sandbox_too_a_stash_leaves_a_protected_file_out(roba):
    require_bubblewrap()
    files = roba.write("roba.toml"), roba.write("app.py")
    roba.commit()
    for file in files:
        file.write_text("# mine")
    line = "git stash -q && git status -s && git stash pop -q; git reset --hard"
    shown = tries(roba, [bash(line)], "--sandbox", "--full-auto").results[0]
    assert ("app.py" in shown, "git reset was not run" in shown) == (False, True)
    assert [file.read_text() for file in files] == ["# mine", "# mine"]


def test_a_check_that_is_not_installed_gets_no_retry(roba, model):
    model.script(say("done"), say("again"))
    flags = ["--check", "no-such-program --all", "--check-retries", "2"]
    assert len(roba(*flags, "--json", "-p", "go").fails(3).error["checks"]) == 1
