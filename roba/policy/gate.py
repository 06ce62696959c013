"""The gate: the one function that decides every tool call."""

import re
from functools import cache, partial
from urllib.parse import urlsplit

from roba.policy import hosts, remedies, tools
from roba.policy.decision import Decision, ToolCall, allowed_by, denied, denied_by, denied_without
from roba.policy.file_gate import decide_file_call, without_secrets
from roba.policy.paths import Resolver
from roba.policy.policy import Policy
from roba.policy.rules import Rule, star_matches
from roba.system.files import real

_PLAIN_AUTHORITY = re.compile(r"[a-z0-9_.-]+(:\d+)?", re.ASCII | re.IGNORECASE)


def decide(policy: Policy, call: ToolCall, resolve: Resolver = real) -> Decision:
    """Decide whether the policy allows a call, denies it or asks a person.

    `resolve` follows symlinks. A denial's remedy has been tested: with it, the call would pass.
    """
    resolve = cache(resolve)
    decide_under = partial(_decide_safely, call=call, resolve=resolve)
    if not policy.ask:
        return remedies.with_full_remedy(policy, decide_under)
    if (unasked := decide_under(policy.if_unasked())).allowed:
        return unasked
    approved = remedies.with_full_remedy(policy.if_approved(), decide_under)
    return _asking(policy, approved, unasked) if approved.allowed else approved


def _asking(policy: Policy, approved: Decision, unasked: Decision) -> Decision:
    """Return the decision on a call that passes only with approval, citing the `ask` rule."""
    cited = {(each.rule, each.source) for each in (unasked, approved)}
    rule = next((rule for rule in policy.ask if (str(rule), rule.source) in cited), None)
    why = f"by {rule} {rule.source}" if rule else f"since {unasked.reason}"
    return approved._replace(
        allowed=False,
        asks=True,
        reason=f"it needs approval, {why}",
        rule=rule and str(rule),
        source=rule and rule.source,
    )


def narrowest_rules(policy: Policy, call: ToolCall, resolve: Resolver = real) -> list[str]:
    """Return the allow rules that a call needs. Empty if it passes already, or none would help."""
    return remedies.missing_rules_for(policy, lambda tried: _decide_safely(tried, call, resolve))


def _decide_safely(policy: Policy, call: ToolCall, resolve: Resolver) -> Decision:
    """Decide a call, turning any error into a denial."""
    try:
        return _decide(policy, call._replace(tool=tools.canonical(call.tool)), resolve)
    except Exception as error:  # claude would run the call if the gate failed
        return denied(f"the call could not be checked: {error}")


def _decide(policy: Policy, call: ToolCall, resolve: Resolver) -> Decision:
    if rule := policy.whole_tool_denial(call.tool):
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
        return _deny_missing_tool(call.tool, decision)
    decision = decision or _allowed(policy, call.tool)
    if decision.allowed and call.tool == "Grep":
        return decision._replace(new_input=without_secrets(policy, call, resolve))
    return decision


def _allowed(policy: Policy, tool: str) -> Decision:
    """Return the approval of a call that needed no pattern, citing what allows its tool."""
    if source := policy.full_auto:
        return Decision(True, f"allowed by --full-auto {source}", "full_auto", source)
    rules = [rule for rule in policy.allow_rules_for(tool) if rule.pattern is None]
    return allowed_by(rules[0]) if rules else Decision(True, "it carries the answer")


def _deny_missing_tool(tool: str, denial: Decision | None) -> Decision:
    """Deny a tool that the policy does not offer.

    `denial` is the decision on the call's own input. It is preferred, as its remedy is narrower.
    """
    reason = f"{tool} is not in the policy"
    if denial and not denial.allowed:
        is_about_path = tool in tools.FILE_TOOLS and not denial.missing_rules
        return denial if denial.rule or is_about_path else denial._replace(reason=reason)
    exists = tool in tools.KNOWN or tool.startswith(tools.MCP_PREFIX)
    return denied_without(reason, tool) if exists else denied(reason)


def _decide_by_name(policy: Policy, call: ToolCall) -> Decision | None:
    """Decide a call whose rules match a name: a domain, an agent or a skill."""
    if call.tool == "Agent" and call.input.get("isolation") and not policy.offers("EnterWorktree"):
        return denied_without("an isolated agent makes a worktree", "EnterWorktree")
    if call.tool != "WebFetch" and call.tool not in tools.NAMED_BY:
        return None
    denials = [rule for rule in policy.deny if rule.names(call.tool)]
    is_open = policy.is_open(call.tool)
    if is_open and not (denials or policy.sandbox):
        return None
    name = _matched_name(call)
    for rule in denials:
        if _covers(rule, name) or _covers_parent_domain(rule, name):
            return denied_by(rule)
    if policy.sandbox and (denial := _sandbox_denial(policy, call, name)):
        return denial
    if is_open:
        return None
    grants = policy.allow_rules_for(call.tool)
    if matching := [rule for rule in grants if _covers(rule, name, narrowly=True)]:
        return allowed_by(matching[0])
    return denied_without(f"no rule allows {call.tool}({name})", f"{call.tool}({name})")


def _sandbox_denial(policy: Policy, call: ToolCall, name: str) -> Decision | None:
    """Return a denial if a Skill or WebFetch call would get round the sandbox, else None."""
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


def _matched_name(call: ToolCall) -> str:
    """Return the text that this tool's patterns are matched against."""
    if call.tool != "WebFetch":
        name = call.text(tools.NAMED_BY[call.tool]).strip().lstrip("/")
        return name or "general-purpose"
    url = urlsplit(call.text("url"))
    # Parsers disagree about anything else, so claude might reach another host than is judged here.
    if not _PLAIN_AUTHORITY.fullmatch(url.netloc):
        raise ValueError("the URL does not have a plain host name")
    return f"domain:{(url.hostname or '').rstrip('.')}"


def _covers(rule: Rule, name: str, narrowly: bool = False) -> bool:
    """Tell whether a rule's pattern matches a name. Allow rules are matched `narrowly`.

    `Skill(deploy:*)` covers `deploy` with any arguments, and the skills of such a plugin.
    """
    pattern = (rule.pattern or "").casefold()
    if narrowly and rule.tool == "WebFetch" and pattern != "domain:*":
        # Only a leading `*.` spans dots: `example.*` must not admit `example.evil.test`.
        labels = re.escape(pattern.rstrip(".")).replace(r":\*\.", r":.+\.").replace(r"\*", "[^.]*")
        return bool(re.fullmatch(labels, name))
    readings = pattern, re.sub(r"[: ]\*$|\.$", "", pattern)
    return any(star_matches(reading, name.casefold()) for reading in readings)


def _covers_parent_domain(rule: Rule, name: str) -> bool:
    """Tell whether `name` is a subdomain of the domain in a WebFetch rule."""
    domain = (rule.pattern or "").removeprefix("domain:").rstrip(".").casefold()
    return rule.tool == "WebFetch" and star_matches(f"*.{domain}", name)
