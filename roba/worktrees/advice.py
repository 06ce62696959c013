"""Sum up one worktree: how much work it holds, and what can safely be done with it."""

import contextlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from roba.errors import RobaError
from roba.worktrees.commands import Obstacle, Repository
from roba.worktrees.listing import Worktree
from roba.worktrees.status import Files, files_of


class Step(NamedTuple):
    """A command, or the reason why there is none. It has neither if there is nothing to do."""

    command: str | None = None
    obstacle: str | None = None


class Advice(NamedTuple):
    """A worktree's work and its commands. A count is None if git could not give it."""

    commits_ahead: int | None
    uncommitted_files: int | None
    merge: Step
    remove: Step

    def as_json(self) -> dict[str, Any]:
        return {
            "commits_ahead": self.commits_ahead,
            "uncommitted_files": self.uncommitted_files,
            **{f"merge_{name}": value for name, value in self.merge._asdict().items()},
            **{f"remove_{name}": value for name, value in self.remove._asdict().items()},
        }


def advise(
    repository: Repository, worktree: Worktree, environ: Mapping[str, str], is_live: bool
) -> Advice:
    """Inspect a worktree. `is_live` is whether a run is at work in it."""
    ahead: int | None = None
    files: Files | None = None
    with contextlib.suppress(RobaError):
        ahead = repository.commits_ahead(worktree) if worktree.head else None
    with contextlib.suppress(RobaError, OSError):
        if not worktree.is_bare:
            files = files_of(repository.checkout_at(worktree.path), environ)

    def merge() -> str | None:
        work = repository.work_in(worktree, files) if files else []
        name = Path(worktree.path).name
        return repository.merge(worktree, work, name) if work or ahead else None

    def step(build: Callable[[], str | None]) -> Step:
        if worktree.is_main:
            return Step()
        try:
            if is_live:
                raise Obstacle("a run is at work there")
            return Step(build())
        except (RobaError, OSError) as problem:
            return Step(obstacle=str(problem))

    count = len(files.uncommitted) if files else None
    return Advice(ahead, count, step(merge), step(lambda: repository.remove(worktree, files)))
