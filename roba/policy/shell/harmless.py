"""Check whether a command is harmless: it does no more than the policy's file tools could."""

import os
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from roba.policy.decision import Decision, denied
from roba.policy.secrets import is_listed
from roba.policy.shell import file_changes, file_search, git_table, table
from roba.policy.shell.expansion import expand
from roba.policy.shell.git import can_print_files, check_git
from roba.policy.shell.line import STREAMS, Line, RefusedError
from roba.policy.shell.program import Arguments, Operands, UnknownError, read_arguments
from roba.policy.shell.repository import repository_of, tracked_files
from roba.policy.shell.syntax import SimpleCommand
from roba.policy.shell.unwrapping import Unwrapped, split_wrapper
from roba.policy.shell.words import OUTPUT, Word

_KEEP_LINES = {
    "grep": ("-v", "-E", "-F", "-i", "-e", "-w"),
    "head": ("-n", "-#"),
    "tail": ("-n", "-#"),
    "sort": ("-r", "-u"),
}
"""Filters that, with these flags, pass on whole lines of their input and nothing else."""
_LISTING_FLAGS = {"grep": ("-l", "-L"), "rg": ("-l",)}
_PLAIN_LISTING_FLAGS = (
    "-l", "-L", "-r", "-n", "-s", "-i", "-E", "-F", "-P", "-w", "-e", "-I", "-g", "-t",
    "--glob", "--type", "--include", "--exclude", "--exclude-dir",
)  # fmt: skip
"""With these flags, `grep -l` and `rg -l` print each name as it is."""
_TAKE_ANY_TEXT = ("", "basename", "dirname", "echo")
_HARMLESS = table.PROGRAMS | git_table.READING
WRITING = table.FILE_COMMANDS | git_table.WRITING
KNOWN = _HARMLESS | WRITING | git_table.GITHUB
_MERGE_BASE = re.compile(r'"?\$\(git merge-base [\w./~^ -]+\)"?(\.\.\.?\w*)?')


def entry_of(command: SimpleCommand, ruled: bool) -> str | None:
    """Return the command's key in the tables, such as `git stash list`, or None.

    With `ruled`, an allow rule names the command, so those that write or use the network count too.
    """
    texts = [word.text.replace(" ", "\0") for word in command.words[:3]]
    starts = (" ".join(texts[:count]) for count in (3, 2, 1))
    return next((start for start in starts if start in (KNOWN if ruled else _HARMLESS)), None)


def arguments_of(line: Line, name: str, command: SimpleCommand, folder: Path) -> Arguments:
    """Expand a command's words as the shell would, and read them as the program `name` would."""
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
    """Tell whether a word's variables give only public text, which cannot act as a glob."""
    variables = [piece for piece in word.pieces if piece.is_variable]
    is_public = all(piece.text in (OUTPUT, *table.PUBLIC_VARIABLES) for piece in variables)
    bare = [piece for piece in word.pieces if not piece.quoted]
    has_glob = any(
        p.text == OUTPUT if p.is_variable else re.search(r"[*?\[]", p.text) for p in bare
    )
    return bool(variables) and is_public and not has_glob


def _as_commit(word: Word) -> Word:
    """Replace `$(git merge-base ...)` by `HEAD`, since it can only give a commit."""
    return Word("HEAD", True) if word.dynamic and _MERGE_BASE.fullmatch(word.text) else word


def _with_implied_head(words: list[Word]) -> list[Word]:
    """Add the `HEAD` that git assumes after a final `--merged` or `--contains`."""
    is_implied = words and words[-1].text in ("--merged", "--no-merged", "--contains")
    return [*words, Word("HEAD")] if is_implied else words


def is_known(command: SimpleCommand, ruled: bool) -> bool:
    """Tell whether `denial_of` knows how to check this command."""
    return command.program in ("cd", "xargs") or bool(entry_of(command, ruled))


def opens_files(command: SimpleCommand) -> bool:
    """Tell whether a command is known to print the contents of files."""
    name = entry_of(command, ruled=True) or ""
    is_reader = name in table.PROGRAMS and table.PROGRAMS[name].operands is Operands.FILES
    return is_reader or can_print_files(name)


def denial_of(line: Line, unwrapped: Unwrapped, ruled: bool) -> Decision | None:
    """Return why a command is not harmless, or None if it is.

    With `ruled`, an allow rule names the command, and only its flags and paths are in question.
    """
    command = unwrapped.command
    try:
        if variable := line.private_variable(command):
            raise UnknownError(f"`${variable}` may hold a secret")
        line.require_stable_shell(command.start)
        if command.assignments:
            raise UnknownError(f"`{command.assignments[0].text[:40]}` may change what it does")
        if command.program == "cd":
            _check_cd(line, unwrapped)
        elif command.program == "xargs":
            _check_xargs(line, command)
        else:
            _check(line, unwrapped, ruled)
    except UnknownError as problem:
        return denied(str(problem))
    except RefusedError as refusal:
        return refusal.decision
    return None


def _check_cd(line: Line, unwrapped: Unwrapped) -> None:
    """Raise unless every folder that the `cd` may lead to is known and readable."""
    if not (targets := unwrapped.command.scope and line.targets_of(unwrapped.command)):
        raise UnknownError("cannot tell which folder it leads to")
    line.require_stable_files(unwrapped.command.start)
    for folder in targets:
        line.require_readable(folder)


def _check(line: Line, unwrapped: Unwrapped, ruled: bool, by_xargs: bool = False) -> None:
    """Raise unless the command's flags are safe and the policy allows all its paths."""
    command = unwrapped.command
    if not (name := entry_of(command, ruled)):
        raise UnknownError("it is not among the commands that are known to be safe")
    if unwrapped.dash_c and any(word.dynamic for word in command.words):
        raise UnknownError("the shell expands its words in one folder, and git reads another")
    # A filter works anywhere, even after a `source` that may have moved the shell.
    if name in table.PROGRAMS and _is_filter(line, name, command):
        return
    for folder in unwrapped.folders(line):
        given = arguments_of(line, name, command, folder)
        if name in file_changes.ON_OPERANDS:
            file_changes.check_file_command(line, name, given, folder, command)
        elif command.program == "git" and name not in table.PROGRAMS:
            has_start = name in git_table.BRANCHING and len(given.operands) > 1
            if has_start or name in git_table.CHECKING_OUT:
                file_changes.check_checkout(line, name, given, folder)
            check_git(line, name, given, folder, command.start, ruled)
        elif command.program == "gh":
            _check_gh(given)
        elif KNOWN[name].operands is not Operands.TEXT:
            _check_paths(line, name, given, folder, command, by_xargs)


def _is_filter(line: Line, name: str, command: SimpleCommand) -> bool:
    """Tell whether a command opens no file, and so works only on its input or its arguments."""
    if KNOWN[name].operands is Operands.NAMES or any(word.pieces for word in command.words):
        return False
    given = arguments_of(line, name, command, line.cwd)
    is_text = KNOWN[name].operands is Operands.TEXT
    return is_text or not (
        given.operands or given.files or file_search.search_of(line, name, given)
    )


def _check_gh(given: Arguments) -> None:
    """Raise if gh could read the environment, or contact another host than GitHub."""
    if not all(re.fullmatch(table.JQ, each, re.DOTALL) for each in given.values("-q", "--jq")):
        raise UnknownError("its filter may read the environment")
    # gh asks whichever host a repository's name or a URL begins with.
    for name in (*given.values("-R", "--repo"), *given.operands):
        if re.search(r"://|@.*:|^[^/ ]*[.:][^/ ]*/.*/", name.removeprefix("https://github.com/")):
            raise UnknownError(f"`{name[:40]}` may name another host")


def _check_paths(
    line: Line, name: str, given: Arguments, folder: Path, command: SimpleCommand, by_xargs: bool
) -> None:
    """Raise unless the command may read each path that it names, and all that it searches."""
    search = file_search.search_of(line, name, given)
    opens = KNOWN[name].operands is Operands.FILES
    reads_pipe = name == "rg" and not by_xargs and line.piped_from(command)
    takes_folder = (search and not reads_pipe) or not opens
    operands = given.operands or (["."] if takes_folder else [])
    for text in (*given.files, *operands):
        if text in STREAMS or (text == "-" and opens):
            continue
        line.require_stable_files(command.start)
        line.require_readable(folder / text, "Read" if opens and not search else "LS")
        is_typed = any(word.text == text and not word.dynamic for word in command.words)
        if text in given.files or file_search.prints_secret(line, name, given, command, is_typed):
            file_search.require_no_secret(line, folder / text)
        if within := search or (not by_xargs and file_search.shallow_search_of(name, given)):
            file_search.require_readable_tree(line, folder / text, within)


def _check_xargs(line: Line, command: SimpleCommand) -> None:
    """Raise unless xargs runs a reading command on a known list of readable files."""
    flags, words = split_wrapper(table.XARGS, command.words[1:])
    inner = command._replace(words=words)
    if inner.program in _TAKE_ANY_TEXT and not any(word.pieces for word in words):
        return
    program = table.PROGRAMS.get(inner.program)
    if not program or program.operands is Operands.TEXT or program.most or program.whole_flags:
        raise UnknownError("it runs a command that is not known to take any list of files")
    for folder in line.folders_at(command.start):
        roots, names = _files_in_pipe(line, command, folder)
        ends_with_nul = flags.has("-0", "--null")
        for root in roots:
            _require_plain_name(root, ends_with_nul)
        given = arguments_of(line, inner.program, inner, folder)
        prints = file_search.prints_secret(
            line, inner.program, given, inner, _pipe_selects_secrets(line, command)
        )
        for name in names:
            _require_plain_name(name.removeprefix(str(folder)), ends_with_nul)
            if os.path.islink(name) or line.denied.rule_for_name(name):
                line.require_readable(Path(name))
            if prints and (os.path.islink(name) or is_listed(line.policy, name)):
                file_search.require_no_secret(line, Path(name))
        for added in ([], [Word(root, dynamic=True) for root in roots]):
            _check(line, Unwrapped(inner._replace(words=[*words, *added])), False, by_xargs=True)


def _pipe_selects_secrets(line: Line, command: SimpleCommand) -> bool:
    """Return whether the pipe that feeds a command picks files by a secret's name."""
    if not (piped_from := line.piped_from(command)):
        return False
    is_excluding = any(word.text in ("-v", "!", "-not") for word in piped_from.words)
    return (file_search.names_secret(piped_from) and not is_excluding) or _pipe_selects_secrets(
        line, piped_from
    )


def _require_plain_name(name: str, ends_with_nul: bool) -> None:
    """Raise if xargs would split this file name, or the program would take it for a flag."""
    if "/-" in name or "\n" in name or (not ends_with_nul and re.search(r"""[\s'"\\]""", name)):
        raise UnknownError(f"it would misread the name {name!r}")


def _files_in_pipe(
    line: Line, command: SimpleCommand, folder: Path
) -> tuple[list[str], Iterator[str]]:
    """Return the roots that the pipe's first command searches, and each file that it may list."""
    piped_from = line.piped_from(command)
    name = entry_of(piped_from, ruled=False) if piped_from and not piped_from.assignments else None
    if not (piped_from and name) or b">" in line.script.source[piped_from.start : piped_from.end]:
        raise UnknownError("cannot tell which files it would be given")
    given = arguments_of(line, name, piped_from, folder)
    if name in _KEEP_LINES and given.has_only(*_KEEP_LINES[name]) and not given.operands:
        return _files_in_pipe(line, piped_from, folder)
    roots = given.operands or ["."]
    # `find` reads `,` as an operator, and grep prints a made-up name for its standard input.
    if any(root in ("-", ",", *STREAMS) for root in roots):
        raise UnknownError("cannot tell which files it would be given")
    if name == "git ls-files" and given.has_only("-z") and (root := repository_of(folder)):
        line.require_readable(root if given.operands else folder)
        return ["."], (f"{root}/{each}" for each in tracked_files(root))
    if name == "find" and not given.has("-printf", "-ls", "-L"):
        search = file_search.found_by(given)
    elif given.has(*_LISTING_FLAGS.get(name, ())) and given.has_only(*_PLAIN_LISTING_FLAGS):
        search = file_search.search_of(line, name, given) or file_search.Search()
    else:
        raise UnknownError("cannot tell which files it would be given")
    starts = (str(line.resolve(folder / root)) for root in roots)
    found = (entry.path for start in starts for entry in file_search.walk(start, search))
    return roots, chain([f"{folder}/<stdin>"], found)  # that is what rg calls its input
