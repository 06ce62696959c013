"""A tool call, and the answer to it."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from roba.config.source import Source
from roba.policy import tools
from roba.policy.rules import Rule


class ToolCall(NamedTuple):
    tool: str
    input: Mapping[str, Any]
    cwd: Path

    def text(self, field: str) -> str:
        """Raises TypeError for a value that is no string, which the gate takes as a denial."""
        value = self.input.get(field) or ""
        if not isinstance(value, str):
            raise TypeError(f"`{field}` is not a string")
        return value

    def __str__(self) -> str:
        fields = (tools.main_input(self.tool), "pattern", "description")
        shown = next((self.input[field] for field in fields if field and field in self.input), "")
        return f"{self.tool}({shown})" if shown else self.tool


class Decision(NamedTuple):
    allowed: bool
    reason: str
    rule: str | None = None
    source: Source | None = None
    remedy: str | None = None
    """The flags that would permit the call, if any would."""
    lacking: tuple[str, ...] = ()
    """The narrowest rules that would lift this objection, if rules can."""
    checked_whole: bool = False
    """Claude's own approval would add nothing, so the gate may give it."""
    new_input: Mapping[str, Any] | None = None
    """The input that the call must run with, if not its own."""

    def as_json(self) -> dict[str, Any]:
        told = {name: getattr(self, name) for name in ("allowed", "reason", "rule")}
        return told | {"source": self.source and self.source.as_json(), "remedy": self.remedy}


def allowed_by(*rules: Rule) -> Decision:
    rules = tuple(dict.fromkeys(rules))
    reason = "allowed by " + " and ".join(f"{rule} {rule.source}" for rule in rules)
    return Decision(True, reason, str(rules[0]), rules[0].source)


def denied_by(rule: Rule) -> Decision:
    kind = "the `ask` rule " if rule.source.key == "ask" else ""
    return Decision(False, f"denied by {kind}{rule} {rule.source}", str(rule), rule.source)


def denied(reason: str, *remedy: str) -> Decision:
    return Decision(False, reason, remedy=shlex.join(remedy) or None)


def lacks(reason: str, *rules: str) -> Decision:
    flags = (word for rule in rules for word in ("--also-allow", rule))
    return denied(reason, *flags)._replace(lacking=rules)
