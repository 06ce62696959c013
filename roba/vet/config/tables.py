"""Loads `[vet]` and `[inference]` from the config file, and the variables that override them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import SecretStr

from roba.config.pool import read_file, user_file
from roba.errors import ConfigError
from roba.suggest import unknown_name
from roba.vet.config.options import Options, Role, RoleName, Tuning
from roba.vet.config.upload import Upload
from roba.vet.field_types import (
    Effort,
    Header,
    Name,
    Positive,
    Protocol,
    T,
    Table,
    Url,
    Variable,
    checked,
)

# ROBA_MAX_TURNS caps a plain run, where a turn means something else.
TUNING_VARIABLES = {key: f"ROBA_{key.upper()}" for key in Tuning.model_fields if key != "max_turns"}


class Profile(Table):
    """An `[inference.NAME]` table."""

    model: Name | None = None
    protocol: Protocol = "claude"
    endpoint: Url | None = None
    provider: Name | None = None
    """Goose's provider."""
    effort: Effort | None = None
    max_output_tokens: Positive = 32_768
    api_key_env: Variable | None = None
    """The variable that holds the key."""
    api_key: SecretStr | None = None
    session_header: Header | None = None
    """One more header that carries the conversation's id."""


class ConfiguredRole(Role):
    author_routes: dict[str, Name] = {}
    """For the finder: the profile to use by the author's model or family."""
    pin: bool = False
    """For the finder: ignore `author_routes`."""


class Prompts(Table):
    """Jinja files that replace the built-in prompts."""

    finder_code: Path | None = None
    finder_prose: Path | None = None
    verifier: Path | None = None
    panelist: Path | None = None
    coordinator: Path | None = None
    judge: Path | None = None


class Section(Tuning):
    """Settings of `roba vet`."""

    excludes: list[Name] = []
    """Git pathspecs that no review reads."""
    roles: dict[RoleName, ConfiguredRole] = {}
    prompts: Prompts = Prompts()
    upload: Upload = Upload()


class VetTables(Table):
    """The part of a config file that is the reviewer's."""

    inference: dict[str, Profile] = {}
    vet: Section = Section()


class VetConfig(NamedTuple):
    """The reviewer's tables, and the path of the file that they came from."""

    path: Path
    inference: dict[str, Profile]
    vet: Section


def tables_in(data: Mapping[str, Any], origin: object) -> VetTables:
    """Validate the reviewer's tables in a parsed TOML file, which errors call `origin`."""
    own = {key: data[key] for key in VetTables.model_fields if key in data}
    tables = checked(VetTables, own, lambda path: f"{origin}: `{'.'.join(path)}`", ConfigError)
    for name, role in tables.vet.roles.items():
        place = f"{origin}: `vet.roles.{name}`"
        if name != "finder" and (role.author_routes or role.pin):
            raise ConfigError(f"{place}: move `author_routes` and `pin` to [vet.roles.finder]")
        for profile in (*(role.profile or ()), *role.author_routes.values()):
            if profile not in tables.inference:
                problem = unknown_name("inference profile", profile, tables.inference)
                raise ConfigError(f"{place}: {problem}")
    return tables


def load_config(named: Path | None, environ: Mapping[str, str]) -> VetConfig:
    """Load the named file, or else the user file.

    The checkout under review is never read, so it cannot send code or keys elsewhere.
    """
    path = named.expanduser() if named else user_file(environ)
    tables = tables_in(
        read_file(path, in_project=False).data if named or path.exists() else {}, path
    )
    return VetConfig(path, tables.inference, tables.vet)


def merge_options(given: Options, config: VetConfig, environ: Mapping[str, str]) -> Options:
    """Fill in the options that were not given, from variables and then from the config file."""
    variables = from_variables(Tuning, TUNING_VARIABLES, environ)
    beneath = {
        key: getattr(layer, key)
        for layer in (config.vet, variables)
        for key in layer.model_fields_set & Tuning.model_fields.keys() - given.model_fields_set
    }
    return given.model_copy(update=beneath | {"excludes": config.vet.excludes + given.excludes})


def from_variables(shape: type[T], names: Mapping[str, str], environ: Mapping[str, str]) -> T:
    """Validate environment variables as `shape`. `names` maps each field to its variable."""
    values = {key: environ[name] for key, name in names.items() if environ.get(name, "").strip()}
    return checked(shape, values, lambda path: names[path[0]], ConfigError)
