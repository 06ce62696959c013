"""`roba worktree`."""

from pathlib import Path
from typing import NamedTuple

import click

from roba.cli.app import App
from roba.cli.args.flags import VerbGroup
from roba.config.settings import Settings
from roba.sessions.store import LogStore
from roba.text import one_line, table
from roba.worktrees.listing import (
    Status,
    SuggestedCommands,
    Worktree,
    list_worktrees,
    live_paths,
    status_of,
)

_HEADINGS = ("PATH", "BRANCH", "HEAD", "AHEAD", "UNCOMMITTED", "SESSION", "FLAGS")

command = VerbGroup()


class _Entry(NamedTuple):
    worktree: Worktree
    status: Status
    last_session: str | None
    is_live: bool

    def as_json(self, commands: SuggestedCommands) -> dict[str, object]:
        own = {
            "last_session": self.last_session,
            "is_live": self.is_live,
            "merge_command": commands.merge(self.worktree, self.status),
            "remove_command": commands.remove(self.worktree),
        }
        return self.worktree._asdict() | self.status._asdict() | own


@command.command("list", settings=[Settings.json, Settings.plain])
@click.pass_obj
def list_(app: App) -> None:
    """List the repository's worktrees, the work in each, and how to merge and remove it."""
    app.config()
    worktrees, store = list_worktrees(app.cwd), LogStore(app.environ)
    live = live_paths(worktrees)
    entries = [
        _Entry(
            each,
            status_of(each, worktrees[0], app.environ),
            log.id if (log := store.latest_in(Path(each.path))) else None,
            each.path in live,
        )
        for each in worktrees
    ]
    shell_folder = None if "cwd" in app.typed else app.cwd
    app.report(
        [entry.as_json(SuggestedCommands(worktrees[0])) for entry in entries],
        lambda: _text(entries, SuggestedCommands(worktrees[0], shell_folder)),
    )


def _text(entries: list[_Entry], commands: SuggestedCommands) -> str:
    listing = table([_HEADINGS, *map(_row, entries)], right=(3, 4))
    return "\n\n".join([listing, *(_advice(entry, commands) for entry in entries[1:])])


def _row(entry: _Entry) -> tuple[object, ...]:
    worktree, status = entry.worktree, entry.status
    marks = [name for name in ("main", "locked", "prunable") if getattr(worktree, f"is_{name}")]
    counts = (status.commits_ahead, status.uncommitted_files)
    return (
        worktree.path,
        worktree.branch or ("(bare)" if worktree.is_bare else "(detached)"),
        (worktree.head or "")[:7],
        *("-" if count is None else count for count in counts),
        (entry.last_session or "-")[:8],
        " ".join(f"[{mark}]" for mark in (["live", *marks] if entry.is_live else marks)),
    )


def _advice(entry: _Entry, commands: SuggestedCommands) -> str:
    worktree = entry.worktree
    merge, remove = commands.merge(worktree, entry.status), commands.remove(worktree)
    rows = [row for row in (("  merge:", merge), ("  remove:", remove)) if row[1]]
    when = ", once its run has ended" if entry.is_live else ""
    return f"{one_line(Path(worktree.path).name)}{when}\n{table(rows)}"
