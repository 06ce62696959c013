"""Check whether a git command would print or stage a file that may not be read."""

import os
import re
from collections.abc import Iterator
from enum import Enum, auto
from pathlib import Path

from roba.policy import paths, secrets
from roba.policy.decision import Decision, denied_by
from roba.policy.shell import file_search, git_table
from roba.policy.shell.line import Line, RefusedError
from roba.policy.shell.program import UnknownError
from roba.policy.shell.repository import ignored_by_git, tracked_files

_INSTEAD = "name other files after `--`, or use --stat"
_CONFIG_LIMIT = 1 << 20
# A password, or a user name that is long enough to be a token.
_CREDENTIAL_IN_URL = re.compile(rb"https?://([^/@\s]*:[^/@\s]+|[^/@\s]{20,})@", re.IGNORECASE)


class Shows(Enum):
    """Which versions of files a git command prints."""

    CHANGES = auto()
    """Only what is uncommitted, as in `git diff` and `git diff --staged`."""
    COMMITS = auto()
    """Only what is committed, as in `git log -p`."""
    STASH = auto()
    ANY = auto()


def require_none_printed(
    line: Line, shows: Shows, place: Path, root: Path, excluded: set[Path], at: int
) -> bool:
    """Raise if a command at offset `at` would print a denied file or a secret below `place`.

    Return whether the answer is exact. If it is not, history may hold other denied files.
    """
    earlier = {each.words[1].text for each in line.earlier(at, {"git"}) if each.words[1:]}
    writing = {verb for verb in earlier if f"git {verb}" not in git_table.READING}
    if "add" in writing and (added := next(added_denials(line, place, root), None)):
        raise _refusal(*added, "it would print")
    if writing - ({"add", "commit"} if shows is Shows.CHANGES else set()):
        shows = Shows.STASH if "stash" in writing or shows is Shows.STASH else Shows.ANY
    changed = line.policy.git.changed(root) if shows is Shows.CHANGES else None
    start = str(line.resolve(place))
    for name in tracked_files(root) if changed is None else changed:
        path = f"{root}/{name}"
        if not paths.below(start, path) or Path(path) in excluded:
            continue
        if rule := line.denied.rule_for_name(path):
            if changed is None:
                raise UnknownError(f"it reaches {path}, which {rule} denies; {_INSTEAD}")
            raise _refusal(path, denied_by(rule), "it would print")
        if denial := _secret_denial(line, shows, root, name):
            raise _refusal(path, denial, "it would print")
    return changed is not None


def _secret_denial(line: Line, shows: Shows, root: Path, name: str) -> Decision | None:
    """Return the denial of a tracked file, if the versions that are printed hold a secret."""
    policy, path = line.policy, root / name
    if not secrets.is_listed(policy, str(path)):
        return None
    is_hidden_version = shows in (Shows.CHANGES, Shows.STASH) and path not in policy.git.written
    denial = secrets.secret_denial(policy, path, line.resolve, is_hidden_version)
    if denial and shows is Shows.COMMITS and policy.secrets_are_lenient:
        # The commits hold an earlier text of a changed file, and that text is public.
        return None if name in (policy.git.changed(root) or ()) else denial
    return denial


def _refusal(path: str, denial: Decision, action: str) -> RefusedError:
    reason = f"{action} {path}, which {denial.rule} denies; {_INSTEAD}"
    return RefusedError(denial._replace(reason=reason))


def added_denials(line: Line, place: Path, root: Path) -> Iterator[tuple[str, Decision]]:
    """Yield each untracked file that `git add` would stage and that may not be read."""
    if not (line.policy.secrets_rule or line.denied.may_lie_in(place)):
        return
    is_ignored, may_change = ignored_by_git(root), ".gitignore" in line.made_names

    def is_seen(entry: file_search.Entry) -> bool:
        return entry.name != ".git" and (may_change or not is_ignored(entry.path, entry.is_dir()))

    for entry in file_search.walk(str(line.resolve(place)), file_search.Search(enters=is_seen)):
        denial = None if entry.is_dir() else file_search.denial_of_name(line, entry.path)
        if not (denial and is_seen(entry)) or os.path.relpath(entry, root) in tracked_files(root):
            continue
        # Only git knows the user's global ignore file.
        if may_change or not line.policy.git.is_ignored(root, Path(entry.path)):
            yield entry.path, denial


def require_no_denied_history(line: Line, place: Path) -> None:
    """Raise if a file that a deny rule covers may once have been committed below `place`."""
    is_strict = not line.policy.secrets_are_lenient
    if not os.path.isfile(place) and (is_strict or line.denied.may_lie_in(place)):
        raise UnknownError(f"its history may hold a denied file; {_INSTEAD}")


def require_no_token_in_urls(line: Line, root: Path) -> None:
    """Raise if a command that prints the remotes' URLs would print a password or a token."""
    policy = line.policy
    config = (policy.checkout or root) / ".git/config"
    if (root / ".git").is_file():  # a linked worktree or a submodule
        own = root / (root / ".git").read_text().removeprefix("gitdir:").strip()
        config = (own.parents[1] if (own / "commondir").exists() else own) / "config"
    if not (denial := secrets.secret_denial(policy, root / ".git/config", line.resolve)):
        return
    for file in (config, policy.home / ".gitconfig", policy.home / ".config/git/config"):
        if file.is_file() and _CREDENTIAL_IN_URL.search(file.read_bytes()[:_CONFIG_LIMIT]):
            reason = f"a URL in {file} holds a password or a token; `git remote` lists the names"
            raise RefusedError(denial._replace(reason=reason))
