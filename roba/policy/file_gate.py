"""Decide calls to the file tools, and any other use of a path."""

import os
import re
from pathlib import Path
from typing import Any

from roba.policy import paths, tools
from roba.policy.decision import Decision, ToolCall, allowed_by, denied, denied_by, denied_without
from roba.policy.denied_paths import DeniedPaths
from roba.policy.paths import Resolver
from roba.policy.policy import Policy
from roba.policy.search import exclusions
from roba.policy.secrets import secret_denial


def decide_file_call(policy: Policy, call: ToolCall, resolve: Resolver) -> Decision | None:
    """Decide a file tool's call. Return None if it is allowed without needing a pattern."""
    field = "path" if call.tool == "Glob" else tools.main_input(call.tool) or ""
    target = _absolute(call.text(field), call.cwd, policy.home)
    if call.tool == "Glob":
        pattern = call.text("pattern")
        target, rest = paths.anchor(Path("/") if pattern.startswith("/") else target, pattern)
        if pattern.startswith("~") or ".." in rest or re.search(r"[{,][/~]", rest):
            return denied("the pattern may lead out of its folder; give the folder as `path`")
    return decide_path(policy, call.tool, target, resolve)


def without_secrets(policy: Policy, call: ToolCall, resolve: Resolver) -> dict[str, Any] | None:
    """Return a Grep call's input with the withheld secrets excluded, or None if it needs no change.

    Raises ValueError if there are too many.
    """
    folder = resolve(_absolute(call.text("path"), call.cwd, policy.home))
    given, needed = call.text("glob").split(), exclusions(policy, folder, resolve)
    if not needed or given[-len(needed) :] == needed:
        return None
    return {**call.input, "glob": " ".join([*given, *needed])}


def _absolute(text: str, cwd: Path, home: Path) -> Path:
    # Claude trims a path, and its idea of white space is not Python's.
    if any(edge.isspace() or edge == "\ufeff" for edge in (text[:1], text[-1:])):
        raise ValueError("the path begins or ends with white space")
    return home / text[2:] if text == "~" or text.startswith("~/") else cwd / text


def path_denial(policy: Policy, tool: str, path: Path, resolve: Resolver) -> Decision | None:
    """Return the denial of a path by a deny rule or as a secret, or None."""
    if rule := DeniedPaths(policy, tool, resolve).rule_for(path):
        return denied_by(rule)
    return secret_denial(policy, path, resolve)


def decide_path(policy: Policy, tool: str, path: Path, resolve: Resolver) -> Decision | None:
    """Decide whether `tool` may use a path. Return None if it may without needing a pattern."""
    if denial := path_denial(policy, tool, path, resolve):
        return denial
    if policy.is_unrestricted:
        return None
    writes = tool in tools.WRITING
    if writes and paths.is_protected(policy, path, resolve):
        remedy = () if policy.sandbox else ("--full-auto",)
        return denied(f"{path} can change what later runs may do", *remedy)
    if denial := outside_denial(policy, tool, path, resolve):
        return denial
    if not writes and any(map(resolve(path).is_relative_to, policy.readable)):
        return Decision(True, "claude points the model at it", checked_whole=True)
    if policy.is_open(tool):
        return None
    grants = policy.allow_rules_for(tool)
    if matching := [rule for rule in grants if paths.is_allowed(rule, policy, path, resolve)]:
        return allowed_by(matching[0])
    reason = f"no rule lets {tool} use {path}"
    if tool not in tools.WRITERS:
        return denied_without(reason, tool)
    return denied(reason, "--writable")._replace(
        missing_rules=(_editing_rule(policy, resolve(path)),)
    )


def outside_denial(policy: Policy, tool: str, path: Path, resolve: Resolver) -> Decision | None:
    """Return a denial if the path leads outside the working folders, else None."""
    folders = [folder.path for folder in policy.folders]
    folders += () if tool in tools.WRITING else policy.readable
    # The kernel takes `link/..` to be the target's parent, and claude may take it to be `.`.
    for actual in map(resolve, dict.fromkeys((path, paths.as_written(path)))):
        if not any(paths.below(str(folder), str(actual)) for folder in folders):
            is_folder = tool in ("Glob", "Grep", "LS")
            folder = actual if is_folder and not os.path.isfile(actual) else actual.parent
            return denied(f"{actual} is outside the working folders", "--add-dir", str(folder))
    return None


def _editing_rule(policy: Policy, path: Path) -> str:
    """Return the Edit rule to suggest: for the file's folder, or for a top-level file alone."""
    if path.parent == policy.cwd:
        return f"Edit({paths.pattern_of(policy, path)})"
    return f"Edit({paths.pattern_of(policy, path.parent)}/**)"
