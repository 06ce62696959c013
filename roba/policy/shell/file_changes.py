"""Check that a command that changes files does no more than the policy's file tools could."""

import os
from pathlib import Path

from roba.policy.file_gate import decide_path
from roba.policy.paths import Resolver
from roba.policy.shell import file_search
from roba.policy.shell.line import STREAMS, Line, RefusedError
from roba.policy.shell.program import Arguments, UnknownError
from roba.policy.shell.repository import ignored_by_git, repository_of, tracked_files
from roba.policy.shell.syntax import SimpleCommand

ON_OPERANDS = {"mkdir", "rmdir", "touch", "cp", "mv", "rm", "git mv", "git rm"}
_FILE_LIMIT = 10_000
_AFFECT_GIT = {"head", ".gitignore"}


def check_file_command(
    line: Line, name: str, given: Arguments, folder: Path, command: SimpleCommand
) -> None:
    """Raise UnknownError or RefusedError unless Write may change every path that it touches."""
    line.require_stable_files(command.start, but={"cp", "mv"})
    if given.files or not given.operands:
        raise UnknownError("give its flags first, and then its paths")
    places = [folder / text for text in given.operands]
    if name in ("cp", "mv", "git mv"):
        for source in places[:-1]:
            _check_transfer(line, source, places[-1], command, keeps_source=name == "cp")
        return
    is_by_wildcard = any(word.dynamic for word in command.words)
    for place in places:
        if name != "mkdir" or not os.path.isdir(place):
            _require_writable(line, place / "file" if name == "mkdir" else place, line.resolve)
        inside = _paths_in(line.resolve(place)) if name in ("rm", "git rm") else []
        for path in inside:
            _require_writable(line, path, _except_link(line, path))
        if name == "rm":
            _require_ignored([*inside, line.resolve(place)] if is_by_wildcard else inside)


def check_checkout(line: Line, name: str, given: Arguments, folder: Path) -> None:
    """Raise UnknownError unless git may rewrite the working tree. It keeps uncommitted edits."""
    if not line.policy.is_open("Write") or line.policy.whole_tool_denial("Write"):
        raise UnknownError("it changes files anywhere in the repository, so it needs --writable")
    root = repository_of(line.resolve(folder)) or folder
    tracked = [f"{root}/{each}" for each in tracked_files(root)]
    if name == "git checkout":
        for path in (os.path.normpath(line.resolve(folder) / text) for text in given.operands):
            if os.path.lexists(path) or any(f"{each}/".startswith(f"{path}/") for each in tracked):
                raise UnknownError("it may discard the edits to a file; use `git switch`")
    if name in ("git stash", "git stash push"):
        # `git stash show -p` would print it.
        for path in filter(line.denied.rule_for_name, tracked):
            line.require_readable(Path(path))


def _check_transfer(
    line: Line, source: Path, target: Path, command: SimpleCommand, keeps_source: bool
) -> None:
    """Check a copy or a move, both where each file comes from and where it may arrive."""
    inside = _paths_in(source)
    if os.path.isdir(source) or _may_be_made_a_folder(line, source, command):
        _require_only_change(line, command)
    targets = []
    if os.path.isdir(target) or _earlier_mkdirs(line, command):
        targets.append(target / source.name)
    # `cp -r a/. b`, and BSD's `cp -r a/ b`, copy what is in `a` straight into `b`.
    if not os.path.isdir(target) or (keeps_source and os.path.isdir(source)):
        targets.append(target)
    for path in (source, *inside):
        if os.path.islink(path):
            raise UnknownError(f"{path} is a link, which may lead elsewhere from its new place")
        line.require_readable(path)
        file_search.require_no_secret(line, path)
        if not keeps_source:
            _require_writable(line, path, line.resolve)
        for start in targets:
            _require_writable(line, start / path.relative_to(source), line.resolve)


def _may_be_made_a_folder(line: Line, path: Path, command: SimpleCommand) -> bool:
    words = (word for each in _earlier_mkdirs(line, command) for word in each.words)
    return any(word.pieces or path.name in word.text.split("/") for word in words)


def _earlier_mkdirs(line: Line, command: SimpleCommand) -> list[SimpleCommand]:
    """Return the commands that may have made a folder by then, wrapped ones too."""
    script = line.script
    earlier = (each for each in script.commands if each.start < command.start or script.loops)
    return [each for each in earlier if any(word.text == "mkdir" for word in each.words)]


def _require_only_change(line: Line, command: SimpleCommand) -> None:
    """Refuse to copy or move a folder if the rest of the line also changes files."""
    changers = [
        each
        for each in line.script.commands
        if {"cp", "mv", "touch", "tee"}.intersection(word.text for word in each.words)
    ]
    redirections = (each for each in line.script.redirections if each.target.text not in STREAMS)
    if len(changers) > 1 or line.script.loops or any(each.writes for each in redirections):
        raise UnknownError(f"`{command.program}` of a folder must be the line's only change")


def _paths_in(folder: Path) -> list[Path]:
    found = [Path(entry.path) for entry in file_search.walk(str(folder), file_search.Search())]
    if len(found) > _FILE_LIMIT:
        raise UnknownError(f"it would change over {_FILE_LIMIT:,} files")
    return found


def _except_link(line: Line, link: Path) -> Resolver:
    """Return a resolver that leaves one path as it is, since `rm -r` follows no link."""
    return lambda path: path if path == link else line.resolve(path)


def _require_writable(line: Line, path: Path, resolve: Resolver) -> None:
    """Raise unless Write may change this path."""
    if line.policy.whole_tool_denial("Write"):
        raise UnknownError("it changes files, and the policy denies Write")
    decision = decide_path(line.policy, "Write", path, resolve)
    if decision and not decision.allowed:
        raise RefusedError(decision)
    words = (word.text for command in line.script.commands for word in command.words)
    if path.name.casefold() in _AFFECT_GIT and "git" in words:
        raise UnknownError(f"`{path.name}` changes what git does; run that alone first")


def _require_ignored(paths: list[Path]) -> None:
    """Refuse to delete a file that the line does not name, unless git ignores it."""
    if not (files := [path for path in paths if os.path.isfile(path)]):
        return
    root = repository_of(files[0].parent)
    is_ignored = ignored_by_git(root) if root else lambda path, is_folder: False
    tracked = {f"{root}/{each}" for each in tracked_files(root)} if root else set()
    for name in map(str, files):
        if name in tracked or not is_ignored(name, False):
            raise UnknownError(f"git does not ignore {name}; name each file, or use `git rm -r`")
