"""Deciding on one command of a line: by a rule, or because it is harmless."""

import os
import shlex
from pathlib import Path
from typing import NamedTuple

from roba.policy.decision import Decision, denied, denied_without
from roba.policy.rules import Rule, exact_rule
from roba.policy.shell import harmless, patterns, table, wrappers
from roba.policy.shell.entries import WRITING, entry_of
from roba.policy.shell.git import is_own_repository
from roba.policy.shell.line import Line, RefusedError
from roba.policy.shell.narrowest import prefix_rule
from roba.policy.shell.program import UnknownError
from roba.policy.shell.reading_rules import names_reading_command
from roba.policy.shell.runners import is_for_runner, runner_rule
from roba.policy.shell.syntax import Command
from roba.policy.shell.unwrapping import Layer, layers, run_by_xargs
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
