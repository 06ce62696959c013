"""Build claude's arguments, its environment and its first message."""

import json
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from roba.config.option import Use
from roba.config.options import options_for
from roba.config.settings import Settings
from roba.policy import paths, tools
from roba.policy.decision import ToolCall
from roba.policy.denied_paths import exceptions_to
from roba.policy.policy import Policy
from roba.policy.rules import Rule
from roba.policy.tools import SHELLS
from roba.system.files import real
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
ANY_WORKTREE = Path("/any-worktree")
"""Stands for the run's worktree, whose path claude chooses only after it has read its flags."""


class Session(NamedTuple):
    """The session that a launch resumes or begins."""

    resume: str | None = None
    new_id: str | None = None
    fork: bool = False
    in_worktree: bool = False
    lost_worktree: Path | None = None
    """The worktree in which the resumed session began, if that is gone."""
    pending: ToolCall | None = None
    """The call that the resumed session is paused at."""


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
    """Whether the prompt is a check's output. The model may have shaped it, so it stays text."""
    variables: Mapping[str, str] = {}
    """Variables that override the environment, and the `env` of the user's settings."""
    pinned: Mapping[str, Any] = {}
    """Keys of claude's settings, which beat those of the user's files."""
    passed: Mapping[str, Any] = {}
    """Settings of the user's that claude would not load itself. They may hold a secret."""
    settings_file: Path | None = None
    """The private file that holds `pinned` and `passed`, if any settings are passed."""
    withheld: Sequence[Path] = ()
    """The secret files that claude must refuse to edit by itself."""
    after_reading: Callable[[Path, str], str] | None = None
    """Returns the project instructions for a file that an agent read, in an untrusted project."""

    @property
    def may_move(self) -> bool:
        """Return whether claude goes to a worktree, whose path only claude can tell."""
        return bool(self.worktree or self.session.in_worktree)

    @property
    def approves(self) -> bool:
        """Return whether this launch runs the call that its session is paused at."""
        return bool(self.session.pending and self.settings.approve)

    @property
    def awaits_servers(self) -> bool:
        """Return whether the prompt must wait for the user's MCP servers to start."""
        return self.policy.allows_mcp and not self.settings.strict_mcp_config

    @property
    def is_verbatim(self) -> bool:
        """Return whether `/command` and `@path` in the prompt stay text."""
        return self.is_feedback or not self.settings.slash_commands

    def start(self) -> Child:
        return Child(self.argv(), self.settings.cwd, self.environment())

    def argv(self) -> list[str]:
        """Return the command line. It holds no prompt, since other users can read it."""
        return [
            str(self.binary),
            "--print",
            "--verbose",
            "--input-format=stream-json",
            "--output-format=stream-json",
            "--include-hook-events",  # shows when a `Stop` hook makes the model go on
            *_permission_flags(self.policy),
            *(f"--disallowed-tools=Edit({_absolute(path)})" for path in self.withheld),
            *self._isolation_flags(),
            *self._run_flags(),
            *self._session_flags(),
        ]

    def environment(self) -> dict[str, str]:
        """Return claude's environment, without the variables of a parent Claude Code session."""
        kept = {k: v for k, v in self.environ.items() if k not in _PARENT_SESSION_VARIABLES}
        return kept | self._pinned_variables()

    def setup(self) -> dict[str, Any]:
        """Return the fields of the `initialize` request."""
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
        if self.session.pending:  # or a plain resume would fail if it lacks the call's tool
            pinned["CLAUDE_CODE_DROP_UNAVAILABLE_DEFERRED_TOOL"] = "0" if self.approves else "1"
        if not self.settings.bare:
            pinned["CLAUDE_CODE_SIMPLE"] = "0"
        if self.policy.offers("Bash"):
            pinned["CDPATH"] = ""  # the gate follows a `cd`, and this would send it elsewhere
        return pinned | (_NO_RETRY if self.settings.no_retry else {})

    def pinned_settings(self) -> dict[str, Any]:
        """Return the claude settings by which roba overrides the user's files."""
        # The `env` of the user's settings beats the environment, and this beats both.
        pinned: dict[str, Any] = {**self.pinned, "env": self._pinned_variables()}
        rules = (*self.policy.allow, *self.policy.deny)
        asks = any(rule.names(tool) for rule in self.policy.ask for tool in SHELLS)
        if asks or any(rule.pattern and rule.tool in SHELLS for rule in rules):
            pinned["disableSkillShellExecution"] = True  # those commands never reach the gate
        return pinned

    def _isolation_flags(self) -> Iterator[str]:
        """Yield the flags that choose which settings, plugins and MCP servers claude loads."""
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
        # Only the stream has every digit of a structured answer's integers.
        if self.schema or (self.settings.stream and not self.settings.json):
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


def _permission_flags(policy: Policy) -> Iterator[str]:
    """Yield the flags that remove tools and approve calls. The gate enforces the rest."""
    yield f"--permission-mode={policy.mode}"
    if not policy.is_unrestricted:
        yield f"--tools={','.join(policy.built_in_tools)}"
    if not policy.full_auto:
        yield from (f"--allowed-tools={rule}" for rule in dict.fromkeys(_approvals(policy)))
    yield from (f"--disallowed-tools={text}" for text in _last_of_each(_denials(policy)))
    yield from (f"--add-dir={folder.path}" for folder in policy.folders[1:])


def _last_of_each(rules: Iterable[str]) -> list[str]:
    """Drop all but the last of each repeated rule, since an exception must follow its denials."""
    return list(dict.fromkeys(reversed(list(rules))))[::-1]


def _approvals(policy: Policy) -> Iterator[str]:
    """Yield the rules for `--allowed-tools`.

    `Read` is left out: it would approve any path, and claude approves the working folders itself.
    """
    if tools.WRITING.intersection(policy.built_in_tools):
        yield "Edit(./**)"  # this follows claude into a worktree, but also follows a `cd`
        yield from (f"Edit({_absolute(folder.path)}/**)" for folder in policy.folders)
    for rule in policy.allow:
        if rule.tool not in tools.FILE_TOOLS:
            yield str(rule)


def _denials(policy: Policy) -> Iterator[str]:
    """Yield the rules for `--disallowed-tools`."""
    if not policy.allows_mcp:  # --tools leaves a server's tools in place
        yield f"{tools.MCP_PREFIX}*"
    for each in (policy, policy.in_worktree(ANY_WORKTREE)) if policy.checkout else (policy,):
        for rule in each.deny:
            yield from _in_each_form(_denied_paths(rule, each)) if rule.is_path else (str(rule),)


def _in_each_form(rules: Iterator[str]) -> Iterator[str]:
    """Yield each rule as it is and in both Unicode forms, since claude's searches compare bytes."""
    for text in rules:
        yield from (text, unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text))


def _denied_paths(rule: Rule, policy: Policy) -> Iterator[str]:
    """Yield a path denial as claude's rules, which hide the files from its searches."""
    tool = "Edit" if rule.tool in tools.WRITING else "Read"
    exceptions = exceptions_to(rule, policy.deny)
    for area in paths.denied_areas(rule, policy):
        glob = _glob(area.glob)
        # Claude makes no exception to an absolute pattern, so the relative one must serve alone.
        if exceptions and (glob.startswith("**/") or rule.base == policy.cwd):
            yield from [f"{tool}({glob})"] if glob.startswith("**/") else []
            continue
        for start in map(_absolute, (paths.as_written(area.folder), real(area.folder))):
            yield f"{tool}({start}/{glob})" if glob else f"{tool}({start})"
    for exception in exceptions:
        yield f"{tool}(!**/{_glob(os.path.normpath(exception.pattern or ''))})"


def _glob(glob: str) -> str:
    """Replace the characters that would end a rule of claude's by wildcards."""
    return re.sub(r"\\?[(),]", "?", glob)


def _absolute(folder: Path) -> str:
    """Write a folder as an absolute path in a rule, with a wildcard for each special character."""
    if folder.is_relative_to(ANY_WORKTREE):
        return "//**/.claude/worktrees/*" + _absolute("/" / folder.relative_to(ANY_WORKTREE))[1:]
    return "/" + re.sub(r"[()\[\]*\\,!#]", "?", str(folder)).rstrip("/")
