"""Remove prefixes that do not change what a command does: `timeout 60`, `NO_COLOR=1`."""

import re
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from roba.policy.shell import table
from roba.policy.shell.expansion import expand
from roba.policy.shell.line import AFFECT_SHELL, Line
from roba.policy.shell.program import Arguments, Program, UnknownError, read_arguments
from roba.policy.shell.syntax import SimpleCommand
from roba.policy.shell.words import Word

_UNWRAP_LIMIT = 8
_INERT_VALUE = re.compile(r"(\w[\w,=+-]*(([./]|::?)\w[\w,=+-]*)*)?", re.ASCII)
_INERT_GIT_FLAGS = ("--no-pager", "-P", "--no-optional-locks")


class Unwrapped(NamedTuple):
    """A command with none, some or all of its prefixes removed."""

    command: SimpleCommand
    dash_c: Word | None = None
    """The folder of `git -C`."""

    def folders(self, line: Line) -> set[Path]:
        """Return the folders in which it may run. Raises UnknownError or RefusedError."""
        at = self.command.start
        folders = line.folders_at(at)
        if word := self.dash_c:
            folders = {f / each.text for f in folders for each in expand(line, word, f, at)}
            for folder in folders:
                line.require_readable(folder)
        return folders


def unwrap(command: SimpleCommand) -> list[Unwrapped]:
    """Return the command, followed by what remains as each prefix is removed."""
    found = [Unwrapped(command)]
    while len(found) < _UNWRAP_LIMIT and (inner := _unwrap_once(found[-1])):
        found.append(inner)
    return found


def split_wrapper(wrapper: Program, words: list[Word]) -> tuple[Arguments, list[Word]]:
    """Split a wrapper's words into its own flags and the command after them."""
    given = read_arguments(wrapper._replace(ends_flags=True), words)
    return given, words[len(words) - len(given.operands) :]


def run_by_xargs(command: SimpleCommand) -> SimpleCommand | None:
    """Return the command that xargs starts, with a dynamic last word for the added arguments."""
    if command.program != "xargs" or command.assignments:
        return None
    try:
        _, words = split_wrapper(table.XARGS, command.words[1:])
    except UnknownError:
        return None
    return command._replace(words=[*words, Word("$@", dynamic=True)]) if words else None


def _unwrap_once(unwrapped: Unwrapped) -> Unwrapped | None:
    command = unwrapped.command._replace(scope=None)
    if command.assignments:
        is_inert = command.words and all(map(_is_inert, command.assignments))
        return unwrapped._replace(command=command._replace(assignments=[])) if is_inert else None
    if command.program == "git":
        return _without_git_flag(unwrapped)
    if command.program == "gh":
        return _with_repository_last(unwrapped)
    if command.program not in table.WRAPPERS:
        return None
    try:
        _, words = split_wrapper(table.WRAPPERS[command.program], command.words[1:])
    except UnknownError:
        return None
    if command.program == "timeout":
        words = words[1:] if words and re.fullmatch(r"[\d.]+[smhd]?", words[0].text) else []
    prefix = list(takewhile(lambda word: "=" in word.text and command.program == "env", words))
    words = words[len(prefix) :]
    if not words or words[0].text in AFFECT_SHELL:  # `time cd` would move it unseen
        return None
    return Unwrapped(command._replace(assignments=prefix, words=words))


def _without_git_flag(unwrapped: Unwrapped) -> Unwrapped | None:
    git, *rest = unwrapped.command.words
    if rest and rest[0].text in _INERT_GIT_FLAGS:
        return unwrapped._replace(command=unwrapped.command._replace(words=[git, *rest[1:]]))
    # A glob could give git further flags.
    if len(rest) > 2 and rest[0].text == "-C" and not (rest[1].dynamic or unwrapped.dash_c):
        return Unwrapped(unwrapped.command._replace(words=[git, *rest[2:]]), rest[1])
    return None


def _with_repository_last(unwrapped: Unwrapped) -> Unwrapped | None:
    """Return `gh -R a/b pr view` as `gh pr view -R a/b`."""
    words = unwrapped.command.words
    for at in (1, 2):
        flag = re.fullmatch(r"-R|--repo|(--repo=.+)", words[at].text) if words[at:] else None
        end = at + (1 if flag and flag[1] else 2)
        verbs = words[end : end + 3 - at]
        if flag and len(verbs) == 3 - at and not any(word.dynamic for word in words[at:end]):
            moved = [*words[:at], *verbs, *words[at:end], *words[end + len(verbs) :]]
            return unwrapped._replace(command=unwrapped.command._replace(words=moved))
    return None


def _is_inert(assignment: Word) -> bool:
    name, _, value = assignment.text.partition("=")
    is_known = name in table.INERT_VARIABLES or assignment.text in table.INERT_VARIABLES
    return is_known and not assignment.dynamic and bool(_INERT_VALUE.fullmatch(value))
