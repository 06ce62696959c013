"""Where a value came from."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from roba.config.options import OPTIONS
from roba.errors import ConfigError, RobaError, UsageError


class Source(NamedTuple):
    layer: str
    """`default`, `config`, `profile.NAME`, `env`, `alias.NAME`, `CLI`, or `claude` settings."""
    file: Path | None = None
    base: Path | None = None
    """Where its relative paths start, if not in the working folder."""

    @property
    def is_alias(self) -> bool:
        return self.layer.startswith("alias.")

    @property
    def is_flags_or_variables(self) -> bool:
        return self.layer in ("env", "CLI") or self.is_alias

    @property
    def error(self) -> type[RobaError]:
        """The type of error that sends the user to the right place."""
        return UsageError if self.layer == "CLI" else ConfigError

    def locate(self, key: str) -> str:
        """Where to look in order to change `key`."""
        if self.layer == "CLI":
            return OPTIONS[key].flag
        if self.layer == "env":
            return OPTIONS[key].variable
        name = OPTIONS[key].flag if self.is_alias and key in OPTIONS else key
        table = f" in [{self.layer}]" if "." in self.layer else ""
        return f"{self.file or 'the starters'}: `{name}`{table}"

    def path(self, value: str, cwd: Path) -> Path:
        return (self.base or cwd) / os.path.expanduser(value)

    def as_json(self) -> dict[str, Any]:
        return {"layer": self.layer, "file": str(self.file) if self.file else None}

    def __str__(self) -> str:
        return f"[{self.layer}] {self.file}" if self.file else f"[{self.layer}]"


DEFAULT = Source("default")
ENVIRONMENT = Source("env")
COMMAND_LINE = Source("CLI")


class Layer(NamedTuple):
    source: Source
    values: dict[str, Any]
    hides: tuple["Layer", ...] = ()
    """For an alias: those of the same name that it replaces, closest first."""


class Entry(NamedTuple):
    """A value, an item of a list, or a (name, value) pair of a table."""

    value: Any
    source: Source
