"""Query a repository that the model can write to, without running anything that it planted.

A repository's config can name programs, such as filters and fsmonitor. `Checkout` runs only git
commands that start none. `IsolatedGit` runs the others.
"""

import os
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from roba.system.git import GitError, git_with_limits
from roba.system.process import Tick, find_program
from roba.worktrees.records import Records

# These settings say how files are read and which are ignored. None can name a program.
_HARMLESS_SETTING = re.compile(
    r"core\.(attributesfile|autocrlf|checkstat|eol|excludesfile|filemode|ignorecase"
    r"|precomposeunicode|sharedrepository|symlinks|trustctime)|extensions\.objectformat"
)
# Otherwise a partial clone would fetch missing objects, with a command that its config names.
_OFFLINE = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1"}
_FILTER_SETTING = re.compile(r"filter\.(.+)\.(?:clean|process)", re.DOTALL)
_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisect",
}
# `ls-files --stage -v` starts an entry with S for skip-worktree, M for unmerged, and in lower case
# for assume-unchanged.
_SKIPPED = re.compile(rb"\x00[Ss] [^\t]+\t([^\0]+)")
_ASSUMED = re.compile(rb"\x00[a-z] [^\t]+\t([^\0]+)")
_SUBMODULE = re.compile(rb" 160000 (\w+) 0\t([^\0]+)")
_CONFLICT = re.compile(rb"\x00M [^\t]+\t([^\0]+)")


class Index:
    """The entries of an index that need special care."""

    ARGUMENTS = ("ls-files", "--stage", "-v", "-z")

    def __init__(self, listing: bytes) -> None:
        """Parse the output of git with `ARGUMENTS`."""
        listing = b"\0" + listing
        self.skipped: list[bytes] = _SKIPPED.findall(listing)
        self.assumed: list[bytes] = _ASSUMED.findall(listing)
        self.conflicts: list[bytes] = list(dict.fromkeys(_CONFLICT.findall(listing)))
        self.submodules = {path: commit.decode() for commit, path in _SUBMODULE.findall(listing)}


class Checkout:
    """A repository or plain folder, with the queries that are safe under its own config.

    The git binary and the git folder are looked up once, so the model cannot redirect later queries
    by writing a `git` or `.git` file.
    """

    def __init__(
        self, root: Path, environ: Mapping[str, str], tick: Tick, as_plain_folder: bool = False
    ) -> None:
        if not (program := find_program("git", environ)):
            raise GitError("git is not on PATH; install it")
        self.root, self.tick, self.program = root, tick, program
        self.environ = _OFFLINE | {"PATH": str(program.parent)}
        self.environ |= {name: environ[name] for name in environ if _locates_config(name)}
        self.user_environ = dict(self.environ)
        """What git needs of the user's environment, for another checkout."""
        self.git_folder = self.common_folder = None
        if not as_plain_folder and os.path.lexists(root / ".git"):
            self.git_folder = self._rev_parse_path("--git-dir")
            self.common_folder = self._rev_parse_path("--git-common-dir")
            self.environ["GIT_DIR"] = str(self.git_folder)

    @property
    def is_deleted(self) -> bool:
        return not (self.root.is_dir() and (self.common_folder or self.root).is_dir())

    @property
    def is_sparse(self) -> bool:
        return bool(self.git_folder and (self.git_folder / "info/sparse-checkout").exists())

    def head(self) -> str | None:
        """Return the commit at HEAD, or None before the first commit."""
        return self.commit("HEAD")

    def commit(self, name: str) -> str | None:
        """Return the commit that a ref or an id names, or None if there is none."""
        return next(iter(self.commits("--max-count=1", name)), None)

    def merge_base(self, one: str, other: str) -> str | None:
        """Return the latest commit that both commits contain, if there is one."""
        try:
            return self.git("merge-base", one, other).decode().strip()
        except GitError:
            return None

    def is_ancestor(self, ancestor: str, descendant: str) -> bool:
        return self.merge_base(ancestor, descendant) == ancestor

    def operation(self) -> str | None:
        """Return the name of the git operation that is unfinished here, such as `rebase`."""
        if not self.git_folder:
            return None
        names = set(os.listdir(self.git_folder))
        if (private := Records(self.git_folder).sandbox()) and private.commit == self.head():
            names |= {name.partition("/")[0] for name in private.files}
        return next((name for file, name in _OPERATIONS.items() if file in names), None)

    def conflicts(self) -> list[bytes]:
        return Index(self.git(*Index.ARGUMENTS, "--unmerged")).conflicts

    def index(self) -> Index:
        return Index(self.git(*Index.ARGUMENTS) if self.git_folder else b"")

    def branch(self) -> str | None:
        """Return the current branch, or None if HEAD is detached or there is no repository."""
        if not self.git_folder:
            return None
        return self.git("branch", "--show-current").decode(errors="replace").strip() or None

    def main_branch(self) -> str | None:
        """Return the branch that the repository's own HEAD names, which a bare one has too."""
        try:
            name = os.fsdecode(self.git("symbolic-ref", "main-worktree/HEAD"))
        except GitError:  # it is detached
            return None
        return name.removeprefix("refs/heads/").removesuffix("\n")

    def commits_since(self, base: str | None, head: str = "HEAD") -> list[str]:
        """Return the commits in `base..head`, oldest first."""
        return self.commits("--reverse", head, *([f"^{base}"] if base else []))

    def commits_only_on(self, branch: str) -> list[str]:
        """Return the commits that deleting `branch` would make unreachable."""
        others = f"--exclude={branch}", "--branches", "--remotes", "--tags", "HEAD"
        return self.commits(f"refs/heads/{branch}", "--not", *others)

    def harmless_settings(self) -> dict[str, str]:
        """Return the git settings that affect how files are read and cannot name a program."""
        return {k: v for k, v in self.settings.items() if _HARMLESS_SETTING.fullmatch(k)}

    @cached_property
    def settings(self) -> dict[str, str]:
        """Git's config, as it was when it was first asked for."""
        if not self.git_folder:
            return {}
        entries = os.fsdecode(self.git("config", "--list", "-z")).split("\0")
        return {
            key: value if has_value else "true"
            for key, has_value, value in (entry.partition("\n") for entry in entries)
        }

    def filter_names(self) -> set[str]:
        """Return the filters that convert a file on its way into git, such as `lfs`."""
        keys = (key for key, value in self.settings.items() if value)
        return {match[1] for match in map(_FILTER_SETTING.fullmatch, keys) if match}

    def commits(self, *arguments: str) -> list[str]:
        """Return what `git rev-list` lists. A name that does not exist is passed over."""
        if not self.git_folder:
            return []
        return self.git("rev-list", "--ignore-missing", *arguments, "--").decode().split()

    def _rev_parse_path(self, flag: str) -> Path:
        answer = self.git("rev-parse", flag).removesuffix(b"\n")
        return (self.root / os.fsdecode(answer)).resolve()

    def git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        """Run a git command that reads no working file and starts no program."""
        arguments = ("-c", "core.fsmonitor=", *arguments)
        return git_with_limits(
            self.root, *arguments, tick=self.tick, environ=self.environ, stdin=stdin
        )


def existing(root: Path, paths: Iterable[bytes]) -> list[bytes]:
    """Return the paths that exist. A missing folder is looked for once, not for each file."""
    start, found = os.fsencode(root) + b"/", []
    folders: dict[bytes, bool] = {}
    for path in paths:
        if (folder := path.rpartition(b"/")[0]) not in folders:
            folders[folder] = os.path.isdir(start + folder)
        if folders[folder] and os.path.lexists(start + path):
            found.append(path)
    return found


def _locates_config(variable: str) -> bool:
    """Return whether git needs this environment variable to find the user's config."""
    return variable in ("HOME", "XDG_CONFIG_HOME", "SUDO_UID") or variable.startswith("GIT_CONFIG_")


def nul_ended(items: Iterable[bytes]) -> bytes:
    return b"".join(item + b"\0" for item in items)
