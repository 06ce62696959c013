"""Why claude refused a call that the policy allows. It says little, so roba works it out."""

import re

from roba.policy import tools
from roba.policy.decision import Decision, ToolCall, denied, lacks
from roba.policy.file_gate import path_denial
from roba.policy.policy import Policy
from roba.policy.rules import exact_rule
from roba.system.files import real

_WOULD_ASK = ("don't ask mode", "approval", "requested permissions")
_BY_A_RULE = "Permission to use Bash with command"


def explain_refusal(policy: Policy, call: ToolCall, allowed: Decision, message: str) -> Decision:
    """`message` is what claude told the model, if it says."""
    start = "the policy allows it, but"
    said = message.partition(". ")[0][:160]
    if policy.mode not in ("dontAsk", "bypassPermissions"):
        reason = f"{start} claude did not approve it in {policy.mode} mode"
        return denied(f"{reason} ({said})" if said else reason, "--permission-mode", "dontAsk")
    if message.startswith(_BY_A_RULE) and (denial := _denial_of_a_word(policy, call)):
        return denial
    if not any(words in message for words in _WOULD_ASK):
        reason = f"{start} a hook or a rule in claude's settings refused it"
        return denied(f"{reason} ({said})" if said else reason)
    if call.tool == "Bash" and not (allowed.checked_whole or policy.is_open("Bash")):
        reason = f"{start} claude also judges this program's paths and flags, and wants approval"
        return lacks(reason, exact_rule(call.text("command")))
    if policy.full_auto or call.tool not in (*tools.WRITING, "Bash"):
        return denied(f"{start} claude wants a person's approval; check its `ask` rules")
    reason = f"{start} claude wants approval to change a file that runs code, such as .vscode/*"
    return denied(reason, "--full-auto")


def _denial_of_a_word(policy: Policy, call: ToolCall) -> Decision | None:
    """Claude is given the path denials too, and applies them where the gate leaves a line alone."""
    words = re.findall(r"""[^\s;&|<>()'"]+""", call.text("command"))
    denials = (path_denial(policy, "Write", call.cwd / word, real) for word in words)
    return next(filter(None, denials), None)
