"""Parse the command line of a run, whether it was typed or comes from an alias."""

import re
from typing import Any, NamedTuple

import click

from roba.cli.args.flags import BARE, run_command, typed
from roba.config.kinds import FLAG
from roba.config.option import Option
from roba.config.options import OPTIONS
from roba.config.pool import Alias, Pool
from roba.config.source import Layer
from roba.errors import ConfigError, UsageError
from roba.suggest import did_you_mean

_TAKING_A_VALUE = {
    name: option
    for option in OPTIONS.values()
    for name in (option.flag, option.short)
    if name and option.kind is not FLAG
}
_NOT_FOR_ALIASES = {"cwd", "replay", "approve", "reject"}
_SWITCHES = "".join(option.short[1:] for option in OPTIONS.values() if option.kind is FLAG)
_SHORT_FLAGS = re.compile(rf"-([{_SWITCHES}]*)(\w)(=.*)?", re.DOTALL)


class Scan(NamedTuple):
    """What must be known of a command line before click parses it."""

    argv: list[str]
    """Spelt so that a parser reads it as it was meant."""
    verb_position: int | None
    """Where the first word stands that is no flag or flag's value, unless it follows `--`."""
    taken: list[tuple[Option[Any], str]]
    """The words that a flag with an optional value took."""


class CommandLine(NamedTuple):
    """A parsed command line: its settings by key, and its other words."""

    values: dict[str, Any]
    words: list[str]
    request: str | None
    """`-h`, `--help` or `--version`."""


def scan(argv: list[str]) -> Scan:
    """Find the verb, and respell the arguments that click would read wrongly."""
    spelt: list[str] = []
    positions, taken = [], []
    waiting: Option[Any] | None = None
    for position, word in enumerate(argv):
        option, waiting = waiting, None
        if option and not option.bare:
            spelt.append(word)
        elif word == "--":
            spelt += argv[position:]
            break
        elif _is_flag(word):
            spelt += _spelt_out(word)
            waiting = _TAKING_A_VALUE.get(spelt[-1])
        elif option and word != "-" and (len(word.split()) < 2 or option is OPTIONS["reject"]):
            spelt.append(word)
            taken.append((option, word))
        else:  # after `-c`, several words are no id but the prompt
            spelt += [BARE, word] if option else [word]
            positions.append(position)
    return Scan(spelt, positions[0] if positions else None, taken)


def _spelt_out(flag: str) -> list[str]:
    """Expand `-qc=ID` to `-q --continue=ID`, since click would keep the `=` in the value."""
    match = _SHORT_FLAGS.fullmatch(flag)
    if not (match and (option := _TAKING_A_VALUE.get(f"-{match[2]}"))):
        return [flag]
    return [*(f"-{letter}" for letter in match[1]), option.flag + (match[3] or "")]


def parse(argv: list[str]) -> CommandLine:
    """Parse the flags and the words of a run."""
    command = run_command()
    try:
        context = command.make_context("roba", scan(argv).argv)
    except click.NoSuchOption as problem:
        known = [name for each in command.params for name in (*each.opts, *each.secondary_opts)]
        flag = problem.option_name
        close = did_you_mean(flag, [name for name in known if _is_flag(name)])
        raise UsageError(f"No such option `{flag[:100]}`.{close} See `roba --help`.") from None
    except click.UsageError as problem:
        raise UsageError(f"{problem.format_message()} See `roba --help`.") from None
    return CommandLine(typed(context), list(context.params["words"]), context.params["request"])


def _is_flag(word: str) -> bool:
    return word.startswith("-") and word != "-"


def layer_of_call(pool: Pool, name: str) -> Layer:
    """Return the settings layer of an alias, with the definitions that it hides."""
    closest, *hidden = map(alias_layer, pool.definitions_of_alias(name))
    return closest._replace(hides=tuple(hidden))


def alias_layer(alias: Alias) -> Layer:
    """Parse an alias's `flags` and `agent` into a settings layer."""
    try:
        values, words, request = parse(list(alias.flags))
        barred = [
            OPTIONS[key].short or OPTIONS[key].flag for key in _NOT_FOR_ALIASES & values.keys()
        ]
        if stray := [*words, *filter(None, [request]), *barred]:
            raise UsageError(f"`{stray[0]}` is not a flag that an alias can set")
    except UsageError as problem:
        raise ConfigError(f"{alias.source.locate('flags')}: {problem}") from None
    return Layer(alias.source, values | ({"agent": alias.agent} if alias.agent else {}))
