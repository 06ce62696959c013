"""Finding a command in the tables, and reading its words as its program will get them."""

import re
from pathlib import Path

from roba.policy.shell import git_table, table
from roba.policy.shell.expansion import expand
from roba.policy.shell.line import Line
from roba.policy.shell.program import Arguments, read_arguments
from roba.policy.shell.syntax import Command
from roba.policy.shell.words import OUTPUT, Word

_HARMLESS = table.PROGRAMS | git_table.READING
WRITING = table.FILE_COMMANDS | git_table.WRITING
KNOWN = _HARMLESS | WRITING | git_table.GITHUB
_MERGE_BASE = re.compile(r'"?\$\(git merge-base [\w./~^ -]+\)"?(\.\.\.?\w*)?')


def entry_of(command: Command, ruled: bool) -> str | None:
    """The longest start of the command that the tables know, such as `git stash list`."""
    texts = [word.text.replace(" ", "\0") for word in command.words[:3]]
    starts = (" ".join(texts[:count]) for count in (3, 2, 1))
    return next((start for start in starts if start in (KNOWN if ruled else _HARMLESS)), None)


def arguments_of(line: Line, name: str, command: Command, folder: Path) -> Arguments:
    program, words = KNOWN[name], command.words[len(name.split()) :]
    if name == "echo":  # it has no flag that matters, so any text will do
        words = [word for word in words if not _is_only_text(word)]
    if name in ("test", "[", "[[") and words[1:] and words[0].text in ("-z", "-n"):
        words[1] = Word("text") if _is_only_text(words[1]) else words[1]
    if command.program == "git" and not any(word.text == "--" for word in words):
        words = [_as_commit(word) for word in words]
    words = [each for word in words for each in expand(line, word, folder, command.start)]
    if name == "echo":
        return Arguments([], [], [], None)
    if listing := git_table.LISTING_FLAGS.get(name):
        words = _with_implied_head(words)
        if (given := read_arguments(program._replace(most=None), words)).has(*listing):
            return given
    return read_arguments(program, words)


def _is_only_text(word: Word) -> bool:
    """Bare, a variable's value is taken for a glob, which lists any folder."""
    variables = [piece for piece in word.pieces if piece.is_variable]
    is_public = all(piece.text in (OUTPUT, *table.PUBLIC_VARIABLES) for piece in variables)
    bare = [piece for piece in word.pieces if not piece.quoted]
    has_glob = any(
        p.text == OUTPUT if p.is_variable else re.search(r"[*?\[]", p.text) for p in bare
    )
    return bool(variables) and is_public and not has_glob


def _as_commit(word: Word) -> Word:
    return Word("HEAD", True) if word.dynamic and _MERGE_BASE.fullmatch(word.text) else word


def _with_implied_head(words: list[Word]) -> list[Word]:
    is_implied = words and words[-1].text in ("--merged", "--no-merged", "--contains")
    return [*words, Word("HEAD")] if is_implied else words
