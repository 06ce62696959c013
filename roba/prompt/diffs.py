"""Taking the files that a run may not read out of a diff."""

import codecs
import os
import re
from collections.abc import Callable, Iterator

# The header of one file in git's format, and then its hunks or its binary patch.
_FILE = re.compile(
    r"^diff --(?:git|cc|combined) .*\n"
    r"(?P<header>(?:(?:old|new|deleted|copy|rename|similarity|dissimilarity|index|mode) .*\n)*"
    r"(?:--- .*\n\+\+\+ .*\n)?)"
    r"(?:Binary files .*\n|GIT binary patch\n(?:(?:literal |delta |\S*$).*\n)*"
    r"|@@.*\n(?:[ +\\@-].*\n|\n(?=\n*[ +@-]))*)?",
    re.MULTILINE,
)
_PREFIXED_NAME = re.compile(r"^(?:---|\+\+\+) (?!/dev/null$)(.*?)\t?$", re.MULTILINE)
_MOVED_NAME = re.compile(r"^(?:rename|copy) (?:from|to) (.*)$", re.MULTILINE)
_UNMOVED_NAME = re.compile(r'diff --git "?\w/(.*)"? "?\w/\1"?$', re.MULTILINE)
_COLOR = re.compile(r"\x1b\[[\d;]*m")
_HUNK_HEADER = re.compile(r"^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@.*\n", re.MULTILINE)
_NEXT_SECTION = re.compile(r"^(?:diff --(?:git|cc|combined) |commit [0-9a-f]{7})|\Z", re.MULTILINE)
_PREFIX = re.compile(r"^[abciow12]/")


def without_files(text: str, is_withheld: Callable[[str], bool]) -> tuple[str, list[str]]:
    """Return the text without the diffs of withheld files, and the names of those files.

    `is_withheld` takes a path from the top of the repository. Text that is no diff stays.
    """
    plain = _COLOR.sub("", text if text.endswith("\n") else f"{text}\n")
    kept, left_out, position = [], [], 0
    for diff in _FILE.finditer(plain):
        if name := next(filter(is_withheld, _names_in(diff)), None):
            left_out.append(name)
            kept.append(plain[position : diff.start()])
            position = _end_of(diff)
    if not left_out:
        return text, []
    return "".join([*kept, plain[position:]]), list(dict.fromkeys(left_out))


def _end_of(diff: re.Match[str]) -> int:
    """Return the offset at which one file's diff ends.

    A word diff has no mark before its lines, so its last hunk seems too short. It is then taken
    to last until the next file or commit.
    """
    if headers := list(_HUNK_HEADER.finditer(diff[0])):
        marks = [line[:1] for line in diff[0][headers[-1].end() :].split("\n")[:-1]]
        old, new = (int(count) for count in headers[-1].groups("1"))
        context = marks.count(" ") + marks.count("")
        is_short = context + marks.count("-") < old or context + marks.count("+") < new
        if is_short and (following := _NEXT_SECTION.search(diff.string, diff.end())):
            return following.start()
    return diff.end()


def _names_in(diff: re.Match[str]) -> Iterator[str]:
    """Yield the file's old and new path. The user's settings may change or drop the prefixes."""
    yield from map(_unquoted, _MOVED_NAME.findall(diff["header"]))
    for name in map(_unquoted, _PREFIXED_NAME.findall(diff["header"])):
        yield _PREFIX.sub("", name)
    if first_line := _UNMOVED_NAME.match(diff[0]):  # a binary file is named nowhere else
        yield first_line[1]


def _unquoted(name: str) -> str:
    """Undo git's C-style quoting of an unusual path."""
    if not name.startswith('"'):
        return name
    return os.fsdecode(codecs.escape_decode(name[1:-1].encode(errors="replace"), "replace")[0])
