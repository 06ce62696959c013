"""Layers merged into the settings of one run. Every value keeps its source."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from roba.config.kinds import TABLE
from roba.config.options import OPTIONS, POSTURE, conflicting
from roba.config.source import DEFAULT, Entry, Layer, Source


class Settings:
    def __init__(self, layers: Iterable[Layer], cwd: Path) -> None:
        """The layers come lowest first."""
        self.cwd = cwd
        self._entries: dict[str, list[Entry]] = {}
        for layer in layers:
            self._cancel_what_is_overruled(layer)
            for key, value in _with_one_posture(layer.values).items():
                self._entries[key] = self._merged(key, value, layer.source)

    def _cancel_what_is_overruled(self, layer: Layer) -> None:
        overruled = set(POSTURE) if layer.values.keys() & POSTURE else set()
        if layer.source.is_flags_or_variables:
            overruled.update(*(conflicting(key) for key, value in layer.values.items() if value))
        for key in overruled:
            self._entries.pop(key, None)

    def _merged(self, key: str, value: Any, source: Source) -> list[Entry]:
        option, below = OPTIONS[key], self.entries(key)
        if option.kind is TABLE:
            kept = [entry for entry in below if entry.value[0] not in value]
            return kept + [Entry(pair, source) for pair in value.items()]
        if not option.kind.is_list:
            return [Entry(value, source)]
        if source.is_flags_or_variables and not option.accumulates:
            # An alias's flags and the user's make one command line.
            below = [entry for entry in below if entry.source.is_alias]
        return below + [Entry(item, source) for item in value]

    def entries(self, key: str) -> list[Entry]:
        return self._entries.get(OPTIONS[key].key, [])

    def source(self, key: str) -> Source:
        entries = self.entries(key)
        return entries[-1].source if entries else DEFAULT

    def value(self, key: str) -> Any:
        option, values = OPTIONS[key], [entry.value for entry in self.entries(key)]
        if option.kind is TABLE:
            return dict(values)
        if option.kind.is_list:
            return values
        return values[0] if values else option.default

    def on(self, key: str) -> bool:
        return bool(self.value(key))

    def text(self, key: str) -> str:
        value = self.value(key)
        return value if isinstance(value, str) else ""

    def count(self, key: str) -> int:
        return int(self.value(key) or 0)

    def path(self, key: str) -> Path | None:
        return self.source(key).path(self.text(key), self.cwd) if self.on(key) else None

    def paths(self, key: str) -> list[tuple[Path, Source]]:
        return [(source.path(value, self.cwd), source) for value, source in self.entries(key)]

    def locate(self, key: str) -> str:
        return self.source(key).locate(key)

    def only(self, keys: Iterable[str]) -> "Settings":
        narrowed = Settings([], self.cwd)
        narrowed._entries = {key: self._entries[key] for key in keys if key in self._entries}
        return narrowed

    def as_dict(self) -> dict[str, Any]:
        """What some layer set, in the order of the option table."""
        return {key: self.value(key) for key in OPTIONS if key in self._entries}


def _with_one_posture(values: dict[str, Any]) -> dict[str, Any]:
    looser = [key for key in POSTURE if values.get(key)][1:]
    return {key: value for key, value in values.items() if key not in looser}
