"""Where a value came from."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from roba.config.options import OPTIONS
from roba.errors import ConfigError, RobaError, UsageError


class Source(NamedTuple):
    layer: str
    """`default`, `config`, `env`, `CLI`, `claude` settings, or a table such as `profile.NAME`."""
    file: Path | None = None
    base: Path | None = None
    """Where its relative paths start, if not in the working folder."""
    key: str = ""
    """The key that was written, where it is not the setting's own."""
    via: "Source | None" = None
    """What named this permission set, or extended this profile."""
    safe_flags_only: bool = False
    """Its `Bash` rules admit only the flags and paths that roba knows to be safe."""
    only_reading: bool = False
    """A higher layer is read-only, so of its allowances only those that read count."""

    @property
    def chain(self) -> list["Source"]:
        """From here to the layer that brought it into the run."""
        return [self, *(self.via.chain if self.via else ())]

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

    def at(self, key: str) -> "Source":
        return self._replace(key=key)

    def locate(self, key: str) -> str:
        """Where to look in order to change `key`."""
        return ", through ".join(link._place(link.key or key) for link in self.chain)

    def _place(self, key: str) -> str:
        if self.layer == "CLI":
            return OPTIONS[key].flag
        if self.layer == "env":
            return OPTIONS[key].variable if key in OPTIONS else key
        name = OPTIONS[key].flag if self.is_alias and key in OPTIONS else key
        table = f" in [{self.layer}]" if "." in self.layer else ""
        return f"{self.file or 'the starters'}: `{name}`{table}"

    def path(self, value: str, cwd: Path) -> Path:
        return (self.base or cwd) / os.path.expanduser(value)

    def as_json(self) -> dict[str, Any]:
        via = {"via": self.via.as_json()} if self.via else {}
        return {"layer": self.layer, "file": str(self.file) if self.file else None, **via}

    def __str__(self) -> str:
        own = f"[{self.layer}] {self.file}" if self.file else f"[{self.layer}]"
        if not self.via:
            return own
        # A file is named once for a stretch of links that it holds.
        return f"{f'[{self.layer}]' if self.file == self.via.file else own} via {self.via}"


DEFAULT = Source("default")
ENVIRONMENT = Source("env")
COMMAND_LINE = Source("CLI")


class Layer(NamedTuple):
    source: Source
    values: dict[str, Any]
    hides: tuple["Layer", ...] = ()
    """For an alias: those of the same name that it replaces, closest first."""

    def as_settings(self) -> "Layer":
        """Without the keys that speak of the table itself, such as `extends`."""
        return self._replace(values={k: v for k, v in self.values.items() if k in OPTIONS})


class Entry(NamedTuple):
    """A value, an item of a list, or a (name, value) pair of a table."""

    value: Any
    source: Source
