"""Which pieces of a diff an earlier review has read.

A piece goes by a hash of its text, not by a commit or a line. So it is known again after a commit,
a rebase or a force-push, and on a machine that has nothing but the report.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from roba.vet.change.diff import FileChange, Hunk
from roba.vet.result.sameness import digest

_CONTEXT_LINES = 3


class _Piece(NamedTuple):
    """A paragraph of a hunk, with a changed line in it."""

    name: str
    hunk: int
    lines: range


def names_of(file: FileChange) -> list[str]:
    return [_name_of_whole(file), *(piece.name for piece in _pieces(file))]


def unread_part(file: FileChange, read: Sequence[str]) -> FileChange | None:
    """The file with only those hunks, or parts of them, that are new. None if nothing is."""
    now, before = Counter(names_of(file)), Counter(read)
    if now == before:
        return None
    new = now - before
    # Where a piece has only gone, any of the others may have relied on it.
    if _name_of_whole(file) in new or not new:
        return file
    shown: dict[int, set[int]] = {}
    for name, number, lines in _pieces(file):
        if name in new:
            around = range(lines.start - _CONTEXT_LINES, lines.stop + _CONTEXT_LINES)
            shown.setdefault(number, set()).update(around)
    return replace(file, hunks=[part for n in shown for part in _cut(file.hunks[n], shown[n])])


def _name_of_whole(file: FileChange) -> str:
    return digest(file.summary, "" if file.hunks else file.new.object_id)


def _pieces(file: FileChange) -> Iterator[_Piece]:
    for number, hunk in enumerate(file.hunks):
        lines = hunk.lines
        starts = [n for n in range(len(lines)) if n == 0 or not lines[n - 1][1:].strip()]
        follows = ""  # in the name, so that a piece is new when it moves or its neighbour goes
        for start, stop in zip(starts, [*starts[1:], len(lines)], strict=True):
            text = [line for line in lines[start:stop] if line[1:].strip()]
            if any(line[0] in "+-" for line in text):
                yield _Piece(digest(follows, *text), number, range(start, stop))
            follows = text[-1] if text else follows


def _cut(hunk: Hunk, shown: set[int]) -> Iterator[Hunk]:
    old, new = hunk.old_start, hunk.new_start
    for is_shown, run in groupby(enumerate(hunk.lines), key=lambda line: line[0] in shown):
        part = Hunk(old, new, [line for _, line in run])
        if is_shown:
            yield part
        old, new = old + part.counts()[0], new + part.counts()[1]
