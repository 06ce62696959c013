"""`roba vet runs`."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import click

from roba.cli.app import App
from roba.cli.args import flags
from roba.cli.args.flags import VerbGroup
from roba.cli.commands.vet.review import (
    chosen_format,
    format_option,
    max_chars_option,
    print_report,
    rendered,
)
from roba.config.settings import Settings
from roba.text import counted, dollars, table
from roba.vet.change.repository import GitRepository, repository_at
from roba.vet.records.history import review_named
from roba.vet.records.snapshots import check_out, remove_snapshots, snapshots_before
from roba.vet.records.store import RecordStore


class _ListByDefault(VerbGroup):
    """A group that runs `list` when no other subcommand is named."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_named = any(word in (*self.commands, *ctx.help_option_names) for word in args)
        return super().parse_args(
            ctx, args if is_named or ctx.resilient_parsing else ["list", *args]
        )


@click.group(cls=_ListByDefault, params=list(flags.params([Settings.json])))
def command() -> None:
    """List, show or check out recorded reviews."""


@command.command("list", settings=[Settings.json])
@click.option("-n", "--limit", type=click.IntRange(0), default=0, help="The latest N alone.")
@click.pass_obj
def list_runs(app: App, limit: int) -> None:
    """List the records, newest first. This is the default."""
    records = RecordStore(app.environ, app.console.warn).records()[: limit or None]
    listed = [record.listing() for record in records]
    rows = [
        (run.run_id, len(run.fingerprints), dollars(run.cost_usd), run.assessment, run.repository)
        for _, run in records
    ]
    heading = ("RUN", "FOUND", "COST", "ASSESSMENT", "REPOSITORY")
    app.report(listed, lambda: table([heading, *rows], right=(1, 2)), "no review is recorded")


@command.command(settings=[Settings.json, Settings.plain])
@click.argument("run")
@format_option
@max_chars_option
@click.pass_obj
def show(app: App, run: str, form: str | None, max_chars: int | None) -> None:
    """Print a run's report.

    RUN is its id, the start or end of that, `latest` for this repository's latest run, or the file
    of a JSON report.
    """
    form = chosen_format(app, form)
    store = RecordStore(app.environ, app.console.warn)
    review = review_named(run, store, repository_at(app.cwd, app.environ))
    print_report(app, form, review, rendered(review, form, max_chars))


@command.command(settings=[Settings.json])
@click.argument("run")
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(path_type=Path))
@click.pass_obj
def checkout(app: App, run: str, folder: Path | None) -> None:
    """Make a worktree as it was reviewed. DIR is beside the repository by default."""
    store = RecordStore(app.environ, app.console.warn)
    found = store.find(run, repository_at(app.cwd, app.environ)).run
    target = check_out(found, folder, app.cwd, app.environ)
    app.report({"run_id": found.run_id, "folder": str(target)}, lambda: str(target))


@command.command(settings=[Settings.json])
@click.option("--days", type=click.IntRange(0, 36500), default=30, help="The age to keep (30).")
@click.option("--dry-run", is_flag=True, help="List them, and remove nothing.")
@click.pass_obj
def prune(app: App, days: int, dry_run: bool) -> None:
    """Remove this repository's old snapshots. Records stay."""
    repository = GitRepository(app.cwd, app.environ)
    refs = list(snapshots_before(repository, datetime.now(UTC) - timedelta(days=days)))
    if not dry_run:
        remove_snapshots(repository, refs)
        RecordStore(app.environ, app.console.warn).remove_abandoned_drafts()
    summary = f"{'would remove' if dry_run else 'removed'} {counted(len(refs), 'snapshot')}"
    app.report({"snapshots": refs, "dry_run": dry_run}, lambda: "\n".join([*refs, summary]))
