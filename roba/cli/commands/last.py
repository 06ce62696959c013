"""`roba last`."""

import click

from roba.cli.app import App
from roba.cli.args.flags import VerbCommand
from roba.cli.args.session_scope import count, logs_in_scope, scope_options
from roba.config.settings import Settings
from roba.policy.decision import ToolCall
from roba.sessions.store import Log, newest_first
from roba.sessions.turn import last_blocks
from roba.system.json_data import dict_at
from roba.text import one_line

_KINDS = {"text": ["text"], "tools": ["tool_use"], "all": ["text", "tool_use"]}


@click.command(cls=VerbCommand, settings=[Settings.json, Settings.plain, Settings.quiet])
@click.option(
    "-n", "--number", type=count, default=1, metavar="N", help="How many blocks. Default: 1."
)
@click.option(
    "--type",
    "kind",
    type=click.Choice(list(_KINDS)),
    default="text",
    help="Which blocks. Default: text.",
)
@scope_options
@click.pass_obj
def command(app: App, number: int, kind: str, project: str | None, all_projects: bool) -> None:
    """Print what the model last said, or called, in this folder's latest session."""
    app.config()
    console = app.console
    logs = newest_first(logs_in_scope(app, project, all_projects))
    log = next(filter(Log.origin, logs), None)
    blocks = last_blocks(log, _KINDS[kind], number) if log else []
    if console.json or not (log and blocks):
        app.report(blocks, str, "there is nothing to show; see `roba history --all-projects`")
        return
    for position, block in enumerate(blocks):
        if block["type"] == "tool_use":
            call = ToolCall(str(block["name"]), dict_at(block, "input"), app.cwd)
            console.note(f"> {one_line(str(call))}")
            continue
        if position and blocks[position - 1]["type"] == "text":
            console.note("---", "dim")
        console.print_markdown(str(block["text"]))
    if console.is_watched:
        console.note(f"\nsession {log.id[:8]}", "dim")
