"""What claude's own settings files say about permissions."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from roba.config.pool import Pool, folders_down_to, home_folder
from roba.config.source import Source
from roba.errors import ConfigError
from roba.policy.rules import Rule, parse_rules
from roba.system.files import MIB, read_text


class Permissions(NamedTuple):
    source: Source
    table: dict[str, Any]

    def strings(self, key: str) -> list[str]:
        items = self.table.get(key)
        return [item for item in items if isinstance(item, str)] if isinstance(items, list) else []

    def rules(self, key: str, cwd: Path) -> Iterator[Rule]:
        for text in self.strings(key):
            with contextlib.suppress(ValueError):  # left to claude, where it loads the file
                yield from parse_rules(text, self.source, self.source.base or cwd)

    def problems(self, key: str) -> Iterator[str]:
        """Why `rules` leaves some out."""
        for text in self.strings(key):
            try:
                parse_rules(text, self.source, Path())
            except ValueError as problem:
                yield str(problem).partition(" Valid:")[0]


def config_folder(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("CLAUDE_CONFIG_DIR") or home_folder(environ) / ".claude")


def read_permissions(pool: Pool, environ: Mapping[str, str]) -> list[Permissions]:
    own = config_folder(environ) / "settings.json"
    files: dict[Path, Path | None] = {own: None}
    for folder in folders_down_to(pool.cwd, pool.root or pool.cwd):
        for name in ("settings.json", "settings.local.json"):
            files.setdefault(folder / ".claude" / name, folder)
    return [
        Permissions(Source("claude", path, base), _permissions_in(path))
        for path, base in files.items()
        if path.is_file()
    ]


def _permissions_in(path: Path) -> dict[str, Any]:
    text = read_text(path, 4 * MIB)
    try:
        document = json.loads(text.strip() or "{}")
    except (ValueError, RecursionError) as cause:
        # Claude skips such a file in silence, and its deny rules with it.
        raise ConfigError(f"{path} is not valid JSON, so its rules cannot hold: {cause}") from None
    table = document.get("permissions") if isinstance(document, dict) else None
    return table if isinstance(table, dict) else {}
