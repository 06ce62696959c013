"""How claude is started: its arguments, its environment and its first message."""

import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from roba.claude.permission_flags import permission_flags
from roba.config.option import Use
from roba.config.options import options_for
from roba.config.settings import Settings
from roba.policy.policy import Policy
from roba.policy.tools import SHELLS
from roba.system.process import Child

# These tie a process to the Claude Code session that started it.
_PARENT_SESSION_VARIABLES = {
    "CLAUDECODE",
    "CLAUDE_CODE_CHILD_NOTES_DIR",
    "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_EXECPATH",
    "CLAUDE_CODE_MESSAGING_SOCKET",
    "CLAUDE_CODE_MESSAGING_TOKEN",
    "CLAUDE_CODE_SESSION_ATTENDED",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_SIMPLE",
    "CLAUDE_CODE_STARTER_READS_FOLDER_SETTINGS",
    "CLAUDE_EFFORT",
    "CLAUDE_PID",
}
_NO_RETRY = {
    "CLAUDE_CODE_MAX_RETRIES": "0",
    "CLAUDE_CODE_NO_MODEL_FALLBACK": "1",
    "CLAUDE_CODE_DISABLE_REFUSAL_RETRY": "1",
    "CLAUDE_CODE_DISABLE_MODEL_ACCESS_FALLBACK": "1",
    "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",
}


class Session(NamedTuple):
    """The session that a launch resumes or begins."""

    resume: str | None = None
    new_id: str | None = None
    fork: bool = False
    in_worktree: bool = False


class Launch(NamedTuple):
    """All that is needed to start claude once."""

    binary: Path
    environ: Mapping[str, str]
    settings: Settings
    policy: Policy
    session: Session
    loads_project: bool
    """Whether claude reads the project's own settings, hooks and MCP servers."""
    appended_system_prompt: str
    agents: Mapping[str, Any]
    schema: Mapping[str, Any] | None
    worktree: bool | str
    max_turns: int
    max_budget_usd: float | None
    title: str = ""
    is_feedback: bool = False
    """The prompt is a check's output, which the model may have shaped."""
    variables: Mapping[str, str] = {}
    """These beat the environment, and the `env` of the user's settings."""
    pinned: Mapping[str, Any] = {}
    """Keys of claude's settings, which beat those of the user's files."""
    passed: Mapping[str, Any] = {}
    """Settings of the user's that claude would not load itself. They may hold a secret."""
    has_tool_hooks: bool = False
    """Whether the user's settings have hooks that can rewrite a call."""
    settings_file: Path | None = None
    """Where both are written, if any are passed."""
    after_reading: Callable[[Path, str], str] | None = None
    """The instructions that an agent gets with a file, where claude would not load them itself."""

    @property
    def may_move(self) -> bool:
        """Whether claude goes to a worktree, whose path only claude can tell."""
        return bool(self.worktree or self.session.in_worktree)

    @property
    def awaits_servers(self) -> bool:
        """Whether MCP servers of the user's may be starting, which claude would not wait for."""
        return self.policy.allows_mcp and not self.settings.strict_mcp_config

    @property
    def is_verbatim(self) -> bool:
        """Whether `/command` and `@path` in the prompt stay text."""
        return self.is_feedback or not self.settings.slash_commands

    def start(self) -> Child:
        return Child(self.argv(), self.settings.cwd, self.environment())

    def argv(self) -> list[str]:
        """No prompt goes here, where every user of the machine could read it."""
        return [
            str(self.binary),
            "--print",
            "--verbose",
            "--input-format=stream-json",
            "--output-format=stream-json",
            "--include-hook-events",  # the only sign of some ways in which a `Stop` hook goes on
            *permission_flags(self.policy),
            *self._isolation_flags(),
            *self._run_flags(),
            *self._session_flags(),
        ]

    def environment(self) -> dict[str, str]:
        kept = {k: v for k, v in self.environ.items() if k not in _PARENT_SESSION_VARIABLES}
        return kept | self._pinned_variables()

    def setup(self) -> dict[str, Any]:
        """What goes into the `initialize` request."""
        system_prompt = self.settings.system_prompt
        fields = {
            "systemPrompt": system_prompt and [system_prompt],
            "appendSystemPrompt": self.appended_system_prompt,
            "agents": self.agents,
            "jsonSchema": self.schema,
            "title": self.title,
        }
        # With a snapshot, a resumed session would keep the system prompt of its first run.
        return {key: value for key, value in fields.items() if value} | {
            "systemPromptSnapshot": False
        }

    def _pinned_variables(self) -> dict[str, str]:
        # Background work would outlast the answer, and simple mode skips the gate.
        pinned = {**self.variables, "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"}
        if not self.settings.bare:
            pinned["CLAUDE_CODE_SIMPLE"] = "0"
        if self.policy.offers("Bash"):
            pinned["CDPATH"] = ""  # the gate follows a `cd`, and this would send it elsewhere
        return pinned | (_NO_RETRY if self.settings.no_retry else {})

    def pinned_settings(self) -> dict[str, Any]:
        # The `env` of the user's settings beats the environment, and this beats both.
        pinned: dict[str, Any] = {**self.pinned, "env": self._pinned_variables()}
        rules = (*self.policy.allow, *self.policy.deny)
        if any(rule.pattern and rule.tool in SHELLS for rule in rules):
            pinned["disableSkillShellExecution"] = True  # those commands never reach the gate
        return pinned

    def _isolation_flags(self) -> Iterator[str]:
        pinned = json.dumps(self.pinned_settings(), separators=(",", ":"))
        yield f"--settings={self.settings_file or pinned}"
        if not self.loads_project:
            yield "--setting-sources=user"
        if self.settings.strict_mcp_config or not self.policy.allows_mcp:
            yield "--strict-mcp-config"
        yield from (f"--plugin-dir={path}" for path, _ in self.settings.paths(Settings.plugin_dir))
        yield from (f"--mcp-config={path}" for path, _ in self.settings.paths(Settings.mcp_config))

    def _run_flags(self) -> Iterator[str]:
        values = {option: self.settings.value(option) for option in options_for(Use.CLAUDE)}
        values |= {Settings.max_turns: self.max_turns, Settings.max_budget_usd: self.max_budget_usd}
        for option, value in values.items():
            if value:
                yield option.flag if value is True else f"{option.flag}={value}"
        if self.settings.stream and not self.settings.json:
            yield "--include-partial-messages"

    def _session_flags(self) -> Iterator[str]:
        if self.session.resume:
            yield f"--resume={self.session.resume}"
        if self.session.new_id:
            yield f"--session-id={self.session.new_id}"
        if self.session.fork:
            yield "--fork-session"
        if self.worktree:
            yield "--worktree" if self.worktree is True else f"--worktree={self.worktree}"
