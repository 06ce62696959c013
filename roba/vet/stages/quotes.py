"""Finds a model's quote in a file, despite wrong whitespace, line numbers or diff markers."""

import bisect
import heapq
import re
from collections.abc import Iterator
from typing import NamedTuple

from roba.vet.change.masking import MASK
from roba.vet.lines import lines_of

# Not `\w`: some languages put no space between words.
_WORD = "[A-Za-z0-9_]"
# Characters that a model may add, drop or swap when it reformats the code that it quotes.
_PUNCTUATION = r"""[\s,;'"`\\()]"""
_MOST = 20
# What a model sees in place of bytes that did not decode, of NUL, and of a secret value.
_STAND_INS = re.compile(f"[\ufffd\u2400]|{re.escape(MASK)}")


class QuoteMatch(NamedTuple):
    """The first and the last line on which a quote was found."""

    start: int
    end: int
    quote: str
    """The quote without the line numbers or diff markers that the model copied."""
    is_unique: bool


def occurrences(text: str, quote: str, near: int, loosely: bool = False) -> list[QuoteMatch]:
    """Find a quote in `text`, and return the matches nearest to the line `near` first.

    With `loosely`, punctuation is ignored too, and each match has the file's own lines as its
    quote.
    """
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
    """Compile a pattern for a quote that ignores `skipped` characters and matches whole words.

    So `x = 1` is not found in `max = 10`.
    """
    characters = re.sub(skipped, "", quote)
    if not characters or (skipped == _PUNCTUATION and len(re.findall(r"\w+", quote)) < 2):
        return None
    before = f"(?<!{_WORD})" if re.match(_WORD, characters[0]) else ""
    after = f"(?!{_WORD})" if re.match(_WORD, characters[-1]) else ""
    if skipped == _PUNCTUATION and re.search(r"\)[\s,;]*$", quote):
        after += r"""(?:[\s,'"`(]*+\))*"""  # a closing bracket may have a line to itself
    return re.compile(before + f"{skipped}*+".join(map(re.escape, characters)) + after)


def _variants(quote: str) -> Iterator[str]:
    """Yield a quote as written, then without line numbers, then without diff markers."""
    lines = lines_of(quote.replace("\ufeff", "").strip("\r\n"))
    yield "\n".join(lines)
    if all(re.match(r"\s*\d+(\t|$)", line) for line in lines):
        yield "\n".join(line.partition("\t")[2] for line in lines)
    if all(line[:1] in "+- " for line in lines):
        for other_side in "-+":
            yield "\n".join(line[1:] for line in lines if line[:1] != other_side)


def replacement(text: str, span: QuoteMatch, fix: str) -> str | None:
    """Return the matched lines with the fix applied, or None if that might edit the wrong code."""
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
