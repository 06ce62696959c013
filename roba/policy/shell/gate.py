"""Deciding on a command line."""

import os
from functools import partial

from roba.policy.decision import Decision, ToolCall, allowed_by, denied, denied_by, denied_without
from roba.policy.file_gate import decide_path, path_denial
from roba.policy.paths import Resolver
from roba.policy.policy import Policy
from roba.policy.rules import Rule, exact_rule
from roba.policy.shell import harmless, patterns, wrappers
from roba.policy.shell.command_gate import Verdict, decide_command, foreign_repository
from roba.policy.shell.line import STREAMS, Line
from roba.policy.shell.narrowest import prefix_rule
from roba.policy.shell.program import UnknownError
from roba.policy.shell.syntax import Redirection, Script, UnparsableError, parse_script
from roba.policy.shell.unwrapping import layers
from roba.policy.shell.values import possible_commands


def decide_shell_call(policy: Policy, call: ToolCall, resolve: Resolver) -> Decision | None:
    """None if nothing speaks against the call, and no pattern was needed."""
    text, is_open = call.text("command"), policy.is_open(call.tool)
    denials = [r for r in policy.deny if r.tool == "Bash" and not r.tests_parameter_only]
    if call.tool == "PowerShell":
        return denied_by(denials[0]) if denials else _decide_powershell(policy, text)
    try:
        script = parse_script(text)
        line = Line(policy, call.cwd, script, resolve)
        possible = partial(possible_commands, line)
        for rule in denials:
            if patterns.denies(rule.pattern or "*", text, script, possible=possible):
                return _denied_line(rule, script)
    except UnparsableError as problem:
        return None if is_open and not denials else denied(f"cannot check the command: {problem}")
    for target, writes, _ in script.redirections:
        tool = "Write" if writes else "Read"
        if denial := path_denial(policy, tool, call.cwd / target.text, resolve):
            return denial
    if is_open or call.tool != "Bash":
        return _printed_secret(line)
    return _decide_line(line, text)


def _printed_secret(line: Line) -> Decision | None:
    """Return the denial of a command that plainly prints a secret, where any command may run.

    One inside `$(...)` may read it, since that is how a project's `.env` is often loaded.
    """
    commands = line.script.commands
    for command in commands if (rule := line.policy.secrets_rule) else ():
        inner = layers(command)[-1]
        if not harmless.opens_files(inner.command):
            continue
        if any(outer.start < command.start and command.end <= outer.end for outer in commands):
            continue
        objection = harmless.objection(line, inner, ruled=True)
        if objection and objection.rule == str(rule):
            return objection
    return None


def _denied_line(rule: Rule, script: Script) -> Decision:
    denial = denied_by(rule)
    if any(wrappers.runs_unseen_script(command.words) for command in script.commands):
        return denial._replace(
            reason=f"a shell would run unseen input, which may be {denial.reason}"
        )
    return denial


def _decide_line(line: Line, text: str) -> Decision:
    decision = _decide_by_patterns(line, text)
    if decision.checked_whole or (decision.rule and not decision.allowed):
        return decision
    for rule in line.grants:
        if patterns.spells_out(rule.pattern or "", text) and not rule.source.safe_flags_only:
            objections = (foreign_repository(line, c, {line.cwd}) for c in line.script.commands)
            return next(filter(None, objections), allowed_by(rule)._replace(checked_whole=True))
    return decision


def _decide_by_patterns(line: Line, text: str) -> Decision:
    script = line.script
    if hidden := patterns.hidden_code(script):
        reason = f"cannot tell what `{hidden[0][:80]}` would run; write it more simply"
        return denied_without(reason, exact_rule(text))
    if not script.commands:
        return denied("the line holds no command")
    verdicts = [decide_command(line, command) for command in script.commands]
    objections = [verdict for verdict in verdicts if isinstance(verdict, Decision)]
    objections += filter(None, (_redirection_denial(line, each) for each in script.redirections))
    if objections:
        return _foremost(objections)
    if not line.grants:
        return denied_without("no rule allows a command", prefix_rule(script.commands[0]))
    passed = [verdict for verdict in verdicts if isinstance(verdict, Verdict)]
    used: list[Rule] = [verdict.rule for verdict in passed if verdict.rule]
    decision = allowed_by(*used) if used else Decision(True, "it is harmless")
    is_whole = all(verdict.checked_whole for verdict in passed) and not line.private_variable()
    return decision._replace(checked_whole=is_whole)


def _foremost(objections: list[Decision]) -> Decision:
    """A denial rule's, since no flag lifts it; else the first, with all the rules that lack."""
    first = next((each for each in objections if each.rule), objections[0])
    if first.rule or not (first.remedy or "").startswith("--also-allow"):
        return first
    missing_rules = (each.missing_rules for each in objections if each.remedy != "--writable")
    return denied_without(
        first.reason, *dict.fromkeys(rule for rules in missing_rules for rule in rules)
    )


def _redirection_denial(line: Line, redirection: Redirection) -> Decision | None:
    target, tool = redirection.target, "Write" if redirection.writes else "Read"
    # Writing to /dev/stdout opens anew whichever file a `<` put there.
    has_input = not all(each.writes for each in line.script.redirections)
    if target.text == "/dev/null" or (target.text in STREAMS and not has_input):
        return None
    if rule := line.policy.whole_tool_denial(tool):
        return denied_by(rule)
    try:
        line.require_same_checkout(redirection.start)
    except UnknownError as problem:
        return denied(str(problem))
    try:
        if target.dynamic:
            raise UnknownError
        folders = {line.cwd} if os.path.isabs(target.text) else line.folders_at(redirection.start)
    except UnknownError:
        return denied(f"cannot tell which file `{target.text}` is; give its absolute path")
    for folder in folders:
        if not redirection.writes and os.path.isdir(folder / target.text):
            return denied(f"`{target.text}` is a folder, which /dev/stdin would then lead to")
        decision = decide_path(line.policy, tool, folder / target.text, line.resolve)
        if decision and not decision.allowed:
            return decision._replace(reason=f"in a redirection, {decision.reason}")
    return None


def _decide_powershell(policy: Policy, text: str) -> Decision | None:
    for rule in policy.deny:
        is_pattern = rule.tool == "PowerShell" and not rule.tests_parameter_only
        if is_pattern and patterns.mentions(rule.pattern or "", text):
            return denied_by(rule)
    if policy.is_open("PowerShell"):
        return None
    for rule in policy.allow_rules_for("PowerShell"):
        if patterns.allows_powershell(rule.pattern or "", text):
            return allowed_by(rule)
    return denied_without(f"no rule allows `{text[:80]}`", "PowerShell")
