"""The settings that a person should look at twice before accepting a config."""

from collections.abc import Iterator, Mapping
from typing import Any

from roba.config.options import OPTIONS


def risks(values: Mapping[str, Any]) -> Iterator[str]:
    """Of one table of settings, or of an alias."""
    for key, option in OPTIONS.items():
        if option.risk and values.get(key):
            yield f"`{key}` {option.risk}"
    if values.get("permission_mode") == "bypassPermissions":
        yield "`permission_mode` skips claude's own approval"
    for rule in values.get("allow_tool", ()):
        if "Bash" in rule:
            yield f"`{rule}` lets the model run programs, with all their powers"
    if "$(" in (values.get("template") or "").replace("$$", ""):
        yield "`template` runs commands in your shell"
