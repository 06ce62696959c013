"""The pool as one document."""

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
    """As written, merged across files."""
    layers = pool.tables("profile", name)
    return _own_keys(layers) | Settings(map(Layer.as_settings, layers), pool.cwd).as_dict()


def inherited_profile_table(pool: Pool, name: str) -> dict[str, Any]:
    """With the settings of all that it extends."""
    settings = Settings(profile_layers(pool, name), pool.cwd)
    return _own_keys(pool.tables("profile", name)) | settings.as_dict()


def set_table(pool: Pool, name: str) -> dict[str, Any]:
    """As written, merged across files."""
    layers = pool.tables(SETS, name)
    labels = [layer.values["description"] for layer in layers if "description" in layer.values]
    return ({"description": labels[-1]} if labels else {}) | _own_keys(layers)


def _own_keys(layers: list[Layer]) -> dict[str, Any]:
    """Those that are no settings. Their lists add up."""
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
    fields = alias._asdict().items()
    return {key: value for key, value in fields if value and key not in ("name", "source")}


def merged(pool: Pool) -> dict[str, Any]:
    """Without the starters."""

    def defined(table: str) -> set[str]:
        return {name for file in pool.files for name in file.data.get(table, {})}

    return {
        "defaults": Settings(pool.top_level(), pool.cwd).as_dict(),
        "profiles": {name: profile_table(pool, name) for name in sorted(defined("profile"))},
        "permission_sets": {name: set_table(pool, name) for name in sorted(defined(SETS))},
        "aliases": {a.name: alias_table(a) for a in pool.aliases() if a.name in defined("alias")},
        "sessions": pool.sessions(),
    }
