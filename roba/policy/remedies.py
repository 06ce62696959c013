"""Remedies that work when pasted: each is tried, and added to, until the call passes."""

import shlex
from collections.abc import Callable
from pathlib import Path

from roba.config.source import COMMAND_LINE
from roba.policy import tools
from roba.policy.decision import Decision
from roba.policy.policy import Folder, Policy
from roba.policy.rules import parse_rules

Judge = Callable[[Policy], Decision]
Flag = tuple[str, ...]

_ROUNDS = 8


def completed(policy: Policy, judge: Judge) -> Decision:
    """The decision, with all the flags that the call needs; or with none, if none would do."""
    first = latest = judge(policy)
    if not first.remedy:
        return first
    flags: list[Flag] = []
    for _ in range(_ROUNDS):
        if latest.remedy == "--full-auto":
            flags = []
        flags += _flags_in(latest.remedy or "")
        latest = _try(policy, flags, judge)
        if latest.allowed:
            return first._replace(remedy=_as_typed(policy, flags))
        if not latest.remedy:
            break
    return latest if latest.rule else first._replace(remedy=None)


def lacking_rules(policy: Policy, judge: Judge) -> list[str]:
    rules: list[str] = []
    for _ in range(_ROUNDS):
        decision = _try(policy, [("--also-allow", rule) for rule in rules], judge)
        if decision.allowed:
            return rules
        if not (new := [rule for rule in decision.lacking if rule not in rules]):
            break
        rules += new
    return []


def _flags_in(remedy: str) -> list[Flag]:
    words = iter(shlex.split(remedy))
    return [(w,) if w in ("--writable", "--full-auto") else (w, next(words)) for w in words]


def _try(policy: Policy, flags: list[Flag], judge: Judge) -> Decision:
    try:
        for flag in flags:
            policy = _with(policy, *flag)
    except ValueError as problem:
        return Decision(False, str(problem))
    return judge(policy)


def _with(policy: Policy, flag: str, value: str = "") -> Policy:
    match flag:
        case "--full-auto":
            return policy._replace(full_auto=COMMAND_LINE)
        case "--add-dir":
            return policy._replace(folders=[*policy.folders, Folder(Path(value), COMMAND_LINE)])
        case "--allow-host":
            return policy._replace(hosts=(*policy.hosts, value))
        case "--writable":
            value = ",".join(tools.WRITERS)
    return policy._replace(allow=[*policy.allow, *parse_rules(value, COMMAND_LINE, policy.cwd)])


def _as_typed(policy: Policy, flags: list[Flag]) -> str:
    """A typed `--add-dir` replaces the configured folders, so those are named again."""
    if any(flag[0] == "--add-dir" for flag in flags):
        configured = (each for each in policy.folders[1:] if each.source.layer != "CLI")
        flags = [*flags, *(("--add-dir", str(folder.path)) for folder in configured)]
    return shlex.join(word for flag in dict.fromkeys(flags) for word in flag)
