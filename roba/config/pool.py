"""Find and read the pool of config files.

The pool is the user's file, then each `roba.toml` from the git root down to the working folder.
Starters are the profiles, aliases and sets that ship with roba. They apply where no file defines
the name.
"""

import os
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from roba.config import document
from roba.config.options import FILE_OPTIONS
from roba.config.source import Layer, Source
from roba.errors import ConfigError
from roba.system.files import MIB, read_text, real
from roba.system.git import find_root
from roba.system.git_index import GitIndex

FILE_NAME = "roba.toml"
FILE_LIMIT = MIB
SETS = "permission_set"


class ConfigFile(NamedTuple):
    """A parsed and validated config file."""

    path: Path | None
    """None for the starters."""
    data: dict[str, Any]
    in_project: bool = False

    @property
    def is_in_a_checkout(self) -> bool:
        """Whether this is a project's `roba.toml`, and not a file that a flag named."""
        return self.in_project and self.path is not None and self.path.name == FILE_NAME

    @property
    def has_vet_tables(self) -> bool:
        return any(key in self.data for key in document.VET_KEYS)

    def source(self, layer: str) -> Source:
        """Return the source of a layer of this file. A project's paths start at its folder."""
        return Source(layer, self.path, self.path.parent if self.path and self.in_project else None)

    def top_level(self) -> Layer:
        """Return the settings that stand outside any table."""
        values = {key: value for key, value in self.data.items() if key in FILE_OPTIONS}
        return Layer(self.source("config"), values)

    def tables(self, table: str, name: str) -> list[Layer]:
        """Return `[table.name]` as a list of one layer, or an empty list if it is absent."""
        values = self.data.get(table, {}).get(name)
        return [] if values is None else [Layer(self.source(f"{table}.{name}"), values)]

    def all_tables(self, table: str) -> list[Layer]:
        """Return a layer for each `[table.NAME]` in this file."""
        return [layer for name in self.data.get(table, {}) for layer in self.tables(table, name)]


class Alias(NamedTuple):
    """An `[alias.NAME]` table: a verb that the user has defined."""

    name: str
    source: Source
    description: str = ""
    agent: str = ""
    args: Sequence[str] = ()
    flags: Sequence[str] = ()
    template: str | None = None


class Pool(NamedTuple):
    """The config files that apply in one working folder. `root` is its git root, if any."""

    cwd: Path
    root: Path | None
    user_file: Path
    files: list[ConfigFile]
    """In order of precedence, lowest first."""

    def top_level(self) -> list[Layer]:
        return [file.top_level() for file in self.files]

    def tables(self, table: str, name: str) -> list[Layer]:
        """Return each file's `[table.name]`, lowest first, or else the starter of that name."""
        defined = [layer for file in self.files for layer in file.tables(table, name)]
        return defined or self.starter(table, name)

    def starter(self, table: str, name: str) -> list[Layer]:
        """Return the shipped `[table.name]` as a list of one layer, or an empty list."""
        return _starters(table).tables(table, name)

    def alias(self, name: str) -> Alias | None:
        """Return the definition of an alias that is in effect, or None."""
        return next(iter(self.definitions_of_alias(name)), None)

    def definitions_of_alias(self, name: str) -> list[Alias]:
        """Return every definition of an alias. The first is the closest, and hides the rest."""
        return [
            Alias(name, file.source(f"alias.{name}"), **file.data["alias"][name])
            for file in (*reversed(self.files), _starters("alias"))
            if name in file.data.get("alias", {})
        ]

    def aliases(self) -> list[Alias]:
        return [alias for name in self.names("alias") if (alias := self.alias(name))]

    def names(self, table: str) -> list[str]:
        """Return the names of all `[table.NAME]` tables, starters included."""
        files = (*self.files, _starters(table))
        return sorted({name for file in files for name in file.data.get(table, {})})

    def sessions(self) -> dict[str, str]:
        """Return the session ids that the files give names to."""
        return {k: v for file in self.files for k, v in file.data.get("session", {}).items()}

    def trusted(self) -> list[str]:
        """Return the paths and globs of the projects that the user trusts."""
        return [pattern for file in self.files for pattern in file.data.get("trusted", [])]

    def approved_powers(self, entry: str) -> list[str] | None:
        """Return the digests stored for an entry of `trusted`. None if it covers any power."""
        tables = (file.data.get(document.APPROVED, {}).get(entry) for file in self.files)
        return next((table.get("digests", []) for table in tables if table is not None), None)

    def vet_file(self) -> ConfigFile | None:
        """Return the user file, if it configures `roba vet`."""
        return next((f for f in self.files if f.has_vet_tables and not f.in_project), None)

    def project_files(self) -> list[Path]:
        return [file.path for file in self.files if file.path and file.in_project]


def _starters(table: str) -> ConfigFile:
    return _shipped("permission_sets.toml" if table == SETS else "starters.toml")


@cache
def _shipped(name: str) -> ConfigFile:
    path = Path(__file__).with_name(name)
    return ConfigFile(None, document.parse(path.read_text("utf-8"), path))


def home_folder(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("HOME") or Path.home())


def user_file(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("XDG_CONFIG_HOME") or home_folder(environ) / ".config") / FILE_NAME


def folders_down_to(cwd: Path, root: Path | None) -> list[Path]:
    """Return the folders from `root` down to `cwd`. Without a root, start at `/`."""
    return [f for f in (*reversed(cwd.parents), cwd) if not root or f.is_relative_to(root)]


def find_files(cwd: Path, environ: Mapping[str, str]) -> list[tuple[Path, bool]]:
    """Return each config file that applies, lowest first, and whether it is a project's."""
    own = user_file(environ)
    in_project = (folder / FILE_NAME for folder in folders_down_to(cwd, find_root(cwd)))
    found = [(own, False), *((path, True) for path in in_project if real(path) != real(own))]
    return [(path, is_projects) for path, is_projects in found if os.path.lexists(path)]


def tracked_files_below(cwd: Path, environ: Mapping[str, str]) -> list[Path]:
    """Return each `roba.toml` that git tracks in a folder below `cwd`."""
    if not (root := find_root(cwd)):
        return []
    names = GitIndex(root, environ).names
    paths = (root / name for name in sorted(names) if name.endswith(f"/{FILE_NAME}"))
    return [path for path in paths if cwd in path.parent.parents and os.path.lexists(path)]


def read_file(path: Path, in_project: bool) -> ConfigFile:
    """Read and validate a config file. A project's file may not grant trust."""
    if in_project and not path.is_file():  # a clone's link to /dev/stdin would hang the run
        raise ConfigError(f"{path} is not a regular file; remove it")
    data = document.validate(document.parse(read_text(path, FILE_LIMIT), path), path)
    for key in ("trusted", document.APPROVED):
        if in_project and key in data:
            raise ConfigError(f"{path}: `{key}` counts only in the user file; remove it")
    return ConfigFile(path, data, in_project)


def load_pool(cwd: Path, environ: Mapping[str, str]) -> Pool:
    files = [read_file(path, in_project) for path, in_project in find_files(cwd, environ)]
    return Pool(cwd, find_root(cwd), user_file(environ), files)
