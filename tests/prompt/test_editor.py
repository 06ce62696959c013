"""What was typed in the editor outlives any failure."""

import os
import pty

import pytest

from tests.support.model import Failure
from tests.support.sandbox import finish


def edit(roba, script, *flags):
    roba.program("edit", script)
    terminal, keyboard = pty.openpty()
    try:
        return finish(roba.start("-e", *flags, stdin=keyboard, env={"EDITOR": "edit"}))
    finally:
        os.close(terminal)
        os.close(keyboard)


def drafts(roba):
    return list((roba.folder / "tmp").glob("roba-*/prompt.md"))


@pytest.mark.parametrize(
    ("script", "code", "encoding"),
    [
        ('echo my words | iconv -t UTF-16 > "$1"', 64, "utf-16"),
        ('echo my words > "$1"; false', 1, "utf-8"),
        ('echo my words >> "$1"', 64, "utf-8"),
        ('echo my words > "$1"', 75, "utf-8"),
    ],
    ids=["encoding", "editor fails", "below the line", "outage"],
)
def test_a_failure_keeps_the_text_and_says_where(roba, model, script, code, encoding):
    model.script(Failure(500))
    outcome = edit(roba, script, "--no-retry")
    [draft] = drafts(roba)
    outcome.fails(code, f"kept in {draft}")
    assert "my words" in draft.read_text(encoding)
    assert draft.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("script", "code"), [("true", 64), ('echo my words > "$1"', 0)])
def test_no_file_stays_if_nothing_was_typed_or_it_was_answered(roba, script, code):
    assert (edit(roba, script).code, drafts(roba)) == (code, [])
