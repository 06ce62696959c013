"""Parse allow and deny rules, which have claude's syntax: `Tool` or `Tool(pattern)`."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from roba.config.source import Source
from roba.policy import tools
from roba.suggest import unknown_name

LENGTH_LIMIT = 10_000
_PASTE_LIMIT = 200

_RULE = re.compile(r"([\w*-]+)(?:\((.*)\))?", re.DOTALL)
_MCP_NAME = re.compile(r"mcp__[\w*-]+")
_DOMAIN = re.compile(r"domain:[\w*-]+(\.[\w*-]+)*\.?")
_PARAMETER = re.compile(r"(\w+)\s*:\s*(.+)", re.DOTALL)
_ESCAPE = re.compile(r"\\([()\\])")
_PATTERNED = {*tools.FILE_TOOLS, *tools.NAMED_BY, "Bash", "PowerShell", "WebFetch"}


class Rule(NamedTuple):
    """One allow or deny rule. `pattern` is None if it covers every use of the tool."""

    tool: str
    pattern: str | None
    source: Source
    base: Path
    """Where a relative path in the pattern starts."""

    def names(self, tool: str) -> bool:
        """Tell whether the rule is about this tool: by name, by wildcard or by MCP server."""
        if "*" not in self.tool and not self.is_mcp:
            return tool == self.tool
        return fnmatchcase(tool, self.tool) or fnmatchcase(tool, f"{self.tool}__*")

    def matches_input(self, given: Mapping[str, Any]) -> bool:
        """Tell whether this is a `Tool(parameter:value)` rule that the call's input matches."""
        match = _PARAMETER.fullmatch(self.pattern or "")
        if not match or match[1] not in given or match[1] == tools.main_input(self.tool):
            return False
        value = given[match[1]]
        return star_matches(match[2], value if isinstance(value, str) else json.dumps(value))

    @property
    def tests_parameter_only(self) -> bool:
        """Whether the pattern can only be read as `parameter:value`."""
        match = _PARAMETER.fullmatch(self.pattern or "")
        if not match or str(self) == "Bash(timeout:*)":  # that is a program too
            return False
        takes_pattern = self.tool in _PATTERNED
        return not takes_pattern or match[1] in tools.PARAMETERS.get(self.tool, ())

    @property
    def is_path(self) -> bool:
        """Whether the pattern is a path glob."""
        names_file = self.tool in tools.FILE_TOOLS and not self.tests_parameter_only
        return bool(self.pattern) and names_file

    @property
    def is_exception(self) -> bool:
        """Whether this is a rule such as `Read(!x)`, which exempts `x` from earlier denials."""
        return self.is_path and (self.pattern or "").startswith("!")

    @property
    def is_mcp(self) -> bool:
        return self.tool.startswith(tools.MCP_PREFIX)

    def __str__(self) -> str:
        return self.tool if self.pattern is None else f"{self.tool}({self.pattern})"


def parse_rules(text: str, source: Source, base: Path) -> list[Rule]:
    """Parse rules that commas or spaces separate, as claude does. Raises ValueError."""
    if rules := [_parse_rule(piece, source, base) for piece in _split_rules(text) if piece]:
        return rules
    raise ValueError("a rule is empty; name a tool, as in Bash(git:*)")


def require_allowance(rule: Rule) -> None:
    """Raise ValueError if the rule has a form that claude accepts only in a denial."""
    if rule.is_mcp and "*" in rule.tool.split("__")[1]:
        raise ValueError(f"claude ignores `{rule}`; name a server, as in mcp__github")
    if "*" in rule.tool and not rule.is_mcp:
        raise ValueError(f"only a denial can be `{rule}`; name each tool to allow")
    if rule.is_exception:
        raise ValueError(f"only a denial can be `{rule}`; deny that path instead")
    if rule.tests_parameter_only and rule.tool != "Bash":
        raise ValueError(f"only a denial can test a parameter, as `{rule}` does")


def star_matches(glob: str, text: str) -> bool:
    """Match text against a glob in which only `*` is special."""
    return fnmatchcase(text, re.sub(r"([?\[])", r"[\1]", glob))


def unescaped(pattern: str) -> str:
    """Remove the backslashes that protect parentheses and backslashes in a pattern."""
    return _ESCAPE.sub(r"\1", pattern)


def escaped(text: str) -> str:
    """Return the pattern that matches exactly this text."""
    return re.sub(r"[()\\*]", r"\\\g<0>", text)


def exact_rule(line: str, otherwise: str = "Bash") -> str:
    """Return the rule for exactly this command line, or `otherwise` if it is unfit to paste."""
    line = line.strip()
    is_plain = len(line) <= _PASTE_LIMIT and line.split() == line.split(" ") and ":* " not in line
    return f"Bash({escaped(line)})" if is_plain else otherwise


def _split_rules(text: str) -> Iterator[str]:
    """Split text at the commas and spaces that are outside parentheses."""
    start = depth = 0
    for index, character in enumerate(_ESCAPE.sub("__", text)):
        depth += {"(": 1, ")": -1}.get(character, 0)
        if depth == 0 and (character == "," or character.isspace()):
            yield text[start:index]
            start = index + 1
    yield text[start:]


def _parse_rule(text: str, source: Source, base: Path) -> Rule:
    if len(text) > LENGTH_LIMIT or "\0" in text:
        raise ValueError(f"a rule is over {LENGTH_LIMIT:,} characters long, or holds a NUL")
    match, bare = _RULE.fullmatch(text), _ESCAPE.sub("", text[:-1]) + text[-1]
    if not match or bare.count("(") != bare.count(")"):
        raise ValueError(f"`{text}` is not a rule; write Tool or Tool(pattern), as in Bash(git:*)")
    tool, pattern = tools.canonical(match[1]), match[2] and match[2].strip()
    rule = Rule(tool, None if pattern == "*" else pattern, source, base)
    if not (_MCP_NAME.fullmatch(tool) or any(map(rule.names, (*tools.KNOWN, tools.MCP_PREFIX)))):
        raise ValueError(unknown_name("tool", tool, [*tools.KNOWN, "mcp__SERVER__TOOL"]))
    if rule.pattern is None or rule.tests_parameter_only:
        return rule
    if problem := _problem(tool, rule.pattern):
        raise ValueError(f"`{text}` is malformed: {problem}")
    return rule


def _problem(tool: str, pattern: str) -> str | None:
    """Say what is wrong with a pattern for this tool, or return None."""
    if not pattern.removesuffix(":*"):
        return f"the pattern is empty; write `{tool}` to mean every use"
    if tool == "Bash":
        try:
            shlex.split(unescaped(pattern))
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
    return None if tool in _PATTERNED else f"{tool} takes no pattern"
