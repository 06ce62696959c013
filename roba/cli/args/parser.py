"""The command line of a run, whether it was typed or is an alias's `flags`."""

import re
from functools import cache
from typing import Any, NamedTuple

import click

from roba.cli.args import flags
from roba.config.kinds import FLAG
from roba.config.option import Option
from roba.config.options import OPTIONS
from roba.config.pool import Alias, Pool
from roba.config.source import Layer
from roba.errors import ConfigError, UsageError

_TAKING_A_VALUE = {
    name: option
    for option in OPTIONS.values()
    for name in (option.flag, option.short)
    if name and option.kind is not FLAG
}
_SWITCHES = "".join(option.short[1:] for option in OPTIONS.values() if option.kind is FLAG)
_SHORT_FLAGS = re.compile(rf"-([{_SWITCHES}]*)(\w)(=.*)?", re.DOTALL)


class Scan(NamedTuple):
    """What must be known of a command line before click can parse it."""

    argv: list[str]
    """Spelt so that click reads it as it was meant."""
    verb_position: int | None
    """Where the first word stands that is no flag or flag's value, unless it follows `--`."""
    taken: list[tuple[Option[Any], str]]
    """The words that a flag with an optional value took."""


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
    params = [*flags.params(OPTIONS.values()), *requests, words]
    return click.Command("roba", params=params, add_help_option=False)


def scan(argv: list[str]) -> Scan:
    spelt: list[str] = []
    positions, taken = [], []
    waiting: Option[Any] | None = None
    for position, word in enumerate(argv):
        option, waiting = waiting, None
        is_flag = word.startswith("-") and word != "-"
        if option and not option.bare:
            spelt.append(word)
        elif word == "--":
            spelt += argv[position:]
            break
        elif is_flag:
            spelt += _spelt_out(word)
            waiting = _TAKING_A_VALUE.get(spelt[-1])
        elif option and word != "-" and len(word.split()) < 2:
            spelt.append(word)
            taken.append((option, word))
        else:  # after `-c`, several words are no id but the prompt
            spelt += [flags.BARE, word] if option else [word]
            positions.append(position)
    return Scan(spelt, positions[0] if positions else None, taken)


def _spelt_out(flag: str) -> list[str]:
    """`-qc=ID` is `-q --continue=ID`. Click would keep the `=` in the value."""
    match = _SHORT_FLAGS.fullmatch(flag)
    if not (match and (option := _TAKING_A_VALUE.get(f"-{match[2]}"))):
        return [flag]
    return [*(f"-{letter}" for letter in match[1]), option.flag + (match[3] or "")]


def parse(argv: list[str]) -> CommandLine:
    context = run_command().make_context("roba", scan(argv).argv)
    words, request = context.params["words"], context.params["request"]
    return CommandLine(flags.typed(context), list(words), request)


def layer_of_call(pool: Pool, name: str) -> Layer:
    closest, *hidden = map(alias_layer, pool.definitions_of_alias(name))
    return closest._replace(hides=tuple(hidden))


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
