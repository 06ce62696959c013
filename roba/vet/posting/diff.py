"""Finds the lines that a pull request's diff shows, since only those can take a comment."""

import codecs
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from roba.vet.lines import lines_of
from roba.vet.result.finding import Finding

_HEADER = re.compile(r"@@ -\d+(?:,\d+)? \+(\d+)(?:,\d+)? @@")

HunkLines = dict[int, str]
"""One hunk's lines in the new file, by number."""


class CommentRange(NamedTuple):
    start: int
    end: int


def hunks_of(patch: str) -> list[HunkLines]:
    """Parse a file's patch into the new file's lines of each hunk."""
    hunks: list[HunkLines] = []
    number = 0
    for line in lines_of(patch):
        if header := _HEADER.match(line):
            number = int(header[1])
            hunks.append({})
        elif hunks and not line.startswith(("-", "\\")):
            hunks[-1][number] = line[1:]
            number += 1
    return hunks


def patches_in(diff: bytes) -> Iterator[tuple[str, str]]:
    """Split the output of `git diff`, and yield each file's new path and its patch."""
    for section in re.split(rb"(?m)^diff --git ", diff):
        if named := re.search(rb'(?m)^\+\+\+ ("?)b/(.*?)\1\t?$', section):
            path = codecs.escape_decode(named[2])[0] if named[1] else named[2]
            yield path.decode(errors="replace"), section[named.end() :].decode(errors="replace")


def span_for(finding: Finding, hunks: list[HunkLines], is_same_commit: bool) -> CommentRange | None:
    """Return the lines of the diff on which to comment for a finding, or None if it has none.

    If the diff is not of the reviewed commit, the lines must have the quoted code.
    """
    quoted = "".join(finding.code_quote.split())
    for hunk in hunks:
        if numbers := [n for n in hunk if finding.start_line <= n <= finding.end_line]:
            code = _without_whitespace(hunk, numbers)
            if is_same_commit or (code and (code in quoted or quoted in code)):
                return CommentRange(numbers[0], numbers[-1])
    length = finding.end_line - finding.start_line
    places = [
        CommentRange(start, start + length)
        for hunk in ([] if is_same_commit or not finding.in_diff else hunks)
        for start in hunk
        if start + length in hunk
        and _without_whitespace(hunk, range(start, start + length + 1)) == quoted
    ]
    return places[0] if len(places) == 1 else None


def _without_whitespace(hunk: HunkLines, numbers: Iterable[int]) -> str:
    return "".join("".join(hunk[number] for number in numbers).split())
