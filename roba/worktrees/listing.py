"""A repository's worktrees, of which claude's are some."""

from pathlib import Path
from typing import NamedTuple

from roba.system.git import git


class Worktree(NamedTuple):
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
