"""What a later run must know of the work that it continues.

Like the state of a rebase, it is kept in small files in the checkout's git folder, and a worktree's
files go when the worktree does. A model may be able to write there, so a record is checked when it
is read, and one that is malformed counts as absent.
"""

import contextlib
import json
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from roba.errors import RobaError
from roba.system.files import MIB, atomic_path, read_bytes
from roba.text import one_line

FOLDER = "roba"
_OBJECT_ID = re.compile(r"[0-9a-f]{40}([0-9a-f]{24})?")
_SIZE_LIMIT = 64 * MIB
_KEPT_SECONDS = 14 * 24 * 3600
"""Git's default for unreachable objects, which a session's record names."""

T = TypeVar("T")


class Start(NamedTuple):
    """Where a piece of work began, and which files it has changed since."""

    base: str | None
    trees: dict[str, str]
    """A commit of the files at the start, by each repository's path in the checkout."""
    omitted: list[str]
    """The files that those commits lack: secrets, and those that were too large."""
    paths: list[str] | None = None
    """The changed files. None while a run is at work, and so also if it was killed."""
    head: str | None = None
    """The work's latest commit, if it has any."""
    subject: str = ""
    """What to call the work in a commit, if the last run failed."""


class WorktreeRecord(NamedTuple):
    """What roba has done in one of claude's worktrees."""

    checkout: str
    """The folder from which the worktree was made."""
    target: str | None
    """The branch on which the work began."""
    is_prepared: bool
    """Whether its files and submodules are complete."""
    setup: list[str] | None
    """The setup commands that ran. None until the worktree is ready for a model."""
    periods: tuple[tuple[int, int], ...] = ()
    """When runs were at work here, in nanoseconds. Any other change is a person's."""


class SandboxRecord(NamedTuple):
    """What a sandboxed worker has in its private git folder, beyond its published branch."""

    branch: str
    tip: str
    commit: str
    """That branch's tip and the worktree's HEAD, as they were last published."""
    head: str
    """The content of the worker's own HEAD."""
    refs: dict[str, str]
    stash: str
    """The log that lists its stash entries."""
    files: dict[str, str]
    """The state of an unfinished operation."""


class Records:
    """The records in one git folder. `session` is None for the work of a whole worktree."""

    def __init__(self, git_folder: Path) -> None:
        self._git_folder, self._folder = git_folder, git_folder / FOLDER
        self.sandbox_file = self._folder / "sandbox.json"

    def worktree(self) -> WorktreeRecord | None:
        return self._load("worktree", _parse_worktree)

    def save_worktree(self, record: WorktreeRecord) -> None:
        self._save("worktree", record._asdict())

    def sandbox(self) -> SandboxRecord | None:
        return self._load(self.sandbox_file.stem, _parse_sandbox)

    def start(self, session: str | None) -> Start | None:
        return self._load(_name(session), _parse_start)

    def save_start(self, session: str | None, start: Start) -> None:
        """Save the record, and delete those of sessions that are too old to use."""
        if session and start.paths == []:
            (self._folder / f"{_name(session)}.json").unlink(missing_ok=True)
        else:
            self._save(_name(session), start._asdict())
        for file in self._folder.glob("start-*.json"):
            with contextlib.suppress(FileNotFoundError):  # another run deleted it
                if file.lstat().st_mtime < time.time() - _KEPT_SECONDS:
                    file.unlink()

    def claudes_base(self) -> str | None:
        """Return the commit at which claude made this worktree."""
        return self._first_id("CLAUDE_BASE", 0)

    def first_head(self) -> str | None:
        """Return the commit at which the worktree was made, whoever made it."""
        return self.claudes_base() or self._first_id("logs/HEAD", 1)

    def _first_id(self, name: str, position: int) -> str | None:
        with contextlib.suppress(RobaError, IndexError, ValueError):
            words = read_bytes(self._git_folder / name, _SIZE_LIMIT).split(maxsplit=2)
            return _id(words[position].decode())
        return None

    def _load(self, name: str, parse: Callable[[Any], T]) -> T | None:
        path = self._folder / f"{name}.json"
        malformed = (AttributeError, KeyError, RecursionError, TypeError, ValueError)
        with contextlib.suppress(RobaError, *malformed):
            return parse(json.loads(read_bytes(path, _SIZE_LIMIT))) if path.is_file() else None
        return None

    def _save(self, name: str, record: dict[str, Any]) -> None:
        if self._folder.is_symlink():
            self._folder.unlink()
        self._folder.mkdir(exist_ok=True)
        with atomic_path(self._folder / f"{name}.json") as draft:  # it follows no link
            draft.write_text(json.dumps(record))


def _name(session: str | None) -> str:
    return f"start-{session}" if session else "start"


def _parse_start(data: Any) -> Start:
    return Start(
        base=data["base"] and _id(data["base"]),
        trees={prefix: _id(commit) for prefix, commit in data["trees"].items()},
        omitted=list(map(str, data["omitted"])),
        paths=None if data["paths"] is None else list(map(str, data["paths"])),
        head=data["head"] and _id(data["head"]),
        subject=one_line(data["subject"]),
    )


def _parse_worktree(data: Any) -> WorktreeRecord:
    return WorktreeRecord(
        checkout=str(data["checkout"]),
        target=data["target"] and str(data["target"]),
        is_prepared=bool(data["is_prepared"]),
        setup=None if data["setup"] is None else list(map(str, data["setup"])),
        periods=tuple((int(start), int(end)) for start, end in data["periods"]),
    )


def _parse_sandbox(data: Any) -> SandboxRecord:
    return SandboxRecord(
        **{name: str(data[name]) for name in ("branch", "tip", "commit", "head", "stash")},
        refs={name: _id(commit) for name, commit in data["refs"].items()},
        files={name: str(text) for name, text in data["files"].items()},
    )


def _id(text: str) -> str:
    if not _OBJECT_ID.fullmatch(text):
        raise ValueError(text)
    return text
