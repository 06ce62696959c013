"""`roba history`."""

from itertools import islice
from typing import Any

import click

from roba.cli.app import App
from roba.cli.args.flags import VerbCommand
from roba.cli.args.session_scope import count, folder_name, local_time, logs_in_scope, scope_options
from roba.config.settings import Settings
from roba.errors import conflict
from roba.pricing.rates import Rates, load_rates
from roba.sessions.cost import Sum
from roba.sessions.store import Log, LogStore
from roba.sessions.summary import Summary, summaries
from roba.sessions.tallies import tallies
from roba.text import one_line, table, terminal_width

_DEFAULT_LIMIT = 10


@click.command(cls=VerbCommand, settings=[Settings.json, Settings.plain])
@click.option("-n", "--limit", type=count, metavar="N", help="How many. 0 is all. Default: 10.")
@click.option("--all", "everything", is_flag=True, help="No limit.")
@scope_options
@click.option("--worktree", metavar="NAME", help="Those that began in claude's worktree NAME.")
@click.option(
    "--paths",
    type=count,
    is_flag=False,
    flag_value=0,
    metavar="[N]",
    help="Print only the paths of the logs, all or the newest N.",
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
    """List the sessions of this folder and its worktrees, newest first."""
    settings = app.config().settings
    if everything and limit is not None:
        raise conflict("--all", "--limit")
    if name := (worktree or "").replace("+", "/"):
        logs = [log for log in LogStore(app.environ).logs() if _worktree_of(log) == name]
    else:
        logs = logs_in_scope(app, project, all_projects)
    if paths is not None:
        for log, _ in islice(summaries(logs), paths or None):
            app.console.print(str(log.path))
        return
    most = 0 if everything else _DEFAULT_LIMIT if limit is None else limit
    found = list(islice(summaries(logs), most or None))
    if app.console.json:
        rates = load_rates(settings.path(Settings.rates_file))
        app.console.print_json([s._asdict() | _totals(log, rates) for log, s in found])
    elif found:
        app.console.print(_table([summary for _, summary in found], with_folder=all_projects))
    else:
        hint = "" if all_projects or worktree else "; try --all-projects"
        app.console.note(f"no session was found{hint}")


def _worktree_of(log: Log) -> str | None:
    origin = log.origin()
    return origin.worktree if origin else None


def _totals(log: Log, rates: Rates) -> dict[str, Any]:
    spent = Sum(tallies([log], rates))
    return {"total_tokens": spent.usage.tokens.total, "total_cost_usd": spent.whole_usd}


def _table(found: list[Summary], with_folder: bool) -> str:
    columns = {
        "SESSION": [summary.session_id[:8] for summary in found],
        "LAST": [local_time(summary.last_timestamp) for summary in found],
        "MSGS": [str(summary.message_count) for summary in found],
        "FOLDER": [folder_name(summary.cwd) for summary in found if with_folder],
        "WORKTREE": [one_line(summary.worktree or "", 20) for summary in found],
    }
    columns = {heading: cells for heading, cells in columns.items() if any(cells)}
    columns["TITLE"] = [one_line(summary.label, 60) for summary in found]
    return table([list(columns), *zip(*columns.values(), strict=True)], [2], terminal_width())
