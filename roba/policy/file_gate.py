"""Deciding on a path."""

import re
from pathlib import Path

from roba.policy import paths, tools
from roba.policy.decision import Decision, ToolCall, allowed_by, denied, denied_by
from roba.policy.paths import Resolver
from roba.policy.policy import Policy


def decide_file_call(policy: Policy, call: ToolCall, resolve: Resolver) -> Decision | None:
    """None if nothing speaks against the call, and no pattern was needed."""
    field = "path" if call.tool == "Glob" else tools.main_input(call.tool) or ""
    target = _absolute(call.text(field), call.cwd, policy.home)
    if call.tool == "Glob":
        pattern = call.text("pattern")
        target, rest = paths.anchor(Path("/") if pattern.startswith("/") else target, pattern)
        if pattern.startswith("~") or ".." in rest or re.search(r"[{,][/~]", rest):
            return denied("the pattern may lead out of its folder; give the folder as `path`")
    return decide_path(policy, call.tool, target, resolve)


def _absolute(text: str, cwd: Path, home: Path) -> Path:
    # Claude trims a path, and its idea of white space is not Python's.
    if any(edge.isspace() or edge == "\ufeff" for edge in (text[:1], text[-1:])):
        raise ValueError("the path begins or ends with white space")
    return home / text[2:] if text == "~" or text.startswith("~/") else cwd / text


def path_denial(policy: Policy, tool: str, path: Path, resolve: Resolver) -> Decision | None:
    """What may not be read may not be written either."""
    binding = tools.FILE_TOOLS if tool in tools.WRITING else tools.READING
    for rule in policy.deny:
        if rule.pattern and rule.tool in binding and paths.is_denied(rule, policy, path, resolve):
            return denied_by(rule)
    return None


def decide_path(policy: Policy, tool: str, path: Path, resolve: Resolver) -> Decision | None:
    if denial := path_denial(policy, tool, path, resolve):
        return denial
    if policy.full_auto:
        return None
    writes = tool in tools.WRITING
    folders = [folder.path for folder in policy.folders] + list(() if writes else policy.readable)
    # The kernel takes `link/..` to be the target's parent, and claude may take it to be `.`.
    for actual in (resolve(path), resolve(paths.as_written(path))):
        if not any(actual.is_relative_to(folder) for folder in folders):
            folder = actual if tool in ("Glob", "Grep", "LS") else actual.parent
            return denied(f"{actual} is outside the working folders", "--add-dir", str(folder))
    if writes and paths.is_protected(policy, path, resolve):
        return denied(f"{path} can change what later runs may do", "--full-auto")
    grants = policy.granting(tool)
    if any(rule.pattern is None for rule in grants):
        return None
    if matching := [rule for rule in grants if paths.is_allowed(rule, policy, path, resolve)]:
        return allowed_by(matching[0])
    remedy = ("--writable",) if tool in tools.WRITERS else ("--allow-tool", tool)
    return denied(f"no rule lets {tool} use {path}", *remedy)
