"""What was typed after each flag, as a layer's values."""

from collections.abc import Mapping
from typing import Any

from roba.config.kinds import FLAG_OR_TEXT, TABLE
from roba.config.option import Option, Reach
from roba.config.options import OPTIONS, Options, require_no_conflict
from roba.errors import UsageError, conflict

BARE = "\0"
"""The value of a flag that stands alone. No argument can hold a NUL."""


def is_repeatable(option: Option[Any]) -> bool:
    return option.kind.is_list or option.kind is TABLE


def typed_values(texts: Mapping[str, Any]) -> dict[str, Any]:
    given = dict(texts)
    if given.pop("no_worktree", False) and given.setdefault("worktree", False):
        raise conflict("--worktree", "--no-worktree")
    values = {key: _parsed(OPTIONS[key], text) for key, text in given.items()}
    require_no_conflict(values)
    return values


def _parsed(option: Option[Any], given: Any) -> Any:
    if isinstance(given, bool):
        return given
    if given == BARE:
        return option.bare
    if option.kind.is_list:
        return list(given)
    if option.kind is TABLE:
        return {name: value for pair in given for name, value in _read(option, pair).items()}
    # An empty value clears a configured one. Where there is none to clear, it comes from an unset
    # shell variable, which must not turn `-c "$id"` into the latest session.
    may_be_empty = option is Options.prompt or (option.reach is Reach.FILE and not option.bare)
    if not (given.strip() or may_be_empty):
        raise UsageError(f"{option.flag} was given an empty {option.metavar}")
    return given.strip() if option.kind is FLAG_OR_TEXT else _read(option, given)


def _read(option: Option[Any], text: str) -> Any:
    try:
        return option.kind.parse(text)
    except ValueError:
        raise UsageError(f"{option.flag} must be {option.kind.expected}; found {text!r}") from None
