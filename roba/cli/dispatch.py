"""Route a command line to a built-in verb, an alias or a plain prompt."""

import click

from roba.cli.app import App
from roba.cli.args import parser
from roba.cli.args.words import check_taken_aliases, require_one_prompt
from roba.cli.verbs import CONTEXT_SETTINGS, VERBS, load_verb
from roba.cli.wants_json import wants_json
from roba.config.pool import Alias
from roba.errors import RobaError, UsageError
from roba.version import __version__


def dispatch(app: App, argv: list[str]) -> int:
    """Run the command line, and return its exit code."""
    _, position, taken = parser.scan(argv)
    verb = None if position is None else argv[position]
    if position is not None and verb in VERBS:
        return run_verb(app, verb, argv[:position], argv[position + 1 :])
    try:
        line = parser.parse(argv)
        app.accept(line.values)
        if line.request or (not argv and app.console.has_keyboard):
            _answer_request(app, line.request, verb)
            return 0
        alias = app.pool.alias(verb) if verb else None
        if not alias:
            check_taken_aliases(app, taken, line.words)
            require_one_prompt(app, line.words, verb)
        config = app.config(alias and parser.layer_of_call(app.pool, alias.name))
    except RobaError:
        app.console.json = wants_json(app, argv, verb)
        raise
    app.console.json = config.settings.json
    app.warn_of_shadowing()
    # Each is imported only when it is needed, since imports are most of roba's start-up time.
    if config.settings.show_permissions:
        from roba.cli.ask.show_permissions import show_permissions

        show_permissions(app, config)
    else:
        from roba.cli.ask.run import ask

        ask(app, config, line.words[1:] if alias else line.words, alias)
    return 0


def _answer_request(app: App, request: str | None, verb: str | None) -> None:
    """Print the version, an alias's description or the help."""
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


def run_verb(app: App, name: str, before: list[str], after: list[str]) -> int:
    """Run a built-in verb with the arguments from both sides of it, and convert click's errors."""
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
