"""The shape of a `roba.toml`: parsing, validation, and the JSON Schema for editors."""

import tomllib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from roba.config.kinds import LIST, NAME, SECTION, TABLE, TEXT, Kind
from roba.config.options import FILE_OPTIONS, OPTIONS
from roba.errors import ConfigError, RobaError
from roba.suggest import unknown_name

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails


class Field(NamedTuple):
    kind: Kind
    help: str


class Tables(NamedTuple):
    """`[key.NAME]` tables that all have the same fields."""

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
TOP_FIELDS: Fields = {
    **SETTING_FIELDS,
    "profile": Tables(SETTING_FIELDS, "Named sets of settings, chosen with --profile."),
    "alias": Tables(ALIAS_FIELDS, "New verbs."),
    "session": Field(TABLE, "Names for session ids, used with --session."),
    "trusted": Field(LIST, "Paths or globs of the clones that you trust. User file only."),
    "inference": Field(SECTION, "Models and endpoints for `roba vet`. User file only."),
    "vet": Field(SECTION, "Settings of `roba vet`. User file only."),
}


def parse(text: str, origin: object) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as cause:
        raise ConfigError(f"{origin} is not valid TOML: {cause}") from None
    except (RecursionError, ValueError):
        raise ConfigError(f"{origin} has a value that is too large or too deeply nested") from None


def validate(
    data: dict[str, Any],
    origin: object,
    fields: Fields = TOP_FIELDS,
    error: type[RobaError] = ConfigError,
) -> dict[str, Any]:
    from pydantic_core import SchemaValidator, ValidationError

    try:
        return dict(SchemaValidator(_validator(fields)).validate_python(data))
    except ValidationError as invalid:
        raise error(f"{origin}: {_explain(invalid.errors()[0], fields)}") from None


def _validator(fields: Fields) -> Any:
    def of(field: Field | Tables) -> Any:
        if isinstance(field, Tables):
            return {"type": "dict", "values_schema": _validator(field.fields)}
        return field.kind.validator

    members = {key: {"type": "typed-dict-field", "schema": of(fields[key])} for key in fields}
    return {"type": "typed-dict", "fields": members, "total": False, "extra_behavior": "forbid"}


def _explain(problem: "ErrorDetails", fields: Fields) -> str:
    path, table = [str(part) for part in problem["loc"]], ""
    while isinstance(field := fields.get(path[0]), Tables):
        if len(path) < 3:
            return f"`{'.'.join(path)}` must be a table, as in [{path[0]}.NAME]"
        table, fields, path = f"in [{path[0]}.{path[1]}], ", field.fields, path[2:]
    key = path[0]
    if field:
        found = repr(problem["input"])[:60]
        return f"{table}`{key}` must be {field.kind.expected}; found {found}"
    if key in OPTIONS and fields.keys() >= SETTING_FIELDS.keys():
        return f"{table}`{key}` cannot be set in a file; pass {OPTIONS[key].flag}"
    return table + unknown_name("key", key, fields)


def json_schema(fields: Fields = TOP_FIELDS) -> dict[str, Any]:
    def of(field: Field | Tables) -> dict[str, Any]:
        if isinstance(field, Tables):
            return {"type": "object", "additionalProperties": json_schema(field.fields)}
        return field.kind.json_schema

    properties = {key: {"description": field.help} | of(field) for key, field in fields.items()}
    return {"type": "object", "properties": properties, "additionalProperties": False}
