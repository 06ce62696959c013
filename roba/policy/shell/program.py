"""Describe a program's flags and operands, and read a command's words by that description."""

import re
from collections import deque
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from roba.policy.shell.words import Word

_NUMBER = re.compile(r"[+-]?\d[\w.,:+-]*")


class UnknownError(ValueError):
    """The command does something that the table does not vouch for."""


class Operands(Enum):
    """What a program's operands are: plain text, paths that it lists, or files that it opens."""

    TEXT = auto()
    NAMES = auto()
    """Paths that are listed or looked at, but not opened."""
    FILES = auto()


class Program(NamedTuple):
    """The flags and operands that are known to be safe for one program."""

    flags: str = ""
    """`-abc` is three switches, and `-#` is a count such as `-5`. A last character says what value
    a flag takes: `#` a number, `=` text, `@` a file to read, `$` a script, `<` a file of
    patterns, `%` two texts, and `?` optional text that can only be attached.

    Two marks are for a flag that takes the next word on some systems only. With `^` its value must
    be attached. With `~` the next word must be no flag, and is checked as an operand."""
    operands: Operands = Operands.FILES
    script: str | None = None
    """The first operand is a script or a pattern of this form, unless a flag gave one."""
    form: str = ".*"
    """A regular expression that every other operand must match."""
    most: int | None = None
    """The most operands that are safe. A further one may be an output file, as for `uniq`."""
    whole_flags: bool = False
    """`-name` is one flag, and `--` ends nothing."""
    permutes: bool = False
    """On every system, a flag may follow an operand."""
    ends_flags: bool = False
    """All that follows the first operand is an operand."""


class Arguments(NamedTuple):
    """A command's words, sorted into flags and operands."""

    flags: list[tuple[str, str]]
    """Each with its value, in order."""
    files: list[str]
    """What flags name to be read, and flags that BSD would take for files."""
    operands: list[str]
    separator: int | None
    """How many operands came before `--`."""

    def has(self, *names: str) -> bool:
        return any(flag in names for flag, _ in self.flags)

    def has_only(self, *names: str) -> bool:
        return all(flag in names for flag, _ in self.flags)

    def values(self, *names: str) -> list[str]:
        return [value for flag, value in self.flags if flag in names]


def read_arguments(program: Program, words: list[Word]) -> Arguments:
    """Sort words into flags and operands. Raise UnknownError for any that is not known safe.

    A dynamic word is one of several that a glob or a loop may give.
    """
    kinds, rest = flags_of(program), deque(words)
    late: list[str] = []
    flags: list[tuple[str, str]] = []
    operands: list[Word] = []
    separator = None
    while rest:
        word = rest.popleft()
        is_flag = word.text in kinds or (word.text.startswith("-") and word.text != "-")
        if separator is not None or not is_flag or (program.ends_flags and operands):
            operands.append(word)
        elif word.text == "--" and not (program.whole_flags or word.dynamic):
            separator = len(operands)
        else:
            for flag, attached in _flags_in(_literal_text(word), kinds, program.whole_flags):
                kind = kinds[flag]
                # Where flags end at the first operand, a later one is taken for a file.
                is_late = bool(operands) and not (program.permutes or program.whole_flags)
                if is_late and (program.most or kind not in " #"):
                    raise UnknownError(f"put `{flag}` before the other arguments")
                values = _take_values(flag, kind, rest) if attached is None else []
                flags.append((flag, attached or "".join(values[-1:])))
                late += [word.text, *values] if is_late else []
    given = _checked(program, kinds, flags, operands, separator)
    return given._replace(files=[*given.files, *late])


def _take_values(flag: str, kind: str, rest: deque[Word]) -> list[str]:
    """Remove from `rest` the words that a flag with no attached value takes, and return them."""
    if kind == "^":
        raise UnknownError(f"programs differ on the word after `{flag}`; write `{flag}=VALUE`")
    if kind == "~" and rest and rest[0].text.startswith("-"):
        raise UnknownError(f"programs differ on the word after `{flag}`; put that flag last")
    return [_literal_text(rest.popleft() if rest else None) for _ in range(words_taken(kind))]


def words_taken(kind: str) -> int:
    """Return how many following words are the value of a flag of this kind."""
    return 0 if kind in " ?^~" else 2 if kind == "%" else 1


def _checked(
    program: Program,
    kinds: dict[str, str],
    flags: list[tuple[str, str]],
    operands: list[Word],
    separator: int | None,
) -> Arguments:
    """Check the script, operands and numbers against their forms, and build the Arguments."""
    scripts = [value for flag, value in flags if kinds[flag] == "$"]
    has_script = any(kinds[flag] in "$<" for flag, _ in flags)
    if program.script and not has_script and (operands or program.operands is Operands.TEXT):
        scripts, operands = [_literal_text(operands[0] if operands else None)], operands[1:]
        separator = separator and separator - 1
    forms = [(script, program.script or "") for script in scripts]
    forms += [(word.text, program.form) for word in operands]
    forms += [(value, _NUMBER.pattern) for flag, value in flags if kinds[flag] == "#"]
    for text, form in forms:
        if form != ".*" and not re.fullmatch(form, text, re.DOTALL):
            raise UnknownError(f"`{text[:40]}` is not known to be safe there")
    if program.most is not None and len(operands) > program.most:
        raise UnknownError(f"`{operands[program.most].text[:40]}` is an argument too many")
    files = [value for flag, value in flags if kinds[flag] in "@<"]
    return Arguments(flags, files, [word.text for word in operands], separator)


def _literal_text(word: Word | None) -> str:
    """Return a word's text. Raise if the word is missing, or the shell may expand it."""
    if word is None:
        raise UnknownError("an argument is missing")
    if word.dynamic:
        raise UnknownError(f"the shell may expand `{word.text[:40]}` there; quote it")
    return word.text


def _flags_in(text: str, kinds: dict[str, str], whole: bool) -> list[tuple[str, str | None]]:
    """Split a word such as `-rn5` into its flags, each with any attached value."""
    name, equals, value = text.partition("=")
    if text in kinds:
        return [(text, None)]
    if text.startswith("--") and equals and kinds.get(name, " ") not in " %":
        return [(name, value)]
    if re.fullmatch(r"-\d+", text) and "-#" in kinds:
        return [("-#", text[1:])]
    found: list[tuple[str, str | None]] = []
    for index, letter in enumerate("" if whole or text.startswith("--") else text[1:], 2):
        if (flag := f"-{letter}") not in kinds or flag == "-#":
            break
        if kinds[flag] == "~" and text[index : index + 1].isalpha():
            break
        if kinds[flag] != " " or index == len(text):
            return [*found, (flag, text[index:] or None)]
        found.append((flag, None))
    raise UnknownError(f"`{name[:40]}` is not a flag that is known to be safe")


@cache
def flags_of(program: Program) -> dict[str, str]:
    """Map each flag of a program to the mark of its value's kind, or to a space for none."""
    kinds = {}
    for token in program.flags.split():
        name, kind = (token[:-1], token[-1]) if token[-1] in "#=@$<%?^~" else (token, " ")
        if token == "-#":
            kinds[token] = "?"
        elif program.whole_flags or name.startswith("--"):
            kinds[name] = kind
        else:
            kinds |= {f"-{letter}": kind for letter in name[1:]}
    return kinds
