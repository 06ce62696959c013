"""`roba cost`."""

import re
from datetime import date, timedelta

import click

from roba.cli.app import App
from roba.cli.args.flags import VerbCommand
from roba.cli.args.session_scope import count, logs_in_scope
from roba.config.settings import Settings
from roba.errors import UsageError
from roba.pricing.rates import load_rates
from roba.sessions.cost import Figures, cost_report
from roba.sessions.tallies import tallies
from roba.text import counted, dollars, short_count, table, terminal_width

_BREAKDOWNS = {
    "project": ("projects", "slug"),
    "model": ("models", "model"),
    "day": ("days", "day"),
}


@click.command(
    cls=VerbCommand,
    settings=[Settings.json, Settings.plain, Settings.rates_file, Settings.no_dollars],
)
@click.option("--by-project", is_flag=True, help="Add a table of projects.")
@click.option("--by-model", is_flag=True, help="Add a table of models.")
@click.option("--by-day", is_flag=True, help="Add a table of local days.")
@click.option("--since", metavar="WHEN", help="From a day (2026-12-01), or the last days (7d).")
@click.option("--project", metavar="SLUG", help="One project, by slug or path.")
@click.option(
    "-n",
    "--limit",
    type=count,
    default=10,
    metavar="N",
    help="Rows in each table. 0 is all. Default: 10.",
)
@click.pass_obj
def command(app: App, /, since: str | None, project: str | None, limit: int, **by: bool) -> None:
    """Sum the tokens in claude's logs, and estimate their cost at API prices."""
    settings, first_day = app.config().settings, _first_day(since)
    rates = load_rates(None if settings.no_dollars else settings.path(Settings.rates_file))
    logs = logs_in_scope(app, project, all_projects=not project)
    counted_in = (tally for tally in tallies(logs, rates) if tally.day >= first_day)
    report = cost_report(counted_in, None if settings.no_dollars else rates.as_of)
    tables = (_table(report, name, limit) for name in _BREAKDOWNS if by[f"by_{name}"])
    app.report(report, lambda: "\n\n".join([_totals(report), *tables]))
    if project and not logs:
        app.console.warn(f"no session began in {project}; `roba cost --by-project` lists them")
    if app.console.json or settings.no_dollars:
        return
    if unknown := report.get("unknown_models"):
        app.console.warn(
            f"the cost leaves out {', '.join(unknown)}; add the prices with --rates-file"
        )
    if lacking := report.get("sessions_lacking_compaction"):
        app.console.warn(
            f"claude did not log what compaction cost in {counted(lacking, 'session')}"
        )
    origin = f" in {rates.path}" if settings.rates_file else ""
    app.console.note(f"at the rates of {rates.as_of}{origin}", "dim")


def _first_day(since: str | None) -> str:
    """Return the first day of `--since` as an ISO date, or "" for no limit."""
    if since is None:
        return ""
    try:
        if days := re.fullmatch(r"\s*([1-9]\d*)\s*d\s*", since, re.IGNORECASE):
            return (date.today() - timedelta(days=int(days[1]) - 1)).isoformat()
        return date.fromisoformat(since.strip()).isoformat()
    except (ValueError, OverflowError):
        raise UsageError(f"--since must be like 2026-12-01 or 7d; found {since!r}") from None


def _cost(figures: Figures) -> list[str]:
    """Return the cost as one table cell, or no cell if there are no rates."""
    if "partial" not in figures:
        return []
    return [dollars(figures.get("cost_usd", None if figures["partial"] else 0), figures["partial"])]


def _totals(report: Figures) -> str:
    rows = [
        ("sessions:", f"{report['sessions']:,}"),
        ("messages:", f"{report['messages']:,}"),
        ("tokens:", f"{report['total_tokens']:,}"),
    ]
    partial = " (partial)" if report.get("partial") else ""
    return table(rows + [("cost:", cost + partial) for cost in _cost(report)])


def _table(report: Figures, name: str, limit: int) -> str:
    listing, key = _BREAKDOWNS[name]
    heading = ["SES", "MSGS", "TOKENS", *(["COST"] if _cost(report) else []), name.upper()]
    rows = [
        [row["sessions"], row["messages"], short_count(row["total_tokens"]), *_cost(row), row[key]]
        for row in report[listing]
    ]
    shown = rows[: limit or None]
    rest = f"\nand {len(rows) - len(shown)} more; see -n 0" if shown != rows else ""
    return table([heading, *shown], range(len(heading) - 1), terminal_width()) + rest
