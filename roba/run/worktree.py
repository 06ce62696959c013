"""What roba adds to a worktree that claude makes."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from roba.errors import RobaError
from roba.system.files import MIB, read_bytes, write_bytes
from roba.system.git import git

_PATTERN = b"**/.claude/worktrees/"


def keep_out_of_git(
    checkout: Path, environ: Mapping[str, str], warn: Callable[[str], None]
) -> None:
    """Otherwise `git add -A` in the checkout would stage each worktree, as a submodule."""
    try:
        named = git(checkout, "rev-parse", "--git-path", "info/exclude", environ=environ)
        path = checkout / named.removesuffix("\n")
        old = read_bytes(path, MIB) if os.path.exists(path) else b""
        if _PATTERN not in old.splitlines():
            write_bytes(path, b"\n".join([*old.splitlines(), _PATTERN, b""]))
    except RobaError as problem:
        warn(f"`git add -A` would stage .claude/worktrees, so add it to .gitignore: {problem}")
