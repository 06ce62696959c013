"""The powers and guards of a project's `roba.toml`."""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from roba.config.inheritance import Inheritance
from roba.config.kinds import FLAG
from roba.config.option import Clone, Option
from roba.config.options import OPTIONS
from roba.config.pool import SETS, Alias, ConfigFile, Pool
from roba.config.powers.inventory import Item, Location
from roba.config.settings import Settings
from roba.config.source import Layer
from roba.errors import ConfigError

_FLAGS = {
    flag: option for option in OPTIONS.values() for flag in (option.flag, option.short) if flag
}
_NAMED_TABLES = {"permissions": SETS, "profile": "profile"}


class ConfigReader:
    """Lists the items of a pool's last file. The earlier files resolve the names that it uses."""

    def __init__(self, pool: Pool, name: str, is_own_file: Callable[[str], bool]) -> None:
        """Set up the reader. `is_own_file` tells whether a path names a file of the project."""
        self._pool, self._name, self._is_own_file = pool, name, is_own_file
        self._file = pool.files[-1]

    def locations(self) -> list[Location]:
        return [self._location(layer) for layer in _layers(self._file)]

    def items(self) -> Iterator[Item]:
        for layer in _layers(self._file):
            yield from self._of_layer(layer)
            yield from self._lost_guards(layer)
        for name, session in self._file.data.get("session", {}).items():
            yield Item(Location(self._name, "session"), name, session)

    def _location(self, layer: Layer) -> Location:
        return Location(self._name, "" if layer.source.layer == "config" else layer.source.layer)

    def _of_layer(self, layer: Layer) -> Iterator[Item]:
        location, kind = self._location(layer), layer.source.layer.partition(".")[0]
        for key, values in layer.values.items():
            if key == "flags":
                yield from self._of_flags(location, values)
            elif key == "template":
                if commands := _commands(values):
                    yield Item(location, key, commands, risk="runs commands in your shell")
            else:
                for value in values if isinstance(values, list) else [values]:
                    yield from self._of_value(location, kind, key, value)

    def _of_value(self, location: Location, kind: str, key: str, value: Any) -> Iterator[Item]:
        option = OPTIONS.get(key)
        if key == "extends" or key in _NAMED_TABLES:
            named = self._inherited_layers(_NAMED_TABLES.get(key, kind), value.strip())
            is_wide = named is None or any(map(self._has_powers, named))
            yield Item(location, key, value, is_guard=not is_wide)
        elif key in ("ask", "ask_tool"):  # it permits a call with approval, and forbids it without
            yield Item(location, key, value, risk="permits it, if a person approves")
            yield Item(location, key, value, is_guard=True)
        elif _is_guard(key, value):
            yield Item(location, key, value, is_guard=True)
        elif key in ("allow", "hosts") or (option and self._widens(option, value)):
            yield Item(location, key, value, risk=option.risk if option else "")

    def _of_flags(self, location: Location, words: Sequence[str]) -> Iterator[Item]:
        """Judge each flag as its key. One that cannot be read as a key is a power."""
        for flag, *arguments in _split_flags(words):
            try:
                option = _FLAGS[flag]
                values = [option.kind.parse(text) for text in arguments] or [True]
                if bool(arguments) == (option.kind is FLAG) and option.bare is None:
                    raise ValueError(flag)
            except (KeyError, ValueError):
                yield Item(location, flag, arguments)
                continue
            for value in values:
                for item in value if isinstance(value, list) else [value]:
                    yield from self._of_value(location, "alias", option.key, item)

    def _widens(self, option: Option[Any], value: Any) -> bool:
        """Tell whether a value goes beyond what an untrusted clone may set."""
        match option.clone:
            case Clone.ANYTHING:
                return option is Settings.no_default_profile
            case Clone.ADD:
                return False
            case Clone.TURN_OFF | Clone.ASK:
                return bool(value)
            case Clone.TURN_ON:
                return not value
            case Clone.TIGHTEN_MODE:
                return bool(value != "plan")
            case Clone.NAME_OWN_FILES:
                return not self._is_own_file(value)
            case Clone.LOWER:
                return any(not value or value > cap for cap in self._users_caps(option))

    def _users_caps(self, option: Option[Any]) -> list[float]:
        """Return the default of a limit, and each value that the user file gives it."""
        own = (layer for file in self._pool.files if not file.in_project for layer in _layers(file))
        return list(filter(None, [option.default, *(each.values.get(option.key) for each in own)]))

    def _inherited_layers(self, kind: str, name: str) -> list[Layer] | None:
        with contextlib.suppress(ConfigError):
            return Inheritance(self._pool, kind).layers(name) or None
        return None

    def _has_powers(self, layer: Layer) -> bool:
        # The caller also passes each layer that this one extends.
        values = {key: value for key, value in layer.values.items() if key != "extends"}
        return not all(item.is_guard for item in self._of_layer(layer._replace(values=values)))

    def _lost_guards(self, layer: Layer) -> Iterator[Item]:
        """Yield a power if the table hides a starter or an alias, and drops one of its guards."""
        kind, _, name = layer.source.layer.partition(".")
        if kind == "alias":
            hidden = list(map(_alias_layer, self._pool.definitions_of_alias(name)[1:]))
        elif name and name not in layer.values.get("extends", ()):
            hidden = self._pool.starter(kind, name)
        else:
            return
        if lost := set().union(*map(self._guards, hidden)) - self._guards(layer):
            risk = "replaces one of that name, and drops"
            yield Item(self._location(layer), name, sorted({key for key, _ in lost}), risk=risk)

    def _guards(self, layer: Layer) -> set[tuple[str, Any]]:
        return {(item.key, item.value) for item in self._of_layer(layer) if item.is_guard}


def _is_guard(key: str, value: Any) -> bool:
    if key in OPTIONS and OPTIONS[key].clone in (Clone.ADD, Clone.TURN_ON):
        return bool(value)
    if key in ("readonly", "deny", "safe_flags_only"):
        return bool(value)
    return (key, value) == ("permission_mode", "plan")


def _layers(file: ConfigFile) -> list[Layer]:
    kinds = ("profile", SETS, "alias")
    return [file.top_level(), *(layer for kind in kinds for layer in file.all_tables(kind))]


def _alias_layer(alias: Alias) -> Layer:
    return Layer(alias.source, {"flags": alias.flags})


def _split_flags(words: Sequence[str]) -> list[list[str]]:
    """Group each flag with the words that follow it."""
    groups: list[list[str]] = []
    for word in words:
        if word.startswith("-") or not groups:
            groups.append(word.split("=", 1))
        else:
            groups[-1].append(word)
    return groups


def _commands(template: str) -> str:
    """Return a template's text from its first command to the end of its last, if it has any."""
    starts = (mark.start() for mark in re.finditer(r"\$[$(]", template) if mark[0] == "$(")
    start = next(starts, len(template))
    return template[start : template.rfind(")") + 1]
