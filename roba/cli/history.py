"""`roba history`."""

from collections.abc import Callable
from datetime import datetime
from itertools import islice
from typing import Any, TypeVar

import click

from roba.cli.app import App
from roba.cli.command import Command
from roba.errors import UsageError
from roba.output.text import one_line, table
from roba.sessions.store import Log, Store, slug_of, split_worktree
from roba.sessions.summary import Summary, summaries

Function = TypeVar("Function", bound=Callable[..., Any])

_DEFAULT_LIMIT = 10


def scope_options(function: Function) -> Function:
    project = click.option("--project", metavar="SLUG", help="Another project, by slug or path.")
    everywhere = click.option("--all-projects", is_flag=True, help="Every project.")
    return project(everywhere(function))


def logs_in_scope(app: App, project: str | None, all_projects: bool) -> list[Log]:
    if project and all_projects:
        raise UsageError("--project and --all-projects conflict; pass one of them")
    if all_projects:
        return Store(app.environ).logs()
    is_slug = project and not ("/" in project or project.startswith("."))
    return Store(app.environ).logs(project if is_slug else slug_of(app.cwd / (project or "")))


@click.command(cls=Command, settings=["json", "plain"])
@click.option("-n", "--limit", type=click.IntRange(0), metavar="N", help="How many (10). 0 is all.")
@click.option("--all", "everything", is_flag=True, help="No limit.")
@scope_options
@click.option("--worktree", metavar="NAME", help="Those that began in claude's worktree NAME.")
@click.option(
    "--paths",
    type=click.IntRange(0),
    is_flag=False,
    flag_value=0,
    metavar="[N]",
    help="Print only the paths of the logs.",
)
@click.pass_obj
def command(
    app: App,
    limit: int | None,
    everything: bool,
    project: str | None,
    all_projects: bool,
    worktree: str | None,
    paths: int | None,
) -> None:
    """List this folder's sessions, newest first."""
    if everything and limit is not None:
        raise UsageError("--all and --limit conflict; pass one of them")
    if worktree:
        logs = [log for log in Store(app.environ).logs() if _worktree_of(log) == worktree]
    else:
        logs = logs_in_scope(app, project, all_projects)
    if paths is not None:
        for log, _ in islice(summaries(logs), paths or None):
            app.console.print(str(log.path))
        return
    count = 0 if everything else _DEFAULT_LIMIT if limit is None else limit
    found = list(islice(summaries(logs), count or None))
    app.report(
        _with_totals(app, found) if app.console.json else found,
        lambda: table([("SESSION", "LAST", "MSGS", "TITLE"), *(_row(s) for _, s in found)], [2]),
        "no session was found" + ("" if all_projects or worktree else "; try --all-projects"),
    )


def _worktree_of(log: Log) -> str | None:
    began = log.first_cwd()
    return split_worktree(began)[1] if began else None


def _with_totals(app: App, found: list[tuple[Log, Summary]]) -> list[dict[str, Any]]:
    from roba.sessions.rates import load_rates
    from roba.sessions.responses import usage_of

    rates, rows = load_rates(app.config().settings.path("rates_file")), []
    for log, summary in found:
        usage = usage_of(log)
        usd, unknown = rates.cost(usage)
        totals = {"total_tokens": usage.tokens.total, "total_cost_usd": None if unknown else usd}
        rows.append(summary._asdict() | totals)
    return rows


def _row(summary: Summary) -> tuple[object, ...]:
    when = local_time(summary.last_timestamp)
    return summary.session_id[:8], when, summary.message_count, one_line(summary.label, 60)


def local_time(timestamp: str | None) -> str:
    try:
        return f"{datetime.fromisoformat(timestamp or '').astimezone():%Y-%m-%d %H:%M}"
    except (ValueError, OverflowError):
        return "-"
