"""Decide a command line: first the deny rules, then each command and redirection in it."""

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
from roba.policy.shell.syntax import (
    Redirection,
    Script,
    SimpleCommand,
    UnparsableError,
    parse_script,
)
from roba.policy.shell.unwrapping import Unwrapped, run_by_xargs, unwrap
from roba.policy.shell.values import possible_commands
from roba.policy.shell.words import Word

_PATH_CHECKED = {
    *table.PROGRAMS, *wrappers.WRAPPERS,
    "cd", "chmod", "cp", "dd", "ln", "mkdir", "mv", "popd", "pushd", "rm", "rmdir", "tee", "touch",
}  # fmt: skip
"""Claude confines these to the working folders even under a rule, unless the gate approves them."""


class Approval(NamedTuple):
    """The approval of one command. `rule` is None if it is harmless and needed none."""

    rule: Rule | None
    checked_whole: bool


def decide_shell_call(policy: Policy, call: ToolCall, resolve: Resolver) -> Decision | None:
    """Decide a shell tool's call. Return None if it is allowed without needing a pattern."""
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
        inner = unwrap(command)[-1]
        if not harmless.opens_files(inner.command):
            continue
        if any(outer.start < command.start and command.end <= outer.end for outer in commands):
            continue
        denial = harmless.denial_of(line, inner, ruled=True)
        if denial and denial.rule == str(rule):
            return denial
    return None


def _denied_line(rule: Rule, script: Script) -> Decision:
    """Return a deny rule's denial, with an explanation if it matched only unseen input."""
    denial = denied_by(rule)
    if any(wrappers.runs_unseen_script(command.words) for command in script.commands):
        return denial._replace(
            reason=f"a shell would run unseen input, which may be {denial.reason}"
        )
    return denial


def _decide_line(line: Line, text: str) -> Decision:
    """Decide a line command by command, or else by a rule that spells out the whole line."""
    decision = _decide_by_patterns(line, text)
    if decision.checked_whole or (decision.rule and not decision.allowed):
        return decision
    for rule in line.allow_rules:
        if patterns.matches_exactly(rule.pattern or "", text) and not rule.source.safe_flags_only:
            denials = (foreign_repository_denial(line, c, {line.cwd}) for c in line.script.commands)
            return next(filter(None, denials), allowed_by(rule)._replace(checked_whole=True))
    return decision


def _decide_by_patterns(line: Line, text: str) -> Decision:
    """Allow a line only if each of its commands and redirections is allowed."""
    script = line.script
    if hidden := patterns.hidden_code(script):
        reason = f"cannot tell what `{hidden[0][:80]}` would run; write it more simply"
        return denied_without(reason, exact_rule(text))
    if not script.commands:
        return denied("the line holds no command")
    results = [decide_command(line, command) for command in script.commands]
    denials = [result for result in results if isinstance(result, Decision)]
    denials += filter(None, (_redirection_denial(line, each) for each in script.redirections))
    if denials:
        return _denial_to_report(denials)
    if not line.allow_rules:
        return denied_without("no rule allows a command", prefix_rule(script.commands[0]))
    passed = [result for result in results if isinstance(result, Approval)]
    used: list[Rule] = [result.rule for result in passed if result.rule]
    decision = allowed_by(*used) if used else Decision(True, "it is harmless")
    is_whole = all(result.checked_whole for result in passed) and not line.private_variable()
    return decision._replace(checked_whole=is_whole)


def _denial_to_report(denials: list[Decision]) -> Decision:
    """Pick the denial to report: a deny rule's, else the first, with every missing allow rule."""
    first = next((each for each in denials if each.rule), denials[0])
    if first.rule or not (first.remedy or "").startswith("--also-allow"):
        return first
    missing_rules = (each.missing_rules for each in denials if each.remedy != "--writable")
    return denied_without(
        first.reason, *dict.fromkeys(rule for rules in missing_rules for rule in rules)
    )


def _redirection_denial(line: Line, redirection: Redirection) -> Decision | None:
    """Return a denial unless the file tools could read or write the redirection's target."""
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
    """Decide a PowerShell line by its text alone, since its syntax is not parsed."""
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


def decide_command(line: Line, command: SimpleCommand) -> Approval | Decision:
    """Approve one command by an allow rule or as harmless, or else return its denial."""
    is_exact = line.policy.exact_commands
    found = [Unwrapped(command)] if is_exact else unwrap(command)
    matches = [
        (rule, unwrapped)
        for unwrapped in found
        for rule in _matching_rules(line, unwrapped, found[-1])
    ]
    plain = next((match for match in matches if not match[0].source.safe_flags_only), None)
    if plain and is_exact:
        return Approval(plain[0], checked_whole=False)
    inner = found[-1]
    if denial := _git_folder_denial(line, plain[1] if plain else inner, is_ruled=bool(plain)):
        return denial
    if plain:
        return _decide_under_rule(line, inner, plain[0])
    if not is_exact and (xargs_rule := _rule_for_xargs_program(line, inner.command)):
        return Approval(xargs_rule, checked_whole=True)
    if not matches and (is_exact or not harmless.is_known(inner.command, ruled=False)):
        may_be_refused = _is_path_checked(inner.command) and _may_lead_outside(line, inner.command)
        rule = _suggested_rule(line, inner.command, may_be_refused)
        return denied_without(f"no rule allows `{str(command)[:80]}`", rule)
    if denial := harmless.denial_of(line, inner, ruled=bool(matches)):
        return _with_suggested_rule(line, inner.command, denial)
    return Approval(matches[0][0] if matches else None, checked_whole=True)


def _matching_rules(line: Line, unwrapped: Unwrapped, inner: Unwrapped) -> list[Rule]:
    """Return the allow rules that match one form of a command. `inner` is its innermost form."""
    rules = patterns.allowing(line.allow_rules, unwrapped.command)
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
    for_runner = runner_rule(line, unwrapped.command)
    return [*others, for_runner] if for_runner else others


def _rule_for_xargs_program(line: Line, command: SimpleCommand) -> Rule | None:
    """Return a wildcard rule for the program that xargs runs, unless its arguments need checks."""
    fed = run_by_xargs(command)
    if not fed or _is_path_checked(fed) or _runs_git(fed):
        return None
    matching = (
        r
        for r in _matching_rules(line, Unwrapped(fed), Unwrapped(fed))
        if not r.source.safe_flags_only
    )
    return next((r for r in matching if (r.pattern or "").endswith((":*", " *"))), None)


def _decide_under_rule(line: Line, unwrapped: Unwrapped, rule: Rule) -> Approval | Decision:
    """Approve a command that matches a rule, unless it would open a denied file."""
    is_path_checked, opens_files = (
        _is_path_checked(unwrapped.command),
        harmless.opens_files(unwrapped.command),
    )
    if is_for_runner(rule) or not (is_path_checked or opens_files):
        return Approval(rule, checked_whole=True)
    denial = harmless.denial_of(line, unwrapped, ruled=True)
    if denial and denial.rule and opens_files:
        return denial
    return Approval(rule, checked_whole=not (is_path_checked and denial))


def foreign_repository_denial(
    line: Line, command: SimpleCommand, folders: set[Path]
) -> Decision | None:
    """Deny git in another repository than the project's, unless a rule allows the `cd` there."""
    if line.policy.exact_commands or not _runs_git(command):
        return None
    for folder in map(line.resolve, folders):
        names = (str(folder), os.path.relpath(folder, line.policy.cwd))
        moves = (
            SimpleCommand([], [Word(verb), Word(name)])
            for verb in ("cd", "pushd")
            for name in names
        )
        if folder == line.policy.cwd or any(patterns.allowing(line.allow_rules, m) for m in moves):
            continue
        if denial := _foreign_folder_denial(line, folder):
            return denial
    return None


def _git_folder_denial(line: Line, unwrapped: Unwrapped, is_ruled: bool) -> Decision | None:
    """Return a denial if git or gh would run in an unknown folder or in another repository."""
    if not _runs_git(unwrapped.command):
        return None
    try:
        folders = unwrapped.folders(line)
    except UnknownError as problem:
        # Without `git -C`, a rule allowed the move, or that command is denied itself.
        return (
            _with_suggested_rule(line, unwrapped.command, denied(str(problem)))
            if unwrapped.dash_c
            else None
        )
    except RefusedError as refusal:
        return refusal.decision
    if is_ruled and not unwrapped.dash_c:
        return foreign_repository_denial(line, unwrapped.command, folders)
    denial = next(filter(None, (_foreign_folder_denial(line, folder) for folder in folders)), None)
    return denial and denied_without(
        denial.reason, exact_rule(line.script.source.decode(), "Bash(git:*)")
    )


def _foreign_folder_denial(line: Line, folder: Path) -> Decision | None:
    """Return a denial if git, in this folder, could read another repository's config."""
    if is_own_repository(line, folder):
        return None
    reason = f"{folder} may be another repository, and git runs the programs that its config names"
    return denied_without(reason, exact_rule(f"cd {shlex.quote(str(folder))}", "Bash(cd:*)"))


def _with_suggested_rule(line: Line, command: SimpleCommand, denial: Decision) -> Decision:
    """Add to a denial the rule that would allow the command, unless it has a rule or a remedy."""
    reason = f"`{str(command)[:80]}` needs a rule: {denial.reason}"
    if denial.rule or denial.remedy:
        return denial
    return denied_without(reason, _suggested_rule(line, command, _is_path_checked(command)))


def _suggested_rule(line: Line, command: SimpleCommand, may_be_refused: bool) -> str:
    """Return the rule to suggest: a prefix, or the whole line if claude may refuse a prefix."""
    if may_be_refused or line.private_variable():
        return exact_rule(line.script.source.decode(), otherwise=prefix_rule(command))
    return prefix_rule(command)


def _may_lead_outside(line: Line, command: SimpleCommand) -> bool:
    """Tell whether any argument could name a path outside the working folder."""
    places = (line.resolve(line.cwd / word.text) for word in command.words[1:])
    is_inside = all(place.is_relative_to(line.policy.cwd) for place in places)
    return not is_inside or any(word.pieces for word in command.words)


def _runs_git(command: SimpleCommand) -> bool:
    return os.path.basename(unwrap(command)[-1].command.program) in ("git", "gh")


def _is_path_checked(command: SimpleCommand) -> bool:
    """Tell whether claude itself confines this command's paths to the working folders."""
    program = os.path.basename(command.program)
    # `git diff` compares any two files, when one lies outside the repository.
    compares = program == "git" and any(word.text == "diff" for word in command.words)
    return compares or program in _PATH_CHECKED
