"""Text and figures as people read them."""

import re
from collections.abc import Iterable, Sequence

# The second range reorders text on the screen, which can make one command look like another.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """With each control character spelt out, so that a terminal shows it and does not obey it."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, width: int = 200) -> str:
    line = printable(" ".join(text[: 8 * width].split()))
    return line if len(line) <= width else f"{line[: width - 1]}…"


def table(rows: Iterable[Sequence[object]], right: Sequence[int] = ()) -> str:
    """`right` holds the columns that are aligned to the right."""
    cells = [[printable(re.sub(r"[\n\t]", " ", str(cell))) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell.rjust(widths[number]) if number in right else cell.ljust(widths[number])
            for number, cell in enumerate(row)
        ).rstrip()
        for row in cells
    )


def short_count(count: int) -> str:
    for size, suffix in ((10**9, "B"), (10**6, "M"), (10**3, "k")):
        if count >= size * 0.99995:
            return f"{count / size:.1f}{suffix}"
    return str(count)


def duration(seconds: float) -> str:
    return f"{seconds:.1f}s" if seconds < 60 else f"{seconds // 60:.0f}m{int(seconds % 60):02}s"


def dollars(usd: float | None, partial: bool = False) -> str:
    if usd is None:
        return "unknown"
    amount = f"${usd:,.{2 if usd >= 1 else 4}f}"
    return f"{amount}+" if partial else amount


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"
