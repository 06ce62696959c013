"""The one function that decides every tool call."""

import re
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from roba.policy import tools
from roba.policy.decision import Decision, ToolCall, allowed_by, denied, denied_by
from roba.policy.file_gate import decide_file_call
from roba.policy.paths import Resolver
from roba.policy.policy import Policy
from roba.policy.rules import Rule
from roba.system.files import real

_PLAIN_AUTHORITY = re.compile(r"[a-z0-9_.-]+(:\d+)?", re.ASCII | re.IGNORECASE)


def decide(policy: Policy, call: ToolCall, resolve: Resolver = real) -> Decision:
    """`resolve` follows links, and is the only way in which a decision sees the machine."""
    call = call._replace(tool=tools.canonical(call.tool))
    try:
        return _decide(policy, call, resolve)
    except Exception as error:  # claude would run the call if the gate failed
        return denied(f"the call could not be checked: {error}")


def _decide(policy: Policy, call: ToolCall, resolve: Resolver) -> Decision:
    if rule := policy.removing(call.tool):
        return denied_by(rule)
    if not policy.offers(call.tool):
        return denied(f"{call.tool} is not in the policy", *_granting_flag(call))
    if call.tool in tools.FILE_TOOLS:
        objection = decide_file_call(policy, call, resolve)
    elif call.tool in tools.SHELLS:
        from roba.policy.shell.gate import decide_shell_call

        objection = decide_shell_call(policy, call, resolve)
    else:
        objection = _decide_by_name(policy, call)
    return objection or _allowed(policy, call.tool)


def _allowed(policy: Policy, tool: str) -> Decision:
    if source := policy.full_auto:
        return Decision(True, f"allowed by --full-auto {source}", "full_auto", source)
    rules = [rule for rule in policy.granting(tool) if rule.pattern is None]
    return allowed_by(rules[0]) if rules else Decision(True, "it carries the answer")


def _granting_flag(call: ToolCall) -> tuple[str, ...]:
    if call.tool in tools.WRITERS:
        return ("--writable",)
    command = call.input.get("command") if call.tool == "Bash" else None
    if program := isinstance(command, str) and re.match(r"\s*([\w./-]+)(\s|$)", command):
        return "--allow-tool", f"Bash({program[1]}:*)"
    exists = call.tool in tools.KNOWN or call.tool.startswith(tools.MCP_PREFIX)
    return ("--allow-tool", call.tool) if exists else ()


def _decide_by_name(policy: Policy, call: ToolCall) -> Decision | None:
    if call.tool == "Agent" and call.input.get("isolation") and not policy.offers("EnterWorktree"):
        return denied("an isolated agent makes a worktree", "--allow-tool", "EnterWorktree")
    denials = [rule for rule in policy.deny if rule.names(call.tool)]
    grants = policy.granting(call.tool)
    is_open = policy.full_auto or not grants or any(rule.pattern is None for rule in grants)
    if is_open and not denials:
        return None
    name = _subject(call)
    for rule in denials:
        if _covers(rule, name) or (call.tool == "WebFetch" and _is_subdomain(name, rule)):
            return denied_by(rule)
    if is_open:
        return None
    if matching := [rule for rule in grants if _covers(rule, name)]:
        return allowed_by(matching[0])
    return denied(f"no rule allows {call.tool}({name})", "--allow-tool", f"{call.tool}({name})")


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


def _covers(rule: Rule, name: str) -> bool:
    """`Skill(deploy:*)` covers `deploy` with any arguments, and the skills of such a plugin."""
    pattern = (rule.pattern or "").casefold()
    readings = pattern, re.sub(r"[: ]\*$|\.$", "", pattern)
    return any(fnmatchcase(name.casefold(), reading) for reading in readings)


def _is_subdomain(name: str, rule: Rule) -> bool:
    return name.endswith("." + (rule.pattern or "").removeprefix("domain:").rstrip(".").casefold())
