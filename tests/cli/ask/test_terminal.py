import re
import threading

import pytest

from tests.support.model import call, say, stall
from tests.support.sandbox import PATIENCE
from tests.support.screen import Screen, watch

MARKDOWN = "A **bold** claim:\n\n- one\n- two"
FOOTER = r"tokens 100/20 · \$0\.\d{4} · \d+\.\ds · \S+ · session [0-9a-f]{8}"
COMMANDS = "a\x1b]0;title\x07 b\x1b[2J c\x9b31m d\re \u202ef"


def test_an_answer_is_rendered_with_a_footer_and_a_pipe_gets_it_unchanged(roba, model):
    model.script(say(MARKDOWN))
    screen = watch(roba, "claim something")
    assert screen.lines[:-1] == ["A bold claim:", "", " • one", " • two", ""]
    assert "\x1b[1mbold" in screen.raw
    assert re.fullmatch(FOOTER, screen.lines[-1])
    assert screen.lines[-1].endswith(roba.logs()[0].stem[:8])

    piped = roba("-c", "claim again").ok
    assert (piped.out, piped.err) == (f"{MARKDOWN}\n", "")
    cost = re.search(r"\$\S+", screen.lines[-1])[0]
    assert f" {cost} " in watch(roba, "-c", "this run's cost, not the session's").lines[-1]


@pytest.mark.parametrize(
    ("flags", "env", "first_line"),
    [
        (["--plain"], {}, "A **bold** claim:"),
        ([], {"TERM": "dumb"}, "A **bold** claim:"),
        ([], {"NO_COLOR": "1"}, "A bold claim:"),
    ],
    ids=["plain", "dumb", "no-color"],
)
def test_styles_can_be_turned_off_and_the_footer_stays(roba, model, flags, env, first_line):
    model.script(say(MARKDOWN))
    screen = watch(roba, *flags, "claim something", env=env)
    assert "\x1b" not in screen.raw
    assert screen.lines[0] == first_line
    assert re.fullmatch(FOOTER, screen.lines[-1])


def test_quiet_leaves_only_the_answer(roba, model):
    model.script(say("done", delay=0.4))
    assert watch(roba, "-q", "go on").raw == "done\r\n"


def test_the_live_line_shows_the_tool_and_the_time_and_then_goes(roba, model):
    command = "until [ -e go ]; do sleep 0.05; done # " + "語" * 80
    model.script(call("Bash", command=command), say("done", delay=1))
    with Screen(roba, "--full-auto", "wait for it", columns=60) as screen:
        live = screen.expect(r"(. \d+\.\ds Bash\(until[^\x1b]*)\x1b")[1]
        roba.write("go")
        assert screen.wait() == 0
    assert "thinking" in screen.raw.rpartition("Bash(")[2]
    assert len(live) + live.count("語") < 60
    assert screen.lines[-4:-2] == ["done", ""]
    assert screen.lines[-1] == "1 file changed (+0 -0)"
    assert "Bash(" not in "".join(screen.lines)


def test_a_denial_is_seen_at_once_and_stays(roba, model):
    release = threading.Event()
    outside = roba.write("~/private.txt")
    model.script(
        call("Read", file_path=str(outside)), lambda _: release.wait(PATIENCE) and say("no")
    )
    with Screen(roba, "read it") as screen:
        screen.expect("--add-dir")
        release.set()
        assert screen.wait() == 0
    assert screen.lines[0].startswith("denied: Read(")


def test_ctrl_c_ends_the_run_and_names_the_session(roba, model):
    model.script(stall())
    with Screen(roba, "take long") as screen:
        screen.expect("thinking")
        screen.type("\x03")
        assert screen.wait() == 130
    assert screen.lines[-1] == f"[roba] session: {roba.logs()[0].stem}"


def test_a_background_job_draws_no_live_line(roba, model):
    model.script(say("done", delay=0.5))
    screen = watch(roba, "-mc", "roba 'go on' & wait", program="bash")
    assert "done" in screen.lines
    assert "thinking" not in screen.raw


def test_control_characters_never_reach_the_terminal(roba, model):
    def obeyed(*arguments):
        screen = watch(roba, *arguments, env={"NO_COLOR": "1"})
        assert "title" in screen.raw
        return re.findall("[\x07\x1b\x9b\u202e]|d\re", screen.raw)

    model.script(call("Read", file_path=f"/{COMMANDS}"), say(COMMANDS))
    assert obeyed("--stream", COMMANDS) == []
    session = roba.logs()[0].stem
    for view in (["history"], ["last", "-n2", "--type=all"], ["show", session, "--json"]):
        assert obeyed(*view) == []
    assert obeyed("show", session, "--plain") == []
    assert roba("last").ok.out == f"{COMMANDS}\n"
