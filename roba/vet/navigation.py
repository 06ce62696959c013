"""The tools with which a model looks round the snapshot. Every answer is bounded."""

from collections.abc import Callable, Generator, Iterable
from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import Field

from roba.claude.wire import Lines
from roba.git import git_argv
from roba.process import Child, Deadline
from roba.vet.change.repository import path_name
from roba.vet.change.selection import Change
from roba.vet.change.snapshot import LINK_MODE, SUBMODULE_MODE, lines_of, read_entry
from roba.vet.coverage import Gap
from roba.vet.finding import Said
from roba.vet.task import S, Tool, ToolError, parse_said, schema_of
from roba.vet.values import Count, Positive

RESULT_BYTES = 64 * 1024
LINE_BYTES, WINDOW_LINES = 32 * 1024, 2000
MATCH_BYTES, MATCHES = 2 * 1024, 200
LISTED_PATHS = 500
_NOTICE_BYTES = 200
_SEARCH_SECONDS = 20

_Text = Annotated[str, Field(pattern=r"^[^\x00]*$", max_length=2000)]


class ReadFile(Said):
    """Read a file as it is after the change, with line numbers."""

    path: _Text
    start_line: Positive = 1
    end_line: Positive | None = None


class GrepRepo(Said):
    """Search the files as they are after the change."""

    pattern: _Text
    """A POSIX extended regular expression."""
    path: _Text = ""
    """A folder or a glob to stay within."""
    ignore_case: bool = False


class ListFiles(Said):
    """List the repository's files."""

    path: _Text = ""
    """A folder or a glob to stay within."""
    offset: Count = 0


class GitDiff(Said):
    """Show the diff of one file, or of the whole change."""

    path: _Text = ""
    offset: Count = 0
    """Lines of the diff to skip."""


class Navigator:
    def __init__(self, change: Change) -> None:
        self._change, self._snapshot = change, change.after
        self._unread: dict[str, set[int]] = {}

    def tools(self) -> list[Tool]:
        return [
            _tool("read_file", ReadFile, self._read),
            _tool("grep_repo", GrepRepo, self._grep),
            _tool("list_files", ListFiles, self._list),
            _tool("git_diff", GitDiff, self._diff),
        ]

    def parts_read(self, path: str) -> list[Gap | None]:
        if path not in self._unread:
            return [Gap.NOT_OPENED]
        return [None, Gap.NOT_OPENED] if self._unread[path] else [None]

    def _read(self, asked: ReadFile) -> str:
        path = asked.path.removeprefix("./")
        self._require_outside_submodules(path)
        if not (entry := self._snapshot.entries.get(path)):
            raise ToolError(f"The snapshot has no file {path}. Paths start at the root.")
        if isinstance(text := read_entry(self._snapshot.workspace, entry), Gap):
            raise ToolError(f"The content of {path} is unavailable: {text.value}.")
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
        return "\n".join([*shown, *[more] * (len(shown) < len(wanted))]) or "[empty]"

    def _grep(self, asked: GrepRepo) -> str:
        self._require_outside_submodules(asked.path)
        matches = self._matches(asked)
        shown = _fitting(matches, MATCHES, MATCH_BYTES)
        notes = ["[there may be more; narrow the search]"] * (next(matches, None) is not None)
        matches.close()
        if not shown and any(e.mode == SUBMODULE_MODE for e in self._snapshot.entries.values()):
            notes = ["No match. Submodules were not searched: their content is unavailable."]
        return "\n".join(shown + notes) or "No match."

    def _matches(self, asked: GrepRepo) -> Generator[str, None, None]:
        workspace, tree = self._snapshot.workspace, self._snapshot.tree
        plain = ("--text", "--no-column", "--no-color", "--no-textconv", "--no-recurse-submodules")
        search = ("-Enz" + "i" * asked.ignore_case, "-e", asked.pattern, tree)
        argv = git_argv("grep", *plain, *search, "--", asked.path.lstrip("/") or ".")
        lines, deadline = Lines(), Deadline(_SEARCH_SECONDS)
        with Child(argv, workspace.root, workspace.environ) as child:
            for chunk in child.output():
                for fields in (line.split(b"\0") for line in lines.feed(chunk)):
                    if len(fields) == 3:  # a further NUL marks a binary file
                        yield path_name(b":".join(fields)[len(tree) + 1 :][: 2 * MATCH_BYTES])
                if deadline.passed:
                    raise ToolError("The search took too long. Simplify the pattern.")
            if child.status not in (0, 1):
                raise ToolError(child.stderr.replace(str(workspace.root), ".")[:500])

    def _list(self, asked: ListFiles) -> str:
        within = asked.path.removeprefix("./").strip("/")
        self._require_outside_submodules(within)
        paths = [
            path + " [submodule: content unavailable]" * (entry.mode == SUBMODULE_MODE)
            for path, entry in self._snapshot.entries.items()
            if within in ("", ".") or path.startswith(f"{within}/") or fnmatchcase(path, within)
        ]
        return _window(paths, asked.offset, LISTED_PATHS) or "No such files."

    def _diff(self, asked: GitDiff) -> str:
        path = asked.path.removeprefix("./")
        files = [f for f in self._change.readable if f.hunks and path in ("", f.path, f.old_path)]
        lines = [row for f in files for row in f"# {f.path} ({f.summary})\n{f.patch}".split("\n")]
        return _window(lines, asked.offset, len(lines)) or "There is no such diff."

    def _require_outside_submodules(self, path: str) -> None:
        parts = path.split("/")
        for folder in ("/".join(parts[:depth]) for depth in range(1, len(parts) + 1)):
            if (entry := self._snapshot.entries.get(folder)) and entry.mode == SUBMODULE_MODE:
                raise ToolError(
                    f"{folder} is a submodule. Its content is unavailable here, which says "
                    "nothing of what it holds."
                )


def _tool(name: str, shape: type[S], action: Callable[[S], str]) -> Tool:
    return Tool(name, shape.__doc__ or "", schema_of(shape), lambda v: action(parse_said(shape, v)))


def _window(rows: list[str], offset: int, most: int) -> str:
    shown = _fitting(rows[offset:], most, LINE_BYTES)
    end = offset + len(shown)
    return "\n".join(
        [*shown, *[f"[{len(rows)} in all; go on at offset {end}]"] * (end < len(rows))]
    )


def _fitting(rows: Iterable[str], most: int, row_bytes: int) -> list[str]:
    shown: list[str] = []
    room = RESULT_BYTES - _NOTICE_BYTES
    for row in rows:
        if len(data := row.encode()) > row_bytes:
            row = data[:row_bytes].decode(errors="ignore") + " [cut]"
        if (room := room - len(row.encode()) - 1) < 0:
            break
        shown.append(row)
        if len(shown) == most:
            break
    return shown
