"""List a repository's worktrees, and tell in which of them a run is at work."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from roba.system.git import git_bytes
from roba.system.process import MARK_VARIABLE

CLAUDES_FOLDER, CLAUDES_BRANCH_PREFIX = ".claude/worktrees", "worktree-"
# A path may hold line breaks, and `-z` needs git 2.36. The line after a path has a fixed form.
_ENTRY = re.compile(r"worktree (.+?)\n((?:bare|HEAD [0-9a-f]{40,})(?:\n[^\n]+)*)\n\n", re.DOTALL)
_CLAUDES_LOCK = re.compile(r"claude .*\(pid ([1-9][0-9]{0,8})(?: start (\S+))?.*\)")
_START = 19
"""The start time's index in `/proc/PID/stat`, counted from after the process's name."""


class Worktree(NamedTuple):
    """One entry of `git worktree list`."""

    path: str
    head: str | None
    branch: str | None
    is_main: bool
    is_detached: bool
    is_bare: bool
    is_locked: bool
    lock_reason: str | None
    is_prunable: bool
    prune_reason: str | None

    @property
    def claudes_branch(self) -> str | None:
        """The branch that claude makes for this worktree. None if it is not one of claude's."""
        return None if self.is_main else claudes_branch(Path(self.path))


def claudes_branch(folder: Path) -> str | None:
    """Return the branch that claude makes for a worktree in `folder`, if it makes any there."""
    return CLAUDES_BRANCH_PREFIX + folder.name if folder.parent.match(CLAUDES_FOLDER) else None


def list_worktrees(cwd: Path, environ: Mapping[str, str]) -> list[Worktree]:
    """Return the worktrees of the repository at `cwd`, the main one first."""
    listing = os.fsdecode(git_bytes(cwd, "worktree", "list", "--porcelain", environ=environ))
    entries = enumerate(_ENTRY.findall(listing))
    return [_parse(path, attributes, is_main=not number) for number, (path, attributes) in entries]


def _parse(path: str, attributes: str, is_main: bool) -> Worktree:
    fields = dict(line.partition(" ")[::2] for line in attributes.split("\n"))
    return Worktree(
        path=path,
        head=fields.get("HEAD"),
        branch=fields.get("branch", "").removeprefix("refs/heads/") or None,
        is_main=is_main,
        is_detached="detached" in fields,
        is_bare="bare" in fields,
        is_locked="locked" in fields,
        lock_reason=_unquoted(fields.get("locked", "")) or None,
        is_prunable="prunable" in fields,
        prune_reason=fields.get("prunable") or None,
    )


def _unquoted(text: str) -> str:
    """Undo the C-style quoting that git gives to text with unusual characters."""
    if not text.startswith('"'):
        return text
    escaped = os.fsencode(text[1:-1])
    return escaped.decode("unicode_escape").encode("latin-1").decode(errors="replace")


def live_paths(worktrees: Sequence[Worktree]) -> set[str]:
    """Return the paths of the worktrees in which a run is active.

    Claude's lock alone does not tell: it outlasts its run, and a resumed run does not renew it.
    """
    paths = {worktree.path for worktree in worktrees}
    live = {
        worktree.path for worktree in worktrees if _is_lock_holder_alive(worktree.lock_reason or "")
    }
    for folder in _folders_of_runs():
        innermost = next((str(f) for f in (folder, *folder.parents) if str(f) in paths), None)
        live.update(filter(None, [innermost]))
    return live


def _is_lock_holder_alive(lock_reason: str) -> bool:
    """Return whether the claude process that a worktree's lock names is still running."""
    import psutil

    if not (lock := _CLAUDES_LOCK.fullmatch(lock_reason)):
        return False
    try:
        if psutil.Process(int(lock[1])).status() == psutil.STATUS_ZOMBIE:
            return False
        if not (lock[2] and psutil.LINUX):
            return True
        stat = Path("/proc", lock[1], "stat").read_bytes()  # the lock has the kernel's own ticks
    except (psutil.Error, OSError):
        return False
    return lock[2] == stat.rpartition(b")")[2].decode().split()[_START]


def _folders_of_runs() -> Iterator[Path]:
    """Yield the working folder of each process that roba started."""
    import psutil

    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if MARK_VARIABLE in process.environ():
                yield Path(process.cwd())
