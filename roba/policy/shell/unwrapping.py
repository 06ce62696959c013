"""Taking off what changes nothing about a command: `timeout 60`, `NO_COLOR=1`, `--no-pager`."""

import re
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from roba.policy.shell import table
from roba.policy.shell.expansion import expand
from roba.policy.shell.line import STEER_SHELL, Line
from roba.policy.shell.program import Arguments, Program, UnknownError, read_arguments
from roba.policy.shell.syntax import Command
from roba.policy.shell.words import Word

_LAYER_LIMIT = 8
_INERT_VALUE = re.compile(r"(\w[\w,=+-]*(([./]|::?)\w[\w,=+-]*)*)?", re.ASCII)
_INERT_GIT_FLAGS = ("--no-pager", "-P", "--no-optional-locks")


class Layer(NamedTuple):
    command: Command
    moved_to: Word | None = None
    """The folder of `git -C`."""

    def folders(self, line: Line) -> set[Path]:
        """Where it may run. Raises UnknownError or RefusedError."""
        at = self.command.start
        folders = line.folders_at(at)
        if word := self.moved_to:
            folders = {f / each.text for f in folders for each in expand(line, word, f, at)}
            for folder in folders:
                line.require_readable(folder)
        return folders


def layers(command: Command) -> list[Layer]:
    """The command itself, and then each that it amounts to."""
    found = [Layer(command)]
    while len(found) < _LAYER_LIMIT and (inner := _unwrapped(found[-1])):
        found.append(inner)
    return found


def split_wrapper(wrapper: Program, words: list[Word]) -> tuple[Arguments, list[Word]]:
    """Its own flags, and the words after them. Raises UnknownError."""
    given = read_arguments(wrapper._replace(ends_flags=True), words)
    return given, words[len(words) - len(given.operands) :]


def run_by_xargs(command: Command) -> Command | None:
    """What it starts, with a last word for all that it adds."""
    if command.program != "xargs" or command.assignments:
        return None
    try:
        _, words = split_wrapper(table.XARGS, command.words[1:])
    except UnknownError:
        return None
    return command._replace(words=[*words, Word("$@", dynamic=True)]) if words else None


def _unwrapped(layer: Layer) -> Layer | None:
    command = layer.command._replace(scope=None)
    if command.assignments:
        is_inert = command.words and all(map(_is_inert, command.assignments))
        return layer._replace(command=command._replace(assignments=[])) if is_inert else None
    if command.program == "git":
        return _without_git_flag(layer)
    if command.program == "gh":
        return _with_repository_last(layer)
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
    if not words or words[0].text in STEER_SHELL:  # `time cd` would move it unseen
        return None
    return Layer(command._replace(assignments=prefix, words=words))


def _without_git_flag(layer: Layer) -> Layer | None:
    git, *rest = layer.command.words
    if rest and rest[0].text in _INERT_GIT_FLAGS:
        return layer._replace(command=layer.command._replace(words=[git, *rest[1:]]))
    # A glob could give git further flags.
    if len(rest) > 2 and rest[0].text == "-C" and not (rest[1].dynamic or layer.moved_to):
        return Layer(layer.command._replace(words=[git, *rest[2:]]), rest[1])
    return None


def _with_repository_last(layer: Layer) -> Layer | None:
    """Return `gh -R a/b pr view` as `gh pr view -R a/b`."""
    words = layer.command.words
    for at in (1, 2):
        flag = re.fullmatch(r"-R|--repo|(--repo=.+)", words[at].text) if words[at:] else None
        end = at + (1 if flag and flag[1] else 2)
        verbs = words[end : end + 3 - at]
        if flag and len(verbs) == 3 - at and not any(word.dynamic for word in words[at:end]):
            moved = [*words[:at], *verbs, *words[at:end], *words[end + len(verbs) :]]
            return layer._replace(command=layer.command._replace(words=moved))
    return None


def _is_inert(assignment: Word) -> bool:
    name, _, value = assignment.text.partition("=")
    is_known = name in table.INERT_VARIABLES or assignment.text in table.INERT_VARIABLES
    return is_known and not assignment.dynamic and bool(_INERT_VALUE.fullmatch(value))
