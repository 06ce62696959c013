"""Merge the pool's files into plain tables, for the commands that show config."""

from typing import Any

from roba.config.inheritance import profile_layers
from roba.config.options import OPTIONS
from roba.config.pool import SETS, Alias, Pool
from roba.config.settings import Settings
from roba.config.source import Layer


def as_toml(document: dict[str, Any]) -> str:
    import tomli_w

    return tomli_w.dumps(document, multiline_strings=True).rstrip()


def profile_table(pool: Pool, name: str) -> dict[str, Any]:
    """Return a profile merged across files, without what it inherits."""
    layers = pool.tables("profile", name)
    return _non_setting_keys(layers) | Settings(map(Layer.as_settings, layers), pool.cwd).as_dict()


def inherited_profile_table(pool: Pool, name: str) -> dict[str, Any]:
    """Return a profile merged across files, with the settings that it inherits."""
    settings = Settings(profile_layers(pool, name), pool.cwd)
    return _non_setting_keys(pool.tables("profile", name)) | settings.as_dict()


def set_table(pool: Pool, name: str) -> dict[str, Any]:
    """Return a permission set merged across files, without what it inherits."""
    layers = pool.tables(SETS, name)
    labels = [layer.values["description"] for layer in layers if "description" in layer.values]
    return ({"description": labels[-1]} if labels else {}) | _non_setting_keys(layers)


def _non_setting_keys(layers: list[Layer]) -> dict[str, Any]:
    """Merge the keys that are not settings, such as `extends`. Lists are concatenated."""
    table: dict[str, Any] = {}
    for key, value in (pair for layer in layers for pair in layer.values.items()):
        if key not in OPTIONS:
            table[key] = (
                list(dict.fromkeys([*table.get(key, ()), *value]))
                if isinstance(value, list)
                else value
            )
    return table


def alias_table(alias: Alias) -> dict[str, Any]:
    """Return an alias as the table that would define it."""
    fields = alias._asdict().items()
    return {key: value for key, value in fields if value and key not in ("name", "source")}


def merged(pool: Pool) -> dict[str, Any]:
    """Return all that the files define as one document. Starters are left out."""

    def defined(table: str) -> set[str]:
        return {name for file in pool.files for name in file.data.get(table, {})}

    return {
        "defaults": Settings(pool.top_level(), pool.cwd).as_dict(),
        "profiles": {name: profile_table(pool, name) for name in sorted(defined("profile"))},
        "permission_sets": {name: set_table(pool, name) for name in sorted(defined(SETS))},
        "aliases": {a.name: alias_table(a) for a in pool.aliases() if a.name in defined("alias")},
        "sessions": pool.sessions(),
    }
