"""The files that a search really reaches."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from roba.policy.shell.line import Line
from roba.policy.shell.program import Arguments, UnknownError

ENTRY_LIMIT = 500_000
GREPS = ("grep", "egrep", "fgrep")
_IGNORE_FILES = (".gitignore", ".ignore", ".rgignore", ".git/info/exclude")

Entry = os.DirEntry[str]


class Search(NamedTuple):
    """Where in doubt, it takes more than the program does."""

    takes: Callable[[Entry], bool] = lambda entry: True
    enters: Callable[[Entry], bool] = lambda entry: True
    follows_links: bool = False


def search_of(line: Line, program: str, given: Arguments) -> Search | None:
    """None if the program opens only the files that it is given."""
    if program in GREPS and given.has("-r", "-R", "--recursive", "--dereference-recursive"):
        return _grep(given)
    if program == "rg":
        return _ripgrep(line, given)._replace(follows_links=given.has("-L", "--follow"))
    follows_links = program == "diff" or (program in ("find", "ls") and given.has("-L"))
    return Search(follows_links=True) if follows_links else None


def glance_of(program: str, given: Arguments) -> Search | None:
    """Claude may put ugrep in grep's place, which opens the files in a folder without `-r`."""
    return _grep(given)._replace(enters=lambda entry: False) if program == "grep" else None


def require_readable_tree(line: Line, root: Path, search: Search) -> None:
    if not (search.follows_links or line.denied.may_lie_in(root)):
        return
    written, actual = os.path.normpath(root), str(line.resolve(root))
    for entry in walk(actual, search):
        is_opened = search.follows_links if entry.is_symlink() else not entry.is_dir()
        if not is_opened:
            continue
        for name in {entry.path, written + entry.path[len(actual) :]}:
            if entry.is_symlink() or line.denied.rule_for_name(name):
                line.require_readable(Path(name))


def walk(root: str, search: Search) -> Iterator[Entry]:
    """A linked folder is given before it is entered, so that it can be refused."""
    waiting, followed, count = [root], set(), 0
    while waiting:
        try:
            entries = list(os.scandir(waiting.pop()))
        except OSError:
            continue
        if (count := count + len(entries)) > ENTRY_LIMIT:
            raise UnknownError(f"it reaches over {ENTRY_LIMIT:,} files; name a smaller folder")
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                waiting += [entry.path] if search.enters(entry) else []
            elif search.follows_links and os.path.isdir(entry) and search.enters(entry):
                yield entry
                if (target := os.path.realpath(entry)) not in followed:
                    followed.add(target)
                    waiting += [entry.path, target]
            if search.takes(entry):
                yield entry


def found_by(given: Arguments) -> Search:
    """What `find` may print: one of its `-name`s must match, if each branch has one."""
    flags = [flag for flag, _ in given.flags]
    text = re.sub(r"(!|-not) -\w+", "-other", " ".join(flags))
    branches = re.split(r"-o\b|-or\b", re.sub(r" -print0?\Z", "", text))
    is_narrowed = all(re.search("-i?name", branch) for branch in branches)
    names = given.values("-name", "-iname")
    if is_narrowed and not re.search("!|-not|-print", "".join(branches)) and _are_plain(names):
        return Search(lambda entry: _is_named(entry.name.casefold(), map(str.casefold, names)))
    return Search()


def _grep(given: Arguments) -> Search:
    included, excluded = given.values("--include"), given.values("--exclude")
    skipped = [name.rstrip("/") for name in given.values("--exclude-dir")]
    follows_links = given.has("-R", "--dereference-recursive")
    if not _are_plain([*included, *excluded, *skipped]):
        return Search(follows_links=follows_links)
    # Of those that match, the last wins; if none does, the first decides by its kind.
    filters = [(flag == "--include", name) for flag, name in given.flags if flag.endswith("clude")]

    def takes(entry: Entry) -> bool:
        matching = [includes for includes, name in filters if fnmatchcase(entry.name, name)]
        return matching[-1] if matching else not (filters and filters[0][0])

    return Search(takes, lambda entry: not _is_named(entry.name, skipped), follows_links)


def _ripgrep(line: Line, given: Arguments) -> Search:
    """It passes over hidden files, unless a flag or a `!` in an ignore file brings them back."""
    globs = given.values("-g", "--glob")
    if given.has("--iglob") or not _are_plain([glob.removeprefix("!") for glob in globs]):
        return Search()
    wanted = [glob for glob in globs if not glob.startswith("!")]
    takes_hidden = given.has("-.", "--hidden", "-u", "-t", "--type") or bool(
        line.made_names.intersection(_IGNORE_FILES)
    )

    def enters(entry: Entry) -> bool:
        if matching := [glob for glob in globs if fnmatchcase(entry.name, glob.removeprefix("!"))]:
            return not matching[-1].startswith("!")
        return takes_hidden or not entry.name.startswith(".") or _is_unignored(Path(entry.path))

    return Search(lambda e: enters(e) and (not wanted or _is_named(e.name, wanted)), enters)


def _is_unignored(path: Path) -> bool:
    for file in (folder / name for folder in path.parents for name in _IGNORE_FILES):
        text = file.read_text("utf-8-sig", errors="replace") if os.path.isfile(file) else ""
        kept = [each[1:].strip().rstrip("/") for each in text.split("\n") if each.startswith("!")]
        names = [each.rpartition("/")[2] for each in kept]
        if not _are_plain(names) or _is_named(path.name, names):
            return True
    return False


def _are_plain(globs: list[str]) -> bool:
    """Whether every program reads them as `fnmatch` does."""
    return all(re.fullmatch(r"[\w.*@+-]+", glob) for glob in globs)


def _is_named(name: str, globs: Iterable[str]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)
