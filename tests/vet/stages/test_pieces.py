from dataclasses import replace

import pytest

from roba.vet.change.diff import FileDiff, Hunk
from roba.vet.change.snapshot import ABSENT_MODE, TreeEntry
from roba.vet.stages.prior_reviews import piece_hashes, unread_part


def added(*names):
    """A new file with a function of six lines and a blank one for each name."""
    lines = [f"+{line}" for n in names for line in (f"def {n}():", *[f"    {n}()"] * 5, "")]
    old, new = TreeEntry(ABSENT_MODE, ""), TreeEntry("100644", "".join(names))
    return FileDiff("f.py", "f.py", "added", old, new, [Hunk(1, 1, lines)])


@pytest.mark.parametrize(
    ("now", "shown"),
    [("abcd", ""), ("abcde", "e"), ("axcd", "xc"), ("acd", "c"), ("abc", "abc"), ("abcdd", "d")],
)
def test_a_piece_is_read_when_it_or_what_it_follows_is_new(now, shown):
    file = added(*now)
    part = unread_part(file, piece_hashes(added(*"abcd")))
    hunks = part.hunks if part else []
    whole = [line[5] for hunk in hunks for line in hunk.lines[:-3] if line.startswith("+def")]
    assert "".join(whole) == shown
    for hunk in hunks:
        assert file.hunks[0].lines[hunk.new_start - 1 :][: len(hunk.lines)] == hunk.lines


def test_a_hunk_that_only_moved_is_not_new_but_a_new_mode_is():
    file = replace(added("a"), status="modified", old=TreeEntry("100644", "old"))
    moved = replace(file, hunks=[file.hunks[0]._replace(old_start=40, new_start=50)])
    executable = replace(file, new=TreeEntry("100755", "a"))
    assert unread_part(moved, piece_hashes(file)) is None
    assert unread_part(executable, piece_hashes(file)) == executable
