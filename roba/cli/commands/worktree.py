"""`roba worktree`."""

import click

from roba.cli.app import App
from roba.cli.args.command import Group
from roba.config.settings import Settings
from roba.text import table
from roba.worktrees.listing import Worktree, list_worktrees

command = Group()


@command.command("list", settings=[Settings.json, Settings.plain])
@click.pass_obj
def list_(app: App) -> None:
    """List the repository's worktrees. Claude's are under .claude/worktrees."""
    app.config()
    worktrees = list_worktrees(app.cwd)
    app.report(
        [worktree._asdict() for worktree in worktrees],
        lambda: table([("PATH", "BRANCH", "HEAD", "FLAGS"), *map(_row, worktrees)]),
    )


def _row(worktree: Worktree) -> tuple[str, ...]:
    marks = (name for name in ("main", "locked", "prunable") if getattr(worktree, f"is_{name}"))
    branch = worktree.branch or ("(bare)" if worktree.is_bare else "(detached)")
    return worktree.path, branch, (worktree.head or "")[:7], " ".join(f"[{m}]" for m in marks)
