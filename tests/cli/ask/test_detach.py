import json
import threading

from tests.support.model import say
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


def test_a_json_file_keeps_how_a_detached_run_failed(roba):
    assert roba("--detach", "--check", "false", "-o", "out.json", "go on").ok
    wait_until(lambda: not roba.processes())
    assert json.loads((roba.project / "out.json").read_text())["error"]["exit_code"] == 3


def test_a_run_that_could_write_no_log_is_refused(roba, model):
    roba.home.chmod(0o500)
    roba.unprivileged("--detach", "go on").fails(64, roba.home, "-o PATH")
    assert not model.requests
