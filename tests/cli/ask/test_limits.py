"""Warnings as errors, a time limit on a stuck run, and files that are replaced whole."""

import os

import pytest

from tests.support.model import say
from tests.support.sandbox import CLAUDE, ROBA, finish


@pytest.mark.parametrize("more", [[], ["--dry-run"]])
def test_a_warning_before_the_request_can_end_the_run_there(roba, model, more):
    roba.user_config("attach = ['nope.py']")
    outcome = roba("--fail-on-warning", "--json", *more, "hi")
    assert "nope.py" in outcome.fails(1, "--fail-on-warning").error["message"]
    assert model.requests == []


def test_a_late_warning_fails_the_run_and_keeps_the_answer(roba):
    roba.program("claude", f'{CLAUDE} "$@"; exit 9')
    outcome = roba("--fail-on-warning", "-o", "out.md", "hi").fails(1, "status 9")
    assert outcome.out == (roba.project / "out.md").read_text() == "scripted answer\n"


@pytest.mark.parametrize("flag", ["--no-stream", "--stream"])
def test_the_time_limit_ends_a_run_whose_reader_has_stalled(roba, model, flag):
    model.script(say("word " * 40_000))
    unread, out = os.pipe()
    finish(roba.start("--timeout", "2", flag, "hi", stdout=out)).fails(4, "--timeout")
    assert roba.processes() == []
    os.close(unread)
    os.close(out)


def test_the_time_limit_ends_a_run_whose_trace_nobody_opens(roba):
    os.mkfifo(roba.project / "pipe")
    roba("--timeout", "0.5", "--trace", "pipe", "hi").fails(4)


def test_a_failed_write_leaves_the_old_file(roba, model):
    old = roba.write("old.md", "the old answer\n")
    model.script(say("word " * 40_000))
    claude = os.readlink(roba.bin / "claude")
    roba.program("claude", f'ulimit -S -f unlimited; exec {claude} "$@"')
    outcome = roba.shell(f"trap '' XFSZ; ulimit -S -f 64; {ROBA} -o old.md hi")
    assert outcome.fails(1, "cannot write").out.count("word") == 40_000
    assert (old.read_text(), os.listdir(roba.project)) == ("the old answer\n", ["old.md"])


def test_a_stream_is_written_and_never_replaced(roba):
    with roba.write("log").open("ab") as log:
        assert finish(roba.start("-o", "/dev/stdout", "hi", stdout=log)).ok
    assert (roba.project / "log").read_text() == "scripted answer\n" * 2
