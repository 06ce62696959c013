"""Layers merged into the settings of one run. Every value keeps its source."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, cast

from roba.config.kinds import TABLE, T
from roba.config.option import Option
from roba.config.options import OPTIONS, POSTURE, OptionTable, conflicting
from roba.config.source import DEFAULT, Entry, Layer, Source
from roba.errors import RobaError


class DroppedItem(NamedTuple):
    """A list item that was lost because a variable or a flag replaced its list."""

    entry: Entry
    by: Source


class Settings(OptionTable):
    """The merged settings of one run.

    `settings.model` is a value, and `Settings.model` is the option that declares it.
    """

    def __init__(self, layers: Iterable[Layer], cwd: Path) -> None:
        """Merge the layers, which come lowest first."""
        self.cwd = cwd
        self._entries: dict[str, list[Entry]] = {}
        self._dropped: dict[str, list[DroppedItem]] = {}
        below_readonly: list[Entry] = []
        for layer in layers:
            if layer.values.get(OptionTable.readonly.key):
                below_readonly = self.entries(Settings.allow_tool) + self.entries(Settings.ask_tool)
            self._drop_overridden(layer)
            self._reset_lists(layer)
            for key, value in _with_one_posture(layer.values).items():
                if target := OPTIONS[key].adds_to:
                    self._entries[target] = self._merged(target, value, layer.source.at(key))
                else:
                    self._entries[key] = self._merged(key, value, layer.source)
        if self.readonly and below_readonly:
            self._limit_to_reading(below_readonly)

    def _limit_to_reading(self, allowances: list[Entry]) -> None:
        """Mark these allow and ask rules, so that only those that read permit anything."""
        marked = set(map(id, allowances))  # a higher layer may give an equal one again
        for key in {Settings.allow_tool.key, Settings.ask_tool.key} & self._entries.keys():
            self._entries[key] = [
                Entry(entry.value, entry.source._replace(safe_flags_only=True, only_reading=True))
                if id(entry) in marked
                else entry
                for entry in self._entries[key]
            ]

    def _drop_overridden(self, layer: Layer) -> None:
        """Forget the lower layers' values that this layer replaces or conflicts with."""
        overruled = set(POSTURE) if layer.values.keys() & POSTURE else set()
        if layer.source.is_flags_or_variables:
            overruled.update(*(conflicting(key) for key, value in layer.values.items() if value))
        for key in overruled:
            self._entries.pop(key, None)

    def _reset_lists(self, layer: Layer) -> None:
        """Empty each list that a variable or a flag sets, unless it only accumulates."""
        for key in layer.values if layer.source.is_flags_or_variables else ():
            if OPTIONS[key].kind.is_list and not OPTIONS[key].accumulates:
                for entry in self._entries.pop(key, []):
                    # An alias's flags and the user's make one command line.
                    if entry.source.chain[-1].is_alias:
                        self._entries.setdefault(key, []).append(entry)
                    else:
                        self._dropped.setdefault(key, []).append(DroppedItem(entry, layer.source))

    def _merged(self, key: str, value: Any, source: Source) -> list[Entry]:
        """Return the entries of `key` after adding one layer's value."""
        option, below = OPTIONS[key], self._entries.get(key, [])
        if option.kind is TABLE:
            kept = [entry for entry in below if entry.value[0] not in value]
            return kept + [Entry(pair, source) for pair in value.items()]
        if not option.kind.is_list:
            return [Entry(value, source)]
        return below + [Entry(item, source) for item in value]

    def entries(self, option: Option[Any]) -> list[Entry]:
        """Return an option's value, or each of its items, together with its source."""
        return self._entries.get(option.key, [])

    def dropped(self, option: Option[Any]) -> list[DroppedItem]:
        """Return the items that a variable or a flag replaced and did not give again."""
        kept = {entry.value for entry in self.entries(option)}
        return [each for each in self._dropped.get(option.key, []) if each.entry.value not in kept]

    def source(self, option: Option[Any]) -> Source:
        """Return the highest source that set an option."""
        entries = self.entries(option)
        return entries[-1].source if entries else DEFAULT

    def value(self, option: Option[T]) -> T | None:
        values = [entry.value for entry in self.entries(option)]
        if option.kind is TABLE:
            return cast(T, dict(values))
        if option.kind.is_list:
            return cast(T, values)
        return values[0] if values else option.default

    def text(self, option: Option[bool | str]) -> str:
        """Return an option's string value, or an empty string if it is only on or off."""
        value = self.value(option)
        return value if isinstance(value, str) else ""

    def path(self, option: Option[str]) -> Path | None:
        """Return an option's value as a path, resolved as its source requires. None if unset."""
        value = self.value(option)
        return self.source(option).path(value, self.cwd) if value else None

    def paths(self, option: Option[Any]) -> list[tuple[Path, Source]]:
        """Return each item of a list as a path, with its source."""
        return [(source.path(value, self.cwd), source) for value, source in self.entries(option)]

    def locate(self, option: Option[Any]) -> str:
        """Say where an option was set, for a message."""
        return self.source(option).locate(option.key)

    def error(self, option: Option[Any], problem: str) -> RobaError:
        """Return an error that names where an option was set, followed by `problem`."""
        return self.source(option).error(self.locate(option) + problem)

    def only(self, options: Iterable[Option[Any]]) -> "Settings":
        """Return a copy that holds only the given options."""
        narrowed, keys = Settings([], self.cwd), {option.key for option in options}
        narrowed._entries = {key: kept for key, kept in self._entries.items() if key in keys}
        narrowed._dropped = {key: lost for key, lost in self._dropped.items() if key in keys}
        return narrowed

    def replacing(self, replaced: dict[Option[Any], list[Entry]]) -> "Settings":
        """Return a copy in which the given options have other entries."""
        changed = self.only(OPTIONS.values())
        changed._entries |= {option.key: entries for option, entries in replaced.items()}
        return changed

    def as_dict(self) -> dict[str, Any]:
        """Return the values that any layer set, in the order of the option table."""
        return {key: self.value(option) for key, option in OPTIONS.items() if key in self._entries}


def _with_one_posture(values: dict[str, Any]) -> dict[str, Any]:
    """Keep only the strictest of `readonly`, `writable` and `full_auto` that a layer turns on."""
    looser = [key for key in POSTURE if values.get(key)][1:]
    return {key: value for key, value in values.items() if key not in looser}
