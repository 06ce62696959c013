"""The command line of a run, typed or in an alias. Click would take a quarter of the start-up."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from roba.cli.args.flags import BARE, is_repeatable, typed_values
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
_SETTING = {
    name: (
        option.key if option.kind is FLAG else f"no_{option.key}",
        is_on or option.kind is not FLAG,
    )
    for option in OPTIONS.values()
    for name, is_on in ((option.flag, True), (option.short, True), (option.off_flag, False))
    if name and name not in _TAKING_A_VALUE
}
"""The key and the value that each flag without an argument sets."""
_REQUESTS = {"-h": "-h", "--help": "--help", "-V": "--version", "--version": "--version"}
_SWITCHES = "".join(option.short[1:] for option in OPTIONS.values() if option.kind is FLAG)
_SHORT_FLAGS = re.compile(rf"-([{_SWITCHES}]*)(\w)(=.*)?", re.DOTALL)


class Scan(NamedTuple):
    """What must be known of a command line before it is parsed."""

    argv: list[str]
    """Spelt so that a parser reads it as it was meant."""
    verb_position: int | None
    """Where the first word stands that is no flag or flag's value, unless it follows `--`."""
    taken: list[tuple[Option[Any], str]]
    """The words that a flag with an optional value took."""


class CommandLine(NamedTuple):
    values: dict[str, Any]
    words: list[str]
    request: str | None
    """`-h`, `--help` or `--version`."""


def scan(argv: list[str]) -> Scan:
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
        elif option and word != "-" and len(word.split()) < 2:
            spelt.append(word)
            taken.append((option, word))
        else:  # after `-c`, several words are no id but the prompt
            spelt += [BARE, word] if option else [word]
            positions.append(position)
    return Scan(spelt, positions[0] if positions else None, taken)


def _spelt_out(flag: str) -> list[str]:
    """`-qc=ID` is `-q --continue=ID`. Click would keep the `=` in the value."""
    match = _SHORT_FLAGS.fullmatch(flag)
    if not (match and (option := _TAKING_A_VALUE.get(f"-{match[2]}"))):
        return [flag]
    return [*(f"-{letter}" for letter in match[1]), option.flag + (match[3] or "")]


def parse(argv: list[str]) -> CommandLine:
    texts: dict[str, Any] = {}
    words, request, rest = list[str](), None, scan(argv).argv[::-1]
    while rest and (word := rest.pop()) != "--":
        if not _is_flag(word):
            words.append(word)
            continue
        for flag, attached in _flags_in(word):
            if option := _TAKING_A_VALUE.get(flag):
                text = _argument(option, flag, rest) if attached is None else attached
                is_list = is_repeatable(option)
                texts[option.key] = [*texts.get(option.key, ()), text] if is_list else text
            elif flag not in _SETTING and flag not in _REQUESTS:
                close = did_you_mean(flag, [*_TAKING_A_VALUE, *_SETTING, *_REQUESTS])
                raise UsageError(f"No such option `{flag[:100]}`.{close} See `roba --help`.")
            elif attached is not None:
                raise UsageError(f"{flag} does not take a value. See `roba --help`.")
            elif flag in _REQUESTS:
                request = _REQUESTS[flag]
            else:
                texts.update([_SETTING[flag]])
    return CommandLine(typed_values(texts), [*words, *reversed(rest)], request)


def _is_flag(word: str) -> bool:
    return word.startswith("-") and word != "-"


def _flags_in(word: str) -> Iterator[tuple[str, str | None]]:
    """Each with the value that is joined to it, as in `--model=NAME` and `-qpTEXT`."""
    if word.startswith("--"):
        flag, equals, value = word.partition("=")
        yield flag, value if equals else None
        return
    for end, letter in enumerate(word[1:], 2):
        if f"-{letter}" in _TAKING_A_VALUE:
            yield f"-{letter}", word[end:] or None
            return
        yield f"-{letter}", None


def _argument(option: Option[Any], flag: str, rest: list[str]) -> str:
    if option.bare and (not rest or _is_flag(rest[-1])):
        return BARE
    if not rest:
        raise UsageError(f"{flag} requires an argument, {option.metavar}. See `roba --help`.")
    return rest.pop()


def layer_of_call(pool: Pool, name: str) -> Layer:
    closest, *hidden = map(alias_layer, pool.definitions_of_alias(name))
    return closest._replace(hides=tuple(hidden))


def alias_layer(alias: Alias) -> Layer:
    try:
        values, words, request = parse(list(alias.flags))
        if stray := [*words, *filter(None, [request, "cwd" in values and "-C"])]:
            raise UsageError(f"`{stray[0]}` is not a flag that an alias can set")
    except UsageError as problem:
        raise ConfigError(f"{alias.source.locate('flags')}: {problem}") from None
    return Layer(alias.source, values | ({"agent": alias.agent} if alias.agent else {}))
