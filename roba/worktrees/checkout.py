"""Run git on a repository that the model can write to, without running anything it planted.

A repository's config can name programs, such as filters and fsmonitor. `Checkout` runs only git
commands that start none. `IsolatedGit` runs the others with a git folder and config of roba's own.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from roba.system.git import GitError, git_with_limits
from roba.system.process import Tick, find_program
from roba.system.scratch_git import ScratchGitDir, config_variables
from roba.worktrees.records import Records

# These settings say how files are read and which are ignored. None can name a program.
_HARMLESS_SETTING = re.compile(
    r"core\.(attributesfile|autocrlf|checkstat|eol|excludesfile|filemode|ignorecase"
    r"|precomposeunicode|sharedrepository|symlinks|trustctime)|extensions\.objectformat"
)
# Otherwise a partial clone would fetch missing objects, with a command that its config names.
_OFFLINE = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1"}
_FILTER_SETTING = re.compile(r"filter\.(.+)\.(?:clean|process)", re.DOTALL)
_OWN_SETTINGS = {
    "core.compression": "0",
    "core.safecrlf": "false",
    # Only the first change to the index then writes all of it.
    "core.splitIndex": "true",
    "splitIndex.maxPercentChange": "100",
    "user.name": "roba",
    "user.email": "roba@localhost",
}
_NO_OTHER_CONFIG = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_PARAMETERS": "",
}
_COPIED_FILES = ("info/exclude", "info/attributes", "shallow")
# The second pattern matches roba's scratch folders, in case the run works in the temporary folder.
_NEVER_COUNTED = b"\n**/.claude/worktrees/\nroba-" + b"[0-9a-f]" * 12 + b"/\n"
_STATUS = ("--porcelain", "--no-renames", "--untracked-files=all", "--ignored=matching")
_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisect",
}
_ABSENT = b"000000"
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


class TreeChange(NamedTuple):
    """How a path differs between two trees. The mode and the id are those in the second."""

    is_new: bool
    mode: bytes
    id: bytes

    @property
    def is_deleted(self) -> bool:
        return self.mode == _ABSENT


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


class IsolatedGit:
    """Runs git on a checkout's files with a scratch git folder, so no filter or hook runs.

    The index starts as a copy of the checkout's, and new objects go to the scratch folder.
    """

    def __init__(self, checkout: Checkout, scratch: Path) -> None:
        self.checkout = checkout
        git_folder, common = checkout.git_folder, checkout.common_folder
        objects = common / "objects" if common else None
        self._store = ScratchGitDir(Path(tempfile.mkdtemp(dir=scratch)), objects)
        settings = checkout.harmless_settings() | _OWN_SETTINGS
        self._hash = "sha256" if settings.get("extensions.objectformat") == "sha256" else "sha1"
        self._environ = checkout.environ | _NO_OTHER_CONFIG | config_variables(settings)
        self._environ |= self._store.variables
        self._kept_index = self._store.index
        self._shared_indexes = list(git_folder.glob("sharedindex.*")) if git_folder else []
        self._copied_files: dict[str, bytes] = {}
        if git_folder and common:
            self._copy_index_and_info(git_folder, common)
        excluded = self._copied_files.get("info/exclude", b"")
        self._copied_files["info/exclude"] = excluded + _NEVER_COUNTED
        self.head = checkout.head()
        """The checkout's HEAD when this was made. It stays the HEAD of the scratch folder."""
        self.recreate_git_dir()

    def _copy_index_and_info(self, git_folder: Path, common: Path) -> None:
        self._store.copy_index(git_folder / "index")
        files = {name: common / name for name in _COPIED_FILES}
        self._copied_files = {
            name: file.read_bytes() for name, file in files.items() if file.is_file()
        }

    def keep_index(self) -> None:
        """Make the current index the one that `recreate_git_dir` starts from."""
        self._kept_index = self.index_file
        self._shared_indexes = list(self.index_file.parent.glob("sharedindex.*"))

    def recreate_git_dir(self) -> None:
        """Switch to a fresh git folder that holds the kept index.

        The model may have written to the previous one while it ran.
        """
        folder = Path(tempfile.mkdtemp(dir=self._store.folder))
        for name in ("refs", "info"):
            (folder / name).mkdir()
        if self._kept_index.is_file():
            shutil.copy2(self._kept_index, folder / "index")
        for part in self._shared_indexes:
            shutil.copy2(part, folder)
        for name, content in self._copied_files.items():
            (folder / name).write_bytes(content)
        (folder / "HEAD").write_text(f"{self.head or 'ref: refs/heads/unborn'}\n")
        (folder / "config").write_text(
            f"[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = {self._hash}\n"
        )
        self._environ |= {"GIT_DIR": str(folder), "GIT_WORK_TREE": str(self.checkout.root)}

    @property
    def index_file(self) -> Path:
        return Path(self._environ["GIT_DIR"], "index")

    def run(
        self, *arguments: str, stdin: bytes = b"", limit: int | None = None, **variables: str
    ) -> bytes:
        """Run git and return its output. `variables` are added to its environment."""
        root, tick, environ = self.checkout.root, self.checkout.tick, self._environ | variables
        return git_with_limits(
            root, *arguments, tick=tick, limit=limit, environ=environ, stdin=stdin
        )

    def fields(self, command: str, *arguments: str, limit: int | None = None) -> list[bytes]:
        """Run a git command with `-z`, and return its NUL-separated fields."""
        return self.run(command, "-z", *arguments, limit=limit).split(b"\0")[:-1]

    def status(self, submodules: str, limit: int | None = None) -> dict[bytes, bytes]:
        """Return the two letters of `git status` for each path, the ignored ones included.

        `submodules` is `all` or `dirty`. Less would run git in each, under its own config.
        """
        entries = self.fields("status", *_STATUS, f"--ignore-submodules={submodules}", limit=limit)
        return {entry[3:]: entry[:2] for entry in entries}

    def without_index(self, *arguments: str, stdin: bytes = b"") -> bytes:
        """Run a git command that needs no index, and would spend time on reading it."""
        absent = str(self.index_file.with_name("absent"))
        return self.run(*arguments, stdin=stdin, GIT_INDEX_FILE=absent)

    def object_id(self, *arguments: str, **variables: str) -> str:
        """Run a git command that prints one object's id, and return that."""
        return self.run(*arguments, stdin=b"", limit=None, **variables).decode().strip()

    def update_index(self, *flags: str, paths: Collection[bytes]) -> None:
        if paths:
            self.run("update-index", *flags, "-z", "--stdin", stdin=nul_ended(sorted(paths)))

    def reveal_hidden_edits(self) -> Index:
        """Clear the flags under which git overlooks a file that is there. Return the old index."""
        index = Index(self.run(*Index.ARGUMENTS))
        present = existing(self.checkout.root, index.skipped)
        self.update_index("--no-assume-unchanged", paths=index.assumed)
        self.update_index("--no-skip-worktree", paths=present)
        return index

    def filtered(self, paths: Collection[bytes]) -> list[bytes]:
        """Return the paths whose attributes name a filter that is configured."""
        names = set(map(os.fsencode, self.checkout.filter_names()))
        if not (names and paths):
            return []
        listed = self.without_index("check-attr", "-z", "--stdin", "filter", stdin=nul_ended(paths))
        fields = listed.split(b"\0")[:-1]
        return [path for path, name in zip(fields[::3], fields[2::3], strict=True) if name in names]

    def tree_of(self, commit: str | None) -> str:
        """Return the tree of a commit, or the empty tree for None."""
        return self.object_id(*(("rev-parse", f"{commit}^{{tree}}") if commit else ("mktree",)))

    def diff(self, old: str, new: str) -> dict[bytes, TreeChange]:
        """Return the paths that differ between two trees or commits."""
        if old == new:
            return {}
        fields = self.without_index("diff-tree", "-r", "-z", old, new).split(b"\0")[:-1]
        entries = (entry.removeprefix(b":").split() for entry in fields[::2])
        return {
            path: TreeChange(old_mode == _ABSENT, mode, object_id)
            for path, (old_mode, mode, _, object_id, _) in zip(fields[1::2], entries, strict=True)
        }

    def overlay(self, tree: str, source: str, paths: Collection[bytes]) -> str:
        """Return a tree like `tree`, except that `paths` are as in `source`."""
        wanted = set(paths)
        changes = self.diff(tree, source).items() if wanted else ()
        lines = [b"%s %s\t%s" % (c.mode, c.id, path) for path, c in changes if path in wanted]
        if not lines:
            return tree
        index = str(self.index_file.with_name("overlay"))
        self.run("read-tree", tree, GIT_INDEX_FILE=index)
        self.run("update-index", "-z", "--index-info", stdin=nul_ended(lines), GIT_INDEX_FILE=index)
        return self.object_id("write-tree", "--missing-ok", GIT_INDEX_FILE=index)


def nul_ended(items: Iterable[bytes]) -> bytes:
    return b"".join(item + b"\0" for item in items)
