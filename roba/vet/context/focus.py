"""Finds the focus of a file's change: the functions that it touches, and what those call."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

from roba.vet.change import kinds
from roba.vet.change.diff import DiffLine, FileDiff
from roba.vet.change.selection import Change
from roba.vet.context.function_context import declared_name, function_spans
from roba.vet.context.outline import Definition, Outline, outline_of
from roba.vet.lines import lines_of

_OUTER_LINES = 400
"""The longest outer function that is shown around a changed one."""
_OTHER_LINES = 120
"""The longest class, type or constant that is shown whole."""
_CONSTRUCTORS = {"__init__", "__new__", "__post_init__", "__call__", "constructor", "initialize"}
_CALL = re.compile(r"\b\w+(?=\()|^\w+")


class Focus(NamedTuple):
    """The definitions that a change to one file touches, and the names that they call."""

    path: str
    spans: list[range]
    """The lines of the functions, after the change."""
    names: list[str]
    """The names of the definitions that were changed or removed."""
    calls: list[str]
    """The names that they call, starting with those on changed lines."""


def focus_on_files(change: Change, files: Sequence[FileDiff]) -> dict[str, Focus]:
    """Return the focus of each changed source file, by path."""
    focuses, unparsed = {}, []
    for file in files:
        is_code = not (file.is_generated or kinds.is_prose(file.path) or kinds.is_data(file.path))
        if not (file.hunks and is_code):
            continue
        focuses[file.path], parsed_cleanly = _focus_on_file(change, file)
        if (
            not parsed_cleanly
            and file.status in ("modified", "renamed")
            and not kinds.is_notebook(file.path)
        ):
            unparsed.append(file)
    spans = function_spans(change.after.repo, unparsed)
    for file in unparsed:
        longest = 3 * _OUTER_LINES if kinds.is_code(file.path) else _OTHER_LINES
        focuses[file.path].spans.extend(
            span
            for span in spans.get(file.path, [])
            if len(span) <= longest and file.shows(span.start, span.stop - 1)
        )
    return focuses


def focus_on_lines(path: str, text: str, numbers: Collection[int]) -> Focus:
    """Return the definitions around these lines of a file, and what they call."""
    if not (outline := outline_of(path, text)):
        return _focus_without_grammar(path, lines_of(text), numbers)
    spans, names, last = dict[range, None](), list[str](), None
    for around in outline.around_each(numbers):
        if around and around != last:
            spans.update((each.lines, None) for each in _enclosing(around))
            names += _names(last := around)
    wider = [*numbers, *(number for span in spans for number in span)]
    return Focus(path, list(spans), _unique(names), _calls(outline, wider))


def _focus_on_file(change: Change, file: FileDiff) -> tuple[Focus, bool]:
    """Return the file's changed definitions, and whether tree-sitter parsed it cleanly."""
    rows = [row for hunk in file.hunks for row in hunk.rows()]
    # A blank line between two methods is no change to their class.
    added = [row.new for row in rows if row.line[0] == "+" and row.line[1:].strip()]
    removed = [row.old for row in rows if row.line[0] == "-" and row.line[1:].strip()]
    text = change.after.text(file.path) or ""
    new, outline = focus_on_lines(file.path, text, added), outline_of(file.path, text)
    before = change.before.text(file.old_path) if removed else None
    old = focus_on_lines(file.old_path, before or "", removed)
    moved = [range(_line_after(rows, s.start), _line_after(rows, s.stop)) for s in old.spans]
    names, calls = _unique(old.names, new.names), _unique(new.calls, old.calls)
    return Focus(file.path, new.spans + moved, names, calls), bool(
        outline and outline.parsed_cleanly
    )


def _line_after(rows: list[DiffLine], old_line: int) -> int:
    """Map a line number of the old file to the new file."""
    row = rows[min(bisect_left(rows, old_line, key=attrgetter("old")), len(rows) - 1)]
    old, new = row.next_position if row.old < old_line else row[:2]
    return old_line + new - old


def _enclosing(around: list[Definition]) -> list[Definition]:
    """Choose which of the nested definitions around a line to show whole."""
    functions = [each for each in around if each.is_function]
    if not functions:
        return [each for each in around[-1:] if len(each.lines) <= _OTHER_LINES]
    innermost = next((each for each in reversed(functions) if each.name), functions[-1])
    return [innermost, *(each for each in functions if len(each.lines) <= _OUTER_LINES)]


def _names(around: list[Definition]) -> list[str]:
    """Return the names by which other code refers to these nested definitions."""
    named = [each for each in around if each.name]
    names = [each.name for each in named if each.is_function] or [each.name for each in named[-1:]]
    if _CONSTRUCTORS.intersection(names):  # it is called by the name of its class
        names += [each.name for each in named if not each.is_function][-1:]
    return [name for name in names if name not in _CONSTRUCTORS]


def _calls(outline: Outline, numbers: list[int]) -> list[str]:
    return _unique(
        *(used[n] for used in (outline.calls, outline.types) for n in numbers if n in used)
    )


def _focus_without_grammar(path: str, lines: list[str], numbers: Collection[int]) -> Focus:
    """Guess the changed functions and their calls with regular expressions."""
    if not (numbers and kinds.is_code(path)):
        return Focus(path, [], [], [])
    wanted, names, calls, current = set(numbers), list[str](), list[str](), None
    for number, line in enumerate(lines[: max(numbers)], 1):
        current = declared_name(line) or current
        if number in wanted:
            names += filter(None, [current])
            calls += _CALL.findall(line.lstrip())
    return Focus(path, [], _unique(names), _unique(calls))


def _unique(*lists: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(name for names in lists for name in names))
