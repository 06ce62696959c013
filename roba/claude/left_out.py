"""List what claude does not load from an untrusted project."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from roba.claude.agents import find_agent
from roba.claude.settings_files import Route, SettingsFile, read_document
from roba.config.pool import folders_down_to, home_folder
from roba.config.resolve import Config
from roba.config.trust import checkout_of
from roba.errors import ConfigError
from roba.policy.tools import MCP_PREFIX
from roba.system.json_data import dict_at
from roba.text import one_line

_NAMES_SHOWN = 5
_ACCOUNTED_FOR = {"$schema", "permissions", "hooks"}


def left_out(config: Config, files: Sequence[SettingsFile]) -> str | None:
    """Return a one-line warning that names what is not loaded, or None if there is nothing."""
    if not config.trust.untrusted:
        return None
    features = _features(config, files)
    kinds = [f"{kind} ({_listed(names)})" for kind, names in features.items() if names]
    if not kinds:
        return None
    return (
        f"{config.trust.refusal()}, so these are left out: {', '.join(kinds)}; "
        "read them, then run `roba trust`"
    )


def _features(config: Config, files: Sequence[SettingsFile]) -> dict[str, list[str]]:
    """Return the names of the project's hooks, skills, agents and so on, by kind."""
    root = config.trust.project
    folders = folders_down_to(config.pool.cwd, root)

    def found(pattern: str) -> list[Path]:
        return [path for folder in folders for path in sorted(folder.glob(pattern))]

    def documents(kind: str) -> list[Path]:
        # Not `**`: the clone may bring the folder as a link to `/`.
        return [path for depth in range(3) for path in found(f".claude/{kind}/{'*/' * depth}*.md")]

    withheld = {
        str(path.relative_to(root) if path.is_relative_to(root) else path): file.document
        for file in files
        if file.route is Route.WITHHELD and (path := file.source.file)
    }
    pinned = _pinned_agent(config)
    agents = (path for path in documents("agents") if path != pinned)
    return {
        "hooks": [name for name, document in withheld.items() if document.get("hooks")],
        "settings": [
            name for name, document in withheld.items() if document.keys() - _ACCOUNTED_FOR
        ],
        "skills": [path.parent.name for path in found(".claude/skills/*/SKILL.md")],
        "commands": [path.stem for path in documents("commands")],
        "agents": [path.parent.name if path.name == "AGENT.md" else path.stem for path in agents],
        "output styles": [path.stem for path in documents("output-styles")],
        "MCP servers": list(_servers(config, found(".mcp.json"))),
    }


def _pinned_agent(config: Config) -> Path | None:
    """Return the file of the `--agent`, which roba passes to claude itself."""
    if not config.settings.agent:
        return None
    agent = find_agent(config.settings.agent, config.pool, config.environ)
    return agent.path if agent else None


def _servers(config: Config, files: Iterable[Path]) -> Iterator[str]:
    """Yield the names of the project's MCP servers."""
    for path in files:
        yield from dict_at(_readable(path), "mcpServers")
    if not (config.settings.full_auto or MCP_PREFIX in "".join(config.settings.allow_tool)):
        return
    # `claude mcp add` keeps a project's servers here, and claude loads them with the project's.
    folder = Path(config.environ.get("CLAUDE_CONFIG_DIR") or home_folder(config.environ))
    project = str(checkout_of(config.trust.project))
    yield from dict_at(_readable(folder / ".claude.json"), "projects", project, "mcpServers")


def _readable(path: Path) -> dict[str, Any]:
    """Return a JSON file's content, or an empty object if it is missing or broken."""
    with contextlib.suppress(ConfigError):  # a file that is not used must not stop the run
        if path.is_file():
            return read_document(path)
    return {}


def _listed(names: list[str]) -> str:
    shown = ", ".join(one_line(name, 60) for name in names[:_NAMES_SHOWN])
    return shown if len(names) <= _NAMES_SHOWN else f"{shown} and {len(names) - _NAMES_SHOWN} more"
