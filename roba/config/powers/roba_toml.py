"""The powers and guards of a project's `roba.toml`."""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from roba.config.inheritance import Lineage
from roba.config.kinds import FLAG
from roba.config.option import Clone, Option
from roba.config.options import OPTIONS
from roba.config.pool import SETS, Alias, ConfigFile, Pool
from roba.config.powers.inventory import Claim, Place
from roba.config.settings import Settings
from roba.config.source import Layer
from roba.errors import ConfigError

_FLAGS = {
    flag: option for option in OPTIONS.values() for flag in (option.flag, option.short) if flag
}
_NAMED_TABLES = {"permissions": SETS, "profile": "profile"}


class ConfigClaims:
    """Reads the last file of a pool. The files before it tell what its names refer to."""

    def __init__(self, pool: Pool, name: str, is_own_file: Callable[[str], bool]) -> None:
        """`is_own_file` tells whether a path in this file names one of the project's files."""
        self._pool, self._name, self._is_own_file = pool, name, is_own_file
        self._file = pool.files[-1]

    def places(self) -> list[Place]:
        return [self._place(layer) for layer in _layers(self._file)]

    def claims(self) -> Iterator[Claim]:
        for layer in _layers(self._file):
            yield from self._of_layer(layer)
            yield from self._replacement(layer)
        for name, session in self._file.data.get("session", {}).items():
            yield Claim(Place(self._name, "session"), name, session)

    def _place(self, layer: Layer) -> Place:
        return Place(self._name, "" if layer.source.layer == "config" else layer.source.layer)

    def _of_layer(self, layer: Layer) -> Iterator[Claim]:
        place, kind = self._place(layer), layer.source.layer.partition(".")[0]
        for key, values in layer.values.items():
            if key == "flags":
                yield from self._of_flags(place, values)
            elif key == "template":
                if commands := _commands(values):
                    yield Claim(place, key, commands, risk="runs commands in your shell")
            else:
                for value in values if isinstance(values, list) else [values]:
                    yield from self._of_value(place, kind, key, value)

    def _of_value(self, place: Place, kind: str, key: str, value: Any) -> Iterator[Claim]:
        option = OPTIONS.get(key)
        if key == "extends" or key in _NAMED_TABLES:
            named = self._lineage(_NAMED_TABLES.get(key, kind), value.strip())
            is_wide = named is None or any(map(self._has_powers, named))
            yield Claim(place, key, value, is_guard=not is_wide)
        elif _is_guard(key, value):
            yield Claim(place, key, value, is_guard=True)
        elif key == "allow" or (option and self._widens(option, value)):
            yield Claim(place, key, value, risk=option.risk if option else "")

    def _of_flags(self, place: Place, words: Sequence[str]) -> Iterator[Claim]:
        """Judge each flag as its key. One that cannot be read as a key is a power."""
        for flag, *arguments in _split_flags(words):
            try:
                option = _FLAGS[flag]
                values = [option.kind.parse(text) for text in arguments] or [True]
                if bool(arguments) == (option.kind is FLAG) and option.bare is None:
                    raise ValueError(flag)
            except (KeyError, ValueError):
                yield Claim(place, flag, arguments)
                continue
            for value in values:
                for item in value if isinstance(value, list) else [value]:
                    yield from self._of_value(place, "alias", option.key, item)

    def _widens(self, option: Option[Any], value: Any) -> bool:
        match option.clone:
            case Clone.ANYTHING:
                return option is Settings.no_default_profile
            case Clone.ADD:
                return False
            case Clone.TURN_OFF:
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
        own = (layer for file in self._pool.files if not file.in_project for layer in _layers(file))
        return list(filter(None, [option.default, *(each.values.get(option.key) for each in own)]))

    def _lineage(self, kind: str, name: str) -> list[Layer] | None:
        with contextlib.suppress(ConfigError):
            return Lineage(self._pool, kind).layers(name) or None
        return None

    def _has_powers(self, layer: Layer) -> bool:
        # A lineage already holds all that its layers extend.
        values = {key: value for key, value in layer.values.items() if key != "extends"}
        return not all(claim.is_guard for claim in self._of_layer(layer._replace(values=values)))

    def _replacement(self, layer: Layer) -> Iterator[Claim]:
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
            yield Claim(self._place(layer), name, sorted({key for key, _ in lost}), risk=risk)

    def _guards(self, layer: Layer) -> set[tuple[str, Any]]:
        return {(claim.key, claim.value) for claim in self._of_layer(layer) if claim.is_guard}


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
