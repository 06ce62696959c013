"""`roba worktree`."""

from pathlib import Path
from typing import NamedTuple

import click

from roba.cli.app import App
from roba.cli.args.flags import VerbGroup
from roba.config.settings import Settings
from roba.policy.secret_names import is_secret_name
from roba.sessions.store import LogStore
from roba.system.process import Deadline
from roba.text import one_line, table
from roba.worktrees.advice import Advice, advise
from roba.worktrees.commands import Repository
from roba.worktrees.listing import Worktree, live_paths

_HEADINGS = ("PATH", "BRANCH", "HEAD", "AHEAD", "UNCOMMITTED", "SESSION", "FLAGS")
_SECONDS_A_WORKTREE = 30

command = VerbGroup()


class _Entry(NamedTuple):
    worktree: Worktree
    advice: Advice
    last_session: str | None
    is_live: bool

    def as_json(self) -> dict[str, object]:
        own = {"last_session": self.last_session, "is_live": self.is_live}
        return self.worktree._asdict() | own | self.advice.as_json()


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
    live, store, entries = live_paths(repository.worktrees), LogStore(app.environ), []
    for worktree in repository.worktrees:
        deadline, is_live = Deadline(_SECONDS_A_WORKTREE), worktree.path in live
        advice = advise(repository, worktree, app.environ, is_live)
        log = store.latest_in(Path(worktree.path))
        entries.append(_Entry(worktree, advice, log.id if log else None, is_live))
    app.report([entry.as_json() for entry in entries], lambda: _text(entries, app.cwd))


def _text(entries: list[_Entry], cwd: Path) -> str:
    listing = table([_HEADINGS, *(_row(entry, cwd) for entry in entries)], right=(3, 4))
    return "\n\n".join([listing, *map(_commands, entries[1:])])


def _row(entry: _Entry, cwd: Path) -> tuple[object, ...]:
    worktree, path = entry.worktree, Path(entry.worktree.path)
    marks = [name for name in ("main", "locked", "prunable") if getattr(worktree, f"is_{name}")]
    counts = (entry.advice.commits_ahead, entry.advice.uncommitted_files)
    return (
        path.relative_to(cwd) if cwd in path.parents else path,
        worktree.branch or ("(bare)" if worktree.is_bare else "(detached)"),
        (worktree.head or "")[:7],
        *("-" if count is None else count for count in counts),
        (entry.last_session or "-")[:8],
        " ".join(f"[{mark}]" for mark in (["live", *marks] if entry.is_live else marks)),
    )


def _commands(entry: _Entry) -> str:
    lines = [one_line(Path(entry.worktree.path).name)]
    for verb, step in (("merge", entry.advice.merge), ("remove", entry.advice.remove)):
        if step.command:
            lines.append(f"  {verb + ':':7} {step.command}")
        elif step.obstacle:
            lines.append(f"  no safe way to {verb} it, since {one_line(step.obstacle, 600)}")
    return "\n".join(lines)
