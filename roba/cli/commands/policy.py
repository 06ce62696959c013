"""`roba policy`."""

import json
from typing import Any

import click

from roba.cli.app import App
from roba.cli.args.command import Group
from roba.cli.args.parser import layer_of_call
from roba.config.option import Use
from roba.config.options import options_for
from roba.config.settings import Settings
from roba.errors import PolicyError, UsageError
from roba.policy import tools
from roba.policy.decision import ToolCall
from roba.policy.gate import decide
from roba.run.policy import policy_of
from roba.suggest import unknown_name
from roba.text import printable

command = Group()

_SETTINGS = [*options_for(Use.POLICY), Settings.json, Settings.plain]


@command.command(settings=_SETTINGS)
@click.argument("tool")
@click.argument("given", metavar="[INPUT]", default="")
@click.option("--alias", "alias_name", metavar="NAME", help="As under this alias.")
@click.pass_obj
def check(app: App, tool: str, given: str, alias_name: str | None) -> int:
    """Say whether a call would be allowed, and by which rule. Exit 0 if so, else 77.

    INPUT is the command, path or URL, or the tool's whole input as a JSON object.

    \b
      roba policy check Bash 'git status' --allow-tool 'Bash(git:*)'
      roba policy check Write src/main.py --profile review
    """
    if tools.canonical(tool) not in tools.KNOWN and not tool.startswith(tools.MCP_PREFIX):
        raise UsageError(unknown_name("tool", tool, [*tools.KNOWN, "mcp__SERVER__TOOL"]))
    if alias_name and not app.pool.alias(alias_name):
        raise UsageError(unknown_name("alias", alias_name, app.pool.names("alias")))
    config = app.config(layer_of_call(app.pool, alias_name) if alias_name else None)
    config.require_trust()
    call = ToolCall(tools.canonical(tool), _input(tools.canonical(tool), given), app.cwd)
    decision = decide(policy_of(config), call)
    remedy = f"\nto permit it, pass {decision.remedy}" if decision.remedy else ""
    verdict = "" if decision.rule else "allowed: " if decision.allowed else "denied: "
    app.report(
        {"tool": call.tool, "input": call.input, **decision.as_json()},
        lambda: printable(verdict + decision.reason + remedy),
    )
    return 0 if decision.allowed else PolicyError.exit_code


def _input(tool: str, given: str) -> dict[str, Any]:
    field = tools.main_input(tool)
    try:
        if isinstance(whole := json.loads(given or "{}"), dict):
            return whole
    except (ValueError, RecursionError):
        pass  # `{ a; b; }` is a command
    if not field:
        raise UsageError(f"give the input of {tool} as a JSON object")
    return {field: given}
