"""The settings that a person should look at twice before accepting a config."""

from collections.abc import Iterator, Mapping
from typing import Any

_OF_KEYS = {
    "full_auto": "allows every tool, anywhere, unasked",
    "check": "runs commands in your shell",
    "mcp_config": "starts MCP servers",
    "slash_commands": "lets text in the prompt run commands and read files",
    "add_dir": "opens more folders",
}


def risks(values: Mapping[str, Any]) -> Iterator[str]:
    """Of one table of settings, or of an alias."""
    yield from (f"`{key}` {effect}" for key, effect in _OF_KEYS.items() if values.get(key))
    if values.get("permission_mode") == "bypassPermissions":
        yield "`permission_mode` skips claude's own approval"
    for rule in values.get("allow_tool", ()):
        if "Bash" in rule:
            yield f"`{rule}` lets the model run programs, with all their powers"
    if "$(" in (values.get("template") or "").replace("$$", ""):
        yield "`template` runs commands in your shell"
