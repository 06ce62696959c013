"""Deciding on a command line."""

from roba.policy.decision import Decision, ToolCall, allowed_by, denied, denied_by, lacks
from roba.policy.file_gate import decide_path, path_denial
from roba.policy.paths import Resolver
from roba.policy.policy import Policy
from roba.policy.rules import Rule
from roba.policy.shell import patterns
from roba.policy.shell.narrowest import prefix_rule
from roba.policy.shell.syntax import Redirection, Script, UnparsableError, parse_script

_HARMLESS_FILES = {"/dev/null", "/dev/stdout", "/dev/stderr"}
_CHANGE_FOLDER = {"cd", "pushd", "popd", "chdir", "builtin", "command", "eval", "source", "."}


def decide_shell_call(policy: Policy, call: ToolCall, resolve: Resolver) -> Decision | None:
    """None if nothing speaks against the call, and no pattern was needed."""
    text, grants = call.text("command"), policy.granting(call.tool)
    denials = [
        rule for rule in policy.deny if rule.tool == "Bash" and not rule.tests_parameter_only
    ]
    is_open = policy.is_open(call.tool)
    if call.tool == "PowerShell":
        return denied_by(denials[0]) if denials else None
    try:
        script = parse_script(text)
    except UnparsableError as problem:
        return None if is_open and not denials else denied(f"cannot check the command: {problem}")
    for rule in denials:
        if patterns.denies(rule.pattern or "*", text, script):
            return denied_by(rule)
    for target, writes in script.redirections:
        tool = "Write" if writes else "Read"
        if denial := path_denial(policy, tool, call.cwd / target.text, resolve):
            return denial
    if is_open:
        return None
    if spelt_out := [rule for rule in grants if patterns.spells_out(rule.pattern or "", text)]:
        return allowed_by(spelt_out[0])
    return _decide_by_patterns(policy, call, script, resolve)


def _decide_by_patterns(
    policy: Policy, call: ToolCall, script: Script, resolve: Resolver
) -> Decision:
    if hidden := patterns.hidden_code(script):
        return denied(f"cannot tell what `{hidden[0][:80]}` would run; write it more simply")
    used: list[Rule] = []
    for command in script.commands:
        grants = policy.granting(call.tool)
        matching = [rule for rule in grants if patterns.allows(rule.pattern or "", command)]
        if not matching:
            return lacks(f"no rule allows `{str(command)[:80]}`", prefix_rule(command))
        used.append(matching[0])
    for redirection in script.redirections:
        objection = _decide_redirection(policy, call, script, redirection, resolve)
        if objection and not objection.allowed:
            return objection._replace(reason=f"in a redirection, {objection.reason}")
    return allowed_by(*used) if used else denied("the line holds no command")


def _decide_redirection(
    policy: Policy, call: ToolCall, script: Script, redirection: Redirection, resolve: Resolver
) -> Decision | None:
    target, tool = redirection.target, "Write" if redirection.writes else "Read"
    if target.text in _HARMLESS_FILES:
        return None
    moves = any(c.words and c.words[0].text in _CHANGE_FOLDER for c in script.commands)
    if target.dynamic or (moves and not target.text.startswith("/")):
        return denied(f"cannot tell which file `{target.text}` is; give its absolute path")
    if rule := policy.removing(tool):
        return denied_by(rule)
    return decide_path(policy, tool, call.cwd / target.text, resolve)
