import os
import pty
import signal
import sys

import pytest

from tests.support.model import Reply, call, say, stall, tool_use
from tests.support.sandbox import ROBA, finish, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")

LONG_COMMAND = {"command": "touch started; sleep 600"}


def start_a_long_command(roba, *flags):
    words = {"type": "text", "text": "starting it"}
    roba.model.script(Reply([words, tool_use("Bash", LONG_COMMAND)], stop_reason="tool_use"))
    process = roba.start("--full-auto", *flags, "remember 42")
    wait_until(lambda: roba.has("started"))
    return process


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=repr)
def test_a_signal_ends_everything_and_leaves_the_session_resumable(roba, model, number):
    process = start_a_long_command(roba, "--json")
    process.send_signal(number)
    error = finish(process).fails(128 + number).error
    assert (error["kind"], error["partial"]) == ("cancelled", "starting it")
    assert error["cost_usd"] > 0
    assert (roba.processes(), len(model.requests)) == ([], 1)
    model.script(say("resumed"))
    assert roba("-c", error["session_id"], "go on").ok.out == "resumed\n"
    assert "remember 42" in model.last.text


def test_nothing_runs_or_spends_after_roba_is_killed(roba, model):
    process = start_a_long_command(roba)
    process.kill()
    assert finish(process).code == -signal.SIGKILL
    wait_until(lambda: not roba.processes())
    assert len(model.requests) == 1


def test_a_storm_of_signals_still_gives_one_envelope_and_no_leftovers(roba):
    process = start_a_long_command(roba, "--json")

    def has_ended():
        process.terminate()
        return process.poll() is not None

    wait_until(has_ended)
    error = finish(process).fails(143).error
    assert (error["session_id"], roba.processes()) == (roba.logs()[0].stem, [])
    assert error["cost_usd"] > 0


def test_a_closed_stdout_ends_the_run_quietly(roba, model):
    model.script(stall())
    process = roba.start("hi")
    wait_until(lambda: model.requests)
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 141)
    assert roba.processes() == []
    assert len(roba.logs()) == 1


def test_a_reader_that_takes_one_line_sees_no_error(roba, model):
    model.script(say("line\n" * 100_000))
    outcome = roba.shell("roba hi | head -1")
    assert (outcome.code, outcome.out, outcome.err) == (141, "line\n", "")


def test_closed_standard_streams_do_not_swallow_the_file(roba):
    assert roba.shell("roba -o answer.txt hi <&- >&- 2>&-").code == 0
    assert (roba.project / "answer.txt").read_text() == "scripted answer\n"


def test_under_nohup_a_hangup_is_ignored(roba, model):
    def hang_up(request):
        os.kill(int((roba.project / "pid").read_text()), signal.SIGHUP)
        return say("still here")

    model.script(hang_up)
    assert roba.shell("echo $$ > pid; exec nohup roba hi").ok.out == "still here\n"


def test_ctrl_c_also_stops_the_shell_loop_round_roba(roba, model):
    model.script(stall(), say("spent again"))
    keyboard, terminal = pty.openpty()
    loop = f"exec < {os.ttyname(terminal)}; for i in 1 2; do {ROBA} hi; done"
    shell = roba._start(["bash", "-c", loop], start_new_session=True)
    wait_until(lambda: model.requests)
    os.write(keyboard, b"\x03")
    finish(shell).fails(-signal.SIGINT, "cancelled by SIGINT")
    assert (len(model.requests), roba.processes()) == (1, [])
    os.close(keyboard)
    os.close(terminal)


def test_an_mcp_server_that_never_answers_ends_with_the_run(roba):
    server = {"command": "sh", "args": ["-c", "touch started; exec sleep 600"]}
    roba.write("mcp.json", {"mcpServers": {"mute": server}})
    process = roba.start("--mcp-config", "mcp.json", "--allow-tool", "mcp__mute", "hi")
    wait_until(lambda: roba.has("started"))
    process.terminate()
    finish(process).fails(143)
    assert roba.processes() == []


def test_a_daemon_that_the_model_started_ends_with_the_run(roba, model):
    daemon = "setsid sh -c 'touch started; sleep 600' >/dev/null 2>&1 &"
    model.script(call("Bash", command=f"{daemon} until [ -e started ]; do :; done"), say("done"))
    assert roba("--full-auto", "hi").code == 0
    assert roba.has("started")
    assert roba.processes() == []


def test_many_runs_at_once_keep_their_answers_apart_and_leave_nothing(roba, model):
    roba.write("roba.toml", "max_turns = 3")
    roba.commit()
    model.script(lambda request: say(request.text.partition("echo:")[2].split()[0]))
    count = int(os.environ.get("TEST_CROWD", 8))
    crowd = [roba.start("--json", f"echo:{number}") for number in range(count)]
    outcomes = [finish(process).ok for process in crowd]
    assert [each.result["result"] for each in outcomes] == list(map(str, range(count)))
    assert [each.err for each in outcomes] == [""] * count
    assert {each.result["session_id"] for each in outcomes} == {log.stem for log in roba.logs()}
    assert len(roba.logs()) == count
    assert (roba.processes(), roba.git("status", "--porcelain", "--ignored")) == ([], "")
    files = [path for path in (roba.folder / "tmp").rglob("*") if path.is_file()]
    assert {file.name for file in files} <= {
        "probe"
    }  # claude leaves this one, with or without roba
