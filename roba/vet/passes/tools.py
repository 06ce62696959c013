"""The read-only tools with which a model explores the snapshot. Every result is limited in size."""

import contextlib
from collections.abc import Callable, Generator, Iterable
from fnmatch import fnmatchcase
from functools import cache
from typing import Annotated

from pydantic import Field

from roba.errors import TimeLimitError
from roba.system.git import GitError
from roba.vet.change import kinds
from roba.vet.change.selection import Change
from roba.vet.change.snapshot import LINK_MODE, SUBMODULE_MODE, TreeEntry, read_entry
from roba.vet.field_types import Count, Positive
from roba.vet.lines import lines_of, size_of
from roba.vet.result.coverage import SkipReason
from roba.vet.result.finding import ModelOutput
from roba.vet.runners.task import S, Tool, ToolError, parse_output, schema_of

RESULT_BYTES = 64 * 1024
LINE_BYTES, WINDOW_LINES = 32 * 1024, 2000
MATCH_BYTES, MATCHES = 2 * 1024, 200
LISTED_PATHS = 500
_NOTICE_BYTES = 200
_NEARLY_FULL = RESULT_BYTES - 2 * MATCH_BYTES

_Text = Annotated[str, Field(pattern=r"^[^\x00]*$", max_length=2000)]


class ReadFile(ModelOutput):
    """Read a file as it is after the change, with line numbers."""

    path: _Text
    start_line: Positive = 1
    end_line: Positive | None = None


class GrepRepo(ModelOutput):
    """Search the files as they are after the change."""

    pattern: _Text
    """A POSIX extended regular expression: a digit is `[0-9]`, and there is no lookaround."""
    path: _Text = ""
    """A folder or a glob to stay within."""
    ignore_case: bool = False


class ListFiles(ModelOutput):
    """List the repository's files."""

    path: _Text = ""
    """A folder or a glob to stay within."""
    offset: Count = 0


class GitDiff(ModelOutput):
    """Show the diff of a file, of a folder, or of the whole change."""

    path: _Text = ""
    offset: Count = 0
    """Lines of the diff to skip."""


class SnapshotTools:
    """Implements read_file, grep_repo, list_files and git_diff, and tracks what was read."""

    def __init__(self, change: Change) -> None:
        self._change, self._snapshot = change, change.after
        self._unread: dict[str, set[int]] = {}
        self._cut_lines = cache(self._outputs)
        self._tools = [
            _tool("read_file", ReadFile, self._read),
            _tool("grep_repo", GrepRepo, self._grep),
            _tool("list_files", ListFiles, self._list),
            _tool("git_diff", GitDiff, self._diff),
        ]

    def tools(self) -> list[Tool]:
        return list(self._tools)

    def parts_read(self, path: str) -> list[SkipReason | None]:
        """Return a file's coverage by `read_file`: None for a part read, a reason for the rest."""
        if path not in self._unread:
            return [SkipReason.NOT_OPENED]
        return [None, SkipReason.NOT_OPENED] if self._unread[path] else [None]

    def _read(self, asked: ReadFile) -> str:
        path = _normalized(asked.path)
        entry = self._entry(path)
        if isinstance(text := read_entry(self._snapshot.repo, entry, path), SkipReason):
            raise _unavailable(path, text)
        lines, first = lines_of(text), asked.start_line
        wanted = lines[first - 1 : asked.end_line]
        if lines and not wanted:
            raise ToolError(f"That range is empty. {path} has {len(lines)} lines.")
        rows = (f"{number}\t{line}" for number, line in enumerate(wanted, first))
        shown = _fitting(rows, WINDOW_LINES, LINE_BYTES)
        whole = (n for n, row in enumerate(shown, first) if row == f"{n}\t{lines[n - 1]}")
        self._unread.setdefault(path, set(range(1, len(lines) + 1))).difference_update(whole)
        if entry.mode == LINK_MODE:
            return f"A symbolic link to {text}"
        more = f"[{len(lines)} lines in all; go on at start_line {first + len(shown)}]"
        return "\n".join([*shown, more] if len(shown) < len(wanted) else shown) or "[empty]"

    def _entry(self, path: str) -> TreeEntry:
        """Look up a file in the snapshot, or raise a ToolError that says why it is unavailable."""
        self._require_outside_submodules(path)
        if skip_reason := self._change.withheld.get(path):
            raise _unavailable(path, skip_reason)
        if entry := self._snapshot.entries.get(path):
            return entry
        for file in self._change.files.values():
            if file.old_path == path:
                fate = "deleted it" if file.path == path else f"renamed it to {file.path}"
                raise ToolError(f"There is no {path}: the change {fate}. See git_diff.")
        raise ToolError(f"The snapshot has no file {path}. Paths start at the root.")

    def _grep(self, asked: GrepRepo) -> str:
        if not (paths := self._within(asked.path)):
            raise ToolError(f"No file is within {asked.path}, so nothing was searched.")
        searched = {path for path in paths if not self._skip_reason(path)}
        with contextlib.closing(self._matches(asked, searched)) as matches:
            shown = _fitting(matches, MATCHES, MATCH_BYTES)
            is_cut = next(matches, None) is not None or sum(map(size_of, shown)) > _NEARLY_FULL
        if not shown and len(searched) < len(paths):
            return "No match. Submodules and excluded files were not searched."
        if is_cut:
            shown.append("[there may be more; narrow the search]")
        return "\n".join(shown) or "No match."

    def _matches(self, asked: GrepRepo, paths: set[str]) -> Generator[str, None, None]:
        options = ["-Ei" if asked.ignore_case else "-E", "-e", asked.pattern]
        try:
            for path, number, text in self._snapshot.search(
                options, [f"./{_normalized(asked.path)}"]
            ):
                if path in paths and b"\0" not in text and number not in self._cut_lines(path):
                    start = text[: 2 * MATCH_BYTES].removesuffix(b"\r")
                    yield f"{path}:{number}:{start.decode('utf-8-sig', 'replace')}"
        except TimeLimitError:
            raise ToolError("The search took too long. Simplify the pattern.") from None
        except GitError as problem:
            raise ToolError(str(problem)) from None

    def _outputs(self, path: str) -> set[int]:
        """Return the numbers of a notebook's output lines, which no model reads."""
        lines = lines_of(self._snapshot.text(path) or "") if kinds.is_notebook(path) else []
        return {number for number, line in enumerate(lines, 1) if not line}

    def _list(self, asked: ListFiles) -> str:
        rows = [
            f"{path} [content unavailable: {skip_reason.value}]"
            if (skip_reason := self._skip_reason(path))
            else path
            for path in self._within(asked.path)
        ]
        return _window(rows, asked.offset, LISTED_PATHS) or "No such files."

    def _diff(self, asked: GitDiff) -> str:
        if skip_reason := self._change.skip_reasons.get(path := _normalized(asked.path)):
            raise _unavailable(path, skip_reason)
        files = self._change.readable
        chosen = (f for f in files if _is_within(f.path, path) or f.old_path == path)
        lines = [row for file in chosen for row in file.section.split("\n")]
        return _window(lines, asked.offset, len(lines)) or "There is no such diff."

    def _within(self, typed: str) -> list[str]:
        """Return the snapshot's paths that a folder or a glob matches."""
        self._require_outside_submodules(place := _normalized(typed))
        return [path for path in self._snapshot.entries if _is_within(path, place)]

    def _skip_reason(self, path: str) -> SkipReason | None:
        is_submodule = self._snapshot.entries[path].mode == SUBMODULE_MODE
        return SkipReason.SUBMODULE if is_submodule else self._change.withheld.get(path)

    def _require_outside_submodules(self, path: str) -> None:
        parts = path.split("/")
        for folder in ("/".join(parts[:depth]) for depth in range(1, len(parts) + 1)):
            if (entry := self._snapshot.entries.get(folder)) and entry.mode == SUBMODULE_MODE:
                raise ToolError(
                    f"{folder} is a submodule. Its content is unavailable here, which says "
                    "nothing of what it holds."
                )


def _normalized(path: str) -> str:
    """Normalize a path or glob. The root is "", and `**/` becomes `*`, which spans folders."""
    return "/".join(part for part in path.replace("**/", "*").split("/") if part not in ("", "."))


def _is_within(path: str, place: str) -> bool:
    return place in ("", path) or path.startswith(f"{place}/") or fnmatchcase(path, place)


def _unavailable(path: str, skip_reason: SkipReason) -> ToolError:
    return ToolError(f"The content of {path} is unavailable: {skip_reason.value}.")


def _tool(name: str, shape: type[S], action: Callable[[S], str]) -> Tool:
    return Tool(
        name, shape.__doc__ or "", schema_of(shape), lambda v: action(parse_output(shape, v))
    )


def _window(rows: list[str], offset: int, most: int) -> str:
    """Return one page of rows from `offset`, with a line that says how to get the next."""
    shown = _fitting(rows[offset:], most, LINE_BYTES)
    if (end := offset + len(shown)) < len(rows):
        shown.append(f"[{len(rows)} in all; go on at offset {end}]")
    return "\n".join(shown)


def _fitting(rows: Iterable[str], most: int, row_bytes: int) -> list[str]:
    """Return the first rows that fit in a result: at most `most`, each cut to `row_bytes`."""
    shown: list[str] = []
    room = RESULT_BYTES - _NOTICE_BYTES
    for row in rows:
        if len(data := row.encode()) > row_bytes:
            row = data[:row_bytes].decode(errors="ignore") + " [cut]"
        if (room := room - size_of(row)) < 0:
            break
        shown.append(row)
        if len(shown) == most:
            break
    return shown
