"""`roba worktree`."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import click

from roba.cli.app import App
from roba.cli.args.flags import VerbGroup
from roba.config.settings import Settings
from roba.errors import RobaError
from roba.policy.secret_names import is_secret_name
from roba.sessions.store import LogStore
from roba.system.process import Deadline
from roba.text import one_line, table
from roba.worktrees.commands import Obstacle, Repository
from roba.worktrees.listing import Worktree, live_paths
from roba.worktrees.status import Files, files_of

_HEADINGS = ("PATH", "BRANCH", "HEAD", "AHEAD", "UNCOMMITTED", "SESSION", "FLAGS")
_SECONDS_A_WORKTREE = 30

command = VerbGroup()


class _Advice(NamedTuple):
    """A command, or the reason why there is none. It has neither if there is nothing to do."""

    command: str | None = None
    obstacle: str | None = None


class _Entry(NamedTuple):
    """One worktree of the listing. A count is None if git could not give it."""

    worktree: Worktree
    commits_ahead: int | None
    uncommitted_files: int | None
    last_session: str | None
    is_live: bool
    merge: _Advice
    remove: _Advice

    def as_json(self) -> dict[str, object]:
        facts = ("commits_ahead", "uncommitted_files", "last_session", "is_live")
        return {
            **self.worktree._asdict(),
            **{name: getattr(self, name) for name in facts},
            **{f"merge_{name}": value for name, value in self.merge._asdict().items()},
            **{f"remove_{name}": value for name, value in self.remove._asdict().items()},
        }


@command.command("list", settings=[Settings.json, Settings.plain])
@click.pass_obj
def list_(app: App) -> None:
    """List the repository's worktrees, the work in each, and how to merge and remove it."""
    app.config()
    here = None if "cwd" in app.typed or app.console.json else app.cwd
    deadline = Deadline(_SECONDS_A_WORKTREE)
    repository = Repository(
        app.cwd, app.environ, lambda: deadline.enforce(), lambda p: is_secret_name(str(p)), here
    )
    live, entries = live_paths(repository.worktrees), []
    for worktree in repository.worktrees:
        deadline = Deadline(_SECONDS_A_WORKTREE)
        entries.append(_entry(app, repository, worktree, worktree.path in live))
    app.report([entry.as_json() for entry in entries], lambda: _text(entries))


def _entry(app: App, repository: Repository, worktree: Worktree, is_live: bool) -> _Entry:
    ahead: int | None = None
    files: Files | None = None
    with contextlib.suppress(RobaError):
        ahead = repository.commits_ahead(worktree) if worktree.head else None
    with contextlib.suppress(RobaError, OSError):
        if not worktree.is_bare:
            files = files_of(repository.checkout_at(worktree.path), app.environ)

    def merge() -> str | None:
        work = repository.work_in(worktree, files) if files else []
        name = Path(worktree.path).name
        return repository.merge(worktree, work, name) if work or ahead else None

    def advice(build: Callable[[], str | None]) -> _Advice:
        try:
            if is_live and not worktree.is_main:
                raise Obstacle("a run is at work there")
            return _Advice(None if worktree.is_main else build())
        except (RobaError, OSError) as problem:
            return _Advice(obstacle=str(problem))

    log = LogStore(app.environ).latest_in(Path(worktree.path))
    return _Entry(
        worktree=worktree,
        commits_ahead=ahead,
        uncommitted_files=len(files.uncommitted) if files else None,
        last_session=log.id if log else None,
        is_live=is_live,
        merge=advice(merge),
        remove=advice(lambda: repository.remove(worktree, files)),
    )


def _text(entries: list[_Entry]) -> str:
    listing = table([_HEADINGS, *map(_row, entries)], right=(3, 4))
    return "\n\n".join([listing, *map(_commands, entries[1:])])


def _row(entry: _Entry) -> tuple[object, ...]:
    worktree = entry.worktree
    marks = [name for name in ("main", "locked", "prunable") if getattr(worktree, f"is_{name}")]
    counts = (entry.commits_ahead, entry.uncommitted_files)
    return (
        worktree.path,
        worktree.branch or ("(bare)" if worktree.is_bare else "(detached)"),
        (worktree.head or "")[:7],
        *("-" if count is None else count for count in counts),
        (entry.last_session or "-")[:8],
        " ".join(f"[{mark}]" for mark in (["live", *marks] if entry.is_live else marks)),
    )


def _commands(entry: _Entry) -> str:
    lines = [one_line(Path(entry.worktree.path).name)]
    for verb, advice in (("merge", entry.merge), ("remove", entry.remove)):
        if advice.command:
            lines.append(f"  {verb + ':':7} {advice.command}")
        elif advice.obstacle:
            lines.append(f"  no safe way to {verb} it, since {one_line(advice.obstacle, 600)}")
    return "\n".join(lines)
