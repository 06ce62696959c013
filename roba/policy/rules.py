"""Rules, in claude's syntax: `Tool` or `Tool(pattern)`."""

import re
import shlex
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from roba.config.source import Source
from roba.policy import tools
from roba.suggest import unknown_name

LENGTH_LIMIT = 10_000

_RULE = re.compile(r"([\w*-]+)(?:\((.*)\))?", re.DOTALL)
_MCP_NAME = re.compile(r"mcp__[\w*-]+")
_DOMAIN = re.compile(r"domain:(\*|(\*\.)?[\w-]+(\.[\w-]+)*\.?)")


class Rule(NamedTuple):
    tool: str
    pattern: str | None
    source: Source
    base: Path
    """Where a relative path in the pattern starts."""

    def names(self, tool: str) -> bool:
        if not self.is_mcp:
            return tool == self.tool
        return fnmatchcase(tool, self.tool) or fnmatchcase(tool, f"{self.tool}__*")

    @property
    def is_mcp(self) -> bool:
        return self.tool.startswith(tools.MCP_PREFIX)

    def __str__(self) -> str:
        return self.tool if self.pattern is None else f"{self.tool}({self.pattern})"


def parse_rules(text: str, source: Source, base: Path) -> list[Rule]:
    """Raises ValueError. As in claude, commas and spaces may separate several rules."""
    if rules := [_parse_rule(piece, source, base) for piece in _split(text) if piece]:
        return rules
    raise ValueError("a rule is empty; name a tool, as in Bash(git:*)")


def _split(text: str) -> Iterator[str]:
    start = depth = 0
    for index, character in enumerate(text):
        depth += {"(": 1, ")": -1}.get(character, 0)
        if depth == 0 and (character == "," or character.isspace()):
            yield text[start:index]
            start = index + 1
    yield text[start:]


def _parse_rule(text: str, source: Source, base: Path) -> Rule:
    if len(text) > LENGTH_LIMIT or "\0" in text:
        raise ValueError(f"a rule is over {LENGTH_LIMIT:,} characters long, or holds a NUL")
    match = _RULE.fullmatch(text)
    if not match or text.count("(") != text.count(")"):
        raise ValueError(f"`{text}` is not a rule; write Tool or Tool(pattern), as in Bash(git:*)")
    tool, pattern = tools.canonical(match[1]), match[2] and match[2].strip()
    if tool not in tools.KNOWN and not _MCP_NAME.fullmatch(tool):
        raise ValueError(unknown_name("tool", tool, [*tools.KNOWN, "mcp__SERVER__TOOL"]))
    if pattern is not None and pattern != "*" and (problem := _problem(tool, pattern)):
        raise ValueError(f"`{text}` is malformed: {problem}")
    return Rule(tool, None if pattern == "*" else pattern, source, base)


def _problem(tool: str, pattern: str) -> str | None:
    if not pattern.removesuffix(":*"):
        return f"the pattern is empty; write `{tool}` to mean every use"
    if tool == "Bash":
        try:
            shlex.split(pattern)
        except ValueError:
            return "a quote or an escape is not closed"
        return "`:*` counts only at the end" if ":* " in pattern else None
    if tool == "WebFetch":
        return None if _DOMAIN.fullmatch(pattern) else "write WebFetch(domain:example.com)"
    if tool in tools.FILE_TOOLS:
        if pattern.endswith("\\"):
            return "an escape is not closed"
        if re.search(r"\{[^}]*,[^}]*\}", pattern):
            return "braces are not expanded; write a rule for each name"
        return "a path takes a glob such as src/**, not `:*`" if pattern.endswith(":*") else None
    return None if tool in tools.NAMED_BY else f"{tool} takes no pattern"
