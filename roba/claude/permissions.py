"""A policy, in claude's flags. They remove tools and approve calls; the gate does the rest."""

import re
from collections.abc import Iterator
from pathlib import Path

from roba.files import real
from roba.policy import paths, tools
from roba.policy.policy import Policy
from roba.policy.rules import Rule


def permission_flags(policy: Policy) -> Iterator[str]:
    yield f"--permission-mode={policy.mode}"
    if not policy.full_auto:
        yield f"--tools={','.join(policy.built_in_tools)}"
        yield from (f"--allowed-tools={rule}" for rule in dict.fromkeys(_approvals(policy)))
    denials = (text for rule in policy.deny for text in _denials(rule, policy))
    yield from (f"--disallowed-tools={text}" for text in dict.fromkeys(denials))
    yield from (f"--add-dir={folder.path}" for folder in policy.folders[1:])


def _approvals(policy: Policy) -> Iterator[str]:
    """Claude approves reading in the working folders by itself; `Read` would approve any path."""
    if tools.WRITING.intersection(policy.built_in_tools):
        yield "Edit(./**)"
        yield from (f"Edit({_absolute(folder.path)}/**)" for folder in policy.folders[1:])
    for rule in policy.allow:
        if rule.tool not in tools.FILE_TOOLS:
            yield str(rule)


def _denials(rule: Rule, policy: Policy) -> Iterator[str]:
    if not rule.pattern or rule.tool not in tools.FILE_TOOLS:
        yield str(rule)
        return
    # This is what hides a denied file from a search of the folder around it.
    tool = "Edit" if rule.tool in tools.WRITING else "Read"
    for folder, glob in paths.denied_areas(rule, policy):
        for start in dict.fromkeys(map(_absolute, (paths.as_written(folder), real(folder)))):
            area = f"{start}/{re.sub('[(),]', '?', glob)}" if glob else start
            yield f"{tool}({area})"


def _absolute(folder: Path) -> str:
    """A character that means something in a rule becomes a wildcard."""
    return "/" + re.sub(r"[()\[\]*\\,!#]", "?", str(folder)).rstrip("/")
