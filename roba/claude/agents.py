"""Find and read claude's agents, from their files and from `--agents`."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from roba.claude.project_instructions import is_projects_own
from roba.claude.settings_files import config_folder
from roba.config.pool import Pool, folders_down_to
from roba.config.settings import Settings
from roba.errors import ConfigError
from roba.system.files import MIB, read_text, real
from roba.system.git import GitError
from roba.system.git_index import GitIndex
from roba.system.json_data import at

BUILT_IN_AGENTS = ("claude", "general-purpose", "Explore", "Plan", "statusline-setup")
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)


class Agent(NamedTuple):
    """An agent's Markdown file."""

    name: str
    path: Path
    in_project: bool
    front_matter: str
    prompt: str

    def names(self, key: str) -> list[str] | None:
        """Return the tool names listed under `key` in the front matter, or None if it is absent."""
        value = _field(self.front_matter, key, self.path)
        if value is None:
            return None
        listing = ",".join(map(str, value)) if isinstance(value, list) else str(value)
        return re.findall(r"[\w*-]+(?:\([^)]*\))?", listing)

    def definition(self) -> dict[str, Any]:
        """Return the agent's prompt, model and tools, in the form of `--agents`.

        Its hooks and MCP servers are left out, since they would run commands.
        """
        model = _field(self.front_matter, "model", self.path)
        fields = {
            "description": f"The project's {self.name} agent",
            "prompt": self.prompt or f"You are {self.name}.",
            "model": model and str(model),
            "tools": self.names("tools"),
            "disallowedTools": self.names("disallowedTools"),
        }
        return {key: value for key, value in fields.items() if value is not None}


def given_agents(settings: Settings) -> dict[str, Any]:
    """Return the agents that `--agents` defines, by name."""
    option, text = Settings.agents, settings.agents
    if not text:
        return {}
    if not text.startswith("{") and (path := settings.path(option)):
        text = read_text(path, MIB, settings.source(option).error)
    try:
        agents = json.loads(text)
    except (ValueError, RecursionError) as cause:
        raise settings.error(option, f" is not valid JSON: {cause}") from None
    if not isinstance(agents, dict) or not all(map(_is_definition, agents.values())):
        example = '{"NAME": {"description": "...", "prompt": "..."}}'
        raise settings.error(option, f" must have the form {example}")
    return agents


def _is_definition(agent: object) -> bool:
    return all(isinstance(at(agent, key), str) for key in ("description", "prompt"))


def find_agent(name: str, pool: Pool, environ: Mapping[str, str]) -> Agent | None:
    """Return the agent of this name from the nearest project folder, else from the user's."""
    for path, in_project in _agent_files(pool, environ):
        try:
            text = read_text(path, MIB)
        except ConfigError:
            continue
        match = _FRONT_MATTER.match(text)
        front_matter, body = (match[1], text[match.end() :]) if match else ("", text)
        declared = re.search(r"""^name:[ \t]*['"]?(.*?)['"]?[ \t]*$""", front_matter, re.MULTILINE)
        by_path = path.parent.name if path.name == "AGENT.md" else path.stem
        if (declared[1] if declared else by_path) == name:
            return Agent(name, path, in_project, front_matter, body.strip())
    return None


def _agent_files(pool: Pool, environ: Mapping[str, str]) -> Iterator[tuple[Path, bool]]:
    """Yield each agent file, nearest first, and whether it is the project's."""
    project, own = pool.root or pool.cwd, config_folder(environ) / "agents"
    index = GitIndex(pool.root, environ) if pool.root else None
    for folder in reversed(folders_down_to(pool.cwd, project)):
        if (agents := folder / ".claude/agents") != own and is_projects_own(agents, project):
            files = sorted(path for path in agents.rglob("*.md") if path.is_file())
            inside = (path for path in files if is_projects_own(path, project))
            yield from ((path, True) for path in inside if not _links_to_untracked(path, index))
    yield from ((path, False) for path in sorted(own.rglob("*.md")) if path.is_file())


def _links_to_untracked(path: Path, index: GitIndex | None) -> bool:
    """Tell whether a tracked link leads to a file of the user's, which would become the prompt."""
    try:
        return bool(index and real(path) != path and index.brings(path) and not index.tracks(path))
    except GitError:
        return True


def _field(front_matter: str, key: str, path: Path) -> Any:
    """Return one field of the front matter.

    It is parsed alone, because the description beside it is seldom valid YAML.
    """
    import yaml

    block = re.search(rf"^{key}:.*(\n[ \t-].*)*", front_matter, re.MULTILINE)
    if not block or re.search(r":\s*\*\s*$", block[0]):
        return None
    try:
        # No alias is needed here, and a few of them can expand without bound.
        if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(block[0])):
            raise yaml.YAMLError
        return yaml.safe_load(block[0]).get(key)
    except (yaml.YAMLError, RecursionError, AttributeError):
        raise ConfigError(f"{path}: `{key}` is not plain YAML; fix it") from None
