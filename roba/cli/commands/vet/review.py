"""`roba vet review`, which is what `roba vet` runs."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from roba.cli.app import App
from roba.cli.commands.vet import error_format, flags
from roba.cli.commands.vet.uploads import upload_record
from roba.config.settings import Settings
from roba.errors import RobaError, UsageError, conflict
from roba.output.progress import LiveLine
from roba.system.files import require_writable, write_text
from roba.text import duration
from roba.vet.config.options import Options
from roba.vet.config.tables import VetConfig
from roba.vet.integrations.commit_hook import CommitHook
from roba.vet.integrations.recorded import run_and_record
from roba.vet.pipeline import plan, prepared, require_ready
from roba.vet.reports import FORMATS
from roba.vet.reports.markdown import for_screen, markdown
from roba.vet.reports.plan import describe_plan
from roba.vet.result.review import PassReport, Review

format_option = click.option(
    "--format",
    "form",
    type=click.Choice(list(FORMATS), case_sensitive=False),
    help="The report's format (markdown).",
)
max_chars_option = click.option(
    "--max-chars", type=click.IntRange(1000), metavar="N", help="Cut a Markdown report."
)


@click.command(
    cls=flags.ReviewCommand,
    settings=[Settings.json, Settings.plain, Settings.quiet],
    params=[*flags.option_flags(flags.KEYS), *flags.role_flags()],
)
@click.argument("paths", nargs=-1, type=click.Path(readable=False))
@format_option
@max_chars_option
@click.option("-o", "--out", type=click.Path(path_type=Path), help="Write the report here too.")
@click.option("--dry-run", is_flag=True, help="List files, batches, tokens and cost. Ask no model.")
@error_format.option
@click.pass_obj
def command(
    app: App,
    /,
    form: str | None,
    max_chars: int | None,
    out: Path | None,
    dry_run: bool,
    **typed: Any,
) -> None:
    """Review the current branch, with uncommitted and untracked work.

    A finder proposes defects, and a second model confirms or refutes each. Exit 3 means a finding
    met --max-severity, and 6 that the review is incomplete.
    """
    form = chosen_format(app, form)
    options = flags.options_from(typed)
    if dry_run:
        _show_plan(app, options, form, out)
        return
    if max_chars and form != "markdown":
        app.console.warn(f"--max-chars has no effect on the format {form}")
    if out:
        require_writable(out, UsageError)
    review, config = run_review(app, options)
    report = rendered(review, form, max_chars)
    unwritten = _write(out, report) if out else None
    print_report(app, form, review, report)
    if form != "markdown" or not os.isatty(1):
        _warn_of_notes(app, review)
    upload_record(app, config, review)
    if unwritten and (review.blocking or review.failure):  # the verdict keeps its exit code
        app.console.warn(str(unwritten))
    elif unwritten:
        raise unwritten
    _offer_hook(app, review)
    review.raise_for_status()


def chosen_format(app: App, form: str | None) -> str:
    """Return the report's format from `--format` and `--json`, or raise if they conflict."""
    if app.console.json and form not in (None, "json"):
        raise conflict("--json", f"--format {form}")
    app.console.json |= form == "json"
    return "json" if app.console.json else form or "markdown"


def rendered(review: Review, form: str, max_chars: int | None) -> str:
    """Render a review in a format. `max_chars` applies only to Markdown."""
    return markdown(review, max_chars or 0) if form == "markdown" else FORMATS[form](review)


def print_report(app: App, form: str, review: Review, report: str) -> None:
    """Print the report, or for Markdown on a terminal, its screen layout."""
    if form == "markdown" and os.isatty(1):
        app.console.print_markdown(for_screen(review))
    else:
        app.console.print(report)


def progress_callback(app: App) -> Callable[[str], None]:
    """Return a function that shows the review's activity on the live status line."""
    live = LiveLine(app.console)

    def show(activity: str) -> None:
        live.activity = activity
        live.tick()

    return show


def run_review(app: App, options: Options) -> tuple[Review, VetConfig]:
    """Run a review with progress output, record it, and return it with its config."""
    console = app.console
    console.quiet = bool(app.typed.get("quiet"))

    def show_pass(done: PassReport) -> None:
        if console.is_watched:
            took = duration(done.duration_ms / 1000)
            console.note(f"{done.role} ({done.model}): {done.status}, {took}", "dim")

    with prepared(options, app.cwd, app.environ, None, show_pass, progress_callback(app)) as state:
        require_ready(state)
        return run_and_record(state, sys.argv, console.warn), state.config


def _show_plan(app: App, options: Options, form: str, out: Path | None) -> None:
    planned = plan(options, cwd=app.cwd, environ=app.environ)
    app.report(planned.model_dump(mode="json"), lambda: describe_plan(planned))
    for note in planned.notes:
        app.console.warn(note)
    if out or form not in ("markdown", "json"):
        app.console.warn(f"{'-o' if out else '--format'} has no effect with --dry-run")


def _write(out: Path, report: str) -> RobaError | None:
    """Write the report to a file, and return the error, if any, instead of raising it."""
    try:
        write_text(out, report + "\n")
    except RobaError as problem:
        return RobaError(f"{problem}; the report is on stdout")
    return None


def _warn_of_notes(app: App, review: Review) -> None:
    """Print the review's notes on stderr, except one that the final error will repeat."""
    error = review.failure.message if review.failure and not review.blocking else None
    for note in (*review.notes, *review.held_back):
        if note != error:
            app.console.warn(note)


def _offer_hook(app: App, review: Review) -> None:
    """Offer to install the commit hook, once for each repository, if a person is there."""
    console = app.console
    has_worked = review.passes and not review.failure
    if not (console.is_attended and os.isatty(1) and has_worked) or app.environ.get("ROBA_NO_HOOK"):
        return
    try:
        if (hook := CommitHook(app.cwd, app.environ)).status().opted_in is not None:
            return
        if console.confirm("Review each commit here, with a pre-commit hook?"):
            hook.enable()
            console.note("The commit hook is on; `roba vet gate disable` turns it off.")
        else:
            hook.remember(opted_in=False)
    except (RobaError, OSError) as problem:
        console.warn(f"the commit hook was not set up: {problem}")
