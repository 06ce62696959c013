"""No source of the prompt outlasts the tick, which is all that a run in a thread has."""

import os

import pytest

from roba.errors import TimeLimitError
from roba.prompt.compose import Composer
from roba.system.process import Deadline
from tests.support.config import call_of


def compose_within(seconds, roba, *argv):
    config, asked = call_of(roba, *argv)
    return Composer(config, lambda _: False, Deadline(seconds).enforce, print).compose(asked)


@pytest.mark.parametrize("flag", ["-f", "--prepend", "--append", "--attach"])
def test_a_silent_pipe_ends_at_the_deadline(roba, flag):
    os.mkfifo(roba.project / "pipe")
    with pytest.raises(TimeLimitError):
        compose_within(0.1, roba, flag, "pipe")


@pytest.mark.parametrize("flag", ["-f", "--attach"])
def test_a_pipe_is_read_however_late_its_writer_comes(roba, flag):
    os.mkfifo(roba.project / "pipe")
    ran = roba.shell(f"(sleep 0.5; echo late >pipe) & roba --dry-run {flag} pipe")
    assert "late\n" in ran.ok.out


@pytest.mark.parametrize("flag", ["--git-diff", "--git-status"])
def test_a_slow_clean_filter_ends_with_the_run(roba, flag):
    roba.write(".gitattributes", "a filter=slow"), roba.write("a", "one"), roba.commit()
    roba.git("config", "filter.slow.clean", "touch began; sleep 100")
    roba.write("a", "two")
    with pytest.raises(TimeLimitError):
        compose_within(1.5, roba, flag)
    assert roba.has("began")
    assert roba.processes() == []
