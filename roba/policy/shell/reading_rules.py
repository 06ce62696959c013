"""Which `Bash(...)` patterns name a command that only reads."""

from roba.policy.shell import git_table, table
from roba.policy.shell.patterns import pattern_words
from roba.policy.shell.program import Program, UnknownError, read_arguments
from roba.policy.shell.words import Word

_READING_PROGRAMS = table.PROGRAMS | git_table.READING | git_table.GITHUB
_READING_PROGRAMS |= {"cd": Program(), "gh search": git_table.GITHUB["gh search code"]}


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
