"""A policy, in claude's flags. They remove tools and approve calls; the gate does the rest."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from roba.policy import paths, tools
from roba.policy.denied_paths import exceptions_to
from roba.policy.policy import Policy
from roba.policy.rules import Rule
from roba.system.files import real

_ANY_WORKTREE = Path("/any-worktree")
"""Claude picks the folder after it has read its flags."""


def permission_flags(policy: Policy) -> Iterator[str]:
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
    """Claude approves reading in the working folders by itself; `Read` would approve any path."""
    if tools.WRITING.intersection(policy.built_in_tools):
        yield "Edit(./**)"  # this follows claude into a worktree, but also follows a `cd`
        yield from (f"Edit({_absolute(folder.path)}/**)" for folder in policy.folders)
    for rule in policy.allow:
        if rule.tool not in tools.FILE_TOOLS:
            yield str(rule)


def _denials(policy: Policy) -> Iterator[str]:
    if not policy.allows_mcp:  # --tools leaves a server's tools in place
        yield f"{tools.MCP_PREFIX}*"
    for each in (policy, policy.in_worktree(_ANY_WORKTREE)) if policy.checkout else (policy,):
        for rule in each.deny:
            yield from _denied_paths(rule, each) if rule.is_path else (str(rule),)


def _denied_paths(rule: Rule, policy: Policy) -> Iterator[str]:
    """This is what hides a denied file from a search of the folder around it."""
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
        if area.folder == policy.cwd and glob.startswith("**/"):
            yield f"{tool}({glob})"  # after a `cd`, an old claude's searches heed only this form
    for exception in exceptions:
        yield f"{tool}(!**/{_glob(os.path.normpath(exception.pattern or ''))})"


def _glob(glob: str) -> str:
    return re.sub(r"\\?[(),]", "?", glob)


def _absolute(folder: Path) -> str:
    """A character that means something in a rule becomes a wildcard."""
    if folder.is_relative_to(_ANY_WORKTREE):
        return "//**/.claude/worktrees/*" + _absolute("/" / folder.relative_to(_ANY_WORKTREE))[1:]
    return "/" + re.sub(r"[()\[\]*\\,!#]", "?", str(folder)).rstrip("/")
