"""Work out the values of a line's variables and globs, where the line and the folder fix them.

A deny rule assumes the worst of a word that only the shell knows. With its values, the rule can
judge the commands that may really run.
"""

import os
import re
from collections.abc import Iterator
from itertools import chain, islice, permutations, product
from pathlib import Path

from roba.policy.shell import git_table, table
from roba.policy.shell.expansion import expand
from roba.policy.shell.line import Line
from roba.policy.shell.program import UnknownError
from roba.policy.shell.syntax import SimpleCommand
from roba.policy.shell.words import Word

_VARIANT_LIMIT = 1000
_SETS_VARIABLES = re.compile(
    r"\.|alias|builtin|declare|emulate|eval|getopts|let|local|mapfile|read|readarray|readonly"
    r"|setopt|shopt|source|trap|typeset|unset|vared|wait|print|-v|-A|-f|(IFS|GLOBIGNORE)\+?=.*"
)
_SET_BY_SHELL = re.compile(r"_|\d+|OLDPWD|REPLY|OPTARG|(BASH|ZSH)\w*|PIPESTATUS|path|argv")
_MAKE_NO_FILE = {"", "cd", *table.PROGRAMS, *git_table.READING} - {
    "awk", "base64", "fd", "find", "rg", "sed", "sort", "tree", "uniq", "xxd",
}  # fmt: skip


class _UnboundedLine(Line):
    """A line whose globs may match any path: the names are only compared with deny rules."""

    def require_readable(self, path: Path, tool: str = "LS") -> None:
        pass


def possible_commands(line: Line, command: SimpleCommand, pattern: str) -> list[SimpleCommand]:
    """Return each command that this one may become, or itself if its values are not known."""
    try:
        if line.script.hazards or any(map(_may_set_variables, line.script.commands)):
            raise UnknownError
        choices = [_choices(line, command, word, pattern) for word in command.words]
        variants = list(islice(product(*choices), _VARIANT_LIMIT + 1))
    except UnknownError:
        return [command]
    if len(variants) > _VARIANT_LIMIT:
        return [command]
    return [command._replace(words=[*chain(*variant)]) for variant in variants]


def _may_set_variables(command: SimpleCommand) -> bool:
    """Tell whether a command may set variables other than by a plain assignment."""
    takes_more = command.program in ("", "command", "time", "export", "printf", "set", "noglob")
    words = [*command.assignments, *(command.words if takes_more else command.words[:1])]
    parts = (part for word in words for part in (word.text, *word.text.split("=")[-1].split()[:1]))
    return any(map(_SETS_VARIABLES.fullmatch, parts))


def _choices(line: Line, command: SimpleCommand, word: Word, pattern: str) -> list[list[Word]]:
    """Return each list of words that one word may become."""
    if not word.dynamic:
        return [[word]]
    names = [piece.text for piece in word.pieces if piece.is_variable]
    if not names:
        return list(islice(_orders(_matches(line, command, word), pattern), _VARIANT_LIMIT + 1))
    if re.search(r"\$\w+[:\[]|\[\d\]\}", word.text) or any(
        re.search(r"[*?\[{\\~]", piece.text) for piece in word.pieces if not piece.quoted
    ):
        raise UnknownError
    values = product(*(_values(line, command, name) for name in names))
    return [
        split
        for chosen in islice(values, _VARIANT_LIMIT + 1)
        for split in _substituted(word, dict(zip(names, chosen, strict=True)))
    ]


def _substituted(word: Word, values: dict[str, str]) -> list[list[Word]]:
    """Return the word as zsh makes it, whole, and as bash does, split at bare values' spaces."""
    marked = ""
    for piece in word.pieces:
        text = values[piece.text] if piece.is_variable else piece.text
        if not piece.quoted and re.search(r"[*?\[(]", text):
            raise UnknownError
        marked += text if piece.quoted else re.sub(r"\s+", "\0", text)
    split = [Word(text) for text in marked.split("\0") if text]
    return [split, [Word(marked.replace("\0", " "))]]


def _values(line: Line, command: SimpleCommand, name: str) -> list[str]:
    """Return every value that a variable may have, if it is sure to have a known one by then."""
    if name == "?":
        return list(map(str, range(256)))
    if not name.isidentifier() or _SET_BY_SHELL.fullmatch(name):
        raise UnknownError
    values = _initial_values(line, command, name)
    is_set = bool(values)
    for each in line.script.commands:
        exported = each.words[1:] if each.program == "export" else []
        for word in (*each.assignments, *exported):
            is_own = re.match(rf"{name}\W", word.text)
            if (word.dynamic and (is_own or exported)) or (is_own and is_own[0][-1] != "="):
                raise UnknownError
            if is_own:
                values.append(word.text.partition("=")[2])
                reach = max(each.scope.succeeded_until, each.scope.tried_until) if each.scope else 0
                is_set |= each.program != "cd" and each.end <= command.start < reach
    for loop in (loop for loop in line.script.loops if loop.name == name):
        if not loop.words:
            raise UnknownError
        for word in loop.words:
            values += _loop_values(line, command, word) if word.dynamic else [word.text]
        is_set |= loop.start <= command.start < loop.end
    if not is_set or any("~" in value or _SETS_VARIABLES.fullmatch(value) for value in values):
        raise UnknownError
    return values


def _initial_values(line: Line, command: SimpleCommand, name: str) -> list[str]:
    """Return the values that a variable has without an assignment, where the gate knows them."""
    if name == "PWD":
        return [str(folder) for folder in line.folders_at(command.start)]
    return [str(line.policy.home)] if name == "HOME" else []


def _loop_values(line: Line, command: SimpleCommand, word: Word) -> list[str]:
    """Return what a loop's glob gives. A plain glob that matches a file does not stay as it is."""
    names = _matches(line, command, word)
    is_plain = re.fullmatch(r"[\w./-]*\*[\w.-]*", word.text)
    is_replaced = is_plain and len(names) > 1 and not os.path.lexists(line.cwd / word.text)
    return names[1:] if is_replaced else names


def _matches(line: Line, command: SimpleCommand, word: Word) -> list[str]:
    """Return what a glob may match, and the glob itself, if no command can add a file first."""
    if any(piece.is_variable for piece in word.pieces):
        raise UnknownError
    end = max([command.start, *(loop.end for loop in line.script.loops)])
    for each in line.script.commands:
        if each is not command and each.start < end and _may_make_unseen_files(each):
            raise UnknownError
    folders = line.folders_at(command.start)
    if line.script.loops and folders != {line.cwd}:
        raise UnknownError
    unbounded = _UnboundedLine(line.policy, line.cwd, line.script, line.resolve)
    return [each.text for f in folders for each in expand(unbounded, word, f, command.start)]


def _may_make_unseen_files(command: SimpleCommand) -> bool:
    """Tell whether a command may make files other than those in `Line.made_names`."""
    if command.program in ("mkdir", "touch"):
        return any(word.dynamic for word in command.words)
    starts = (" ".join(word.text for word in command.words[:count]) for count in (1, 2))
    return not _MAKE_NO_FILE.intersection(starts)


def _orders(names: list[str], pattern: str) -> Iterator[list[Word]]:
    """Yield the names, and each order of those that the pattern mentions: locales sort apart."""
    yield [Word(name) for name in names]
    yield [Word(name) for name in sorted(names[1:])]
    parts = re.findall(r"[^\s*:\\'\"]+", pattern)
    mentioned = [Word(name) for name in names if any(part in name for part in parts)]
    for count in range(1, len(parts) + 1):
        yield from map(list, permutations(mentioned, count))
