"""Finding a quote in a file, though a model gets spaces and line numbers wrong."""

import bisect
import re
from collections.abc import Iterator
from typing import NamedTuple

from roba.vet.lines import lines_of

# Not `\w`: some languages put no space between words.
_WORD = "[A-Za-z0-9_]"


class Span(NamedTuple):
    start: int
    end: int
    quote: str
    """Without what the model copied along with the code."""
    is_unique: bool


def locate(text: str, quote: str, near: int) -> Span | None:
    """The occurrence that is nearest to the line that the model named."""
    for reading in _readings(quote):
        if not reading.strip():
            continue
        pattern = _pattern_of(reading)
        if matches := list(pattern.finditer(text)):
            starts = [0, *(line_end.end() for line_end in re.finditer("\n", text))]
            spans = (
                (bisect.bisect(starts, match.start()), bisect.bisect(starts, match.end() - 1))
                for match in matches
            )
            start, end = min(spans, key=lambda span: abs(span[0] - near))
            is_unique = not pattern.search(text, matches[0].start() + 1)  # overlaps count too
            return Span(start, end, reading, is_unique)
    return None


def _pattern_of(quote: str) -> re.Pattern[str]:
    """With any spacing, but in whole words: `x = 1` is not in `max = 10`."""
    characters = "".join(quote.split())
    before = f"(?<!{_WORD})" if re.match(_WORD, characters[0]) else ""
    after = f"(?!{_WORD})" if re.match(_WORD, characters[-1]) else ""
    return re.compile(before + r"\s*+".join(map(re.escape, characters)) + after)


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
