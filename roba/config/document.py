"""The shape of a `roba.toml`: parsing, validation, and the JSON Schema for editors."""

import re
import reprlib
import tomllib
from collections.abc import Mapping
from typing import Any, NamedTuple

from roba.config.kinds import FLAG, LIST, NAME, NAMES, SECTION, TABLE, TEXT, Kind
from roba.config.options import FILE_OPTIONS, OPTIONS
from roba.errors import ConfigError, RobaError
from roba.suggest import did_you_mean, unknown_name

KEY_DEPTH_LIMIT = 32
# tomllib's time and memory grow with the square of a dotted key's length, so long ones are refused.
_DEEP_KEY = r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){%d}"""


class Field(NamedTuple):
    """One key of a config file: its type and its help text."""

    kind: Kind[Any]
    help: str


class Tables(NamedTuple):
    """A group of `[key.NAME]` tables that all have the same fields."""

    fields: "Fields"
    help: str


Fields = Mapping[str, Field | Tables]

SETTING_FIELDS = {key: Field(option.kind, option.help) for key, option in FILE_OPTIONS.items()}
ALIAS_FIELDS = {
    "description": Field(TEXT, "What `roba alias list` says of it."),
    "agent": Field(NAME, "The agent to run as."),
    "args": Field(LIST, "Names for the arguments, in order."),
    "flags": Field(LIST, "Flags that apply unless the command line says otherwise."),
    "template": Field(TEXT, "The prompt. Without one, the arguments are the prompt."),
}
_TEST_FIELDS = {
    "must_allow": Field(LIST, "Calls that `roba policy test` must find allowed."),
    "must_ask": Field(LIST, "Calls that it must find in need of approval."),
    "must_deny": Field(LIST, "Calls that it must find denied, such as Bash(git push)."),
}
PROFILE_FIELDS = {
    **SETTING_FIELDS,
    "extends": Field(NAMES, "Profiles to start from. Its own name means the starter."),
    **_TEST_FIELDS,
}
SET_FIELDS = {
    "description": Field(TEXT, "What `roba policy list` says of it."),
    "extends": Field(NAMES, "Sets to include. Its own name means the shipped set."),
    "allow": Field(LIST, "Rules to allow, as in `allow_tool`."),
    "ask": Field(LIST, "Rules that need a person's approval, as in `ask_tool`."),
    "deny": Field(LIST, "Rules to deny, as in `deny_tool`."),
    "hosts": Field(LIST, "Hosts that sandboxed commands may reach, as in `allow_host`."),
    "safe_flags_only": Field(FLAG, "Its Bash rules admit only flags that are known to be safe."),
    **_TEST_FIELDS,
}
APPROVED = "trusted_powers"
_APPROVED_FIELDS = {"digests": Field(LIST, "One digest for each power and each restriction.")}
TOP_FIELDS: Fields = {
    **SETTING_FIELDS,
    "profile": Tables(PROFILE_FIELDS, "Named groups of settings, chosen with --profile."),
    "permission_set": Tables(SET_FIELDS, "Named lists of rules, chosen with --permissions."),
    "alias": Tables(ALIAS_FIELDS, "New verbs."),
    "session": Field(TABLE, "Names for session ids, used with --session."),
    "trusted": Field(LIST, "Paths or globs of the projects that you trust. User file only."),
    APPROVED: Tables(_APPROVED_FIELDS, "What `roba trust` approved at each path. User file only."),
    "inference": Field(SECTION, "Models and endpoints for `roba vet`. User file only."),
    "vet": Field(SECTION, "Settings of `roba vet`. User file only."),
}
_TABLES = (PROFILE_FIELDS, SET_FIELDS, ALIAS_FIELDS)
VET_KEYS = ("inference", "vet")


def parse(text: str, origin: object) -> dict[str, Any]:
    """Parse TOML, or raise a ConfigError that names `origin`."""
    if re.search(_DEEP_KEY % KEY_DEPTH_LIMIT, text):
        raise ConfigError(f"{origin} has a key of more than {KEY_DEPTH_LIMIT} dotted parts")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as cause:
        raise ConfigError(
            f"{origin} is not valid TOML: {cause}{_syntax_hint(text, cause)}"
        ) from None
    except (RecursionError, ValueError):
        raise ConfigError(f"{origin} has a value that is too large or too deeply nested") from None


def _syntax_hint(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Return advice on a TOML error that pasted text often causes, or an empty string."""
    import unicodedata

    if not (place := re.search(r"line (\d+), column (\d+)\)$", str(error))):
        return ""
    character = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
    if re.search("Unescaped|hex value", str(error)):
        return ". To keep a backslash, put the string in 'single quotes'."
    if character == "`":
        return ". Remove the Markdown fence."
    if character.isascii():
        return ""
    name = unicodedata.name(character, ascii(character))
    return f". There is a {name} there; retype it in ASCII, or put it in a quoted string."


def validate(
    data: dict[str, Any],
    origin: object,
    fields: Fields = TOP_FIELDS,
    error: type[RobaError] = ConfigError,
) -> dict[str, Any]:
    """Check parsed TOML against `fields`, and return it with its values normalized."""
    try:
        return _validated(data, fields)
    except ValueError as problem:
        raise error(f"{origin}: {problem}") from None


def _validated(table: dict[str, Any], fields: Fields, place: str = "") -> dict[str, Any]:
    accepted = {}
    for key, value in table.items():
        if (field := fields.get(key)) is None:
            raise ValueError(place + _unknown_key(key, fields))
        if isinstance(field, Tables):
            accepted[key] = _validated_tables(key, value, field.fields)
            continue
        try:
            accepted[key] = field.kind.accept(value)
        except ValueError:
            expected, found = field.kind.expected, _describe_value(value, field.kind)
            raise ValueError(f"{place}`{key}` must be {expected}; found {found}") from None
    return accepted


def _describe_value(value: Any, kind: Kind[Any]) -> str:
    """Describe an invalid value for an error. A table's content is not shown: it may hold a key."""
    if isinstance(value, dict):
        return "a table with another type of value" if kind is TABLE else "a table"
    if isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        return "a list of tables or lists"
    if kind is SECTION:
        return "a list" if isinstance(value, list) else "a single value"
    return str(value).lower() if isinstance(value, bool) else reprlib.repr(value)


def _validated_tables(key: str, tables: Any, fields: Fields) -> dict[str, Any]:
    if not isinstance(tables, dict):
        raise ValueError(f"`{key}` must be a table, as in [{key}.NAME]")
    for name, table in tables.items():
        if not isinstance(table, dict):
            raise ValueError(f"`{key}.{name}` must be a table, as in [{key}.NAME]")
    return {name: _validated(tables[name], fields, f"in [{key}.{name}], ") for name in tables}


def _unknown_key(key: str, fields: Fields) -> str:
    """Return the error for an unknown key, saying where it belongs if it is only misplaced."""
    if key in TOP_FIELDS and key not in OPTIONS and fields in _TABLES:
        return f"`{key}` belongs at the top level; move it above the first [table]"
    if key in SET_FIELDS and key not in OPTIONS and fields is TOP_FIELDS:
        or_a_profile = " or [profile.NAME]" if key in PROFILE_FIELDS else ""
        hint = did_you_mean(key, fields)
        return f"the key `{key}` belongs in [permission_set.NAME]{or_a_profile}.{hint}"
    if fields is SET_FIELDS:
        return unknown_name("key", key, fields)
    if key in OPTIONS and fields is ALIAS_FIELDS:
        return f'an alias has no key `{key}`; put "{OPTIONS[key].flag}" in its `flags`'
    if key in OPTIONS:
        return f"`{key}` cannot be set here; pass {OPTIONS[key].flag}"
    return unknown_name("key", key, fields)


def json_schema(fields: Fields = TOP_FIELDS) -> dict[str, Any]:
    """Return the JSON Schema of a config file, for editors."""

    def of(field: Field | Tables) -> dict[str, Any]:
        if isinstance(field, Tables):
            return {"type": "object", "additionalProperties": json_schema(field.fields)}
        return field.kind.json_schema

    properties = {key: {"description": field.help} | of(field) for key, field in fields.items()}
    return {"type": "object", "properties": properties, "additionalProperties": False}
