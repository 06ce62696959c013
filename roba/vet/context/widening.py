"""Widens hunks so that they show the whole of the functions that they touch."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from roba.vet.change.diff import DiffLine, FileDiff, hunks_of
from roba.vet.lines import lines_of, size_of


def widened(file: FileDiff, text: str, spans: Iterable[range], limit: int) -> FileDiff:
    """Return the diff with the lines of `spans` added as context, if each fits `limit` bytes."""
    lines, wanted = lines_of(text), set[int]()
    shown = {number for hunk in file.hunks for number in hunk.new_lines}
    if not (spans := [span for span in spans if not shown.issuperset(span)]):
        return file
    for span in spans:
        if sum(map(size_of, lines[span.start - 1 : span.stop - 1])) + len(span) <= limit:
            wanted.update(span)
    # If some hunks were left out, the old file's numbers are only roughly known.
    hunks = hunks_of(_rows(file, lines, wanted))
    return replace(file, hunks=[hunk._replace(old_start=max(hunk.old_start, 1)) for hunk in hunks])


def _rows(file: FileDiff, lines: list[str], wanted: set[int]) -> Iterator[DiffLine]:
    def unchanged(numbers: range, shift: int) -> Iterator[DiffLine]:
        return (DiffLine(n + shift, n, f" {lines[n - 1]}") for n in numbers if n in wanted)

    old = new = 1
    for hunk in file.hunks:
        yield from unchanged(range(new, hunk.new_start), hunk.old_start - hunk.new_start)
        for row in hunk.rows():
            yield row
            old, new = row.next_position
    yield from unchanged(range(new, len(lines) + 1), old - new)
