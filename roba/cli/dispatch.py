"""Whether a command line names a built-in verb or an alias, or is a prompt."""

import shlex
from typing import Any

import click

from roba.cli.app import App
from roba.cli.args import parser
from roba.cli.verbs import CONTEXT_SETTINGS, VERBS, load_verb
from roba.config.option import Option
from roba.config.options import Options
from roba.config.pool import Alias
from roba.errors import RobaError, UsageError
from roba.suggest import did_you_mean, is_one_slip_from
from roba.version import __version__

# Below this, too many real words are one slip from a verb, unless they have its very letters.
_SHORTEST_MISTYPED_VERB = 4


def dispatch(app: App, argv: list[str]) -> int:
    _, position, taken = parser.scan(argv)
    verb = None if position is None else argv[position]
    if position is not None and verb in VERBS:
        return _run_verb(app, argv[position], argv[:position], argv[position + 1 :])
    try:
        line = parser.parse(argv)
        app.accept(line.values)
        if line.request or (not argv and app.console.has_keyboard):
            _answer_request(app, line.request, verb)
            return 0
        alias = app.pool.alias(verb) if verb else None
        if not alias:
            _warn_of_taken_aliases(app, taken)
            _require_one_prompt(app, line, verb)
        config = app.config(alias and parser.layer_of_call(app.pool, alias.name))
    except (RobaError, click.UsageError):
        from roba.cli.wants_json import wants_json

        app.console.json = wants_json(app, argv, verb)
        raise
    app.console.json = config.settings.json
    app.warn_of_shadowing()
    if config.settings.show_permissions:
        from roba.cli.ask.show_permissions import show_permissions

        show_permissions(app, config)
    else:
        from roba.cli.ask.run import ask

        ask(app, config, line.words[1:] if alias else line.words, alias)
    return 0


def _run_verb(app: App, name: str, before: list[str], after: list[str]) -> int:
    end = after.index("--") if "--" in after else len(after)
    app.console.json = "--json" in before + after[:end]
    command, arguments = load_verb(name), [*after[:end], *before, *after[end:]]
    with command.make_context(f"roba {name}", arguments, obj=app, **CONTEXT_SETTINGS) as context:
        return command.invoke(context) or 0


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


def _warn_of_taken_aliases(app: App, taken: list[tuple[Option[Any], str]]) -> None:
    for option, word in taken:
        if app.pool.alias(word):
            app.console.warn(
                f"{option.flag} took `{word}` as its {option.metavar}. To call that alias, put the "
                f"flag last; otherwise write {option.flag}={word}"
            )


def _require_one_prompt(app: App, line: parser.CommandLine, verb: str | None) -> None:
    names, words = [*VERBS, *app.pool.names("alias")], line.words
    quoted = shlex.quote(" ".join(words)[:200])
    if verb and len(words) > 1 and len(verb.split()) == 1:
        raise UsageError(
            f"unknown verb `{verb}`.{did_you_mean(verb, names)} "
            f"If this is a prompt, quote it: roba {quoted}"
        )
    if len(words) > 1:
        raise UsageError(f"the prompt must be one argument; quote it: roba {quoted}")
    for name in names if verb else ():
        if _is_mistyped(words[0].lower(), name.lower()):
            raise UsageError(
                f"unknown verb `{verb}`. Did you mean `roba {name}`? "
                f"To send it as a prompt: roba -p {quoted}"
            )
    for option in (Options.prompt, Options.file, Options.editor):
        if words and line.values.get(option.key) not in (None, False):
            raise UsageError(f"a prompt as an argument conflicts with {option.flag}")


def _is_mistyped(word: str, name: str) -> bool:
    is_telling = len(name) >= _SHORTEST_MISTYPED_VERB or set(word) == set(name)
    return word == name or (is_telling and is_one_slip_from(word, name))
