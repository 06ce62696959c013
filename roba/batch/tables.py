"""Read CSV and TSV as spreadsheets save them: find the separator and the header, then the rows."""

import csv
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import count, islice, zip_longest
from typing import NamedTuple

from roba.errors import UsageError
from roba.text import listing, one_line

HEAD_LINES = 30
"""How many lines at the top of a file are searched for the header."""
OWN_COLUMNS = frozenset({"key", "item"})
_SEPARATORS = "\t,;|"
_NO_SEPARATOR = "\x1f"
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)


class Header(NamedTuple):
    """The row that names the columns."""

    line: int
    cells: list[str]
    separator: str
    skipped: list[str]
    """Each row above it, such as a title, with tabs between the cells that are filled."""


class Row(NamedTuple):
    """A row's cells by column name, or the reason why it cannot be read."""

    line: int
    fields: dict[str, str]
    problem: str = ""


def named_header(head: Sequence[str], names: Collection[str]) -> Header | None:
    """Return the first row of the lines `head` if it has one of `names` as a cell, else None."""
    rows = _candidates(head) if names else []
    return _first_with(names, (each for each in rows if not each.skipped))


def find_header(head: Sequence[str], names: Collection[str], file: str) -> Header | None:
    """Return the header of a file that is known to be a table, or None if it has no rows.

    `names` are the prompt's variables. If no row has one, the first row must be the header.
    """
    rows = _candidates(head)
    titled = (each for each in rows if not any("\t" in title for title in each.skipped))
    if header := _first_with(names, rows) or _first_with(OWN_COLUMNS, titled):
        return header
    if not rows or sum(map(bool, rows[0].cells)) > 1:
        return rows[0] if rows else None
    text = one_line(" ".join(rows[0].cells), 60)
    raise UsageError(
        f"line {rows[0].line} of {file} has only `{text}`, which may be a header, a title or an "
        "input. Use a column in the prompt, as in {{NAME}}, or call a column `item`. "
        "For a list with no header, pipe the file in."
    )


def read_rows(
    lines: Iterable[str], header: Header, names: Collection[str], file: str
) -> Iterator[Row]:
    """Yield the rows below the header. Blank rows, and repeats of the header, are left out."""
    columns = _column_names(header, {*names, *OWN_COLUMNS}, file)
    width = len(header.cells)
    body = islice(lines, header.line - 1, None)
    for line, cells in _records(body, header.separator, header.line, file):
        if cells == header.cells or not any(cells):
            continue
        pairs = zip_longest(columns, cells[:width], fillvalue="")
        fields = {n: cell for (n, cell), h in zip(pairs, header.cells, strict=True) if cell or h}
        if any(cells[width:]):
            problem = (
                f"it has {len(cells)} cells, and the header {width}; "
                f"put quotes round a cell that holds {header.separator!r}"
            )
            yield Row(line, fields | {"extra": header.separator.join(cells[width:])}, problem)
        else:
            yield Row(line, fields)


def _first_with(names: Collection[str], rows: Iterable[Header]) -> Header | None:
    return next((row for row in rows if any(cell in names for cell in row.cells)), None)


def _candidates(head: Sequence[str]) -> list[Header]:
    """Split each row of `head` by each separator. Sort them by line, and then the widest first."""
    rows = []
    declared = _SEP_LINE.fullmatch(head[0]) if head else None
    first = 2 if declared else 1
    # Among equals the first wins, so the cells of a single column keep their commas.
    for separator in declared[1] if declared else _NO_SEPARATOR + _SEPARATORS:
        skipped: list[str] = []
        for line, cells in _records(head[first - 1 :], separator, first, None):
            if "".join(cells).strip(f'{_SEPARATORS} "'):
                rows.append(Header(line, cells, separator, skipped.copy()))
                skipped.append("\t".join(filter(None, cells)))
    return sorted(rows, key=lambda each: (each.line, -len(each.cells)))


def _records(
    lines: Iterable[str], separator: str, first: int, file: str | None
) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the trimmed cells of each record.

    Quotes that do not pair up are an error that names `file`, unless that is None. Between tabs
    they are text, since many programs write TSV with no quoting.
    """
    source, unread, taken = iter(lines), deque[str](), list[str]()

    def feed() -> Iterator[str]:
        while line := unread.popleft() if unread else next(source, ""):
            taken.append(line)
            yield line

    while True:
        try:
            cells = next(
                csv.reader(feed(), delimiter=separator, strict=True, skipinitialspace=True)
            )
        except StopIteration:
            return
        except csv.Error as cause:
            if file and separator != "\t":
                raise UsageError(
                    f"line {first} of {file} is not valid CSV ({cause}); close the cell's "
                    'quotes, and write a quote inside it as ""'
                ) from None
            cells = taken[0].split(separator)
            unread.extendleft(reversed(taken[1:]))
            del taken[1:]
        yield first, [cell.strip() for cell in cells]
        first += len(taken)
        taken.clear()


def _column_names(header: Header, used: Collection[str], file: str) -> list[str]:
    """Return a unique name for each column: `column_3` for a blank one, `tag_2` for a repeat."""
    if repeated := [name for name in used if header.cells.count(name) > 1]:
        raise UsageError(
            f"{file} has several columns called {listing(repeated)}; rename all but one"
        )
    names: dict[str, None] = {}
    for number, cell in enumerate(header.cells, 1):
        name = stem = cell or f"column_{number}"
        suffixes = count(2)
        while name in names or (name != cell and name in header.cells):
            name = f"{stem}_{next(suffixes)}"
        names[name] = None
    return list(names)
