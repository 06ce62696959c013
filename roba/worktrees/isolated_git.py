"""Run git on a checkout's files with a git folder and a config of roba's own."""

import os
import shutil
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from roba.system.git import git_with_limits
from roba.system.scratch_git import ScratchGitDir, config_variables
from roba.worktrees.checkout import Checkout, Index, existing, nul_ended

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
_ABSENT = b"000000"


class TreeChange(NamedTuple):
    """How a path differs between two trees. The mode and the id are those in the second."""

    is_new: bool
    mode: bytes
    id: bytes

    @property
    def is_deleted(self) -> bool:
        return self.mode == _ABSENT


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
