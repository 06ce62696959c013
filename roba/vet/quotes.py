"""Finding a quote in a file, though a model gets spaces and line numbers wrong."""

import bisect
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from roba.vet.change.snapshot import lines_of


class Span(NamedTuple):
    start: int
    end: int
    quote: str
    """Without what the model copied along with the code."""
    is_unique: bool


def locate(text: str, quote: str, near: int) -> Span | None:
    """The occurrence that is nearest to the line that the model named."""
    squeezed = ["".join(line.split()) for line in lines_of(text)]
    haystack, ends = "".join(squeezed), list(itertools.accumulate(map(len, squeezed)))
    for reading in _readings(quote):
        needle = "".join(reading.split())
        spans = [
            (
                bisect.bisect_right(ends, match.start()) + 1,
                bisect.bisect_left(ends, match.end()) + 1,
            )
            for match in (re.finditer(re.escape(needle), haystack) if needle else ())
        ]
        if spans:
            start, end = min(spans, key=lambda span: abs(span[0] - near))
            return Span(start, end, reading, len(spans) == 1)
    return None


def _readings(quote: str) -> Iterator[str]:
    lines = lines_of(quote.replace("\ufeff", "").strip("\r\n"))
    yield "\n".join(lines)
    if all(re.match(r"\s*\d+(\t|$)", line) for line in lines):
        yield "\n".join(line.partition("\t")[2] for line in lines)
    if all(line[:1] in "+- " for line in lines):
        for other_side in "-+":
            yield "\n".join(line[1:] for line in lines if line[:1] != other_side)


def replacement(text: str, span: Span, fix: str) -> str | None:
    """The span's lines with the fix in them. None if it could overwrite the wrong code."""
    lines = "\n".join(lines_of(text)[span.start - 1 : span.end])
    before, found, after = lines.partition(span.quote)
    fix = "\n".join(lines_of(fix.strip("\r\n")))
    if not (span.is_unique and found and fix.strip()) or "\ufffd" in lines + fix:
        return None
    # The quote lacks its indentation, so there is no telling what the fix's is relative to.
    if before.isspace() and ("\n" in fix or fix[0].isspace()):
        return None
    fixed = before + fix + after
    return None if fixed == lines else fixed.replace("\n", "\r\n" if "\r\n" in text else "\n")
