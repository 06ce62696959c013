"""`roba show`."""

from typing import Any

import click

from roba.claude.approvals import waiting_error
from roba.cli.app import App
from roba.cli.args.flags import VerbCommand
from roba.cli.args.session_scope import seconds
from roba.config.settings import Settings
from roba.errors import PolicyError, RobaError, UnusableError, UsageError
from roba.output import envelope
from roba.output.progress import LiveLine
from roba.pricing.rates import load_rates
from roba.sessions.cost import Sum
from roba.sessions.store import LogStore
from roba.sessions.tallies import Tally, tallies
from roba.sessions.turn import LatestTurn, await_turn, last_blocks, read_turn
from roba.text import counted, dollars, table

_DEFAULT_TIMEOUT = 600


def _complete(context: click.Context, _param: click.Parameter, start: str) -> Any:
    from roba.cli.args.completers import sessions_for

    return sessions_for(context, start)


@click.command(
    cls=VerbCommand,
    settings=[
        Settings.json,
        Settings.plain,
        Settings.quiet,
        Settings.rates_file,
        Settings.no_dollars,
    ],
)
@click.argument("session", metavar="ID", shell_complete=_complete)
@click.option("--metrics", is_flag=True, help="Also list tokens and cost by model, on stderr.")
@click.option("--wait", is_flag=True, help="Wait until the latest turn has ended.")
@click.option(
    "--timeout",
    type=seconds,
    metavar="SECS",
    help="Exit 4 after waiting this long, as in 90 or 10m. 0 is no limit. Default: 600.",
)
@click.pass_obj
def command(app: App, session: str, metrics: bool, wait: bool, timeout: float | None) -> None:
    """Print a session's latest answer, rebuilt from its log.

    ID is the beginning of the session's id, or a name from [session].
    """
    if timeout is not None and not wait:
        raise UsageError("--timeout needs --wait")
    console, settings = app.console, app.config().settings
    rates, has_dollars = load_rates(settings.path(Settings.rates_file)), not settings.no_dollars
    session = app.pool.sessions().get(session, session)
    if wait:
        turn = _wait_for(app, session, _DEFAULT_TIMEOUT if timeout is None else timeout)
    else:
        turn = read_turn(LogStore(app.environ), session, app.cwd)
    found = list(tallies([turn.log], rates))
    spent = Sum(found)
    text = turn.text or "".join(str(b["text"]) for b in last_blocks(turn.log, ["text"], 1))
    if turn.state != "finished":
        console.warn(f"the latest turn has no answer ({turn.failure or turn.state})")
    elif turn.denied:
        names = ", ".join(dict.fromkeys(turn.denied))
        console.warn(f"the latest turn was denied {names}, so its work may not be done")
    if console.json:
        console.print(envelope.dumps(_envelope(turn, text, spent, console.warnings)))
    elif turn.structured is not None:
        console.print(envelope.dumps(turn.structured))
    elif text:
        console.print_markdown(text)
    if metrics:
        console.note(_metrics(found, has_dollars))
    if console.is_watched:
        facts = [counted(turn.turns, "turn")]
        if has_dollars:
            facts.append(dollars(spent.usd, spent.is_partial))
        footer = " · ".join([f"session {turn.log.id[:8]}", *facts, "rebuilt from the log"])
        console.note(f"\n{footer}", "dim")


def _wait_for(app: App, session: str, timeout: float) -> LatestTurn:
    """Wait until the session's latest turn ends, and raise if it failed."""
    live = LiveLine(app.console)
    live.activity = f"waiting for {session}"
    turn = await_turn(app.environ, session, app.cwd, live.tick, timeout)
    error: RobaError
    if turn.state == "stopped" and turn.pending:
        error = waiting_error(turn.pending)
    elif turn.state == "stopped":
        error = UnusableError(f"the run ended with no answer: {turn.failure or 'claude exited'}")
    elif turn.had_all_work_denied:
        error = PolicyError("the run changed nothing, and a write was denied")
        if not app.console.json:
            app.console.print_markdown(turn.text)
    else:
        return turn
    error.session_id, error.partial = turn.log.id, turn.text or None
    raise error


def _envelope(turn: LatestTurn, text: str, spent: Sum, warnings: list[str]) -> dict[str, Any]:
    result = {
        "result": text,
        "session_id": turn.log.id,
        "total_cost_usd": spent.whole_usd,
        "num_turns": turn.turns,
        "is_error": turn.state == "stopped",
    } | ({} if turn.structured is None else {"structured_output": turn.structured})
    models = {model: tokens._asdict() for model, tokens in spent.usage.items()}
    own = {"reconstructed": True, "state": turn.state, "models": models, "warnings": warnings}
    return envelope.of_result(result, own)


def _metrics(found: list[Tally], has_dollars: bool) -> str:
    models = sorted({tally.model for tally in found})
    sums = {model: Sum(tally for tally in found if tally.model == model) for model in models}
    rows = [
        (model, *(f"{count:,}" for count in each.usage.tokens[:4]), dollars(each.usd))
        for model, each in sums.items()
    ]
    heading = ("MODEL", "IN", "OUT", "CACHE_R", "CACHE_W", "COST")
    return table((row if has_dollars else row[:-1] for row in [heading, *rows]), range(1, 6))
