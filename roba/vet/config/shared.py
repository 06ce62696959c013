"""Validates the review settings that an organisation publishes, and merges them into a file."""

import copy
import re
from collections.abc import Iterator, Mapping
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from roba.config import document
from roba.errors import ConfigError
from roba.text import printable
from roba.vet.config.destinations import literal_secrets, redirections
from roba.vet.config.tables import VetTables, tables_in

SIZE_LIMIT = 64 * 1024
VERSION = 1

Key = tuple[str, ...]


def read_published(content: bytes, origin: object) -> dict[str, Any]:
    """Parse a published config, and raise if it holds anything that is unsafe to install."""
    data = document.parse(_text_of(content, origin), origin)
    if repr(data.pop("version", None)) != repr(VERSION):
        raise ConfigError(f"{origin} must declare `version = {VERSION}`, above its first table")
    for key in sorted(data.keys() - VetTables.model_fields.keys()):
        raise ConfigError(f"{origin} sets {key!a}; only [inference] and [vet] can be published")
    tables = tables_in(data, origin)
    if not all(text.isprintable() for text in _strings_in(data)):
        raise ConfigError(f"{origin} has a control or an invisible character in a string")
    for key in literal_secrets(tables):
        raise ConfigError(f"{origin} holds a credential in `{key}`; name a variable in `{key}_env`")
    if tables.vet.prompts.model_fields_set:
        raise ConfigError(f"{origin} sets `vet.prompts`, which would send local files to a model")
    for role, key in redirections(tables):
        raise ConfigError(
            f"{origin} sets `vet.roles.{role}.{key}`, which could redirect a local profile's key; "
            "say that in a profile"
        )
    if tables.vet.upload.is_in_use and (fault := tables.vet.upload.fault):
        raise ConfigError(f"{origin}: {fault}")
    if not units_of(data):
        raise ConfigError(f"{origin} has no review settings")
    return data


def _text_of(content: bytes, origin: object) -> str:
    if len(content) > SIZE_LIMIT:
        raise ConfigError(f"{origin} is larger than the limit of {SIZE_LIMIT // 1024} KiB")
    try:
        text = content.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise ConfigError(f"{origin} is not UTF-8 text") from None
    if printable(text) != text:
        raise ConfigError(f"{origin} has a control character")
    if re.match(r"\s*<", text):
        raise ConfigError(f"{origin} is a web page, such as a sign-in; use the file's raw URL")
    return text


def _strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _strings_in(each)


def units_of(data: Mapping[str, Any], at: Key = ()) -> dict[Key, Any]:
    """Split the settings into the units that a merge replaces whole, such as one profile.

    Merging half a profile could send one half's key to the other half's endpoint.
    """
    units: dict[Key, Any] = {}
    for name, value in data.items():
        if (key := (*at, name)) in (("inference",), ("vet",), ("vet", "roles")):
            units |= units_of(value, key) if isinstance(value, dict) else {}
        elif at:
            units[key] = value
    return units


def conflicts(own: Mapping[str, Any], published: Mapping[str, Any]) -> list[str]:
    """Return the names of the user's settings that the published ones would change."""
    present = units_of(own)
    differing = (key for key, new in units_of(published).items() if present.get(key, new) != new)
    return [".".join(key) for key in differing]


def merged_into(text: str, published: Mapping[str, Any], origin: object) -> str:
    """Return the user's TOML with the published settings added, and the rest left as it is."""
    own = document.parse(text, origin)
    wanted, present = copy.deepcopy(own), units_of(own)
    try:
        toml = tomlkit.parse(text)
        for key, value in units_of(published).items():
            if present.get(key) != value:
                _put(wanted, key, value)
                _put(toml, key, value)
        if document.parse(merged := tomlkit.dumps(toml), origin) == wanted:
            return merged
    except (TOMLKitError, ConfigError, ValueError):
        pass
    raise ConfigError(
        f"cannot add to {origin} without changing the rest; write its `vet` and `inference` as "
        "[tables], or pass --write with another path"
    )


def _put(table: Any, key: Key, value: Any) -> None:
    if key[0] in table and key[1:]:
        _put(table[key[0]], key[1:], value)
        return
    for name in reversed(key[1:]):
        value = {name: value}
    table[key[0]] = copy.deepcopy(value)
