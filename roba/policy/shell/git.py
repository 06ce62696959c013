"""Check what a git command reads, in the working tree and in history."""

import os
import re
from pathlib import Path

from roba.policy import paths
from roba.policy.shell import file_search, git_content, git_table
from roba.policy.shell.git_content import Shows
from roba.policy.shell.line import STREAMS, Line
from roba.policy.shell.program import Arguments, UnknownError
from roba.policy.shell.repository import repository_of

_PRINT_FILES = {"git diff", "git show", "git grep", "git cat-file"}
_TAKE_ANY_OBJECT = _PRINT_FILES | {"git diff-tree"}
_CAN_PRINT_FILES = {"git log", "git reflog", "git reflog show", "git stash show", "git diff-tree"}
_SIGNATURE = re.compile(r"%[-+ ]?G|%\(\*?signature|^[-*]*(v(ersion)?:)?\*?signature")
_OBJECT_ID = re.compile(r"(^|\.\.|-g)[0-9a-fA-F]{4,}(\Z|:|\.\.|\^\{(?!commit))")
_NO_PLAIN_PATH = re.compile(r"(?!:[!^(])(?=.*:).*(\.\.|[*?\[\\]|\{[^}]*\{)", re.DOTALL)
"""It looks like `REVISION:PATH`, but may be a range or a glob, or part at another colon."""
_EXCLUSION = re.compile(r":[!^]|:\(exclude\)")
_EXCLUDED_FILE = re.compile(r":(?:[!^]|\(exclude\))(?:\./)?([\w./@+-]+)")
_PRINT_URLS = {"git remote", "git remote get-url", "git config"}


def can_print_files(verb: str) -> bool:
    """Tell whether a verb can reveal a file, so that path denials apply even under a rule."""
    others = ("git add", "git blame", "git commit")
    return verb in {*_PRINT_FILES, *_CAN_PRINT_FILES, *_PRINT_URLS, *others}


def is_own_repository(line: Line, folder: Path) -> bool:
    """Tell whether git in this folder would read only the project's own repository config."""
    root = repository_of(line.resolve(folder))
    if "head" in map(str.casefold, line.made_names):
        return False
    return root is None or (root == repository_of(line.policy.cwd) and (root / ".git").exists())


def check_git(line: Line, verb: str, given: Arguments, folder: Path, at: int, ruled: bool) -> None:
    """Raise UnknownError or RefusedError unless git would read only what the policy allows.

    `at` is the command's offset in the line. `ruled` says that an allow rule names this verb.
    """
    _require_plain_values(given)
    found = repository_of(line.resolve(folder))
    if verb == "git diff" and _may_compare_any_files(given, folder, found):
        line.require_stable_files(at)
        for path in (folder / text for text in given.operands if text != "/dev/null"):
            line.require_readable(path)
            file_search.require_no_secret(line, path)
            file_search.require_readable_tree(line, path, file_search.Search(follows_links=True))
        if given.has("--no-index") or not found:
            return
    root = found or line.resolve(folder)
    line.require_readable(folder)
    named = [_operand_path(text, folder, root) for text in given.operands]
    for path in (*named, *(folder / name for name in given.files if name not in STREAMS)):
        line.require_readable(path)
    if not all(line.resolve(path).is_relative_to(root) for path in named):
        raise UnknownError("it names a file outside the repository")
    is_opened = verb in ("git add", "git blame") or _prints_files(verb, given)
    for path in (*(named if is_opened else ()), *(folder / name for name in given.files)):
        file_search.require_no_secret(line, path)
    if _prints_urls(verb, given):
        git_content.require_no_token_in_urls(line, root)
    elif verb == "git add" and not given.has("-u", "--update"):
        for place in [_pathspec_root(text, folder, root) for text in given.operands] or [root]:
            _require_nothing_denied_is_added(line, place, root)
    elif _prints_files(verb, given):
        _check_printed(line, verb, given, folder, root, at, ruled)


def _check_printed(
    line: Line, verb: str, given: Arguments, folder: Path, root: Path, at: int, ruled: bool
) -> None:
    """Raise if the command would print a file that may not be read."""
    shows = _shows(verb, given, folder)
    excluded = {folder / m[1] for m in map(_EXCLUDED_FILE.fullmatch, given.operands) if m}
    for place in _printed_paths(verb, given, folder, root):
        line.require_readable(place)
        is_exact = git_content.require_none_printed(line, shows, place, root, excluded, at)
        if not (ruled or is_exact) and _reads_history(verb, given, folder):
            git_content.require_no_denied_history(line, place)


def _shows(verb: str, given: Arguments, folder: Path) -> Shows:
    """Return which versions of files a printing command shows."""
    revisions = _revisions_and_pathspecs(given, folder)[0]
    if verb == "git stash show" or any("stash" in name for name in revisions):
        return Shows.STASH
    if _may_name_a_blob(verb, given) or any(name.startswith(":") for name in revisions):
        return Shows.ANY
    if verb == "git diff":
        finds_copies = given.has("--find-copies-harder", "-C", "--find-copies")
        return Shows.CHANGES if revisions in ([], ["HEAD"]) and not finds_copies else Shows.ANY
    return Shows.ANY if verb == "git grep" else Shows.COMMITS


def _prints_urls(verb: str, given: Arguments) -> bool:
    if verb == "git config":
        return any(name.endswith(".url") for name in given.operands)
    return verb == "git remote get-url" or (verb == "git remote" and bool(given.flags))


def _may_compare_any_files(given: Arguments, folder: Path, repository: Path | None) -> bool:
    """Tell whether `git diff` may act as `diff -r`, as it does if one path leaves the checkout."""
    names = given.operands
    is_pair = len(names) == 2 and all(n == "-" or os.path.lexists(folder / n) for n in names)
    may_leave = any(name.startswith("/") or ".." in name.split("/") for name in names)
    return given.has("--no-index") or not repository or (is_pair and may_leave)


def _require_plain_values(given: Arguments) -> None:
    """Raise if an operand or a value looks like a flag, or a format would check signatures."""
    # Were the table wrong on whether a flag takes a value, git would obey these.
    if name := next((name for name in given.operands if re.match(r"-.", name)), None):
        raise UnknownError(f"`{name[:40]}` looks like a flag")
    for flag, value in given.flags:
        if re.match(r"--?\w", value) and flag not in ("-e", "--sort"):
            raise UnknownError(f"the value of `{flag}` looks like a flag")
        if flag in ("--format", "--pretty", "--sort") and _SIGNATURE.search(value):
            raise UnknownError("checking a signature starts a program")


def _operand_path(operand: str, folder: Path, root: Path) -> Path:
    """Return the path that an operand names, as a path or as `REVISION:PATH`."""
    if _EXCLUSION.match(operand):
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
    """Tell whether an operand may name a file's content without its path, as an object id does."""
    names = given.operands[: given.separator]
    return verb in _TAKE_ANY_OBJECT and any(
        _OBJECT_ID.search(name) or _NO_PLAIN_PATH.match(name) for name in names
    )


def _printed_paths(verb: str, given: Arguments, folder: Path, root: Path) -> list[Path]:
    """Return the files and folders whose contents the command may print."""
    if _may_name_a_blob(verb, given) or given.has("--follow", "-L") or verb == "git stash show":
        return [root]
    revisions, pathspecs = _revisions_and_pathspecs(given, folder)
    objects = [_operand_path(text, folder, root) for text in revisions if ":" in text]
    places = [
        _pathspec_root(text, folder, root) for text in pathspecs if not _EXCLUSION.match(text)
    ]
    if not places and (not objects or len(objects) < len(revisions)):
        places = [folder if verb == "git grep" else root]
    return [root] if any(map(_NO_PLAIN_PATH.match, revisions)) else [*objects, *places]


def _revisions_and_pathspecs(given: Arguments, folder: Path) -> tuple[list[str], list[str]]:
    """Split the operands as git does: at `--`, or else at the first one that exists on disk."""
    count = given.separator
    if count is None:
        exists = (os.path.lexists(folder / text) for text in given.operands)
        count = next((index for index, found in enumerate(exists) if found), len(given.operands))
    return given.operands[:count], given.operands[count:]


def _pathspec_root(pathspec: str, folder: Path, root: Path) -> Path:
    """Return the folder below which a pathspec may match. Git's `*` crosses folders."""
    if pathspec.startswith(":"):
        return root
    return paths.anchor(Path("/") if pathspec.startswith("/") else folder, pathspec).folder


def _reads_history(verb: str, given: Arguments, folder: Path) -> bool:
    is_of_worktree = verb in ("git diff", "git grep") and not given.has("--cached", "--staged")
    return not is_of_worktree or bool(_revisions_and_pathspecs(given, folder)[0])


def _require_nothing_denied_is_added(line: Line, place: Path, root: Path) -> None:
    """Raise if `git add` would stage a denied file, which could then be printed by its id."""
    for path, denial in git_content.added_denials(line, place, root):
        raise UnknownError(f"it would add {path}, which {denial.rule} denies; name the files")
