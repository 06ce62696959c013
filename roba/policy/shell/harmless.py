"""Whether a command can do no more than the policy's file tools already can."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from roba.policy.decision import Decision, denied
from roba.policy.shell import git_table, languages, reach, table
from roba.policy.shell.expansion import expand
from roba.policy.shell.git import can_print_files, check_git
from roba.policy.shell.line import STREAMS, Line, RefusedError
from roba.policy.shell.program import Arguments, Operands, UnknownError, read_arguments
from roba.policy.shell.repository import repository_of, tracked_files
from roba.policy.shell.syntax import Command
from roba.policy.shell.unwrapping import Layer, split_wrapper
from roba.policy.shell.words import OUTPUT, Word

_HARMLESS = table.PROGRAMS | git_table.READING
_VOUCHED = _HARMLESS | git_table.NEEDING_A_RULE
_MERGE_BASE = re.compile(r'"?\$\(git merge-base [\w./~^ -]+\)"?(\.\.\.?\w*)?')
_KEEP_LINES = {
    "grep": ("-v", "-E", "-F", "-i", "-e", "-w"),
    "head": ("-n", "-#"),
    "tail": ("-n", "-#"),
    "sort": ("-r", "-u"),
}
"""Filters that, with these flags, pass on whole lines of their input and nothing else."""
_LISTS_FILES = ("-l", "-r", "-i", "-E", "-F", "-w", "-e", "-I", "-g", "--include", "--exclude-dir")


def knows(command: Command, ruled: bool) -> bool:
    return command.program in ("cd", "xargs") or bool(_entry(command, ruled))


def opens_files(command: Command) -> bool:
    name = _entry(command, ruled=False) or ""
    is_reader = name in table.PROGRAMS and table.PROGRAMS[name].operands is Operands.FILES
    return is_reader or can_print_files(name)


def _entry(command: Command, ruled: bool) -> str | None:
    """The longest start of the command that the tables know, such as `git stash list`."""
    texts = [word.text.replace(" ", "\0") for word in command.words[:3]]
    starts = (" ".join(texts[:count]) for count in (3, 2, 1))
    return next((start for start in starts if start in (_VOUCHED if ruled else _HARMLESS)), None)


def objection(line: Line, layer: Layer, ruled: bool) -> Decision | None:
    """None if it is harmless; or, where a rule vouches for its verb, if its flags are safe."""
    command = layer.command
    try:
        if variable := line.private_variable(command):
            raise UnknownError(f"`${variable}` may hold a secret")
        line.require_settled_shell(command.start)
        if command.assignments:
            raise UnknownError(f"`{command.assignments[0].text[:40]}` may change what it does")
        if command.program == "cd":
            _check_cd(line, layer)
        elif command.program == "xargs":
            _check_xargs(line, command)
        else:
            _check(line, layer, ruled)
    except UnknownError as problem:
        return denied(str(problem))
    except RefusedError as refusal:
        return refusal.decision
    return None


def _check_cd(line: Line, layer: Layer) -> None:
    if not (targets := layer.command.scope and line.targets_of(layer.command)):
        raise UnknownError("cannot tell which folder it leads to")
    line.require_settled_files(layer.command.start)
    for folder in targets:
        line.require_readable(folder)


def _check(line: Line, layer: Layer, ruled: bool, is_piped: bool | None = None) -> None:
    command = layer.command
    if not (name := _entry(command, ruled)):
        raise UnknownError("it is not among the commands that are known to be safe")
    if is_piped is None:
        is_piped = _feeder(line, command) is not None
    # A filter works anywhere, even after a `source` that may have moved the shell.
    if name in table.PROGRAMS and _is_filter(line, name, command):
        return
    for folder in layer.folders(line):
        given = _arguments(line, name, command, folder)
        if command.program == "git" and name not in table.PROGRAMS:
            check_git(line, name, given, folder, command.start, ruled)
        elif command.program == "gh":
            _check_gh(given)
        elif _VOUCHED[name].operands is not Operands.TEXT:
            _check_paths(line, name, given, folder, command.start, is_piped)


def _is_filter(line: Line, name: str, command: Command) -> bool:
    if _VOUCHED[name].operands is Operands.NAMES or any(word.pieces for word in command.words):
        return False
    given = _arguments(line, name, command, line.cwd)
    is_text = _VOUCHED[name].operands is Operands.TEXT
    return is_text or not (given.operands or given.files or reach.search_of(line, name, given))


def _arguments(line: Line, name: str, command: Command, folder: Path) -> Arguments:
    program, words = _VOUCHED[name], command.words[len(name.split()) :]
    if name == "echo":  # it has no flag that matters, so any text will do
        words = [word for word in words if not _is_only_text(word)]
    if command.program == "git" and not any(word.text == "--" for word in words):
        words = [Word("HEAD", True) if _MERGE_BASE.fullmatch(w.text) else w for w in words]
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


def _with_implied_head(words: list[Word]) -> list[Word]:
    is_implied = words and words[-1].text in ("--merged", "--no-merged", "--contains")
    return [*words, Word("HEAD")] if is_implied else words


def _check_gh(given: Arguments) -> None:
    if not all(re.fullmatch(languages.JQ, each, re.DOTALL) for each in given.values("-q", "--jq")):
        raise UnknownError("its filter may read the environment")
    # gh asks whichever host a repository's name or a URL begins with.
    for name in (*given.values("-R", "--repo"), *given.operands):
        if re.search(r"://|@.*:|^[^/ ]*[.:][^/ ]*/.*/", name.removeprefix("https://github.com/")):
            raise UnknownError(f"`{name[:40]}` may name another host")


def _check_paths(
    line: Line, name: str, given: Arguments, folder: Path, at: int, is_piped: bool
) -> None:
    search = reach.search_of(line, name, given)
    opens = _VOUCHED[name].operands is Operands.FILES
    takes_folder = (search and not (name == "rg" and is_piped)) or not opens
    operands = given.operands or (["."] if takes_folder else [])
    for text in (*given.files, *operands):
        if text in STREAMS or (text == "-" and opens):
            continue
        line.require_settled_files(at)
        line.require_readable(folder / text, "Read" if opens and not search else "LS")
        if search:
            reach.require_readable_tree(line, folder / text, search)


def _check_xargs(line: Line, command: Command) -> None:
    """Its arguments come down a pipe, so the pipe must start at a list of files that are known."""
    flags, words = split_wrapper(table.XARGS, command.words[1:])
    inner = command._replace(words=words)
    program = table.PROGRAMS.get(inner.program)
    if not program or program.operands is Operands.TEXT or program.most or program.whole_flags:
        raise UnknownError("it runs a command that is not known to take any list of files")
    for folder in line.folders_at(command.start):
        roots, names = _listed(line, command, folder)
        for name in names:
            _require_plain_name(name.removeprefix(str(folder)), flags.has("-0", "--null"))
            if os.path.islink(name) or line.denied.rule_for_name(name):
                line.require_readable(Path(name))
        for added in ([], [Word(root, dynamic=True) for root in roots]):
            _check(line, Layer(inner._replace(words=[*words, *added])), False, is_piped=False)


def _require_plain_name(name: str, ends_with_nul: bool) -> None:
    if "/-" in name or (not ends_with_nul and re.search(r"""[\s'"\\]""", name)):
        raise UnknownError(f"it would misread the name {name!r}")


def _listed(line: Line, command: Command, folder: Path) -> tuple[list[str], Iterator[str]]:
    """Where the command that heads the pipe starts to look, and every file that it may print."""
    feeder = _feeder(line, command)
    name = _entry(feeder, ruled=False) if feeder and not feeder.assignments else None
    if not (feeder and name) or b">" in _span(line, feeder):
        raise UnknownError("cannot tell which files it would be given")
    given = _arguments(line, name, feeder, folder)
    if name in _KEEP_LINES and given.has_only(*_KEEP_LINES[name]) and not given.operands:
        return _listed(line, feeder, folder)
    roots = given.operands or ["."]
    if any(re.search(r"""[\s'"\\,]""", root.replace(str(line.cwd), "")) for root in roots):
        raise UnknownError("cannot tell which files it would be given")
    if name == "git ls-files" and given.has_only("-z") and (root := repository_of(folder)):
        return ["."], (f"{root}/{each}" for each in tracked_files(root))
    if name == "find" and not given.has("-printf", "-ls"):
        search = reach.found_by(given)
    elif name in ("grep", "rg") and given.has("-l") and given.has_only(*_LISTS_FILES):
        search = reach.search_of(line, name, given) or reach.Search()
    else:
        raise UnknownError("cannot tell which files it would be given")
    starts = (str(line.resolve(folder / root)) for root in roots)
    return roots, (entry.path for start in starts for entry in reach.walk(start, search))


def _feeder(line: Line, command: Command) -> Command | None:
    """The simple command whose output, and nothing else, is this one's input."""
    before = [each for each in line.script.commands if each.start < command.start]
    gap = line.script.source[before[-1].end : command.start] if before else b""
    is_piped = re.fullmatch(rb"( +2> ?/dev/null)?[ \t]*\|\s*", gap)
    # The grammar leaves an input redirection outside the command that it belongs to.
    is_redirected = b"<" in line.script.source[command.start :]
    return before[-1] if is_piped and not is_redirected else None


def _span(line: Line, command: Command) -> bytes:
    return line.script.source[command.start : command.end]
