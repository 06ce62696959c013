"""The shell commands that take a worktree's work, and that drop the worktree."""

import shlex
from pathlib import Path

from roba.worktrees.listing import Worktree
from roba.worktrees.status import Status


class Commands:
    def __init__(self, main: Worktree, here: Path | None = None) -> None:
        """Given the folder that they will be typed in, they are shorter."""
        self._main, self._here = main, here

    def merge(self, worktree: Worktree, status: Status) -> str | None:
        if worktree.is_main or not (status.commits_ahead or status.uncommitted_files):
            return None
        steps = []
        if status.uncommitted_files:
            commit = "commit", "-m", Path(worktree.path).name
            steps += [self._git(worktree, "add", "-A"), self._git(worktree, *commit)]
        if branch := _branch(worktree):
            steps.append(self._git(self._main, "merge", branch))
        else:
            head = self._git(worktree, "rev-parse", "HEAD")
            steps.append(f'{self._git(self._main, "merge")} "$({head})"')
        return " && ".join(steps)

    def remove(self, worktree: Worktree) -> str | None:
        """Nothing is forced, so git refuses to drop uncommitted files or an unmerged branch."""
        if worktree.is_main:
            return None
        path = self._path(worktree) if self._path(self._main) == "." else worktree.path
        steps = [("worktree", "unlock", path)] if worktree.is_locked else []
        steps.append(("worktree", "remove", path))
        if branch := _branch(worktree):
            steps.append(("branch", "-d", branch))
        return " && ".join(self._git(self._main, *step) for step in steps)

    def _git(self, place: Worktree, *arguments: str) -> str:
        folder = self._path(place)
        return shlex.join(["git", *([] if folder == "." else ["-C", folder]), *arguments])

    def _path(self, worktree: Worktree) -> str:
        path = Path(worktree.path)
        if not (self._here and path.is_relative_to(self._here)):
            return worktree.path
        relative = str(path.relative_to(self._here))
        return worktree.path if relative.startswith("-") else relative


def _branch(worktree: Worktree) -> str | None:
    """A model can name one so that git would take it for a flag."""
    return None if (worktree.branch or "-").startswith("-") else worktree.branch
