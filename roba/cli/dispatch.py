"""Whether a command line names a built-in verb or an alias, or is a prompt."""

from typing import Any

import click

from roba.cli.app import App
from roba.cli.args import flags, parser
from roba.cli.args.words import require_one_prompt, warn_of_taken_aliases
from roba.cli.verbs import CONTEXT_SETTINGS, VERBS, YIELDING_VERBS, load_verb
from roba.config.pool import Alias
from roba.errors import RobaError, UsageError
from roba.version import __version__


def dispatch(app: App, argv: list[str]) -> int:
    _, position, taken = parser.scan(argv)
    verb = None if position is None else argv[position]
    if position is not None and verb in VERBS and not is_hidden(app, argv, verb):
        return run_verb(app, verb, argv[:position], argv[position + 1 :])
    try:
        line = parser.parse(argv)
        app.accept(line.values)
        if line.request or (not argv and app.console.has_keyboard):
            _answer_request(app, line.request, verb)
            return 0
        alias = app.pool.alias(verb) if verb else None
        if not alias:
            warn_of_taken_aliases(app, taken)
            require_one_prompt(app, line.words, verb)
        config = app.config(alias and parser.layer_of_call(app.pool, alias.name))
    except RobaError:
        from roba.cli.wants_json import wants_json

        app.console.json = wants_json(app, argv, verb)
        raise
    app.console.json = config.settings.json
    app.warn_of_shadowing()
    if config.settings.show_permissions:
        from roba.cli.ask.run import show_permissions

        show_permissions(app, config)
    else:
        from roba.cli.ask.run import ask

        ask(app, config, line.words[1:] if alias else line.words, alias)
    return 0


def _answer_request(app: App, request: str | None, verb: str | None) -> None:
    from roba.cli.commands import help
    from roba.cli.commands.alias import description_of

    alias: Alias | None = app.pool.alias(verb) if verb else None
    if request == "--version":
        app.console.print(f"roba {__version__}")
    elif alias:
        app.console.print(description_of(alias))
    elif request:
        app.console.print(help.long_help() if request == "--help" else help.short_help())
    else:
        app.console.note(help.short_help())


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
