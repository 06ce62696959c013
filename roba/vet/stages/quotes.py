"""Finding a quote in a file, though a model gets spaces and line numbers wrong."""

import bisect
import heapq
import re
from collections.abc import Iterator
from typing import NamedTuple

from roba.vet.lines import lines_of

# Not `\w`: some languages put no space between words.
_WORD = "[A-Za-z0-9_]"
# What a model adds, drops or swaps when it writes code as it would have formatted it.
_PUNCTUATION = r"""[\s,;'"`\\()]"""
_MOST = 20
_STAND_INS = re.compile("[\ufffd\u2400]")  # for bytes that did not decode, and for NUL


class QuoteMatch(NamedTuple):
    start: int
    end: int
    quote: str
    """Without what the model copied along with the code."""
    is_unique: bool


def occurrences(text: str, quote: str, near: int, loosely: bool = False) -> list[QuoteMatch]:
    """The nearest comes first. One that is found loosely takes the file's own lines."""
    for reading in _variants(quote):
        pattern = _pattern_of(reading, _PUNCTUATION if loosely else r"\s")
        if pattern and (matches := list(pattern.finditer(text))):
            starts = [0, *(line_end.end() for line_end in re.finditer("\n", text))]
            lines = [
                (bisect.bisect(starts, match.start()), bisect.bisect(starts, match.end() - 1))
                for match in matches
            ]
            nearest = heapq.nsmallest(_MOST, lines, key=lambda span: abs(span[0] - near))
            if loosely:
                whole = lines_of(text)
                return [QuoteMatch(a, b, "\n".join(whole[a - 1 : b]), False) for a, b in nearest]
            is_unique = not pattern.search(text, matches[0].start() + 1)  # overlaps count too
            return [QuoteMatch(start, end, reading, is_unique) for start, end in nearest]
    return []


def _pattern_of(quote: str, skipped: str) -> re.Pattern[str] | None:
    """With any of the skipped characters, but in whole words: `x = 1` is not in `max = 10`."""
    characters = re.sub(skipped, "", quote)
    if not characters or (skipped == _PUNCTUATION and len(re.findall(r"\w+", quote)) < 2):
        return None
    before = f"(?<!{_WORD})" if re.match(_WORD, characters[0]) else ""
    after = f"(?!{_WORD})" if re.match(_WORD, characters[-1]) else ""
    if skipped == _PUNCTUATION and re.search(r"\)[\s,;]*$", quote):
        after += r"""(?:[\s,'"`(]*+\))*"""  # a closing bracket may have a line to itself
    return re.compile(before + f"{skipped}*+".join(map(re.escape, characters)) + after)


def _variants(quote: str) -> Iterator[str]:
    lines = lines_of(quote.replace("\ufeff", "").strip("\r\n"))
    yield "\n".join(lines)
    if all(re.match(r"\s*\d+(\t|$)", line) for line in lines):
        yield "\n".join(line.partition("\t")[2] for line in lines)
    if all(line[:1] in "+- " for line in lines):
        for other_side in "-+":
            yield "\n".join(line[1:] for line in lines if line[:1] != other_side)


def replacement(text: str, span: QuoteMatch, fix: str) -> str | None:
    """The span's lines with the fix in them. None if it could overwrite the wrong code."""
    lines = "\n".join(lines_of(text)[span.start - 1 : span.end])
    before, found, after = lines.partition(span.quote)
    fix = "\n".join(lines_of(fix.strip("\r\n")))
    if not (span.is_unique and found and fix.strip()) or _STAND_INS.search(lines + fix):
        return None
    # The quote lacks its indentation, so there is no telling what the fix's is relative to.
    if before.isspace() and ("\n" in fix or fix[0].isspace()):
        return None
    fixed = before + fix + after
    return None if fixed == lines else fixed.replace("\n", "\r\n" if "\r\n" in text else "\n")
