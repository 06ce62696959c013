"""`roba help`, `-h` and `--help`."""

from typing import Any

import click

from roba.cli.app import App
from roba.cli.args.flags import VerbCommand
from roba.cli.commands.alias import description_of
from roba.cli.verbs import CONTEXT_SETTINGS, VERBS, load_verb
from roba.config.option import Option, Use
from roba.config.options import TOPICS, options_for
from roba.errors import UsageError
from roba.suggest import unknown_name

SUMMARY = "Run the Claude CLI under an enforced policy, read-only by default."
USAGE = ("roba [FLAGS] [PROMPT]", "roba [FLAGS] ALIAS [ARGUMENTS]", "roba VERB [--help]")
EXAMPLES = {
    "Prompt": ("make 2>&1 | roba wtf", "roba --attach 'src/**/*.py' 'find dead code'"),
    "Permissions": (
        "roba --writable --permissions git-commit 'rename foo, and commit'",
        "roba --show-permissions --profile review",
    ),
    "Sandbox": ("roba --full-auto --sandbox --allow-host pypi.org 'fix the build'",),
    "Model": ("roba --model haiku 'what does this folder do?'",),
    "Limits and checks": ("roba --writable --check 'make test' --check-retries 2 'fix the tests'",),
    "Sessions": ("roba -c 'now add a test for that'",),
    "Output": ("roba --json 'explain this' | jq -r .result.result",),
    "Config": ("roba --profile review 'is this safe to merge?'",),
}


def _complete(_context: click.Context, _param: click.Parameter, start: str) -> list[str]:
    return [verb for verb in VERBS if verb.startswith(start)]


@click.command(cls=VerbCommand)
@click.argument("names", metavar="[VERB]", nargs=-1, shell_complete=_complete)
@click.pass_obj
def command(app: App, names: tuple[str, ...]) -> None:
    if not names:
        app.console.print(long_help())
    elif names[0] in VERBS:
        app.console.print(verb_context(*names).get_help())
    elif alias := app.pool.alias(names[0]):
        app.console.print(description_of(alias))
    else:
        raise UsageError(unknown_name("verb", names[0], [*VERBS, *app.pool.names("alias")]))


def verb_context(verb: str, *subcommands: str) -> click.Context:
    """Return the click context of a verb or of its subcommand, from which its help is made."""
    found = load_verb(verb)
    for name in subcommands:
        known = found.commands if isinstance(found, click.Group) else {}
        if name not in known:
            raise UsageError(f"`roba {verb}` has no command `{name}`; see `roba help {verb}`")
        found = known[name]
    path = " ".join(["roba", verb, *subcommands])
    return click.Context(found, info_name=path, **CONTEXT_SETTINGS)


def short_help() -> str:
    page = _opening()
    _section(page, "Common flags", options_for(Use.SHORT_HELP), ())
    with page.section("Examples"):
        _lines(page, [examples[0] for examples in EXAMPLES.values()])
    _lines(page, ["", "`roba --help` lists every flag, and `roba alias list` your own verbs."])
    return page.getvalue().rstrip()


def long_help() -> str:
    page = _opening()
    for topic, options in TOPICS.items():
        _section(page, topic, list(options), EXAMPLES[topic])
    page.write_paragraph()
    page.write_text(
        "Most flags are also keys of roba.toml (allow_tool) and variables (ROBA_ALLOW_TOOL), and "
        "have an opposite (--no-json, --retry). -V prints the version. See `man roba`."
    )
    return page.getvalue().rstrip()


def synopsis(option: Option[Any]) -> str:
    """Return an option's flags and metavar, as in `-o, --out PATH`."""
    value = f"[{option.metavar}]" if option.bare else option.metavar
    return f"{', '.join(filter(None, (option.short, option.flag)))} {value}".rstrip()


def explanation(option: Option[Any]) -> str:
    """Return an option's help, with its choices and its default."""
    notes = (
        option.help,
        option.kind.choices and f"One of {', '.join(option.kind.choices)}.",
        option.kind.is_list and "Repeatable.",
        option.default and f"Default: {option.default}.",
    )
    return " ".join(str(note) for note in notes if note)


def _opening() -> click.HelpFormatter:
    """Start a help page with the summary, the usage and the verbs."""
    page = click.HelpFormatter(max_width=100)
    page.write_text(SUMMARY)
    with page.section("Usage"):
        _lines(page, list(USAGE))
    with page.section("Verbs"):
        page.write_dl(list(VERBS.items()))
    return page


def _section(
    page: click.HelpFormatter, title: str, options: list[Option[Any]], examples: tuple[str, ...]
) -> None:
    with page.section(title):
        page.write_dl([(synopsis(option), explanation(option)) for option in options])
        if examples:
            _lines(page, ["", *(f"$ {example}" for example in examples)])


def _lines(page: click.HelpFormatter, lines: list[str]) -> None:
    for line in lines:
        page.write(f"{' ' * page.current_indent}{line}".rstrip() + "\n")
