"""Runs that name one session take turns."""

import threading

import pytest

from tests.support.model import say, stall
from tests.support.sandbox import PATIENCE, finish, wait_until

ID = "5d0c6c1e-7a43-4b8e-9f21-3e6a8b1d4c70"


@pytest.fixture(autouse=True)
def named(roba):
    roba.user_config(f'[session]\nnightly = "{ID}"')


@pytest.mark.parametrize("how", [["--session", "nightly"], ["-c", ID]])
def test_two_runs_at_once_both_reach_the_next_turn(roba, model, how):
    if "-c" in how:
        assert roba("--session-id", ID, "begin").ok
    model.script(say("an answer", delay=1))
    for process in [roba.start(*how, "-p", word) for word in ("apples", "pears")]:
        assert finish(process).ok
    assert "apples" in model.last
    assert "pears" in model.last
    assert not list((roba.folder / "tmp").glob("roba-*"))


def test_a_new_session_is_locked_but_can_be_forked(roba, model):
    gate = threading.Event()
    model.script(lambda request: gate.wait(PATIENCE) and say("first answer"), say("more"))
    session = roba("--detach", "begin").ok.out.strip()
    wait_until(lambda: model.requests)
    roba("-c", session, "--timeout", "1", "-p", "too soon").fails(4)
    assert len(model.requests) == 1
    assert roba("-c", session, "--fork", "-p", "aside").ok
    second = roba.start("-c", session, "-p", "next")
    gate.set()
    assert finish(second).ok
    assert "first answer" in model.last


def test_a_killed_run_leaves_the_session_free(roba, model):
    model.script(stall(), say("free"))
    process = roba.start("--session", "nightly", "begin")
    wait_until(lambda: model.requests and roba.logs())
    process.kill()
    finish(process)
    assert roba("--session", "nightly", "again").ok.out == "free\n"


def test_a_pipe_within_one_session_does_not_deadlock(roba, model):
    assert roba.shell("roba --session nightly apples | roba --session nightly pears").ok
    assert "apples" in model.last


def test_a_check_does_not_wait_for_its_own_run(roba):
    check = "roba --session nightly inner"
    roba("--session", "nightly", "--check", check, "outer").fails(3, "status 75", "--fork")
