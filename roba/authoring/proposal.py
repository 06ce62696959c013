"""A permission set that roba proposes, as TOML and as JSON."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import tomlkit

from roba.config.editing import appended
from roba.config.pool import SETS
from roba.policy.risk import runs_any_code
from roba.policy.rules import Rule
from roba.text import counted, one_line


class ProposedRule(NamedTuple):
    rule: Rule
    calls: int | None = None
    """How many past calls need it. None for a rule out of claude's settings."""
    note: str = ""


class Omission(NamedTuple):
    """A call or a setting that the set does not cover, and why."""

    what: str
    reason: str
    calls: int | None = None


class ProposedSet(NamedTuple):
    allow: list[ProposedRule]
    deny: list[ProposedRule]
    left_out: list[Omission]

    def _lists(self) -> Iterator[tuple[str, list[ProposedRule]]]:
        return (pair for pair in (("allow", self.allow), ("deny", self.deny)) if pair[1])

    @property
    def has_relative_paths(self) -> bool:
        patterns = (rule.pattern for rule, _, _ in (*self.allow, *self.deny) if rule.is_path)
        return any(pattern and not pattern.startswith(("//", "~")) for pattern in patterns)

    def as_json(self) -> dict[str, Any]:
        allow = [
            {"rule": str(rule), "count": calls, "runs_any_code": runs_any_code(rule)}
            for rule, calls, _ in self.allow
        ]
        return {
            "allow": allow,
            "deny": [{"rule": str(each.rule)} for each in self.deny],
            "left_out": [{"what": w, "reason": why, "count": n} for w, why, n in self.left_out],
        }

    def as_toml(self, name: str) -> str:
        lines = [f"[{SETS}.{tomlkit.key(name).as_string()}]"]
        for key, items in self._lists():
            lines += [f"{key} = [", *(_line(each, key == "allow") for each in items), "]"]
        return "\n".join(lines)

    def added_to(self, text: str, name: str) -> str:
        """Return the TOML text with this set added, merged into any set of that name."""
        toml = tomlkit.parse(text)
        if (present := toml.get(SETS, {}).get(name)) is None:
            return appended(text, self.as_toml(name))
        for key, items in self._lists():
            rules = present.setdefault(key, tomlkit.array().multiline(True))
            rules.extend(str(each.rule) for each in items if str(each.rule) not in rules)
        return tomlkit.dumps(toml)


def _line(item: ProposedRule, is_allowed: bool) -> str:
    remarks = [
        counted(item.calls, "call") if item.calls else "",
        "can run any code" if is_allowed and runs_any_code(item.rule) else "",
        one_line(item.note),
    ]
    comment = "; ".join(filter(None, remarks))
    spelt = f"    {tomlkit.string(str(item.rule)).as_string()},"
    return f"{spelt}  # {comment}" if comment else spelt
