"""Guard the repository when claude makes a worktree."""

import os
import shlex
from collections.abc import Callable, Mapping
from pathlib import Path

from roba.errors import RobaError, UsageError
from roba.system.files import MIB, read_bytes, write_bytes
from roba.system.git import git
from roba.system.process import Tick
from roba.text import counted
from roba.worktrees.checkout import Checkout

_PATTERN = b"**/.claude/worktrees/"


def require_no_lost_commits(root: Path, name: str, environ: Mapping[str, str], tick: Tick) -> None:
    """Raise if making this worktree would drop commits: claude resets a branch of its name."""
    checkout, name = Checkout(root, environ, tick), name.replace("/", "+")
    common, branch = checkout.common_folder, f"worktree-{name}"
    main = common.parent if common and common.name == ".git" else root
    folder = main / ".claude/worktrees" / name
    if not (folder / ".git").exists() and (commits := checkout.commits_only_on(branch)):
        again = shlex.join(["git", "worktree", "add", "-f", "-f", str(folder), branch])
        raise UsageError(
            f"the worktree {name} is gone, and a new one would drop "
            f"{counted(len(commits), 'unmerged commit')} of the branch {branch}. "
            f"Choose another name, delete the branch, or go on with it after `{again}`."
        )


def keep_out_of_git(
    checkout: Path, environ: Mapping[str, str], warn: Callable[[str], None]
) -> None:
    """Add claude's worktrees to `info/exclude`, or `git add -A` would stage them as submodules."""
    try:
        named = git(checkout, "rev-parse", "--git-path", "info/exclude", environ=environ)
        path = checkout / named.removesuffix("\n")
        old = read_bytes(path, MIB) if os.path.exists(path) else b""
        if _PATTERN not in old.splitlines():
            write_bytes(path, b"\n".join([*old.splitlines(), _PATTERN, b""]))
    except RobaError as problem:
        warn(f"`git add -A` would stage .claude/worktrees, so add it to .gitignore: {problem}")
