"""Deciding on a command line."""

import os
import shlex
from functools import partial
from pathlib import Path
from typing import NamedTuple

from roba.policy.decision import Decision, ToolCall, allowed_by, denied, denied_by, denied_without
from roba.policy.file_gate import decide_path, path_denial
from roba.policy.paths import Resolver
from roba.policy.policy import Policy
from roba.policy.rules import Rule, exact_rule
from roba.policy.shell import harmless, patterns, table, wrappers
from roba.policy.shell.git import is_own_repository
from roba.policy.shell.harmless import WRITING, entry_of
from roba.policy.shell.line import STREAMS, Line, RefusedError
from roba.policy.shell.narrowest import prefix_rule
from roba.policy.shell.patterns import names_reading_command
from roba.policy.shell.program import UnknownError
from roba.policy.shell.runners import is_for_runner, runner_rule
from roba.policy.shell.syntax import Command, Redirection, Script, UnparsableError, parse_script
from roba.policy.shell.unwrapping import Layer, layers, run_by_xargs
from roba.policy.shell.values import possible_commands
from roba.policy.shell.words import Word

_WATCHED = {
    *table.PROGRAMS, *wrappers.WRAPPERS,
    "cd", "chmod", "cp", "dd", "ln", "mkdir", "mv", "popd", "pushd", "rm", "rmdir", "tee", "touch",
}  # fmt: skip
"""Claude holds these to the working folders even under a rule. Approving them would undo that."""


class Verdict(NamedTuple):
    """A command may run."""

    rule: Rule | None
    checked_whole: bool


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


def decide_command(line: Line, command: Command) -> Verdict | Decision:
    """A Decision is a denial."""
    is_exact = line.policy.exact_commands
    found = [Layer(command)] if is_exact else layers(command)
    matches = [(rule, layer) for layer in found for rule in _matching(line, layer, found[-1])]
    plain = next((match for match in matches if not match[0].source.safe_flags_only), None)
    if plain and is_exact:
        return Verdict(plain[0], checked_whole=False)
    inner = found[-1]
    if denial := _misplaced(line, plain[1] if plain else inner, is_ruled=bool(plain)):
        return denial
    if plain:
        return _under_rule(line, inner, plain[0])
    if not is_exact and (lent := _rule_behind_xargs(line, inner.command)):
        return Verdict(lent, checked_whole=True)
    if not matches and (is_exact or not harmless.knows(inner.command, ruled=False)):
        is_doubtful = _is_watched(inner.command) and _may_lead_outside(line, inner.command)
        rule = _rule_for(line, inner.command, is_doubtful)
        return denied_without(f"no rule allows `{str(command)[:80]}`", rule)
    if objection := harmless.objection(line, inner, ruled=bool(matches)):
        return _explained(line, inner.command, objection)
    return Verdict(matches[0][0] if matches else None, checked_whole=True)


def _matching(line: Line, layer: Layer, inner: Layer) -> list[Rule]:
    """Return the allow rules that match one layer of a command."""
    rules = patterns.allowing(line.grants, layer.command)
    if entry_of(inner.command, ruled=True) in WRITING:
        # A set's `git branch:*` lists branches, and must not admit `git branch -m`.
        rules = [
            rule
            for rule in rules
            if not (rule.source.safe_flags_only and names_reading_command(rule.pattern or "*"))
        ]
    if line.policy.exact_commands:
        return rules
    others = [rule for rule in rules if not is_for_runner(rule)]
    for_runner = runner_rule(line, layer.command)
    return [*others, for_runner] if for_runner else others


def _rule_behind_xargs(line: Line, command: Command) -> Rule | None:
    """One that takes any further words, for a program whose words the gate does not read."""
    fed = run_by_xargs(command)
    if not fed or _is_watched(fed) or _runs_git(fed):
        return None
    matching = (r for r in _matching(line, Layer(fed), Layer(fed)) if not r.source.safe_flags_only)
    return next((r for r in matching if (r.pattern or "").endswith((":*", " *"))), None)


def _under_rule(line: Line, layer: Layer, rule: Rule) -> Verdict | Decision:
    """The rule decides, unless the command would open a denied file."""
    is_watched, opens_files = _is_watched(layer.command), harmless.opens_files(layer.command)
    if is_for_runner(rule) or not (is_watched or opens_files):
        return Verdict(rule, checked_whole=True)
    objection = harmless.objection(line, layer, ruled=True)
    if objection and objection.rule and opens_files:
        return objection
    return Verdict(rule, checked_whole=not (is_watched and objection))


def foreign_repository(line: Line, command: Command, folders: set[Path]) -> Decision | None:
    """A rule for git means this project's repository, unless a rule lets the shell leave it."""
    if line.policy.exact_commands or not _runs_git(command):
        return None
    for folder in map(line.resolve, folders):
        names = (str(folder), os.path.relpath(folder, line.policy.cwd))
        moves = (
            Command([], [Word(verb), Word(name)]) for verb in ("cd", "pushd") for name in names
        )
        if folder == line.policy.cwd or any(patterns.allowing(line.grants, m) for m in moves):
            continue
        if denial := _foreign(line, folder):
            return denial
    return None


def _misplaced(line: Line, layer: Layer, is_ruled: bool) -> Decision | None:
    if not _runs_git(layer.command):
        return None
    try:
        folders = layer.folders(line)
    except UnknownError as problem:
        # Without `git -C`, a rule allowed the move, or that command is denied itself.
        return _explained(line, layer.command, denied(str(problem))) if layer.moved_to else None
    except RefusedError as refusal:
        return refusal.decision
    if is_ruled and not layer.moved_to:
        return foreign_repository(line, layer.command, folders)
    denial = next(filter(None, (_foreign(line, folder) for folder in folders)), None)
    return denial and denied_without(
        denial.reason, exact_rule(line.script.source.decode(), "Bash(git:*)")
    )


def _foreign(line: Line, folder: Path) -> Decision | None:
    if is_own_repository(line, folder):
        return None
    reason = f"{folder} may be another repository, and git runs the programs that its config names"
    return denied_without(reason, exact_rule(f"cd {shlex.quote(str(folder))}", "Bash(cd:*)"))


def _explained(line: Line, command: Command, objection: Decision) -> Decision:
    reason = f"`{str(command)[:80]}` needs a rule: {objection.reason}"
    if objection.rule or objection.remedy:
        return objection
    return denied_without(reason, _rule_for(line, command, _is_watched(command)))


def _rule_for(line: Line, command: Command, may_be_refused: bool) -> str:
    """Claude may refuse what a prefix allows. The whole line as a rule is sure to pass."""
    if may_be_refused or line.private_variable():
        return exact_rule(line.script.source.decode(), otherwise=prefix_rule(command))
    return prefix_rule(command)


def _may_lead_outside(line: Line, command: Command) -> bool:
    places = (line.resolve(line.cwd / word.text) for word in command.words[1:])
    is_inside = all(place.is_relative_to(line.policy.cwd) for place in places)
    return not is_inside or any(word.pieces for word in command.words)


def _runs_git(command: Command) -> bool:
    return os.path.basename(layers(command)[-1].command.program) in ("git", "gh")


def _is_watched(command: Command) -> bool:
    program = os.path.basename(command.program)
    # `git diff` compares any two files, when one lies outside the repository.
    compares = program == "git" and any(word.text == "diff" for word in command.words)
    return compares or program in _WATCHED
