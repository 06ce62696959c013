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
_PREFIX = re.compile(r"^[abciow12]/")


def without_files(text: str, is_withheld: Callable[[str], bool]) -> tuple[str, list[str]]:
    """Return the text without the diffs of withheld files, and the names of those files.

    `is_withheld` takes a path from the top of the repository. Text that is no diff stays.
    """
    left_out: list[str] = []

    def kept(diff: re.Match[str]) -> str:
        if name := next(filter(is_withheld, _names_in(diff)), None):
            left_out.append(name)
        return "" if name else diff[0]

    remaining = _FILE.sub(kept, text if text.endswith("\n") else f"{text}\n")
    return remaining if left_out else text, list(dict.fromkeys(left_out))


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
