"""The option table. Flags, variables, validation, trust and the reference derive from it."""

from functools import partial
from typing import Any

from roba.config.kinds import (
    COMMANDS,
    COUNT,
    DOLLARS,
    FLAG,
    FLAG_OR_TEXT,
    LIST,
    NAME,
    TABLE,
    TEXT,
    UUID,
    choice,
)
from roba.config.option import Clone, Option, Reach
from roba.errors import conflict

EFFORT = choice("low", "medium", "high", "xhigh", "max")
MODE = choice("dontAsk", "default", "plan", "acceptEdits", "auto", "bypassPermissions")

_harmless = partial(Option, clone=Clone.ANYTHING)
_guard = partial(Option, clone=Clone.TURN_ON)
_cap = partial(Option, clone=Clone.LOWER)
_reads = partial(Option, clone=Clone.NAME_OWN_FILES)
_flag_only = partial(Option, reach=Reach.FLAG)
_harmless_flag = partial(_flag_only, clone=Clone.ANYTHING)

# fmt: off
TOPICS: dict[str, tuple[Option, ...]] = {
    "Prompt": (
        _harmless_flag("prompt", TEXT, "The prompt, never taken for a verb. `-` reads stdin.",
                       "TEXT", "-p", conflicts=("file", "editor")),
        _reads("file", TEXT, "Read the prompt from a file. `-` is stdin.", "PATH", "-f",
               reach=Reach.FLAG, conflicts=("editor",)),
        _flag_only("editor", FLAG, "Write the prompt in $VISUAL or $EDITOR.", short="-e"),
        _harmless("editor_history", COUNT, "How many earlier answers the editor shows.", "N",
                  default=1),
        _reads("prepend", LIST, "Put a file's text before the prompt.", "PATH"),
        _reads("append", LIST, "Put a file's text after the prompt.", "PATH"),
        _reads("attach", LIST, "Include each matching file under its name.", "GLOB"),
        _harmless("git_diff", FLAG, "Include the staged and unstaged changes."),
        _harmless("git_log", COUNT, "Include the last N commits (5 if N is left out).", "N",
                  bare=5),
        _harmless("git_status", FLAG, "Include the short git status."),
        _harmless("vars", TABLE, "Replace {{NAME}} in the text that you wrote.", "NAME=VALUE",
                  spelt="--var"),
        Option("no_stdin", FLAG, "Leave piped input unread."),
        _cap("stdin_timeout", COUNT, "Fail if piped input has not begun by then. 0 is no limit.",
             "SECS", default=300),
        Option("slash_commands", FLAG, "Let claude expand /command and @path in the prompt."),
    ),
    "Permissions": (
        _harmless("readonly", FLAG, "Allow Read, Glob and Grep. This is the default.",
                  conflicts=("writable", "full_auto")),
        Option("writable", FLAG, "Also allow Edit and Write in the working folders.",
               conflicts=("full_auto",)),
        Option("full_auto", FLAG, "Allow all that is not denied, unasked. For sandboxes only."),
        Option("allow_tool", LIST, "Allow a tool or a pattern, such as 'Bash(git:*)'.", "RULE"),
        Option("deny_tool", LIST, "Deny a tool or a pattern. A denial always wins.", "RULE",
               clone=Clone.ADD, accumulates=True),
        Option("add_dir", LIST, "Add a working folder for the file tools.", "DIR"),
        Option("permission_mode", MODE, "How claude approves the calls that roba lets through.",
               "MODE", default="dontAsk", clone=Clone.TIGHTEN_MODE),
        _guard("fail_on_denial", FLAG, "Exit 77 if any tool call was denied."),
        Option("mcp_config", LIST, "Start the MCP servers in a JSON file.", "FILE"),
        _guard("strict_mcp_config", FLAG, "Use no other MCP servers, even if an MCP tool is "
               "allowed."),
        _guard("safe_mode", FLAG, "Turn off claude's CLAUDE.md, hooks, skills and plugins."),
        Option("bare", FLAG, "Use claude's minimal mode, if the policy can do without the gate."),
        Option("trust", FLAG, "Trust this project's files for one run.", reach=Reach.VARIABLE),
        _harmless_flag("show_permissions", FLAG, "Print each rule with its source, and exit."),
    ),
    "Model": (
        _harmless("model", NAME, "A model's alias or full id.", "MODEL"),
        _harmless("fallback_model", NAME, "The model to use when the first is overloaded.",
                  "MODEL"),
        _harmless("effort", EFFORT, "How hard the model thinks.", "LEVEL"),
        _harmless("agent", NAME, "Run as one of claude's agents.", "NAME"),
        _harmless("no_agent_check", FLAG, "Do not warn of agent tools that the policy lacks."),
        _harmless("system_prompt", TEXT, "Replace claude's system prompt.", "TEXT"),
        _harmless("append_system_prompt", TEXT, "Add to the system prompt.", "TEXT"),
        _harmless("agent_notice", TEXT, "Replace the notice that the run is unattended.", "TEXT"),
        _harmless("no_agent_notice", FLAG, "Leave that notice out.", off="--keep-agent-notice"),
    ),
    "Limits and checks": (
        _cap("max_turns", COUNT, "Exit 5 after N model turns. 0 is no limit.", "N"),
        _cap("max_budget_usd", DOLLARS, "Exit 7 once this much is spent.", "USD"),
        _cap("timeout", COUNT, "Exit 4 after this long. 0 is no limit.", "SECS"),
        _harmless("no_retry", FLAG, "Fail at the first API error."),
        Option("check", COMMANDS, "Run a command after the model; exit 3 if it fails.", "CMD"),
        Option("check_retries", COUNT, "Hand a failed check back to the model up to N times.",
               "N"),
    ),
    "Sessions": (
        Option("continue", FLAG_OR_TEXT, "Resume this folder's latest session, or the one whose "
               "id begins so.", "ID", "-c", bare=True,
               conflicts=("session", "session_id", "pick", "fresh")),
        Option("session", NAME, "Create or resume the session that [session] binds to NAME.",
               "NAME", reach=Reach.VARIABLE, conflicts=("session_id", "pick", "fresh")),
        Option("session_id", UUID, "Start a session with this id.", "UUID", reach=Reach.VARIABLE,
               conflicts=("fork", "pick")),
        _flag_only("fork", FLAG, "Resume into a copy, and leave the original as it is."),
        _harmless_flag("fresh", FLAG, "Start a new session, whatever is configured.",
                       conflicts=("pick", "fork")),
        _flag_only("pick", FLAG, "Choose the session to resume from a list."),
        _harmless("no_session_persistence", FLAG, "Keep no log, so nothing can be resumed."),
        Option("worktree", FLAG_OR_TEXT, "Work in a git worktree, new or named.", "NAME", "-w",
               bare=True, off="--no-worktree"),
        _flag_only("detach", FLAG, "Print the session id and go on in the background.",
                   conflicts=("json", "stream", "code", "show_thinking", "editor", "pick")),
    ),
    "Output": (
        _harmless("json", FLAG, "Print the versioned JSON envelope.", conflicts=("code", "stream")),
        _reads("json_schema", NAME, "Require an answer that meets this JSON Schema.", "PATH"),
        _harmless_flag("code", FLAG_OR_TEXT, "Print only the code blocks, or those in LANG.",
                       "LANG", bare=True, conflicts=("stream",)),
        _flag_only("out", TEXT, "Also write the answer to a file; the envelope if it is .json.",
                   "PATH", "-o", conflicts=("stream",)),
        _harmless("stream", FLAG, "Print the model's text as it comes."),
        _harmless("show_thinking", FLAG, "Print the model's thinking on stderr."),
        Option("trace", NAME, "Write each event to a JSONL file as it happens.", "PATH"),
        _harmless("echo", FLAG, "Print the composed prompt on stderr."),
        _harmless("quiet", FLAG, "Print no progress and no footer.", short="-q"),
        _harmless("plain", FLAG, "Use no Markdown rendering, colour or live line."),
        _harmless("no_dollars", FLAG, "Show tokens without their cost."),
        _reads("rates_file", NAME, "Price tokens from this file.", "PATH"),
        _harmless_flag("dry_run", FLAG, "Print the prompt and the claude command, and exit."),
    ),
    "Config": (
        _harmless("profile", NAME, "Apply [profile.NAME] in place of `default`.", "NAME",
                  reach=Reach.VARIABLE),
        _harmless_flag("no_default_profile", FLAG, "Apply neither `default` nor ROBA_PROFILE."),
        _harmless("description", TEXT, "A label for people. It changes nothing.", "TEXT"),
        _flag_only("cwd", TEXT, "Change to this folder before anything else.", "DIR", "-C"),
    ),
}
# fmt: on

OPTIONS = {option.key: option for options in TOPICS.values() for option in options}
FILE_OPTIONS = {key: option for key, option in OPTIONS.items() if option.reach is Reach.FILE}
POSTURE = ("readonly", "writable", "full_auto")
"""Strictest first. A layer that names one of these replaces all three."""


def conflicting(key: str) -> set[str]:
    others = {other.key for other in OPTIONS.values() if key in other.conflicts}
    return others | set(OPTIONS[key].conflicts)


def require_no_conflict(values: dict[str, Any]) -> None:
    """Within one command line."""
    for key, value in values.items():
        for other in OPTIONS[key].conflicts:
            if value and values.get(other):
                raise conflict(OPTIONS[key].flag, OPTIONS[other].flag)
