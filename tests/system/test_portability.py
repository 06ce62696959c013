"""What macOS does differently. Where Linux can, a test imitates the difference."""

import os
import pty
import select
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from roba.system import process
from roba.system.files import read_bytes
from tests.support.logs import write_logs
from tests.support.model import call, say
from tests.support.sandbox import wait_until

FORK_WATCHER = """\
import os, sys, threading
def report():
    entered = {"urllib.request", "ssl"} & set(sys.modules)
    with open(os.environ["FORKS"], "a") as file:
        print(threading.active_count(), *entered, file=file)
os.register_at_fork(before=report)
from roba.cli.main import main
main()
"""


def without_proc(script):
    return Path(process.__file__).with_name(script).read_text().replace("/proc/", "/absent/")


def sleeper(**variables):
    """Start Python, since macOS may hide the environment of its own programs from ps."""
    argv = [sys.executable, "-c", "import time; time.sleep(60)"]
    return subprocess.Popen(argv, env=variables, start_new_session=True)


@pytest.mark.slow
def test_without_proc_the_reaper_ends_what_left_the_group_and_nothing_else():
    mark = os.urandom(16).hex()
    child, escaped = sleeper(), sleeper(ROBA_PROCESS_MARK=mark)
    other = sleeper(ROBA_PROCESS_MARK="another")
    try:
        reaper = ["/bin/sh", "-c", without_proc("reaper.sh"), "sh", mark]
        with subprocess.Popen(reaper, stdin=subprocess.PIPE) as reaping:
            reaping.stdin.write(b"%d\n" % child.pid)
            reaping.stdin.close()
            assert (child.wait(20), escaped.wait(20)) == (-15, -15)
        assert (reaping.returncode, other.poll()) == (0, None)
    finally:
        for each in (child, escaped, other):
            each.kill()
            each.wait()


@pytest.mark.slow
def test_without_proc_the_cleaner_waits_for_those_that_know_the_folder(tmp_path):
    folder = tmp_path / "scratch"
    folder.mkdir()
    argv = ["/bin/sh", "-c", without_proc("cleaner.sh"), "roba-cleaner", folder, ""]
    with sleeper(FOLDER=str(folder)) as user:
        cleaner = subprocess.Popen(argv, stdin=subprocess.DEVNULL)
        try:
            with pytest.raises(subprocess.TimeoutExpired):
                cleaner.wait(0.5)
        finally:
            user.kill()
    assert (cleaner.wait(9), folder.exists()) == (0, False)


def test_a_terminal_is_read_though_poll_refuses_it(monkeypatch):
    refusing = SimpleNamespace(register=lambda *_: None, poll=lambda _: [(0, select.POLLNVAL)])
    monkeypatch.setattr(select, "poll", lambda: refusing)
    keyboard, terminal = pty.openpty()
    keys = [b"typed\n\x04"]

    def type_after_a_silence():
        if keys:
            os.write(keyboard, keys.pop())

    assert read_bytes(Path(os.ttyname(terminal)), 100, tick=type_after_a_silence) == b"typed\n"
    os.close(keyboard)
    os.close(terminal)


def test_a_group_that_has_just_exited_is_no_error(tmp_path, monkeypatch):
    killpg = os.killpg

    def exit_first(group, number):
        killpg(group, number)
        raise PermissionError

    monkeypatch.setattr(os, "killpg", exit_first)
    with process.shell("exec sleep 60", [], tmp_path, os.environ) as child:
        pass
    assert child.status == -15


@pytest.mark.skipif(os.cpu_count() < 2, reason="one core needs no second process")
def test_roba_forks_only_with_one_thread_and_outside_apples_frameworks(roba, store):
    write_logs(store, files=8, file_bytes=2000)
    forks = roba.folder / "forks"
    for words in (["cost"], ["--detach", "-o", "answer", "hi"]):
        forks.write_text("")
        assert roba.run([sys.executable, "-c", FORK_WATCHER, *words], env={"FORKS": forks}).ok
        assert set(forks.read_text().splitlines()) == {"1"}
    wait_until(lambda: roba.has("answer"))


def test_a_search_leaves_out_a_denied_file_in_the_other_unicode_form(roba, model):
    roba.write("cafe\u0301/a.txt", "needle hidden")
    roba.write("b.txt", "needle shown")
    model.script(call("Grep", pattern="needle", output_mode="content"), say("done"))
    assert roba("--deny-tool", "Read(caf\u00e9/**)", "go").ok
    assert ("needle shown" in model.last, "needle hidden" in model.last) == (True, False)
