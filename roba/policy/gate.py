"""The one function that decides every tool call."""

import re
from functools import cache
from urllib.parse import urlsplit

from roba.policy import hosts, remedies, tools
from roba.policy.decision import Decision, ToolCall, allowed_by, denied, denied_by, lacks
from roba.policy.file_gate import decide_file_call, without_secrets
from roba.policy.paths import Resolver
from roba.policy.policy import Policy
from roba.policy.rules import Rule, star_matches
from roba.system.files import real

_PLAIN_AUTHORITY = re.compile(r"[a-z0-9_.-]+(:\d+)?", re.ASCII | re.IGNORECASE)


def decide(policy: Policy, call: ToolCall, resolve: Resolver = real) -> Decision:
    """`resolve` follows links. A denial's remedy has been tried, and lets the whole call pass."""
    resolve = cache(resolve)
    return remedies.completed(policy, lambda tried: _decide_safely(tried, call, resolve))


def narrowest_rules(policy: Policy, call: ToolCall, resolve: Resolver = real) -> list[str]:
    """What to allow so that the call passes. Empty if it does already, or if no rule can help."""
    return remedies.lacking_rules(policy, lambda tried: _decide_safely(tried, call, resolve))


def _decide_safely(policy: Policy, call: ToolCall, resolve: Resolver) -> Decision:
    try:
        return _decide(policy, call._replace(tool=tools.canonical(call.tool)), resolve)
    except Exception as error:  # claude would run the call if the gate failed
        return denied(f"the call could not be checked: {error}")


def _decide(policy: Policy, call: ToolCall, resolve: Resolver) -> Decision:
    if rule := policy.removing(call.tool):
        return denied_by(rule)
    for rule in policy.deny:
        if rule.names(call.tool) and rule.matches_input(call.input):
            return denied_by(rule)
    if call.tool in tools.FILE_TOOLS:
        decision = decide_file_call(policy, call, resolve)
    elif call.tool in tools.SHELLS:
        from roba.policy.shell.gate import decide_shell_call

        decision = decide_shell_call(policy, call, resolve)
    else:
        decision = _decide_by_name(policy, call)
    if not policy.offers(call.tool):
        return _absent(call.tool, decision)
    decision = decision or _allowed(policy, call.tool)
    if decision.allowed and call.tool == "Grep":
        return decision._replace(new_input=without_secrets(policy, call, resolve))
    return decision


def _allowed(policy: Policy, tool: str) -> Decision:
    if source := policy.full_auto:
        return Decision(True, f"allowed by --full-auto {source}", "full_auto", source)
    rules = [rule for rule in policy.granting(tool) if rule.pattern is None]
    return allowed_by(rules[0]) if rules else Decision(True, "it carries the answer")


def _absent(tool: str, objection: Decision | None) -> Decision:
    """`objection` is to the call itself, and so knows the narrower remedy."""
    reason = f"{tool} is not in the policy"
    if objection and not objection.allowed:
        is_about_path = tool in tools.FILE_TOOLS and not objection.lacking
        return objection if objection.rule or is_about_path else objection._replace(reason=reason)
    exists = tool in tools.KNOWN or tool.startswith(tools.MCP_PREFIX)
    return lacks(reason, tool) if exists else denied(reason)


def _decide_by_name(policy: Policy, call: ToolCall) -> Decision | None:
    if call.tool == "Agent" and call.input.get("isolation") and not policy.offers("EnterWorktree"):
        return lacks("an isolated agent makes a worktree", "EnterWorktree")
    if call.tool != "WebFetch" and call.tool not in tools.NAMED_BY:
        return None
    denials = [rule for rule in policy.deny if rule.names(call.tool)]
    is_open = policy.is_open(call.tool)
    if is_open and not (denials or policy.sandbox):
        return None
    name = _subject(call)
    for rule in denials:
        if _covers(rule, name) or _covers_parent_domain(rule, name):
            return denied_by(rule)
    if policy.sandbox and (denial := _unconfined(policy, call, name)):
        return denial
    if is_open:
        return None
    grants = policy.granting(call.tool)
    if matching := [rule for rule in grants if _covers(rule, name, narrowly=True)]:
        return allowed_by(matching[0])
    return lacks(f"no rule allows {call.tool}({name})", f"{call.tool}({name})")


def _unconfined(policy: Policy, call: ToolCall, name: str) -> Decision | None:
    if call.tool == "Skill" and policy.skills is not None and name not in policy.skills:
        return denied(
            f"the skill `{name}` was not there at the start; its hooks would run unconfined"
        )
    return _host_denial(policy, call) if call.tool == "WebFetch" and policy.full_auto else None


def _host_denial(policy: Policy, call: ToolCall) -> Decision | None:
    url = urlsplit(call.text("url"))
    name, port = url.hostname or "", url.port or 443  # claude fetches by HTTPS alone
    if hosts.is_allowed(policy.hosts, name, port):
        return None
    host = hosts.host_flag(name, port)
    return denied(f"{host} is not an allowed host", "--allow-host", host)


def _subject(call: ToolCall) -> str:
    """What a pattern on this tool is matched against."""
    if call.tool != "WebFetch":
        name = call.text(tools.NAMED_BY[call.tool]).strip().lstrip("/")
        return name or "general-purpose"
    url = urlsplit(call.text("url"))
    # Parsers disagree about anything else, so claude might reach another host than is judged here.
    if not _PLAIN_AUTHORITY.fullmatch(url.netloc):
        raise ValueError("the URL does not have a plain host name")
    return f"domain:{(url.hostname or '').rstrip('.')}"


def _covers(rule: Rule, name: str, narrowly: bool = False) -> bool:
    """`Skill(deploy:*)` covers `deploy` with any arguments, and the skills of such a plugin."""
    pattern = (rule.pattern or "").casefold()
    if narrowly and rule.tool == "WebFetch" and pattern != "domain:*":
        # Only a leading `*.` spans dots: `example.*` must not admit `example.evil.test`.
        labels = re.escape(pattern.rstrip(".")).replace(r":\*\.", r":.+\.").replace(r"\*", "[^.]*")
        return bool(re.fullmatch(labels, name))
    readings = pattern, re.sub(r"[: ]\*$|\.$", "", pattern)
    return any(star_matches(reading, name.casefold()) for reading in readings)


def _covers_parent_domain(rule: Rule, name: str) -> bool:
    domain = (rule.pattern or "").removeprefix("domain:").rstrip(".").casefold()
    return rule.tool == "WebFetch" and star_matches(f"*.{domain}", name)
