"""The types that a setting can have, and how each is read from TOML and from text."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from roba.config.duration import parse_seconds

T = TypeVar("T")

_ON = ("1", "true", "yes", "on")
_OFF = ("0", "false", "no", "off")
_LARGEST_COUNT = 2**32 - 1
# Commas inside brackets belong to a rule or a glob.
_LIST_ITEM = re.compile(r"(?:\([^)]*\)|\{[^}]*\}|[^,])+")


class Kind(NamedTuple, Generic[T]):
    """The type of a setting. `expected` describes it in errors, and `unset` is its empty value."""

    expected: str
    unset: T
    parse: Callable[[str], T]
    """Reads a flag's or a variable's text, or raises ValueError."""
    accept: Callable[[Any], T]
    """Checks a file's value, or raises ValueError. Importing pydantic would cost a run 20 ms."""
    json_schema: dict[str, Any]
    choices: tuple[str, ...] = ()

    @property
    def is_list(self) -> bool:
        return bool(self.json_schema["type"] == "array")


def _parse_flag(text: str) -> bool:
    word = text.strip().lower()
    if word not in _ON + _OFF:
        raise ValueError(text)
    return word in _ON


def _parse_flag_or_text(text: str) -> bool | str:
    return _parse_flag(text) if text.strip().lower() in _ON + _OFF else text.strip()


def _parse_count(text: str) -> int:
    if not 0 <= int(text) <= _LARGEST_COUNT:
        raise ValueError(text)
    return int(text)


def _parse_duration(text: str) -> float:
    seconds = parse_seconds(text)
    if seconds > _LARGEST_COUNT:
        raise ValueError(text)
    return int(seconds) if seconds == int(seconds) else seconds


def _parse_dollars(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def _parse_uuid(text: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", text.strip().lower()):
        raise ValueError(text)
    return text.strip().lower()


def _parse_pair(text: str) -> dict[str, str]:
    name, equals, value = text.partition("=")
    if not (name.strip() and equals):
        raise ValueError(text)
    return {name.strip(): value}


def _parse_list(text: str) -> list[str]:
    return [item.strip() for item in _LIST_ITEM.findall(text) if item.strip()]


def _checker(
    *types: type, then: Callable[[Any], Any] = lambda value: value
) -> Callable[[Any], Any]:
    """Return a function that checks a TOML value's exact type and then converts it with `then`."""

    def accept(value: Any) -> Any:
        # isinstance would accept a bool as an int. A NUL cannot be passed in an argument or a path.
        if type(value) not in types or (type(value) is str and "\0" in value):
            raise ValueError(value)
        return then(value)

    return accept


_string = _checker(str)


def choice(*names: str) -> Kind[str]:
    """Return the kind whose value is one of `names`, ignoring case, `-` and `_`."""

    def parse(text: str) -> str:
        folded = [name.lower() for name in names]
        return names[folded.index(re.sub(r"[-_\s]", "", text).lower())]

    schema = {"type": "string", "enum": list(names)}
    return Kind(f"one of {', '.join(names)}", "", parse, _checker(str, then=parse), schema, names)


FLAG = Kind("true or false", False, _parse_flag, _checker(bool), {"type": "boolean"})
TEXT = Kind("a string", "", str, _string, {"type": "string"})
NAME = Kind("a string", "", str.strip, _checker(str, then=str.strip), {"type": "string"})
UUID = Kind("a UUID", "", _parse_uuid, _checker(str, then=_parse_uuid), {"type": "string"})
COUNT = Kind(
    "a whole number, 0 or more",
    0,
    _parse_count,
    _checker(int, then=_parse_count),
    {"type": "integer", "minimum": 0, "maximum": _LARGEST_COUNT},
)
DURATION = Kind[float](
    "seconds, or a duration such as 90s or 10m",
    0,
    _parse_duration,
    _checker(int, float, str, then=lambda value: _parse_duration(str(value))),
    {"type": ["number", "string"], "minimum": 0, "maximum": _LARGEST_COUNT, "pattern": r"^\s*\d"},
)
DOLLARS = Kind(
    "a number above 0",
    0.0,
    _parse_dollars,
    _checker(int, float, then=lambda number: _parse_dollars(str(number))),
    {"type": "number", "exclusiveMinimum": 0},
)
FLAG_OR_TEXT = Kind[bool | str](
    "true, false or a string",
    False,
    _parse_flag_or_text,
    _checker(bool, str, then=lambda value: _parse_flag_or_text(str(value))),
    {"type": ["boolean", "string"]},
)
LIST = Kind[Sequence[str]](
    'a list of strings, such as ["a", "b"]',
    (),
    _parse_list,
    _checker(list, then=lambda items: [_string(item) for item in items]),
    {"type": "array", "items": {"type": "string"}},
)
NAMES = LIST._replace(
    expected='a name, or a list such as ["a", "b"]',
    accept=lambda value: LIST.accept([value] if isinstance(value, str) else value),
    json_schema={"type": ["array", "string"], "items": {"type": "string"}},
)
# A command may contain commas, so a variable holds one command and is not split.
COMMANDS = LIST._replace(parse=lambda text: [text])
SECTION = Kind[Mapping[str, Any]]("a table", {}, _parse_pair, _checker(dict), {"type": "object"})
"""A table whose keys are checked by the part of roba that reads it."""
TABLE = Kind[Mapping[str, str]](
    "NAME=VALUE pairs whose values are strings",
    {},
    _parse_pair,
    _checker(dict, then=lambda pairs: {_string(name): _string(pairs[name]) for name in pairs}),
    {"type": "object", "additionalProperties": {"type": "string"}},
)
