"""Describe the policy to the model, so that it makes fewer calls that the gate must deny."""

from collections.abc import Iterable

from roba.config.source import DEFAULT
from roba.policy import tools
from roba.policy.policy import Policy
from roba.policy.rules import Rule

_LIST_LIMIT = 900
_HARMLESS = "ls, cat, grep, find, head, sed -n, cd and the like, if they only read"


def briefing(policy: Policy) -> str:
    """Return a summary of the policy for the system prompt. It is empty if there is no rule."""
    lines = [_files(policy), _commands(policy), _others(policy), _denials(policy), _asks(policy)]
    return "\n".join(["Your permissions:", *filter(None, lines)]) if any(lines) else ""


def alternatives(policy: Policy, tool: str) -> str:
    """Tell the model what it may use instead, after a call to `tool` was denied."""
    if tool in tools.SHELLS and (commands := _commands(policy)):
        return f"{commands} {_files(policy)}"
    if tool in tools.FILE_TOOLS and (files := _files(policy)):
        return files
    if policy.is_unrestricted:
        return "Whatever is not denied is allowed."
    return " ".join(
        filter(None, [f"Tools: {_join_limited(policy.built_in_tools)}.", _others(policy)])
    )


def _files(policy: Policy) -> str:
    if policy.is_unrestricted:
        return ""
    folders = _join_limited(
        ["the working folder", *(str(each.path) for each in policy.folders[1:])]
    )
    grants = [rule for tool in tools.WRITERS for rule in policy.allow_rules_for(tool)]
    if not any(map(policy.offers, tools.WRITERS)):
        return f"Files: read only, in {folders}."
    is_open = any(map(policy.is_open, tools.WRITERS))
    only = "" if is_open else f" Write only {_join_limited(map(_pattern, grants))}."
    return f"Files: in {folders}.{only} Never write .git, .claude, roba.toml or memory."


def _commands(policy: Policy) -> str:
    grants = policy.allow_rules_for("Bash")
    if not policy.offers("Bash") or policy.is_open("Bash"):
        return ""
    harmless = "" if policy.exact_commands else f"; also {_HARMLESS}"
    listed = _join_limited(f"`{_pattern(rule).replace(':*', ' *')}`" for rule in grants)
    return f"Bash: each command in a line must match {listed}{harmless}."


def _others(policy: Policy) -> str:
    if policy.full_auto:
        return f"WebFetch: {_join_limited(policy.hosts) or 'no host'}." if policy.sandbox else ""
    told_apart = {*tools.FILE_TOOLS, "Bash"}
    limited = [rule for rule in policy.allow if rule.tool not in told_apart]
    listed = _join_limited(str(rule) for rule in limited if rule.pattern or rule.is_mcp)
    return listed and f"Also allowed: {listed}."


def _denials(policy: Policy) -> str:
    rules = [rule for rule in policy.all_denials if rule.source != DEFAULT]
    listed = _join_limited(str(rule) for rule in rules if rule.pattern and not rule.is_exception)
    excepted = _join_limited(_pattern(rule)[1:] for rule in rules if rule.is_exception)
    return listed and f"Denied, by any means: {listed}{excepted and f'; but not {excepted}'}."


def _asks(policy: Policy) -> str:
    listed = _join_limited(str(rule) for rule in policy.ask if not rule.is_exception)
    return listed and (
        f"A person must approve: {listed}. Just make such a call, as the last of its reply and "
        "not from a subagent, and they are asked."
    )


def _pattern(rule: Rule) -> str:
    return rule.pattern or ""


def _join_limited(items: Iterable[str]) -> str:
    """Join items with commas, cutting the list short because every request carries it."""
    text = ", ".join(dict.fromkeys(items))
    if len(text) <= _LIST_LIMIT:
        return text
    return text[:_LIST_LIMIT].rpartition(", ")[0] + " and more"
