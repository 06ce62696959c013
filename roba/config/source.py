"""Record where each value of a setting came from."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from roba.config.options import OPTIONS
from roba.errors import ConfigError, RobaError, UsageError


class Source(NamedTuple):
    """The origin of a value: its layer, its file, and what brought that layer into the run."""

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
    """A higher layer is read-only, so only those of its allow rules that read count."""

    @property
    def chain(self) -> list["Source"]:
        """This source, followed by each source that led to it through `via`."""
        return [self, *(self.via.chain if self.via else ())]

    @property
    def is_alias(self) -> bool:
        return self.layer.startswith("alias.")

    @property
    def is_flags_or_variables(self) -> bool:
        return self.layer in ("env", "CLI") or self.is_alias

    @property
    def error(self) -> type[RobaError]:
        """The error type for a bad value: UsageError for a flag, else ConfigError."""
        return UsageError if self.layer == "CLI" else ConfigError

    def at(self, key: str) -> "Source":
        """Return this source with the key that was written there."""
        return self._replace(key=key)

    def locate(self, key: str) -> str:
        """Name the flag, variable or file and table where the user can change `key`."""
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
        """Resolve a path that this source gave, expanding `~`."""
        return (self.base or cwd) / os.path.expanduser(value)

    def as_json(self) -> dict[str, Any]:
        via = {"via": self.via.as_json()} if self.via else {}
        return {"layer": self.layer, "file": str(self.file) if self.file else None, **via}

    def __str__(self) -> str:
        own = f"[{self.layer}] {self.file}" if self.file else f"[{self.layer}]"
        if not self.via:
            return own
        # Consecutive links in one file name that file only once.
        return f"{f'[{self.layer}]' if self.file == self.via.file else own} via {self.via}"


DEFAULT = Source("default")
ENVIRONMENT = Source("env")
COMMAND_LINE = Source("CLI")


class Layer(NamedTuple):
    """The values that one source gives, such as a profile's table or the command line."""

    source: Source
    values: dict[str, Any]
    hides: tuple["Layer", ...] = ()
    """For an alias: those of the same name that it replaces, closest first."""

    def as_settings(self) -> "Layer":
        """Return the layer without the keys that are not settings, such as `extends`."""
        return self._replace(values={k: v for k, v in self.values.items() if k in OPTIONS})


class Entry(NamedTuple):
    """A value with its source. For a list it is one item, and for a table one (name, value)."""

    value: Any
    source: Source
