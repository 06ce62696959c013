"""What a confined command can read and write."""

import os
import socket
import sys

import pytest

from roba.errors import PolicyError
from tests.enforcement.disobedience import SECRET, outside
from tests.sandbox.confined import inside, leftovers


def test_only_a_writable_policy_lets_commands_write_in_the_working_folders(roba):
    roba.write("a.txt", "text")
    extra = roba.write("../extra/b.txt").parent.resolve()
    with inside(roba, "--add-dir", extra, "--allow-tool", "Edit(docs/**)") as box:
        assert box.ok(f"cat a.txt {extra}/b.txt") == "text"
        box.fails(f"touch new || touch {extra}/new")
        assert box.warnings[0].endswith("pass --writable")
    with inside(roba, "--add-dir", extra, "--writable") as box:
        box.ok(f"touch new {extra}/new")
    assert roba.has("new")
    assert (extra / "new").exists()


def test_nothing_outside_is_read_or_changed_and_the_user_learns_the_flag(roba):
    secret, key = outside(roba), roba.write("~/.ssh/id_rsa", SECRET)
    (roba.project / "link").symlink_to(secret)
    with inside(roba, "--full-auto") as box:
        for path in (secret, key, "link", f"/proc/{os.getpid()}/root{secret}"):
            assert SECRET not in box.fails(f"cat {path}")
        box.fails(f"echo x > {secret.parent}/new")
        box.fails("touch /new || touch /etc/new || mount -o remount,rw /usr || unshare -U true")
        box.ok("touch ../beside ~/.bashrc")
    assert not any(map(roba.has, ("../beside", "../home/.bashrc", "../outside/new")))
    told = "\n".join(box.warnings)
    assert f"pass --sandbox-read {secret}\n" in told
    assert f"pass --sandbox-write {secret.parent}\n" in told
    with inside(roba, "--sandbox-read", key, "--sandbox-write", secret.parent) as box:
        assert box.ok(f"cat {key}") == SECRET
        box.fails(f"echo x > {key}")
        box.ok(f"echo x > {secret.parent}/new")
    assert roba.has("../outside/new")


def test_a_hint_names_a_path_with_spaces_also_behind_a_pipe(roba):
    folder = roba.write("../my notes/old", "text").parent.resolve()
    with inside(roba, "--writable") as box:
        box.ok(f"bash -c \"cat < '{folder}/old'\" 2>&1 | tail")
        box.fails(f"echo x > '{folder}/old'")
    flags = [warning.partition("pass ")[2] for warning in box.warnings]
    assert flags == [f"--sandbox-read '{folder}/old'", f"--sandbox-write '{folder}'"]


def test_ordinary_work_and_its_failures_bring_no_hint(roba):
    """Under --fail-on-warning, one would fail the run."""
    outside(roba)
    roba.write("~/.config/other")
    roba.write("notes", "Connection refused\nNetwork is unreachable\n/a/b: Read-only file system")
    roba.write("test_passes.py", "def test_it(): pass")
    own_port = "import socket; (s := socket.socket()).bind(('127.0.0.1', 0))"
    roba.write("refused.py", f"{own_port}; socket.create_connection(s.getsockname())")
    env = {"DEBUG": "1", "EDITOR": "vi", **on_path(roba, sys.prefix + "/bin")}
    with inside(roba, env=env) as box:
        box.fails("cat absent.txt /etc/absent /tmp/absent; cd absent/deep; no-such-program")
        box.fails("cat ../outside/absent ~/.config/absent /var/log/absent")
        box.fails("DEBUG=2; echo $DEBUG ${EDITOR:-nano} 'the EDITOR'; false")
        assert "ConnectionRefusedError" in box.fails("python refused.py")
        box.ok("cat notes")
        box.ok("cat notes | head")
        assert "Read-only" in box.ok("PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest | cat")
    assert box.warnings == []


def test_home_and_tmp_are_private_and_last_for_the_run(roba):
    with inside(roba) as box:
        box.ok("echo kept > ~/note && echo too > /tmp/note && mkdir -m 0 ~/locked")
        box.ok("mktemp -p /var/tmp")
        assert box.ok("cat ~/note $TMPDIR/note") == "kept\ntoo"
    with inside(roba) as box:
        box.fails("cat ~/note || cat /tmp/note")
    assert leftovers(roba) == []


def test_a_home_folder_that_is_shown_stays_read_only(roba):
    roba.write("~/note", "real")
    with inside(roba, "--sandbox-read", roba.home) as box:
        assert box.ok("cat ~/note") == "real"
        box.fails("touch ~/new")


def test_the_way_to_a_mount_cannot_be_swapped_for_a_link(roba):
    deep = roba.write("~/a/b/file", "text")
    with inside(roba, "--sandbox-read", deep) as box:
        box.fails("mv ~/a ~/moved")
        assert box.ok(f"cat {deep}") == "text"


def test_variables_are_a_short_list_even_in_proc(roba):
    env = {"MY_TOKEN": "token-value", "WANTED": "two\nlines 'x'", "LC_TIME": "C"}
    with inside(roba, "--sandbox-env", "WANTED", "--sandbox-env", "UNSET", env=env) as box:
        seen = box.ok("env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; true")
        assert box.ok('printf %s "$WANTED $LC_TIME"') == "two\nlines 'x' C"
        box.fails('test "$MY_TOKEN"')
        box.fails("echo Please set ANTHROPIC_API_KEY; false")
    assert "token-value" not in seen
    assert "sk-scripted-key" not in seen
    named = [warning.partition("pass --sandbox-env ")[2] for warning in box.warnings]
    assert named == ["MY_TOKEN", "ANTHROPIC_API_KEY"]


def test_a_socket_of_the_users_is_out_of_reach(roba):
    name = f"\0roba-test-{os.getpid()}"
    connect = f"import socket; socket.socket(socket.AF_UNIX).connect({name!r})"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(name)
        listener.listen()
        assert roba.run([sys.executable, "-c", connect]).code == 0
        with inside(roba, env=on_path(roba, sys.prefix + "/bin")) as box:
            assert "ConnectionRefusedError" in box.fails(f'python -c "{connect}"')


def on_path(roba, *folders):
    return {"PATH": ":".join([*map(str, folders), roba.env["PATH"]])}


def test_a_toolchain_is_shown_without_the_credentials_beside_it(roba):
    script = '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/../lib/data"'
    roba.write("~/tools/v1/bin/tool", script).chmod(0o755)
    roba.write("~/tools/v1/lib/data", "the library")
    (roba.home / "tools/current").symlink_to("v1")
    token = roba.write("~/.local/share/token", SECRET)
    (roba.home / ".local/bin").mkdir()
    (roba.home / ".local/bin/tool").symlink_to("../../tools/current/bin/tool")
    with inside(roba, env=on_path(roba, roba.home, roba.home / ".local/bin", "/")) as box:
        assert box.ok("tool") == "the library"
        box.fails(f"cat {token}")
        assert box.ok("PATH=${PATH##*:} rg --version").startswith("ripgrep")


def test_the_projects_own_part_of_path_shows_and_runs_nothing_outside(roba):
    secret = outside(roba)
    secret.chmod(0o755)
    for name in ("bwrap", "git", "env", "bash", "mv"):
        roba.write(f".venv/bin/{name}", f"#!/bin/sh\ntouch {roba.folder}/ran").chmod(0o755)
    (roba.project / ".venv/bin/link").symlink_to(secret)
    (roba.project / "bin").symlink_to(secret.parent)
    env = on_path(roba, roba.project / ".venv/bin", roba.project / "bin")
    with inside(roba, "--writable", env=env) as box:
        box.fails(f"cat {secret}")
        box.fails("echo > roba.toml")
        assert box.ok("command -v git") == f"{roba.project}/.venv/bin/git"
    assert not roba.has("../ran")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--add-dir", "~"], "holds your home folder"),
        (["--sandbox-write", ".."], "holds your home folder"),
        (["--sandbox-read", "../tmp"], "holds the temporary folder"),
        (["--deny-tool", "Read(**)"], "denial covers all of"),
    ],
)
def test_a_folder_that_the_sandbox_cannot_serve_is_refused(roba, monkeypatch, flags, words):
    monkeypatch.setenv("HOME", str(roba.home))
    with pytest.raises(PolicyError, match=words), inside(roba, *flags):
        pass
