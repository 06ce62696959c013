"""One sandbox for the whole run, with the user's toolchains, packages and git settings."""

import os
import shutil
import sys

import pytest

from roba.errors import PolicyError
from tests.enforcement.disobedience import SECRET
from tests.sandbox.confined import inside, leftovers
from tests.support.sandbox import wait_until

SERVE = f"{sys.executable} -m http.server 8123 --bind 127.0.0.1"
WAIT = "bash -c 'until echo >/dev/tcp/127.0.0.1/8123; do sleep 0.02; done' 2>/dev/null"


def test_a_server_lasts_from_one_command_to_the_next_and_ends_with_the_run(roba):
    with inside(roba, "--sandbox-read", sys.prefix) as box:
        box.ok(f"{SERVE} & {WAIT}")
        box.ok("bash -c 'echo >/dev/tcp/127.0.0.1/8123'")
    assert roba.processes() == []


def test_a_guarded_file_that_the_user_replaces_is_guarded_again(roba):
    roba.write("roba.toml")
    roba.write(".env", SECRET)
    with inside(roba, "--full-auto") as box:
        box.ok("echo kept > ~/note")
        roba.write("new", "# mine").replace(roba.project / "roba.toml")
        roba.write("new", SECRET).replace(roba.project / ".env")
        box.fails("echo x > roba.toml || cat .env")
        assert box.ok("cat ~/note") == "kept"
    assert (roba.project / "roba.toml").read_text() == "# mine"


def test_a_new_settings_file_in_a_subfolder_is_set_aside(roba):
    roba.write("web/a")
    with inside(roba, "--full-auto") as box:
        box.fails("echo 'setup = [\"x\"]' > web/roba.toml")
    assert not roba.has("web/roba.toml")


def test_downloaded_packages_can_be_used_and_are_never_changed(roba):
    package = roba.write("~/.cache/uv/wheels/a", "package")
    private = roba.write("~/.cache/browser/a", SECRET)
    roba.write("~/.npmrc", f"registry=https://u:{SECRET}@r.example\n_authToken={SECRET}\n")
    with inside(roba) as box:
        assert box.ok(f"cat {package} ~/.npmrc") == "packageregistry=https://r.example"
        box.ok(f"echo x > {package} && touch ~/.cache/uv/new ~/.cache/other")
        box.fails(f"cat {private}")
    assert (package.read_text(), os.listdir(roba.home / ".cache/uv")) == ("package", ["wheels"])


def test_the_python_of_the_projects_environment_is_shown_and_no_other_folder(roba):
    python = roba.write("~/pythons/3.12/bin/python", "#!/bin/sh\necho python")
    python.chmod(0o755)
    roba.write("~/pythons/3.12/lib/python3.12/os.py")
    roba.write(".venv/pyvenv.cfg", f"home = {python.parent}\n")
    (roba.project / ".venv/bin").mkdir()
    (roba.project / ".venv/bin/python").symlink_to(python)
    private = roba.write("~/private/bin/a", SECRET)
    roba.write("planted/pyvenv.cfg", f"home = {private.parent}\n")
    with inside(roba) as box:
        assert box.ok(".venv/bin/python") == "python"
        box.fails(f"cat {private}")


def test_an_absent_folder_in_a_shared_config_is_no_error(roba):
    roba.write("roba.toml", "sandbox_read = ['~/absent']\nsandbox_write = ['~/absent']")
    with inside(roba) as box:
        box.ok("true")


def test_a_filter_runs_or_git_stops_and_an_unsigned_commit_is_warned_of(roba):
    roba.write(".gitattributes", "*.a filter=Coded\n*.b filter=gone\n")
    roba.commit()
    filters = '[filter "Coded"]\nclean = base64\n[filter "gone"]\nclean = no-such-program\n'
    roba.write("~/.gitconfig", f"{filters}[commit]\ngpgsign\n")
    with inside(roba, "--writable") as box:
        box.fails("echo raw > x.b && git add x.b")
        assert box.warnings == []
        box.ok("echo raw > x.a && git add x.a && git commit -qm filtered")
    assert roba.git("cat-file", "-p", "HEAD:x.a") == "cmF3Cg=="
    assert "not signed" in box.warnings[0]


def test_a_variable_that_claudes_settings_define_arrives(roba):
    roba.write("~/.claude/settings.json", {"env": {"APP_MODE": "staging"}})
    with inside(roba, "--sandbox-env", "APP_MODE") as box:
        assert box.ok("echo $APP_MODE") == "staging"


def test_submodules_can_be_updated_and_a_later_worktree_is_protected(roba):
    roba.commit()
    shutil.copytree(roba.project, roba.folder / "library")
    roba.git("-c", "protocol.file.allow=always", "submodule", "add", "../library", "deps/library")
    roba.commit()
    config = (roba.project / ".git/modules/deps/library/config").read_text()
    with inside(roba, "--full-auto") as box:
        box.ok("git submodule update --init && git -C deps/library log -1 && git status")
        box.run("git -C deps/library config core.fsmonitor ./tool")
        roba.git("worktree", "add", "-q", "../later")
        box.fails("echo x > .git/worktrees/later/commondir")
    assert (roba.project / ".git/modules/deps/library/config").read_text() == config
    assert leftovers(roba) == []


def test_commands_get_sigterm_and_a_moment_at_the_end(roba):
    with inside(roba, "--writable") as box:
        box.ok("""sh -c 'trap "sleep 0.1; rm lock; exit" TERM; touch lock; sleep 60 & wait' &""")
        wait_until(lambda: roba.has("lock"))
    assert not roba.has("lock")


def test_more_mounts_than_bubblewrap_takes_are_refused_with_advice(roba):
    for number in range(800):
        roba.write(f"{number}/a/b/x.py")
    flags = ["--writable", "--deny-tool", "Edit(*.py)"]
    with pytest.raises(PolicyError, match="Deny whole folders"), inside(roba, *flags):
        pass


@pytest.mark.skipif(os.geteuid() != 0, reason="it needs root")
def test_root_on_another_users_checkout_is_refused_before_any_request(roba):
    os.chown(roba.project, 4242, 4242)
    with pytest.raises(PolicyError, match="run roba as that user"), inside(roba, "--writable"):
        pass
