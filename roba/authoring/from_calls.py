"""The fewest and narrowest rules that would have let past calls through."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from roba.authoring.past_calls import PastCalls
from roba.authoring.proposal import Omission, ProposedRule, ProposedSet
from roba.config.source import COMMAND_LINE
from roba.policy import tools
from roba.policy.decision import ToolCall
from roba.policy.gate import decide, narrowest_rules
from roba.policy.paths import Resolver
from roba.policy.policy import Policy
from roba.policy.rules import Rule, parse_rules
from roba.system.files import real
from roba.text import one_line

_SMALLEST_SHELL = "Bash(true)"
"""Any rule on Bash lets the harmless commands run, and this one adds nothing to them."""
_EDITS_IN = re.compile(r"Edit\(\./(.+)/\*\*\)")
_SEVERAL = 3

Counted = tuple[ToolCall, int]


def proposal_for(past: PastCalls, policy: Policy) -> ProposedSet:
    """Propose the rules that `policy` lacks for the past calls.

    Full-auto and an unrestricted shell rule are ignored, since the set is meant to replace them.
    """
    narrow = [rule for rule in policy.allow if rule.pattern or rule.tool not in tools.SHELLS]
    policy = policy._replace(full_auto=None, allow=narrow)
    with_shell = _allowing(policy, _SMALLEST_SHELL)
    resolve = cache(real)  # no call is run, so no link changes
    needs: dict[str, list[Counted]] = defaultdict(list)
    harmless, left_out = 0, []
    for call, count in past.counted():
        if (rules := narrowest_rules(with_shell, call, resolve)) and tools.SHELLS.isdisjoint(rules):
            for rule in rules:
                needs[rule].append((call, count))
        elif (decision := decide(with_shell, call, resolve)).allowed:
            harmless += 0 if policy.offers(call.tool) else count
        else:
            remedy = f"; it needs {decision.remedy}" if decision.remedy else ""
            left_out.append(Omission(one_line(str(call)), decision.reason + remedy, count))
    for call, count in past.counted(forbidden=True):
        left_out.append(Omission(one_line(str(call)), "a deny rule refused it in its run", count))
    counts = _without_redundant({rule: [] for rule in _parents(needs)} | needs, with_shell, resolve)
    allow = [ProposedRule(_rule(text, policy), count) for text, count in counts.items()]
    if harmless and not any(each.rule.tool == "Bash" for each in allow):
        allow.append(
            ProposedRule(_rule(_SMALLEST_SHELL, policy), harmless, "the harmless commands")
        )
    return ProposedSet(
        sorted(allow, key=lambda each: (-(each.calls or 0), str(each.rule))), [], left_out
    )


def _parents(rules: Iterable[str]) -> set[str]:
    """Return an Edit rule for each folder, below the top, that holds several edited folders."""
    children = defaultdict(set)
    for match in filter(None, map(_EDITS_IN.fullmatch, rules)):
        parts = match[1].split("/")
        for depth in range(1, len(parts)):
            children["/".join(parts[:depth])].add(parts[depth])
    return {f"Edit(./{path}/**)" for path, below in children.items() if len(below) >= _SEVERAL}


def _without_redundant(
    needs: dict[str, list[Counted]], policy: Policy, resolve: Resolver
) -> dict[str, int]:
    """Drop each rule that a wider needed rule covers, and count the calls of those that stay."""

    def replaces(wider: str, text: str) -> bool:
        widened = _allowing(policy, wider)
        return not any(text in narrowest_rules(widened, call, resolve) for call, _ in needs[text])

    kept: dict[str, list[Counted]] = {}
    for text in sorted(needs, key=_stem):
        wider = (each for each in kept if text.startswith(_stem(each)) and replaces(each, text))
        served = kept.setdefault(next(wider, text), [])
        known = {id(call) for call, _ in served}
        served += [each for each in needs[text] if id(each[0]) not in known]
    return {text: sum(count for _, count in calls) for text, calls in kept.items()}


def _stem(text: str) -> str:
    return text.removesuffix(":*)").removesuffix("**)")


def _allowing(policy: Policy, text: str) -> Policy:
    return policy._replace(allow=[*policy.allow, _rule(text, policy)])


def _rule(text: str, policy: Policy) -> Rule:
    return parse_rules(text, COMMAND_LINE, policy.cwd)[0]
