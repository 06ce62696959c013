"""List a repository's worktrees: their status, whether a run uses them, and how to merge them."""

import contextlib
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from roba.errors import RobaError
from roba.system.git import git
from roba.system.process import MARK_VARIABLE, Deadline
from roba.system.scratch import scratch_folder
from roba.worktrees.checkout import Checkout, IsolatedGit

_TIMEOUT_SECONDS = 30
_STATUS = ("--porcelain", "--untracked-files=all", "--no-renames", "--ignore-submodules=dirty")
_WITHOUT_WORKTREES = ":(exclude).claude/worktrees"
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


def list_worktrees(cwd: Path) -> list[Worktree]:
    """Return the worktrees of the repository at `cwd`, the main one first."""
    entries = filter(None, git(cwd, "worktree", "list", "--porcelain", "-z").split("\0\0"))
    return [_parse(entry, is_main=not number) for number, entry in enumerate(entries)]


def _parse(entry: str, is_main: bool) -> Worktree:
    fields = dict(line.partition(" ")[::2] for line in entry.split("\0"))
    return Worktree(
        path=fields["worktree"],
        head=fields.get("HEAD"),
        branch=fields.get("branch", "").removeprefix("refs/heads/") or None,
        is_main=is_main,
        is_detached="detached" in fields,
        is_bare="bare" in fields,
        is_locked="locked" in fields,
        lock_reason=fields.get("locked") or None,
        is_prunable="prunable" in fields,
        prune_reason=fields.get("prunable") or None,
    )


class Status(NamedTuple):
    """How much work a worktree holds. A count is None if git could not give it."""

    commits_ahead: int | None
    uncommitted_files: int | None


def status_of(worktree: Worktree, main: Worktree, environ: Mapping[str, str]) -> Status:
    """Count a worktree's commits ahead of the main worktree, and its uncommitted files."""
    try:
        ahead = _commits_ahead(worktree, main, environ)
    except RobaError:
        ahead = None
    try:
        uncommitted = _uncommitted_files(worktree, environ)
    except (RobaError, OSError):
        uncommitted = None
    return Status(ahead, uncommitted)


def _commits_ahead(worktree: Worktree, main: Worktree, environ: Mapping[str, str]) -> int | None:
    if not worktree.head:
        return None
    checkout = Checkout(Path(main.path), environ, Deadline(_TIMEOUT_SECONDS).enforce)
    return len(checkout.commits_since(main.head, worktree.head)) if checkout.git_folder else None


def _uncommitted_files(worktree: Worktree, environ: Mapping[str, str]) -> int | None:
    checkout = Checkout(Path(worktree.path), environ, Deadline(_TIMEOUT_SECONDS).enforce)
    if not checkout.git_folder:
        return None
    with scratch_folder(environ) as scratch:
        git = IsolatedGit(checkout, scratch)
        git.recreate_git_dir(checkout.head())
        return len(git.fields("status", *_STATUS, "--", ".", _WITHOUT_WORKTREES))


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


class SuggestedCommands:
    """Builds the git command lines that a user can paste to merge or remove a worktree."""

    def __init__(self, main: Worktree, here: Path | None = None) -> None:
        """Set up the builder. Paths below `here`, the user's folder, are written as relative."""
        self._main, self._here = main, here

    def merge(self, worktree: Worktree, status: Status) -> str | None:
        """Return the line that commits and merges a worktree's work, or None if it has none."""
        if worktree.is_main or not (status.commits_ahead or status.uncommitted_files):
            return None
        steps = []
        if status.uncommitted_files:
            commit = "commit", "-m", Path(worktree.path).name
            steps += [self._git(worktree, "add", "-A"), self._git(worktree, *commit)]
        if branch := _safe_branch_name(worktree):
            steps.append(self._git(self._main, "merge", branch))
        else:
            head = self._git(worktree, "rev-parse", "HEAD")
            steps.append(f'{self._git(self._main, "merge")} "$({head})"')
        return " && ".join(steps)

    def remove(self, worktree: Worktree) -> str | None:
        """Return the line that removes a worktree and its branch, or None for the main one.

        Nothing is forced, so git refuses to drop uncommitted files or an unmerged branch.
        """
        if worktree.is_main:
            return None
        path = self._path(worktree) if self._path(self._main) == "." else worktree.path
        steps = [("worktree", "unlock", path)] if worktree.is_locked else []
        steps.append(("worktree", "remove", path))
        if branch := _safe_branch_name(worktree):
            steps.append(("branch", "-d", branch))
        return " && ".join(self._git(self._main, *step) for step in steps)

    def _git(self, worktree: Worktree, *arguments: str) -> str:
        folder = self._path(worktree)
        return shlex.join(["git", *([] if folder == "." else ["-C", folder]), *arguments])

    def _path(self, worktree: Worktree) -> str:
        path = Path(worktree.path)
        if not (self._here and path.is_relative_to(self._here)):
            return worktree.path
        relative = str(path.relative_to(self._here))
        return worktree.path if relative.startswith("-") else relative


def _safe_branch_name(worktree: Worktree) -> str | None:
    """Return the worktree's branch, or None if it has none or git would read it as a flag."""
    return None if (worktree.branch or "-").startswith("-") else worktree.branch
