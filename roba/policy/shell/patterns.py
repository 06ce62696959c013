"""Match `Bash(...)` patterns: narrowly for an allow rule, and broadly for a deny rule."""

import re
import shlex
from collections.abc import Callable
from fnmatch import translate
from functools import cache
from itertools import takewhile

from roba.policy.rules import Rule, star_matches, unescaped
from roba.policy.shell import git_table, table, wrappers
from roba.policy.shell.program import Program, UnknownError, read_arguments
from roba.policy.shell.syntax import Script, SimpleCommand, UnparsableError, parse_script
from roba.policy.shell.words import Word

_NESTING_LIMIT = 8
_STAR = "\ue000"
"""Stands for an asterisk that is no wildcard."""
_ASSIGNMENT = re.compile(r"\w+\+?=")
_READING_PROGRAMS = table.PROGRAMS | git_table.READING | git_table.GITHUB
_READING_PROGRAMS |= {"cd": Program(), "gh search": git_table.GITHUB["gh search code"]}


def allowing(rules: list[Rule], command: SimpleCommand) -> list[Rule]:
    """Return the rules that match a command. A pattern must spell out any variable prefix."""
    text = _joined([*command.assignments, *command.words])
    return [
        rule
        for rule in rules
        if _matcher(pattern := rule.pattern or "", narrowly=True)(text)
        and len(command.assignments) == len([*takewhile(_ASSIGNMENT.match, pattern_words(pattern))])
    ]


def matches_exactly(pattern: str, text: str) -> bool:
    """Tell whether the pattern is this very line, with no wildcard."""
    glob = _glob(pattern)
    return "*" not in glob and _glob_matches(glob, text.strip())


def denies(
    pattern: str,
    text: str,
    script: Script,
    depth: int = 0,
    possible: Callable[[SimpleCommand, str], list[SimpleCommand]] = lambda command, pattern: [
        command
    ],
) -> bool:
    """Tell whether a deny pattern may match anything that the line runs.

    `possible` returns what a command may become once the shell has expanded its words.
    """
    if _glob_matches(_glob(pattern), text.strip()):
        return True
    if hidden_code(script) and mentions(pattern, text):
        return True
    candidates = (each for each in script.commands if _denies_command(pattern, each, depth))
    return any(
        variant is command or _denies_command(pattern, variant, depth)
        for command in candidates
        for variant in possible(command, pattern)
    )


def allows_powershell(pattern: str, text: str) -> bool:
    """Match a PowerShell line. It is not parsed, so only a single plain command can match."""
    is_plain = re.fullmatch(r"""[\w ./\\:=*?,'"-]+""", text)
    return bool(is_plain) and any(
        _glob_matches(glob.casefold(), text.strip().casefold()) for glob in _line_globs(pattern)
    )


def _line_globs(pattern: str) -> set[str]:
    glob = re.sub(r":\*\Z", " *", _glob(pattern))
    return {glob, glob.removesuffix(" *")}


def hidden_code(script: Script) -> list[str]:
    """Return the parts of a script that may run commands which the parser did not find."""
    return [*script.hazards, *map(str, filter(wrappers.evaluates_arguments, script.commands))]


def _denies_command(pattern: str, command: SimpleCommand, depth: int) -> bool:
    """Tell whether a deny pattern may match a command, or anything that it wraps."""
    first = (pattern_words(pattern) or [""])[0]
    # A pattern that starts with `*` finds a wrapped command in the whole line.
    outermost = command.program if first.startswith("*") else None

    def may_begin(name: str) -> bool:
        return name == outermost if outermost else _glob_matches(re.sub(r"\*.*", "*", first), name)

    readings = wrappers.readings(command.words, may_begin)
    return (
        _matches(pattern, [*command.assignments, *command.words])
        or wrappers.runs_unseen_script(command.words)
        or any(_may_match(pattern, reading) for reading in readings)
        or any(_denies_text(pattern, text, depth + 1) for text in wrappers.scripts(command.words))
    )


def _denies_text(pattern: str, text: str, depth: int) -> bool:
    try:
        return depth > _NESTING_LIMIT or denies(pattern, text, parse_script(text), depth)
    except UnparsableError:
        return mentions(pattern, text)


def _matches(pattern: str, words: list[Word]) -> bool:
    return bool(_matcher(pattern)(_joined(words)))


@cache
def _matcher(pattern: str, narrowly: bool = False) -> Callable[[str], object]:
    globs = _globs(pattern)
    if narrowly and _glob(pattern).count("*") > 1:  # to claude, that last ` *` is not optional
        globs = {max(globs, key=len)}
    literal = (re.sub(r"[?\[]", r"[\g<0>]", glob).replace(_STAR, "[*]") for glob in globs)
    return re.compile("|".join(map(translate, literal))).match


def _may_match(pattern: str, words: list[Word]) -> bool:
    """Tell whether the words match, or might once the shell has expanded them."""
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


def mentions(pattern: str, text: str) -> bool:
    """Tell whether every word of the pattern occurs in text that could not be parsed."""
    unquoted = re.sub(r"""\\\n|[\\'"]""", "", text)
    edge = "" if re.search(r"\w\*|\*\w", pattern) else r"\b"
    words = re.findall(r"\w+", pattern)
    return all(re.search(f"{edge}{word}{edge}", unquoted, re.IGNORECASE) for word in words)


def _joined(words: list[Word]) -> str:
    # A space inside a word must not pass for the space between two.
    return " ".join(word.text.replace(" ", "\0") for word in words)


@cache
def pattern_words(pattern: str) -> list[str]:
    """Split a pattern into shell words. A final `:*` becomes the word `*`."""
    return shlex.split(re.sub(r":\*\Z", " *", _glob(pattern)))


@cache
def _glob(pattern: str) -> str:
    """Undo claude's escapes in a pattern, and mark each escaped asterisk as literal."""
    return unescaped(pattern).replace("\\*", _STAR)


@cache
def _globs(pattern: str) -> set[str]:
    """Return the globs that a pattern stands for: `git *` and `git:*` also match `git` alone."""
    glob = _joined([Word(word) for word in pattern_words(pattern)])
    return {glob, glob.removesuffix(" *")}


def _glob_matches(glob: str, text: str) -> bool:
    return star_matches(glob, text.replace("*", _STAR))


def names_reading_command(pattern: str) -> bool:
    """Return whether the pattern names a reading command, with none but its safe flags."""
    words = list(pattern_words(pattern))
    words[-1] = words[-1].removesuffix("*")
    for count in (3, 2, 1):
        if program := _READING_PROGRAMS.get(" ".join(words[:count])):
            return _has_only_safe_flags(program, words[count:])
    return False


def _has_only_safe_flags(program: Program, words: list[str]) -> bool:
    flags_alone = Program(program.flags, whole_flags=program.whole_flags, permutes=True)
    try:
        # A prefix may end before a flag's value, so supply one.
        read_arguments(flags_alone, [Word(text) for text in (*words, "1") if text])
    except UnknownError:
        return False
    return True
