import os
import pty
import subprocess

import pytest

from tests.support.config import dry_prompt
from tests.support.sandbox import finish


@pytest.fixture
def keyboard():
    ours, theirs = pty.openpty()
    yield theirs
    os.close(ours)
    os.close(theirs)


@pytest.fixture
def idle_pipe():
    reader, writer = os.pipe()
    yield reader
    os.close(reader)
    os.close(writer)


def test_a_slow_pipe_is_announced_and_read_to_its_end(roba):
    process = roba.start("--dry-run", "why?", stdin=subprocess.PIPE)
    assert b"--no-stdin" in process.stderr.readline()
    assert dry_prompt(finish(process, b"late output\n")) == "late output\n\nwhy?"


def test_the_stdin_timeout_is_only_on_the_first_byte(roba):
    outcome = roba.shell("(echo a; sleep 1.6; echo b) | roba --dry-run --stdin-timeout 1")
    assert dry_prompt(outcome) == "a\nb"


def test_an_idle_pipe_fails_the_run_before_anything_is_spent(roba, model, idle_pipe):
    finish(roba.start("--stdin-timeout", "1", "q", stdin=idle_pipe)).fails(4, "--no-stdin")
    assert not model.requests


def test_no_stdin_leaves_a_pipe_alone(roba, idle_pipe):
    assert dry_prompt(finish(roba.start("--dry-run", "--no-stdin", "q", stdin=idle_pipe))) == "q"


def test_a_log_with_a_mark_crlf_and_a_stray_byte_is_taken(roba):
    outcome = roba("--dry-run", stdin=b"\xef\xbb\xbfone\r\ncaf\xe9\r\n")
    assert dry_prompt(outcome) == "one\ncaf\ufffd"


def test_an_endless_pipe_is_refused(roba):
    roba.shell("roba q < <(yes)").fails(64, "limit of 32 MiB")


def test_a_terminal_is_not_waited_for(roba, keyboard):
    assert dry_prompt(finish(roba.start("--dry-run", "q", stdin=keyboard))) == "q"
    assert "Usage" in finish(roba.start(stdin=keyboard)).ok.err


def test_the_editor_shows_the_last_answer_and_sends_what_is_above_the_line(roba, keyboard):
    assert roba("first").ok
    roba.program("edit", 'cp "$2" shown; { echo "$1 {{A}}"; cat shown; } > "$2"')
    env = {"VISUAL": "edit --wait", "EDITOR": "false"}
    process = roba.start("-e", "--dry-run", "--var", "A=1", stdin=keyboard, env=env)
    assert dry_prompt(finish(process)) == "--wait 1"
    assert "scripted answer" in (roba.project / "shown").read_text().partition(">8")[2]


@pytest.mark.parametrize(("editor", "code"), [("true", 64), ("false", 1)])
def test_an_empty_or_failed_edit_sends_nothing(roba, model, keyboard, editor, code):
    finish(roba.start("-e", stdin=keyboard, env={"EDITOR": editor})).fails(code, "nothing was sent")
    assert not model.requests
