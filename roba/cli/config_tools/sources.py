"""`roba config show --sources`."""

import json
from collections.abc import Iterator
from typing import Any

from roba.claude.settings_files import claudes_model
from roba.cli.app import App
from roba.config.kinds import TABLE
from roba.config.options import OPTIONS
from roba.config.resolve import Config
from roba.config.settings import Settings
from roba.config.source import Source
from roba.errors import UsageError
from roba.suggest import unknown_name


def show_sources(app: App, config: Config, only: str | None) -> None:
    """Print each setting in effect, or the key `only`, with the place that set it."""
    settings = _with_claudes_model(config)
    if only is not None and only not in OPTIONS:
        raise UsageError(unknown_name("key", only, OPTIONS))
    effective = {
        key: {
            "value": value,
            "source": _origin(key, settings.source(OPTIONS[key])),
            "entries": [
                {"value": v, "source": by.as_json()} for v, by in settings.entries(OPTIONS[key])
            ],
        }
        for key, value in settings.as_dict().items()
        if only in (None, key) and settings.entries(OPTIONS[key])
    }
    if effective or app.console.json:
        lines = (line for key in effective for line in _source_lines(key, settings))
        app.report({"effective": effective}, lambda: "\n".join(lines))
    else:
        app.console.note(f"`{only}` is not set" if only else "nothing is set")


def _with_claudes_model(config: Config) -> Settings:
    if config.settings.model or not (model := claudes_model(config)):
        return config.settings
    return config.settings.replacing({Settings.model: [model]})


def _source_lines(key: str, settings: Settings) -> Iterator[str]:
    def spelt(value: Any) -> str:
        return json.dumps(value, ensure_ascii=False)

    kind, entries = OPTIONS[key].kind, settings.entries(OPTIONS[key])
    if kind.is_list:
        yield f"{key} = ["
        yield from (f"    {spelt(item)},  # {_origin(key, by)}" for item, by in entries)
        yield "]"
    elif kind is TABLE:
        for (name, value), by in entries:
            origin = _origin(key, by).replace("ROBA_VAR_<NAME>", f"ROBA_VAR_{name}")
            yield f"{key}.{spelt(name)} = {spelt(value)}  # {origin}"
    else:
        yield from (f"{key} = {spelt(value)}  # {_origin(key, by)}" for value, by in entries)


def _origin(key: str, source: Source) -> str:
    if source.layer == "config":
        return f"{source.file} (top-level)"
    return f"env ({source.locate(key)})" if source.layer == "env" else str(source)
