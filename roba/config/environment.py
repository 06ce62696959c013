"""Read settings from `ROBA_*` variables."""

from collections.abc import Mapping
from typing import Any

from roba.config.kinds import FLAG, Kind
from roba.config.option import Reach
from roba.config.options import OPTIONS
from roba.config.source import ENVIRONMENT, Layer
from roba.errors import ConfigError

_VAR_PREFIX = "ROBA_VAR_"


def environment_layer(environ: Mapping[str, str]) -> Layer:
    """Return the settings that the environment gives, as one layer."""
    values = {
        key: value
        for key, option in OPTIONS.items()
        if option.reach >= Reach.VARIABLE
        and (value := read_variable(environ, option.variable, option.kind)) not in (None, [])
    }
    if read_variable(environ, "ROBA_NO_WORKTREE", FLAG):
        values["worktree"] = False
    if names := [name for name in environ if name.startswith(_VAR_PREFIX)]:
        values["vars"] = {name.removeprefix(_VAR_PREFIX): environ[name] for name in names}
    return Layer(ENVIRONMENT, values)


def read_variable(environ: Mapping[str, str], name: str, kind: Kind[Any]) -> Any:
    """Parse a variable as `kind`. Return None if it is unset or blank."""
    text = environ.get(name, "")
    try:
        return kind.parse(text) if text.strip() else None
    except ValueError:
        raise ConfigError(f"{name} is {text!r}, but must be {kind.expected}") from None
