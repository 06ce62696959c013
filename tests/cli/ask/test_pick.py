import pytest

from tests.support.logs import SessionLog
from tests.support.screen import Screen, watch


@pytest.fixture
def sessions(roba):
    older = SessionLog(roba.project).prompt("plan the Café menu").answer("a")
    newer = SessionLog(roba.project, start=older.clock).prompt("fix \x1b[2J" + "x" * 99).answer("b")
    return [log.save(roba.home / ".claude").stem for log in (newer, older)]


@pytest.mark.parametrize(
    ("keys", "place"), [("\n", 0), ("2\n", 1), ("CAFÉ plan\n\n", 1), ("nothing\n\n2\n", 1)]
)
def test_a_session_is_chosen_by_number_or_by_words(roba, sessions, keys, place):
    with Screen(roba, "--pick", "--dry-run", "go on") as screen:
        screen.expect("Number")
        assert max(map(len, screen.lines)) < 80
        screen.type(keys)
        assert screen.wait() == 0
    assert f"--resume={sessions[place]}" in screen.raw
    assert "\x1b[2J" not in screen.raw


@pytest.mark.parametrize("key", ["\x03", "\x04"], ids=["ctrl-c", "ctrl-d"])
def test_the_choice_can_be_cancelled(roba, model, sessions, key):
    with Screen(roba, "--pick", "go on") as screen:
        screen.expect("Number")
        screen.type(key)
        assert screen.wait() == 130
    assert not model.requests


def test_picking_needs_a_terminal_and_a_session(roba):
    roba("--pick", "go on").fails(64, "-c ID")
    assert "no session to pick" in watch(roba, "--pick", "go on", code=64).raw
