"""The settings that a person should look at twice before accepting a config."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from roba.config.option import Option
from roba.config.options import OPTIONS
from roba.config.permission_sets import settings_of_set
from roba.config.pool import Pool
from roba.config.settings import Settings
from roba.errors import ConfigError

_SANDBOXED_RISKS = {
    "full_auto": "allows every tool unasked, within the sandbox",
    "check": "runs commands in the sandbox",
}


def risk_of(option: Option[Any], is_sandboxed: bool) -> str:
    """Say why a setting deserves a second look. The sandbox lessens some risks."""
    return _SANDBOXED_RISKS.get(option.key, option.risk) if is_sandboxed else option.risk


def risks(values: Mapping[str, Any], is_sandboxed: bool = False) -> Iterator[str]:
    """Describe the risks of one table of settings, or of an alias."""
    for key, option in OPTIONS.items():
        if option.risk and values.get(key):
            yield f"`{key}` {risk_of(option, is_sandboxed)}"
    if values.get("permission_mode") == "bypassPermissions":
        yield "`permission_mode` skips claude's own approval"
    for rule in (*values.get("allow_tool", ()), *values.get("also_allow", ())):
        if "Bash" in rule:
            yield f"`{rule}` lets the model run programs, {_scope(is_sandboxed)}"
    if "$(" in (values.get("template") or "").replace("$$", ""):
        yield "`template` runs commands in your shell"


def risks_of_set(pool: Pool, name: str, is_sandboxed: bool = False) -> Iterator[str]:
    """Describe the risk of a permission set that lets the model run programs."""
    with contextlib.suppress(ConfigError):  # the lint reports a set that cannot be resolved
        entries = settings_of_set(pool, name).entries(Settings.allow_tool)
        if rules := [rule for rule, by in entries if "Bash" in rule and not by.safe_flags_only]:
            some = ", ".join(rules[:3]) + (" and more" if rules[3:] else "")
            yield f"the set `{name}` lets the model run programs, {_scope(is_sandboxed)}: {some}"


def _scope(is_sandboxed: bool) -> str:
    return (
        "within the sandbox"
        if is_sandboxed
        else "which can reach the network and most of your files"
    )
