"""The powers and guards in claude's settings, MCP servers, skills, agents and commands."""

import json
import re
from collections.abc import Iterator
from typing import Any

from roba.config.powers.inventory import Item, Location

_HARMLESS_SETTINGS = {
    "$schema", "alwaysThinkingEnabled", "attribution", "claudeMdExcludes", "companyAnnouncements",
    "description", "effortLevel", "includeCoAuthoredBy", "includeGitInstructions", "language",
    "model", "outputStyle", "showTurnDuration", "spinnerTipsEnabled", "spinnerTipsOverride",
    "spinnerVerbs",
}  # fmt: skip
"""Any other key is a power, so that one which a later claude adds is covered too."""
_GUARDS = re.compile(
    r"permissions\.(deny|ask|disable\w+Mode)|deniedMcpServers|disabledMcpjsonServers"
    r"|sandbox\.(filesystem\.deny\w+|network\.deniedDomains)"
)
_LABELS = ("description", "statusMessage", "timeout")
_WIDE_FRONT_MATTER = ("hooks", "mcpServers", "allowed-tools", "allowedTools", "permissionMode")
_FRONT_MATTER = re.compile(r"\s*---(.*?)(?:^---|\Z)", re.DOTALL | re.MULTILINE)
_FIELD_START = re.compile(r"^(?=[^\s#-])", re.MULTILINE)
_SHELL_BLOCK = re.compile(r"```!.*?(?:```|\Z)|(?<!\S)!`[^`]+`", re.DOTALL)


def json_items(location: Location, text: str) -> Iterator[Item]:
    """Yield the items of a settings file, an `.mcp.json` or a plugin's manifest."""
    try:
        document = json.loads(text.strip() or "{}")
        settings = {key: document[key] for key in document if key not in _HARMLESS_SETTINGS}
        leaves = list(_leaves(settings, ()))
    except (ValueError, TypeError, IndexError, RecursionError):
        leaves = [("content", text)]
    for key, value in leaves:
        is_guard = bool(_GUARDS.fullmatch(key)) or (key, value) == ("sandbox.enabled", True)
        yield Item(location, key, value, is_guard)


def _leaves(value: Any, path: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
    """Split settings into the smallest parts that can be removed alone."""
    is_server = len(path) == 2 and path[0] == "mcpServers"
    if is_server and isinstance(value, dict):
        yield ".".join(path), _without_labels(value)
    elif isinstance(value, dict):
        for key, each in value.items():
            yield from _leaves(each, (*path, str(key)))
    elif isinstance(value, list):
        for item in value:
            yield from ((".".join(path), each) for each in _single_hooks(item))
    else:
        yield ".".join(path), value


def _single_hooks(item: Any) -> list[Any]:
    """Split a matcher's group into its hooks. Any other item stays whole."""
    if not (isinstance(item, dict) and isinstance(item.get("hooks"), list)):
        return [item]
    group = _without_labels({key: value for key, value in item.items() if key != "hooks"})
    return [
        [group, _without_labels(hook)] if group else _without_labels(hook) for hook in item["hooks"]
    ]


def _without_labels(value: Any) -> Any:
    """Drop the keys that change nothing about what runs, such as `description`."""
    if not isinstance(value, dict):
        return value
    return {key: each for key, each in value.items() if key not in _LABELS}


def markdown_items(location: Location, text: str) -> Iterator[Item]:
    """Yield the powers of a skill, an agent or a command."""
    front_matter = match[1] if (match := _FRONT_MATTER.match(text)) else ""
    for field in _FIELD_START.split(front_matter.replace("\r", "\n")):
        plain_key = re.match(r"([\w-]+)[ \t]*:", field)
        if not plain_key or plain_key[1] in _WIDE_FRONT_MATTER:
            yield from (Item(location, *leaf) for leaf in _field_leaves(field, front_matter))
    for command in _SHELL_BLOCK.findall(text):
        yield Item(location, "command", command)


def _field_leaves(field: str, front_matter: str) -> list[tuple[str, Any]]:
    """Parse one field alone, because the description beside it is seldom valid YAML."""
    if not re.sub(r"(?m)^\s*#.*", "", field).strip():
        return []
    import yaml

    try:
        # An alias takes its value from another field, and a few can expand without bound.
        if not any(isinstance(token, yaml.AliasToken) for token in yaml.scan(field)):
            return list(_leaves(json.loads(json.dumps(yaml.safe_load(field), default=str)), ()))
    except (yaml.YAMLError, RecursionError, TypeError, ValueError):
        pass
    is_self_contained = not re.search(r"&\S", front_matter)
    return [("front matter", field.strip() if is_self_contained else front_matter)]
