import json
import threading

import pytest

from tests.support.model import call, say
from tests.support.sandbox import PATIENCE, wait_until
from tests.support.stand_in import stand_in


def held(release, text):
    return lambda request: release.wait(PATIENCE) and say(text)


def test_the_id_comes_before_the_answer_and_show_waits_for_each_turn(roba, model):
    release = threading.Event()
    model.script(held(release, "one"), say("two", delay=0.5))
    started = roba("--detach", "-o", "answer.md", "go on", stdin="piped context").ok
    session = started.out.strip()
    assert f"roba show {session[:8]} --wait" in started.err
    assert "nothing limits this run" in started.err
    assert not roba.has("answer.md")
    release.set()
    assert roba("show", session, "--wait").ok.out == "one\n"
    wait_until(lambda: not roba.processes())
    assert (roba.project / "answer.md").read_text() == "one\n"
    assert "piped context" in model.first

    again = roba("--detach", "-q", "--max-turns", "3", "-c", "-p", "more").ok
    assert (again.out, again.err) == (started.out, "")
    assert roba("show", session, "--wait").ok.out == "two\n"
    wait_until(lambda: not roba.processes())


def test_an_alias_runs_its_commands_once(roba, model):
    roba.write("roba.toml", '[alias.job]\ntemplate = "do $(echo x >> count; echo it)"')
    session = roba("job", "--detach").ok.out.strip()
    wait_until(lambda: not roba.processes())
    assert [log.stem for log in roba.logs()] == [session]
    assert (roba.project / "count").read_text() == "x\n"


def test_a_failure_before_the_start_is_the_commands_own(roba):
    roba.program("claude", "echo broken install >&2; exit 1")
    assert roba("--detach", "go on").fails(1, "broken install").out == ""


def test_a_policy_that_claude_does_not_keep_fails_the_command(roba):
    stand_in(roba, "input()")
    claude = roba.bin / "claude"
    claude.write_text(
        claude.read_text().replace('subtype="init"', 'subtype="init", tools=["Bash"]')
    )
    assert roba("--detach", "go on").fails(77, "Bash").out == ""


def test_a_run_whose_answer_would_be_lost_is_refused(roba):
    roba("--detach", "--no-session-persistence", "go on").fails(64, "-o PATH")


@pytest.mark.parametrize(
    "flags",
    [
        "--check false",
        "--check false -o answer.md",
        "--check false --trace /dev/null",
        "--writable --require-changes",
        "--fail-on-denial",
        "--json-schema schema.json",
    ],
)
def test_a_run_whose_verdict_would_be_lost_is_refused(roba, model, flags):
    roba.write("schema.json", {"type": "object"})
    roba("--detach", *flags.split(), "go on").fails(64, "verdict", "-o FILE.json")
    assert not model.requests


def test_the_file_holds_this_runs_verdict_once_show_has_waited(roba):
    file = roba.write("out.json", {"version": 1, "result": "of an earlier run"})
    check = "until [ -e go ]; do sleep 0.05; done; false"
    session = roba("--detach", "--check", check, "-o", file, "go on").ok.out.strip()
    assert file.read_text() == ""
    roba("show", session, "--wait", "--timeout", "1").fails(4)
    roba.write("go")
    assert roba("show", session, "--wait").ok.out == "scripted answer\n"
    assert json.loads(file.read_text())["error"]["exit_code"] == 3


def test_show_tells_that_all_the_work_was_denied(roba, model):
    model.script(call("Write", file_path="app.py", content="x"), say("I could not."))
    session = roba("--detach", "--allow-tool", "Edit(docs/**)", "go on").ok.out.strip()
    assert roba("show", session, "--wait").fails(77, "changed nothing").out == "I could not.\n"


def test_a_run_that_could_write_no_log_is_refused(roba, model):
    roba.home.chmod(0o500)
    roba.unprivileged("--detach", "go on").fails(64, roba.home, "-o PATH")
    assert not model.requests
