from dataclasses import replace

import pytest

from roba.vet.change.diff import FileChange, Hunk
from roba.vet.change.snapshot import ABSENT_MODE, Entry
from roba.vet.stages.prior_reviews import names_of, unread_part


def added(*names):
    """A new file with a function of six lines and a blank one for each name."""
    lines = [f"+{line}" for n in names for line in (f"def {n}():", *[f"    {n}()"] * 5, "")]
    old, new = Entry(ABSENT_MODE, ""), Entry("100644", "".join(names))
    return FileChange("f.py", "f.py", "added", old, new, [Hunk(1, 1, lines)])


@pytest.mark.parametrize(
    ("now", "shown"),
    [("abcd", ""), ("abcde", "e"), ("axcd", "xc"), ("acd", "c"), ("abc", "abc"), ("abcdd", "d")],
)
def test_a_piece_is_read_when_it_or_what_it_follows_is_new(now, shown):
    file = added(*now)
    part = unread_part(file, names_of(added(*"abcd")))
    hunks = part.hunks if part else []
    whole = [line[5] for hunk in hunks for line in hunk.lines[:-3] if line.startswith("+def")]
    assert "".join(whole) == shown
    for hunk in hunks:
        assert file.hunks[0].lines[hunk.new_start - 1 :][: len(hunk.lines)] == hunk.lines


def test_a_hunk_that_only_moved_is_not_new_but_a_new_mode_is():
    file = replace(added("a"), status="modified", old=Entry("100644", "old"))
    moved = replace(file, hunks=[file.hunks[0]._replace(old_start=40, new_start=50)])
    executable = replace(file, new=Entry("100755", "a"))
    assert unread_part(moved, names_of(file)) is None
    assert unread_part(executable, names_of(file)) == executable
