"""Tool calls as people write them: in arguments, in a config's tests and as JSON lines."""

import json
import re
from pathlib import Path
from typing import Any

from roba.policy import tools
from roba.policy.decision import ToolCall
from roba.suggest import unknown_name

_WRITTEN = re.compile(r"([\w-]+)(?:\((.*)\))?", re.DOTALL)
_FIELD_NAMES = (("tool", "input"), ("tool_name", "tool_input"), ("name", "input"))
"""The keys of the tool and its input in roba's denials, claude's hooks and the API."""


def call_of(tool: str, given: str | dict[str, Any], cwd: Path) -> ToolCall:
    """Build a call from its command, path or URL, or from its whole input. Raise ValueError."""
    tool = tools.canonical(tool)
    if tool not in tools.KNOWN and not tool.startswith(tools.MCP_PREFIX):
        raise ValueError(unknown_name("tool", tool, [*tools.KNOWN, "mcp__SERVER__TOOL"]))
    return ToolCall(tool, _input(tool, given) if isinstance(given, str) else given, cwd)


def _input(tool: str, given: str) -> dict[str, Any]:
    try:
        if isinstance(whole := json.loads(given or "{}"), dict):
            return whole
    except (ValueError, RecursionError):
        pass  # `{ a; b; }` is a command
    if not (field := tools.main_input(tool)):
        raise ValueError(f"give the input of {tool} as a JSON object")
    return {field: given}


def written_call(text: str, cwd: Path) -> ToolCall:
    """Parse a call such as `Bash(git push)`, or raise ValueError."""
    if not (match := _WRITTEN.fullmatch(text.strip())):
        raise ValueError("it is not a call; write Tool(input), as in Bash(git push)")
    tool, given = match[1], match[2] or ""
    if given.endswith(":*"):  # no such command is allowed, so `must_deny` could never fail
        raise ValueError("it is a rule; write one call that the rule is about, without `:*`")
    if tool == "WebFetch" and given.startswith("domain:"):
        given = f"https://{given.removeprefix('domain:')}/"
    return call_of(tool, given, cwd)


def json_call(line: bytes, cwd: Path) -> ToolCall:
    """Parse a call from one line of JSON, or raise ValueError."""
    try:
        fields = json.loads(line.decode("utf-8-sig"))
    except (ValueError, RecursionError) as cause:
        raise ValueError(f"it is not valid JSON: {cause}") from None
    if call := call_in(fields, cwd):
        return call
    raise ValueError('write an object such as {"tool": "Bash", "input": "git status"}')


def call_in(fields: object, cwd: Path) -> ToolCall | None:
    """Return the call that a JSON value describes, or None. Raise ValueError for a bad one."""
    if isinstance(fields, str):
        return written_call(fields, cwd)
    if not isinstance(fields, dict):
        return None
    for tool_field, input_field in _FIELD_NAMES:
        tool, given = fields.get(tool_field), fields.get(input_field)
        if isinstance(tool, str) and isinstance(given, str | dict):
            return call_of(tool, given, cwd / str(fields.get("cwd") or ""))
    return None
