"""Find the flags that would permit a denied call, by trying them until the call passes."""

import shlex
from collections.abc import Callable
from pathlib import Path

from roba.config.source import COMMAND_LINE
from roba.policy import tools
from roba.policy.decision import Decision
from roba.policy.policy import Folder, Policy
from roba.policy.rules import parse_rules

Decider = Callable[[Policy], Decision]
Flag = tuple[str, ...]

_ROUNDS = 8


def with_full_remedy(policy: Policy, decide: Decider) -> Decision:
    """Decide a call, and give a denial all the flags that it needs, or none if none would do."""
    first = latest = decide(policy)
    if not first.remedy:
        return first
    flags: list[Flag] = []
    for _ in range(_ROUNDS):
        if latest.remedy == "--full-auto":
            flags = []
        flags += _flags_in(latest.remedy or "")
        latest = _decide_with(policy, flags, decide)
        if latest.allowed:
            return first._replace(remedy=_as_typed(policy, flags))
        if not latest.remedy:
            break
    return latest if latest.rule else first._replace(remedy=None)


def missing_rules_for(policy: Policy, decide: Decider) -> list[str]:
    """Return the allow rules that together let a call pass, or an empty list if none do."""
    rules: list[str] = []
    for _ in range(_ROUNDS):
        decision = _decide_with(policy, [("--also-allow", rule) for rule in rules], decide)
        if decision.allowed:
            return rules
        if not (new := [rule for rule in decision.missing_rules if rule not in rules]):
            break
        rules += new
    return []


def _flags_in(remedy: str) -> list[Flag]:
    words = iter(shlex.split(remedy))
    return [(w,) if w in ("--writable", "--full-auto") else (w, next(words)) for w in words]


def _decide_with(policy: Policy, flags: list[Flag], decide: Decider) -> Decision:
    """Decide the call again, as if these flags had been given."""
    try:
        for flag in flags:
            policy = _with_flag(policy, *flag)
    except ValueError as problem:
        return Decision(False, str(problem))
    return decide(policy)


def _with_flag(policy: Policy, flag: str, value: str = "") -> Policy:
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
    """Join the flags for pasting. `--add-dir` replaces the configured folders, so repeat those."""
    if any(flag[0] == "--add-dir" for flag in flags):
        configured = (each for each in policy.folders[1:] if each.source.layer != "CLI")
        flags = [*flags, *(("--add-dir", str(folder.path)) for folder in configured)]
    return shlex.join(word for flag in dict.fromkeys(flags) for word in flag)
