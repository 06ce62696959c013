"""The types that a setting can have, and how each is spelt in TOML and as text."""

import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

_ON = ("1", "true", "yes", "on")
_OFF = ("0", "false", "no", "off")
_LARGEST_COUNT = 2**32 - 1
# Commas inside brackets belong to a rule or a glob.
_LIST_ITEM = re.compile(r"(?:\([^)]*\)|\{[^}]*\}|[^,])+")


class Kind(NamedTuple):
    expected: str
    parse: Callable[[str], Any]
    """Reads a flag's or a variable's text, or raises ValueError."""
    validator: dict[str, Any]
    """A pydantic-core schema, spelt out so that the table loads without the library."""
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
    if not (name and equals):
        raise ValueError(text)
    return {name: value}


def _parse_list(text: str) -> list[str]:
    return [item.strip() for item in _LIST_ITEM.findall(text) if item.strip()]


_STRING = {"type": "str", "strict": True, "pattern": r"^[^\x00]*$"}
_BOOLEAN = {"type": "bool", "strict": True}


def _parsed_string(parse: Callable[[str], str]) -> dict[str, Any]:
    function = {"type": "no-info", "function": parse}
    return {"type": "function-after", "function": function, "schema": _STRING}


def choice(*names: str) -> Kind:
    """One of the names, in any letter case, with or without `-` and `_`."""

    def parse(text: str) -> str:
        folded = [name.lower() for name in names]
        return names[folded.index(re.sub(r"[-_\s]", "", text).lower())]

    schema = {"type": "string", "enum": list(names)}
    return Kind(f"one of {', '.join(names)}", parse, _parsed_string(parse), schema, names)


FLAG = Kind("true or false", _parse_flag, _BOOLEAN, {"type": "boolean"})
TEXT = Kind("a string", str, _STRING, {"type": "string"})
NAME = Kind("a string", str.strip, _parsed_string(str.strip), {"type": "string"})
UUID = Kind("a UUID", _parse_uuid, _parsed_string(_parse_uuid), {"type": "string"})
COUNT = Kind(
    "a whole number, 0 or more",
    _parse_count,
    {"type": "int", "strict": True, "ge": 0, "le": _LARGEST_COUNT},
    {"type": "integer", "minimum": 0, "maximum": _LARGEST_COUNT},
)
DOLLARS = Kind(
    "a number above 0",
    _parse_dollars,
    {"type": "float", "strict": True, "gt": 0, "allow_inf_nan": False},
    {"type": "number", "exclusiveMinimum": 0},
)
FLAG_OR_TEXT = Kind(
    "true, false or a string",
    _parse_flag_or_text,
    {"type": "union", "choices": [_BOOLEAN, _STRING]},
    {"type": ["boolean", "string"]},
)
LIST = Kind(
    'a list of strings, such as ["a", "b"]',
    _parse_list,
    {"type": "list", "items_schema": _STRING},
    {"type": "array", "items": {"type": "string"}},
)
# A comma means something to the shell, so a variable holds one command.
COMMANDS = LIST._replace(parse=lambda text: [text])
SECTION = Kind("a table", _parse_pair, {"type": "dict"}, {"type": "object"})
"""A table whose keys are checked by the part of roba that reads it."""
TABLE = Kind(
    "NAME=VALUE pairs whose values are strings",
    _parse_pair,
    {"type": "dict", "keys_schema": _STRING, "values_schema": _STRING},
    {"type": "object", "additionalProperties": {"type": "string"}},
)
