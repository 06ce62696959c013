"""What a worktree holds that the main checkout lacks, and how to take it or drop it."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from roba.errors import RobaError
from roba.system.process import Deadline
from roba.system.scratch import scratch_folder
from roba.worktrees.checkout import Checkout
from roba.worktrees.listing import Worktree
from roba.worktrees.shadow import Shadow

_PATIENCE_SECONDS = 30
_STATUS = ("--porcelain", "--untracked-files=all", "--no-renames", "--ignore-submodules=dirty")
_WITHOUT_WORKTREES = ":(exclude).claude/worktrees"


class Status(NamedTuple):
    """A count is None if it cannot be known, and a command if there is nothing for it to do."""

    commits_ahead: int | None
    uncommitted_files: int | None
    merge_command: str | None
    remove_command: str | None


def status_of(worktree: Worktree, main: Worktree, environ: Mapping[str, str]) -> Status:
    try:
        ahead = _commits_ahead(worktree, main, environ)
    except RobaError:
        ahead = None
    try:
        uncommitted = _uncommitted_files(worktree, environ)
    except (RobaError, OSError):
        uncommitted = None
    if worktree.is_main:
        return Status(ahead, uncommitted, None, None)
    merge = _merging(worktree, main, bool(uncommitted)) if ahead or uncommitted else None
    return Status(ahead, uncommitted, merge, _removing(worktree, main))


def _commits_ahead(worktree: Worktree, main: Worktree, environ: Mapping[str, str]) -> int | None:
    if not worktree.head:
        return None
    checkout = Checkout(Path(main.path), environ, Deadline(_PATIENCE_SECONDS).enforce)
    return len(checkout.commits_since(main.head, worktree.head)) if checkout.git_folder else None


def _uncommitted_files(worktree: Worktree, environ: Mapping[str, str]) -> int | None:
    checkout = Checkout(Path(worktree.path), environ, Deadline(_PATIENCE_SECONDS).enforce)
    if not checkout.git_folder:
        return None
    with scratch_folder(environ) as scratch:
        shadow = Shadow(checkout, scratch)
        shadow.renew(checkout.head())
        return len(shadow.fields("status", *_STATUS, "--", ".", _WITHOUT_WORKTREES))


def _merging(worktree: Worktree, main: Worktree, has_uncommitted: bool) -> str:
    steps = []
    if has_uncommitted:
        message = f"Work from {Path(worktree.path).name}"
        steps += [_git(worktree, "add", "-A"), _git(worktree, "commit", "-m", message)]
    if branch := _branch(worktree):
        return " && ".join([*steps, _git(main, "merge", branch)])
    head = _git(worktree, "rev-parse", "HEAD")
    return " && ".join([*steps, f'{_git(main, "merge")} "$({head})"'])


def _removing(worktree: Worktree, main: Worktree) -> str:
    """Nothing is forced, so git refuses to drop uncommitted files or an unmerged branch."""
    steps = [("worktree", "unlock", worktree.path)] if worktree.is_locked else []
    steps.append(("worktree", "remove", worktree.path))
    if branch := _branch(worktree):
        steps.append(("branch", "-d", branch))
    return " && ".join(_git(main, *step) for step in steps)


def _branch(worktree: Worktree) -> str | None:
    """A model can name one so that git would take it for a flag."""
    return None if (worktree.branch or "-").startswith("-") else worktree.branch


def _git(place: Worktree, *arguments: str) -> str:
    return shlex.join(["git", "-C", place.path, *arguments])
