"""A tool call, and the gate's decision on it."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from roba.config.source import Source
from roba.policy import tools
from roba.policy.rules import Rule


class ToolCall(NamedTuple):
    """A call that the model makes: the tool, its input, and the folder in which it would run."""

    tool: str
    input: Mapping[str, Any]
    cwd: Path
    id: str = ""
    """Claude's id of the call, if a run made it."""

    def text(self, field: str) -> str:
        """Return a string input, or "" if absent. Any other type raises, which denies the call."""
        value = self.input.get(field) or ""
        if not isinstance(value, str):
            raise TypeError(f"`{field}` is not a string")
        return value

    def __str__(self) -> str:
        fields = (tools.main_input(self.tool), "pattern", "description")
        shown = next((self.input[field] for field in fields if field and field in self.input), "")
        return f"{self.tool}({shown})" if shown else self.tool


class Decision(NamedTuple):
    """Whether a call is allowed and why, with the rule that decided it, if one did."""

    allowed: bool
    reason: str
    rule: str | None = None
    source: Source | None = None
    remedy: str | None = None
    """The flags that would permit the call, if any would."""
    missing_rules: tuple[str, ...] = ()
    """The narrowest rules that would lift this denial, if rules can."""
    checked_whole: bool = False
    """Whether the gate has checked all that the call does, and so may approve it for claude."""
    new_input: Mapping[str, Any] | None = None
    """The input that the call must run with, if not its own."""
    asks: bool = False
    """Whether a person's approval would let the call run. Until then, it is not `allowed`."""

    @property
    def verdict(self) -> str:
        """Return `allow`, `ask` or `deny`."""
        return "allow" if self.allowed else "ask" if self.asks else "deny"

    def as_json(self) -> dict[str, Any]:
        told = {name: getattr(self, name) for name in ("allowed", "reason", "rule")}
        return told | {"source": self.source and self.source.as_json(), "remedy": self.remedy}


def allowed_by(*rules: Rule) -> Decision:
    """Return an approval that cites the allow rules that matched."""
    rules = tuple(dict.fromkeys(rules))
    reason = "allowed by " + " and ".join(f"{rule} {rule.source}" for rule in rules)
    return Decision(True, reason, str(rules[0]), rules[0].source)


def denied_by(rule: Rule) -> Decision:
    """Return a denial that cites a deny rule."""
    kind = "the `ask` rule " if rule.source.key == "ask" else ""
    return Decision(False, f"denied by {kind}{rule} {rule.source}", str(rule), rule.source)


def denied(reason: str, *remedy: str) -> Decision:
    """Return a denial. `remedy` holds the command-line words that would permit the call."""
    return Decision(False, reason, remedy=shlex.join(remedy) or None)


def denied_without(reason: str, *rules: str) -> Decision:
    """Return a denial that adding these allow rules would lift."""
    flags = (word for rule in rules for word in ("--also-allow", rule))
    return denied(reason, *flags)._replace(missing_rules=rules)
