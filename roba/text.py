"""Text and figures as people read them."""

import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import starmap

# The second range reorders text on the screen, which can make one command look like another.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Escape control characters, so that a terminal shows them and does not obey them."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def width(text: str) -> int:
    """Return how many columns the text takes on a terminal."""
    return len(text) if text.isascii() else sum(map(_columns, text))


def _columns(character: str) -> int:
    is_joined_vowel = "\u1160" <= character <= "\u11ff"  # of Hangul, as macOS spells file names
    if is_joined_vowel or unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in ("W", "F") else 1


def terminal_width() -> int | None:
    """Return the columns of stdout, or None if it is no terminal."""
    return (os.get_terminal_size(1).columns or None) if os.isatty(1) else None


def one_line(text: str, room: int = 200) -> str:
    """Return the text as one printable line of at most `room` columns."""
    return _cut(printable(" ".join(text[: 8 * room].split())), room)


def _cut(line: str, room: int) -> str:
    if width(line) <= room:
        return line
    line = line[: room - 1]
    while width(line) >= room:
        line = line[:-1]
    return f"{line}…"


def table(
    rows: Iterable[Sequence[object]], right: Sequence[int] = (), room: int | None = None
) -> str:
    """Lay rows out in aligned columns, and cut the last column to fit `room`.

    `right` holds the indexes of the columns that are aligned to the right.
    """
    cells = [[printable(re.sub(r"[\n\t]", " ", str(cell))) for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]
    if room and widths:
        widths[-1] = min(widths[-1], max(room - sum(widths[:-1]) - 2 * len(widths[1:]), 10))

    def padded(number: int, cell: str) -> str:
        cell = _cut(cell, widths[number])
        padding = " " * (widths[number] - width(cell))
        return padding + cell if number in right else cell + padding

    return "\n".join("  ".join(starmap(padded, enumerate(row))).rstrip() for row in cells)


def short_count(count: int) -> str:
    """Format a count as 950, 1.2k or 3.4M."""
    for size, suffix in ((10**9, "B"), (10**6, "M"), (10**3, "k")):
        if count >= size * 0.99995:
            return f"{count / size:.1f}{suffix}"
    return str(count)


def duration(seconds: float) -> str:
    return f"{seconds:.1f}s" if seconds < 60 else f"{seconds // 60:.0f}m{int(seconds % 60):02}s"


def dollars(usd: float | None, partial: bool = False) -> str:
    """Format an amount, with a `+` after it if it is only part of the cost."""
    if usd is None:
        return "unknown"
    amount = f"${usd:,.{2 if usd >= 1 else 4}f}"
    return f"{amount}+" if partial else amount


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, as in "1 file" or "2 files"."""
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def listing(names: Sequence[str], most: int = 5, separator: str = ", ") -> str:
    """Join the first `most` names, and say how many more there are."""
    rest = [f"and {len(names) - most} more"] if len(names) > most else []
    return separator.join([*names[:most], *rest])
