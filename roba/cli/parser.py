"""The command line of a run, whether it was typed or is an alias's `flags`."""

from functools import cache
from typing import Any, NamedTuple

import click

from roba.cli import flags
from roba.config.options import OPTIONS
from roba.config.pool import Alias
from roba.config.source import Layer
from roba.errors import ConfigError, UsageError


class CommandLine(NamedTuple):
    values: dict[str, Any]
    words: list[str]
    request: str | None
    """`-h`, `--help` or `--version`."""


@cache
def run_command() -> click.Command:
    requests = [
        click.Option(["request", "-h"], flag_value="-h", help="Show the short help."),
        click.Option(["request", "--help"], flag_value="--help", help="Show every flag."),
        click.Option(["request", "-V", "--version"], flag_value="--version", help="Show it."),
    ]
    words = click.Argument(["words"], nargs=-1)
    params = [*flags.params(OPTIONS), *requests, words]
    return click.Command("roba", params=params, add_help_option=False)


def parse(argv: list[str]) -> CommandLine:
    context = run_command().make_context("roba", list(argv))
    values, taken = flags.typed(context)
    return CommandLine(values, [*context.params["words"], *taken], context.params["request"])


def verb_position(argv: list[str]) -> int | None:
    """Where the first word stands that is no flag or flag's value, unless it follows `--`."""
    if argv and not argv[0].startswith("-"):
        return 0
    context = run_command().make_context(
        "roba", list(argv), resilient_parsing=True, allow_interspersed_args=False
    )
    position = len(argv) - len(context.params.get("words") or ())
    return position if position < len(argv) and argv[position - 1 : position] != ["--"] else None


def alias_layer(alias: Alias) -> Layer:
    try:
        values, words, request = parse(list(alias.flags))
        if stray := [*words, *filter(None, [request, "cwd" in values and "-C"])]:
            raise UsageError(f"`{stray[0]}` is not a flag that an alias can set")
    except click.UsageError as problem:
        raise ConfigError(f"{alias.source.locate('flags')}: {problem.format_message()}") from None
    except UsageError as problem:
        raise ConfigError(f"{alias.source.locate('flags')}: {problem}") from None
    return Layer(alias.source, values | ({"agent": alias.agent} if alias.agent else {}))
