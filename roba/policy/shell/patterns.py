"""`Bash(...)` patterns. An allowance takes the narrowest reading, and a denial the widest."""

import re
import shlex
from functools import cache
from itertools import takewhile

from roba.policy.rules import star_matches, unescaped
from roba.policy.shell import wrappers
from roba.policy.shell.syntax import Command, Script, UnparsableError, Word, parse_script

_NESTING_LIMIT = 8
_STAR = "\ue000"
"""Stands for an asterisk that is no wildcard."""
_ASSIGNMENT = re.compile(r"\w+\+?=")


def allows(pattern: str, command: Command) -> bool:
    """A variable prefix is part of the command, so the pattern must spell each one."""
    prefixes = len(list(takewhile(_ASSIGNMENT.match, pattern_words(pattern))))
    words = [*command.assignments, *command.words]
    return prefixes == len(command.assignments) and _matches(pattern, words)


def spells_out(pattern: str, text: str) -> bool:
    """Whether the pattern is this very line, with no wildcard."""
    glob = _glob(pattern)
    return "*" not in glob and _glob_matches(glob, text.strip())


def denies(pattern: str, text: str, script: Script, depth: int = 0) -> bool:
    if _glob_matches(_glob(pattern), text.strip()):
        return True
    if hidden_code(script) and _mentions(pattern, text):
        return True
    return any(_denies_command(pattern, command, depth) for command in script.commands)


def hidden_code(script: Script) -> list[str]:
    """The parts of a script that may run more than they show."""
    return [*script.hazards, *map(str, filter(wrappers.evaluates_arguments, script.commands))]


def _denies_command(pattern: str, command: Command, depth: int) -> bool:
    return (
        _matches(pattern, [*command.assignments, *command.words])
        or wrappers.runs_unseen_script(command.words)
        or any(_may_match(pattern, reading) for reading in wrappers.readings(command.words))
        or any(_denies_text(pattern, text, depth + 1) for text in wrappers.scripts(command.words))
    )


def _denies_text(pattern: str, text: str, depth: int) -> bool:
    try:
        return depth > _NESTING_LIMIT or denies(pattern, text, parse_script(text), depth)
    except UnparsableError:
        return _mentions(pattern, text)


def _matches(pattern: str, words: list[Word]) -> bool:
    return any(_glob_matches(glob, _joined(words)) for glob in _globs(pattern))


def _may_match(pattern: str, words: list[Word]) -> bool:
    """Whether the words match, or might once the shell has expanded them."""
    known = list(takewhile(lambda word: not word.dynamic, words))
    if len(known) == len(words):
        return _matches(pattern, words)
    certain = re.split(r"[^\w./-]", words[len(known)].text)[0]
    if not certain and _matches(pattern, known):
        return True
    start = _joined([*known, Word(certain)]).replace("*", _STAR)
    return any(
        fixed.startswith(start) or (wildcard and start.startswith(fixed))
        for fixed, wildcard, _ in (glob.partition("*") for glob in _globs(pattern))
    )


def _mentions(pattern: str, text: str) -> bool:
    unquoted = re.sub(r"""\\\n|[\\'"]""", "", text)
    edge = "" if re.search(r"\w\*|\*\w", pattern) else r"\b"
    words = re.findall(r"\w+", pattern)
    return all(re.search(f"{edge}{word}{edge}", unquoted, re.IGNORECASE) for word in words)


def _joined(words: list[Word]) -> str:
    # A space inside a word must not pass for the space between two.
    return " ".join(word.text.replace(" ", "\0") for word in words)


@cache
def pattern_words(pattern: str) -> list[str]:
    return shlex.split(re.sub(r":\*\Z", " *", _glob(pattern)))


@cache
def _glob(pattern: str) -> str:
    """For claude `\\*` is an asterisk, `\\(` a parenthesis and `\\\\` a backslash."""
    return unescaped(pattern).replace("\\*", _STAR)


@cache
def _globs(pattern: str) -> set[str]:
    """`git *` and `git:*` also match `git` alone."""
    glob = _joined([Word(word) for word in pattern_words(pattern)])
    return {glob, glob.removesuffix(" *")}


def _glob_matches(glob: str, text: str) -> bool:
    return star_matches(glob, text.replace("*", _STAR))
