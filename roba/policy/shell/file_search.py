"""Work out which files a search such as `grep -r`, `rg` or `find` would open or list."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from roba.policy.decision import Decision, denied_by
from roba.policy.secret_names import is_secret_pattern
from roba.policy.secrets import is_listed, secret_denial
from roba.policy.shell import table
from roba.policy.shell.line import Line, RefusedError
from roba.policy.shell.program import Arguments, Operands, UnknownError
from roba.policy.shell.syntax import SimpleCommand

ENTRY_LIMIT = 500_000
GREPS = ("grep", "egrep", "fgrep")
_ONLY_MEASURE = ("wc", "file")
_IGNORE_FILES = (".gitignore", ".ignore", ".rgignore", ".git/info/exclude")

Entry = os.DirEntry[str]


class Search(NamedTuple):
    """Which files a search opens (`takes`) and which folders it `enters`. In doubt it says yes."""

    takes: Callable[[Entry], bool] = lambda entry: True
    enters: Callable[[Entry], bool] = lambda entry: True
    follows_links: bool = False
    is_broad: bool = False
    """It prints only matching lines and singles out no secret, so it may run beside one."""


def search_of(line: Line, program: str, given: Arguments) -> Search | None:
    """Return a command's recursive search, or None if it opens only the files that it names."""
    if program in GREPS and given.has("-r", "-R", "--recursive", "--dereference-recursive"):
        return _grep(line, given)._replace(is_broad=is_broad(given))
    if program == "rg":
        follows_links = given.has("-L", "--follow")
        return _ripgrep(line, given)._replace(follows_links=follows_links, is_broad=is_broad(given))
    follows_links = program == "diff" or (program in ("find", "ls") and given.has("-L"))
    return Search(follows_links=True, is_broad=program != "diff") if follows_links else None


def is_broad(given: Arguments) -> bool:
    """Return whether a search looks for some text, in files that it does not pick as secrets."""
    globs = given.values("--include", "-g", "--glob", "--iglob", "-name", "-iname")
    selects_secrets = any(is_secret_pattern(glob) for glob in globs if not glob.startswith("!"))
    return not selects_secrets and not given.has("-v", "--invert-match", "--passthru")


def prints_secret(
    line: Line, program: str, given: Arguments, command: SimpleCommand, is_named: bool
) -> bool:
    """Return whether a secret among the program's operands would be given away.

    A count gives nothing away. A broad search may run over the files that a wildcard or a pipe
    happens to bring, as it may over a folder, but not over a secret that the line names.
    """
    if table.PROGRAMS[program].operands is not Operands.FILES:
        return False
    if not line.policy.secrets_are_lenient:
        return True
    if program in (*GREPS, "rg") and not is_named:
        globs = command._replace(words=[word for word in command.words if word.dynamic])
        return names_secret(globs) or not is_broad(given)
    return program not in _ONLY_MEASURE


def names_secret(command: SimpleCommand) -> bool:
    """Return whether one of the command's words is a secret's name, or a glob for such names."""
    return any(is_secret_pattern(word.text.strip("'\"")) for word in command.words)


def shallow_search_of(program: str, given: Arguments) -> Search | None:
    """Return the one-level search that `grep` makes of a folder without `-r`, or None.

    GNU grep makes none, but claude may run ugrep in its place.
    """
    if program != "grep":
        return None
    return _grep(None, given)._replace(enters=lambda entry: False, is_broad=is_broad(given))


def require_no_secret(line: Line, path: Path) -> None:
    """Raise RefusedError if the file is a secret that the run withholds."""
    may_write = any(each.program not in (*table.PROGRAMS, "cd") for each in line.script.commands)
    may_appear = may_write and not os.path.lexists(path)
    if denial := secret_denial(line.policy, path, line.resolve, is_changed=may_appear):
        raise RefusedError(denial)


def denial_of_name(line: Line, name: str) -> Decision | None:
    """Return the denial of reading a file, quickly enough to ask it of a whole tree."""
    if rule := line.denied.rule_for_name(name):
        return denied_by(rule)
    if not is_listed(line.policy, name):
        return None
    return secret_denial(line.policy, Path(name), line.resolve)


def require_readable_tree(line: Line, root: Path, search: Search) -> None:
    """Raise if the search would open a file below `root` that may not be read."""
    checks_secrets = not (search.is_broad and line.policy.secrets_are_lenient)
    if not (search.follows_links or checks_secrets or line.denied.may_lie_in(root)):
        return
    written, actual = os.path.normpath(root), str(line.resolve(root))
    for entry in walk(actual, search):
        is_opened = search.follows_links if entry.is_symlink() else not entry.is_dir()
        if not is_opened:
            continue
        for name in {entry.path, written + entry.path[len(actual) :]}:
            if entry.is_symlink() or line.denied.rule_for_name(name):
                line.require_readable(Path(name))
            if checks_secrets and (entry.is_symlink() or is_listed(line.policy, name)):
                require_no_secret(line, Path(name))


def walk(root: str, search: Search) -> Iterator[Entry]:
    """Yield the entries that a search takes. A linked folder comes before its contents."""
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
    """Return the search for what `find` may print, narrowed by `-name` where that is certain."""
    flags = [flag for flag, _ in given.flags]
    text = re.sub(r"(!|-not) -\w+", "-other", " ".join(flags))
    branches = re.split(r"-o\b|-or\b", re.sub(r" -print0?\Z", "", text))
    is_narrowed = all(re.search("-i?name", branch) for branch in branches)
    names = given.values("-name", "-iname")
    if is_narrowed and not re.search("!|-not|-print", "".join(branches)) and _are_plain(names):
        return Search(lambda entry: _is_named(entry.name.casefold(), map(str.casefold, names)))
    return Search()


def _grep(line: Line | None, given: Arguments) -> Search:
    """Return the search of a recursive grep, with its `--include` and `--exclude` filters."""
    included, excluded = given.values("--include"), given.values("--exclude")
    skipped = [name.rstrip("/") for name in given.values("--exclude-dir")]
    follows_links = given.has("-R", "--dereference-recursive")
    if not _are_plain([*included, *excluded, *skipped]):
        return Search(follows_links=follows_links)
    # Of those that match, the last wins; if none does, the first decides by its kind.
    filters = [(flag == "--include", name) for flag, name in given.flags if flag.endswith("clude")]

    wide = [glob for glob in included if "*" in glob]

    def takes(entry: Entry) -> bool:
        matching = [includes for includes, name in filters if fnmatchcase(entry.name, name)]
        by_name = matching[-1] if matching else not (filters and filters[0][0])
        # BSD's grep matches an include against the whole path too, as it was typed.
        rest = entry.path.removeprefix(str(line.policy.cwd) if line else "")
        typed = (f"{start}{rest}" for start in given.operands or ["."])
        return by_name or any(fnmatchcase(path, f"*{glob}") for path in typed for glob in wide)

    return Search(takes, lambda entry: not _is_named(entry.name, skipped), follows_links)


def _ripgrep(line: Line, given: Arguments) -> Search:
    """Return the search of `rg`, which skips hidden files unless a flag or a `!` rule adds them."""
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
    """Tell whether a `!` line in an ignore file may match this path."""
    for file in (folder / name for folder in path.parents for name in _IGNORE_FILES):
        text = file.read_text("utf-8-sig", errors="replace") if os.path.isfile(file) else ""
        kept = [each[1:].strip().rstrip("/") for each in text.split("\n") if each.startswith("!")]
        names = [each.rpartition("/")[2] for each in kept]
        if not _are_plain(names) or _is_named(path.name, names):
            return True
    return False


def _are_plain(globs: list[str]) -> bool:
    """Tell whether the globs are simple enough that every program reads them as `fnmatch` does."""
    return all(re.fullmatch(r"[\w.*@+-]+", glob) for glob in globs)


def _is_named(name: str, globs: Iterable[str]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)
