"""What a worktree holds that the main checkout lacks."""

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
    """A count is None if it cannot be known."""

    commits_ahead: int | None
    uncommitted_files: int | None


def status_of(worktree: Worktree, main: Worktree, environ: Mapping[str, str]) -> Status:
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
