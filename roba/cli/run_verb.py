"""Calling a built-in verb. Click is loaded from here on, and its errors end here."""

from typing import Any

import click

from roba.cli.app import App
from roba.cli.args import flags, parser
from roba.cli.verbs import CONTEXT_SETTINGS, YIELDING_VERBS, load_verb
from roba.errors import UsageError


def is_hidden(app: App, argv: list[str], verb: str) -> bool:
    """By an alias, in the folder that `-C` may name."""
    if verb not in YIELDING_VERBS:
        return False
    from roba.cli.args.completers import pool_of

    leniently: dict[str, Any] = {"resilient_parsing": True, "ignore_unknown_options": True}
    context = flags.run_command().make_context("roba", parser.scan(argv).argv, obj=app, **leniently)
    return bool(pool_of(context).alias(verb))


def run_verb(app: App, name: str, before: list[str], after: list[str]) -> int:
    end = after.index("--") if "--" in after else len(after)
    app.console.json = "--json" in before + after[:end]
    command, arguments = load_verb(name), [*after[:end], *before, *after[end:]]
    try:
        with command.make_context(
            f"roba {name}", arguments, obj=app, **CONTEXT_SETTINGS
        ) as context:
            return command.invoke(context) or 0
    except click.exceptions.Exit as ending:
        return ending.exit_code
    except click.exceptions.NoArgsIsHelpError as failure:
        raise UsageError(f"name a command\n\n{failure.format_message()}") from None
    except click.UsageError as failure:
        path = failure.ctx.command_path if failure.ctx else "roba"
        raise UsageError(f"{failure.format_message()} See `{path} --help`.") from None
