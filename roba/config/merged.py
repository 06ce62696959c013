"""The pool as one document."""

from typing import Any

from roba.config.pool import Alias, Pool
from roba.config.settings import Settings


def as_toml(document: dict[str, Any]) -> str:
    import tomli_w

    return tomli_w.dumps(document, multiline_strings=True).rstrip()


def profile_table(pool: Pool, name: str) -> dict[str, Any]:
    return Settings(pool.profile(name), pool.cwd).as_dict()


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
        "aliases": {a.name: alias_table(a) for a in pool.aliases() if a.name in defined("alias")},
        "sessions": pool.sessions(),
    }
