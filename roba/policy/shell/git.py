"""What a git command reads. It prints files from history, and obeys the repository's config."""

import os
import re
from pathlib import Path

from roba.policy import paths
from roba.policy.shell import git_table, reach
from roba.policy.shell.line import STREAMS, Line
from roba.policy.shell.program import Arguments, UnknownError
from roba.policy.shell.repository import ignored_by_git, repository_of, tracked_files

_PRINT_FILES = {"git diff", "git show", "git grep", "git cat-file"}
_TAKE_ANY_OBJECT = _PRINT_FILES | {"git diff-tree"}
_CAN_PRINT_FILES = {"git log", "git reflog", "git reflog show", "git stash show", "git diff-tree"}
_SIGNATURE = re.compile(r"%[-+ ]?G|%\(\*?signature|^[-*]*(v(ersion)?:)?\*?signature")
_OBJECT_ID = re.compile(r"(^|\.\.|-g)[0-9a-fA-F]{4,}(\Z|:|\.\.|\^\{(?!commit))")
_NO_PLAIN_PATH = re.compile(r"(?!:[!^(])(?=.*:).*(\.\.|[*?\[\\]|\{[^}]*\{)", re.DOTALL)
"""It looks like `REVISION:PATH`, but may be a range or a glob, or part at another colon."""
_INSTEAD = "name other files after `--`, or use --stat"


def can_print_files(verb: str) -> bool:
    return verb in {*_PRINT_FILES, *_CAN_PRINT_FILES, "git blame", "git commit"}


def is_own_repository(line: Line, folder: Path) -> bool:
    """Whether git would take its config, which can name programs, from the project's `.git`."""
    root = repository_of(line.resolve(folder))
    if "head" in map(str.casefold, line.made_names):
        return False
    return root is None or (root == repository_of(line.policy.cwd) and (root / ".git").exists())


def check_git(line: Line, verb: str, given: Arguments, folder: Path, at: int, ruled: bool) -> None:
    """Raises UnknownError or RefusedError. `ruled` says that a rule names this verb."""
    _require_plain_values(given)
    found = repository_of(line.resolve(folder))
    if verb == "git diff" and _may_compare_any_files(given, folder, found):
        line.require_settled_files(at)
        for path in (folder / text for text in given.operands if text != "/dev/null"):
            line.require_readable(path)
            reach.require_readable_tree(line, path, reach.Search(follows_links=True))
        if given.has("--no-index") or not found:
            return
    root = found or line.resolve(folder)
    line.require_readable(folder)
    named = [_place(text, folder, root) for text in given.operands]
    for path in (*named, *(folder / name for name in given.files if name not in STREAMS)):
        line.require_readable(path)
    if not all(line.resolve(path).is_relative_to(root) for path in named):
        raise UnknownError("it names a file outside the repository")
    if verb == "git add" and not given.has("-u", "--update"):
        for place in [_searched(text, folder, root) for text in given.operands] or [root]:
            _require_nothing_denied_is_added(line, place, root)
    elif _prints_files(verb, given):
        for place in _reached(verb, given, folder, root):
            _require_no_denied_file(line, place, root, at)
            if not ruled and _reads_history(verb, given, folder):
                _require_no_denied_history(line, place)


def _may_compare_any_files(given: Arguments, folder: Path, repository: Path | None) -> bool:
    """As `diff -r` does. For git it is enough that one of two paths passes outside on its way."""
    names = given.operands
    is_pair = len(names) == 2 and all(n == "-" or os.path.lexists(folder / n) for n in names)
    may_leave = any(name.startswith("/") or ".." in name.split("/") for name in names)
    return given.has("--no-index") or not repository or (is_pair and may_leave)


def _require_plain_values(given: Arguments) -> None:
    # Were the table wrong on whether a flag takes a value, git would obey these.
    if name := next((name for name in given.operands if re.match(r"-.", name)), None):
        raise UnknownError(f"`{name[:40]}` looks like a flag")
    for flag, value in given.flags:
        if re.match(r"--?\w", value) and flag not in ("-e", "--sort"):
            raise UnknownError(f"the value of `{flag}` looks like a flag")
        if flag in ("--format", "--pretty", "--sort") and _SIGNATURE.search(value):
            raise UnknownError("checking a signature starts a program")


def _place(operand: str, folder: Path, root: Path) -> Path:
    """What an operand names, if it is a path or `REVISION:PATH`."""
    if re.match(r":[!^]|:\(exclude\)", operand):
        return folder
    if re.match(r":[/(]", operand):
        return root
    path = re.fullmatch(r"(?::\d|(?:\{[^}]*\}|[^:])*):(.*)", operand, re.DOTALL)
    if not path:
        return folder / operand
    return (folder if path[1].startswith(("./", "../")) else root) / path[1]


def _prints_files(verb: str, given: Arguments) -> bool:
    if verb in ("git grep", "git cat-file") or _may_name_a_blob(verb, given):
        return not (verb == "git cat-file" and given.has("-t", "-s", "-e"))
    if verb not in _PRINT_FILES | _CAN_PRINT_FILES:
        return False
    by_default = verb in _PRINT_FILES and not given.has(*git_table.HIDES_CONTENT)
    return by_default or given.has(*git_table.SHOWS_CONTENT)


def _may_name_a_blob(verb: str, given: Arguments) -> bool:
    """Without saying which file it is of, as an id does."""
    names = given.operands[: given.separator]
    return verb in _TAKE_ANY_OBJECT and any(
        _OBJECT_ID.search(name) or _NO_PLAIN_PATH.match(name) for name in names
    )


def _reached(verb: str, given: Arguments, folder: Path, root: Path) -> list[Path]:
    if _may_name_a_blob(verb, given) or given.has("--follow", "-L") or verb == "git stash show":
        return [root]
    revisions, pathspecs = _revisions_and_pathspecs(given, folder)
    objects = [_place(text, folder, root) for text in revisions if ":" in text]
    places = [_searched(text, folder, root) for text in pathspecs if not re.match(r":[!^]", text)]
    if not places and (not objects or len(objects) < len(revisions)):
        places = [folder if verb == "git grep" else root]
    return [root] if any(map(_NO_PLAIN_PATH.match, revisions)) else [*objects, *places]


def _revisions_and_pathspecs(given: Arguments, folder: Path) -> tuple[list[str], list[str]]:
    count = given.separator
    if count is None:
        exists = (os.path.lexists(folder / text) for text in given.operands)
        count = next((index for index, found in enumerate(exists) if found), len(given.operands))
    return given.operands[:count], given.operands[count:]


def _searched(pathspec: str, folder: Path, root: Path) -> Path:
    """Git's `*` crosses folders, so a glob reaches all below its literal start."""
    if pathspec.startswith(":"):
        return root
    return paths.anchor(Path("/") if pathspec.startswith("/") else folder, pathspec).folder


def _reads_history(verb: str, given: Arguments, folder: Path) -> bool:
    is_of_worktree = verb in ("git diff", "git grep") and not given.has("--cached", "--staged")
    return not is_of_worktree or bool(_revisions_and_pathspecs(given, folder)[0])


def _require_no_denied_file(line: Line, place: Path, root: Path, at: int) -> None:
    line.require_readable(place)
    if os.path.isfile(place) or not line.denied.may_lie_in(place):
        return
    if any(word.text == "add" for each in line.earlier(at, {"git"}) for word in each.words):
        _require_nothing_denied_is_added(line, place, root)
    start = str(line.resolve(place))
    for name in (f"{root}/{name}" for name in tracked_files(root)):
        if paths.below(start, name) and (rule := line.denied.rule_for_name(name)):
            raise UnknownError(f"it reaches {name}, which {rule} denies; {_INSTEAD}")


def _require_nothing_denied_is_added(line: Line, place: Path, root: Path) -> None:
    """Once it is in git's store, it could be printed by its id."""
    if not line.denied.may_lie_in(place):
        return
    is_ignored, may_change = ignored_by_git(root), ".gitignore" in line.made_names

    def is_seen(entry: reach.Entry) -> bool:
        return entry.name != ".git" and (may_change or not is_ignored(entry.path, entry.is_dir()))

    for entry in reach.walk(str(line.resolve(place)), reach.Search(enters=is_seen)):
        rule = not entry.is_dir() and line.denied.rule_for_name(entry.path)
        if rule and is_seen(entry) and os.path.relpath(entry, root) not in tracked_files(root):
            raise UnknownError(f"it would add {entry.path}, which {rule} denies; name the files")


def _require_no_denied_history(line: Line, place: Path) -> None:
    if not os.path.isfile(place) and line.denied.may_lie_in(place):
        raise UnknownError(f"its history may hold a denied file; {_INSTEAD}")
