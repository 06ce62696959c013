"""Compare the files of one checkout before and after a run, as two git trees."""

import contextlib
import os
import re
import stat
from collections.abc import Collection, Iterable
from typing import NamedTuple

from roba.system.files import MIB
from roba.system.git import GitError
from roba.worktrees.checkout import existing, nul_ended
from roba.worktrees.filters import CommandPrefix, store_filtered
from roba.worktrees.isolated_git import IsolatedGit

FILE_LIMIT = 16 * MIB
"""A larger file is compared by size and mtime, and is read only to make a patch."""
_UNTRACKED_BYTES, _UNTRACKED_FILES = 32 * MIB, 2000
"""Limits on the untracked files that are copied before a run, smallest first."""

# A submodule's files count, in a comparison of their own, and its pointer does not.
_DIFF = ("--no-renames", "--ignore-submodules=all")


class FileChange(NamedTuple):
    """A changed file with its line counts, which are None if it is binary or was not read."""

    path: str
    added: int | None
    removed: int | None


class Difference(NamedTuple):
    """What changed in one checkout. Paths start at that checkout, except in `files`."""

    files: list[FileChange]
    patch: bytes
    tree: str
    """The files as they are now, but for the unread ones."""
    paths: set[bytes]
    unread: list[bytes]
    """The changed files that the tree and the patch omit."""
    new_repositories: list[bytes]


class _FileStat(NamedTuple):
    size: int
    mode: int
    modified: int
    identity: tuple[int, int]


class _Scan(NamedTuple):
    """How the files differ from the index. A folder's path ends in a slash."""

    deleted: list[bytes]
    modified: list[bytes]
    untracked: list[bytes]
    repositories: list[bytes]
    """The untracked nested repositories."""
    ignored: list[bytes]


class Comparison:
    """Compares one checkout between `start` and `finish`. Without `start`, every file is new."""

    def __init__(self, git: IsolatedGit, prefix: bytes, confined: CommandPrefix | None) -> None:
        """Set up a comparison. `prefix` is this checkout's path within the outermost one.

        Without `confined` no filter runs, and filtered files are compared by size and mtime.
        """
        self.git, self.prefix, self._confined = git, prefix, confined
        self._root = os.fsencode(git.checkout.root) + b"/"
        self.snapshot = ""
        """The tree of the files that `start` found."""
        self.staged: str | None = None
        """The tree of the index that `start` found. None if it had conflicts."""
        self.before = ""
        """The tree from which changes count. It is the snapshot, unless earlier work continues."""
        self.unread: dict[bytes, _FileStat | None] = {}
        """The files that those trees lack. One without a stat has changed already."""
        self._ignored_at_start: set[bytes] = set()
        self._sparse: set[bytes] = set()

    def start(self, listing_limit: int | None) -> list[bytes]:
        """Record the state before the run, and return the paths of the nested repositories.

        Each of those needs its own comparison.
        """
        index = self.git.reveal_hidden_edits()
        self._sparse = set(index.skipped).difference(
            existing(self.git.checkout.root, index.skipped)
        )
        deleted, tracked, untracked, nested, ignored = self._scan(listing_limit)
        submodules = [path + b"/" for path in index.submodules]
        nested += [path for path in submodules if os.path.lexists(self._root + path + b".git")]
        # What is ignored now does not become new if the model edits a `.gitignore`.
        self._ignored_at_start = {*nested, *ignored}
        self.staged = None if index.conflicts else self._write_tree()
        stats = self._stats([*tracked, *index.conflicts, *untracked])
        self.git.update_index("--force-remove", paths=[*deleted, *index.conflicts])
        too_many = set(_over_copy_limit(stats, untracked))
        unread = self._add({p: s for p, s in stats.items() if p not in too_many}, FILE_LIMIT)
        self.git.update_index("--force-remove", paths=unread)
        self.unread = {path: stats[path] for path in (*unread, *too_many)}
        is_as_staged = self.staged and not (stats or deleted)
        self.snapshot = self.before = str(self.staged) if is_as_staged else self._write_tree()
        self.git.keep_index()
        return list(dict.fromkeys(nested))

    def continue_from(
        self, earlier: str, paths: Collection[bytes] | None, omitted: Collection[bytes]
    ) -> None:
        """Count `paths` from the tree `earlier`, which lacks `omitted`. None means every path."""
        if paths is None:
            paths = {*self.git.diff(earlier, self.snapshot), *self.unread}.difference(omitted)
        known = set(paths).difference(omitted)
        self.before = self.git.overlay(self.before, earlier, known)
        self.unread = {path: s for path, s in self.unread.items() if path not in known}
        self.unread |= dict.fromkeys(set(paths) - known)

    def continue_from_patch(self, patch: bytes) -> None:
        """Count from before `patch`, if that is a patch that has been applied here."""
        index = str(self.git.index_file.with_name("earlier"))
        with contextlib.suppress(GitError):
            self.git.run("read-tree", self.before, GIT_INDEX_FILE=index)
            undo = "apply", "--cached", "--reverse", "--whitespace=nowarn"
            self.git.run(*undo, stdin=patch, GIT_INDEX_FILE=index)
            self.before = self.git.object_id("write-tree", GIT_INDEX_FILE=index)

    def disregard(self, now: Difference, work: Difference) -> None:
        """Stop counting what `now` has beyond `work`, as if it had been there at the start."""
        others = now.paths - work.paths
        self.before = self.git.overlay(self.before, now.tree, others)
        self.unread |= self._stats(others.intersection(now.unread))
        self._ignored_at_start |= set(now.new_repositories).difference(work.new_repositories)

    def finish(
        self, committed: Collection[bytes], excluded: Collection[tuple[int, int]], with_patch: bool
    ) -> Difference:
        """Return what has changed since `start`.

        Paths in `committed` count even if git ignores them. Files whose (device, inode) is in
        `excluded` never count.
        """
        if self.git.checkout.is_deleted:
            folder = FileChange(self.display_path(b"").removesuffix("/"), None, None)
            return Difference([folder], b"", "", set(), [b""], [])
        before = self.before or self.git.tree_of(None)
        skipped = self._follow_sparse_checkout()
        deleted, tracked, untracked, nested, _ = self._scan()
        new = [path for path in untracked if not self._was_ignored(path)]
        stats = self._stats({*tracked, *new, *committed, *self.unread}.difference(deleted))
        dropped = {*deleted, *set(tracked).difference(stats)} - skipped
        self.git.update_index("--force-remove", paths=dropped)
        own = {path for path, file_stat in stats.items() if file_stat.identity in excluded}
        unread = [
            p for p, s in self.unread.items() if p not in own and (not s or stats.get(p) != s)
        ]
        taken = {p: s for p, s in stats.items() if p not in self.unread and p not in own}
        unread += self._add(taken, None if with_patch else FILE_LIMIT)
        tree = self._write_tree() if dropped or taken or not self.snapshot else self.snapshot
        listed = self.git.without_index("diff-tree", "-r", "-z", "--numstat", *_DIFF, before, tree)
        lines = listed.split(b"\0")[:-1]
        counts = {path: numbers for *numbers, path in (line.split(b"\t", 2) for line in lines)}
        files = [self._file_change(path, numbers) for path, numbers in counts.items()]
        files += [self._file_change(path, [b"-", b"-"]) for path in unread if path not in counts]
        return Difference(
            files=files,
            patch=self._patch(before, tree) if with_patch and counts else b"",
            tree=tree,
            paths={*counts, *unread},
            unread=unread,
            new_repositories=[path for path in nested if not self._was_ignored(path)],
        )

    def display_path(self, path: bytes) -> str:
        return (self.prefix + path).decode(errors="backslashreplace")

    def _follow_sparse_checkout(self) -> set[bytes]:
        """Compare the files that have entered a sparse checkout, and return those outside it."""
        checkout = self.git.checkout
        if not (checkout.is_sparse or self._sparse):
            return set()
        skipped = set(checkout.index().skipped)
        entered = {*existing(checkout.root, self._sparse), *self._sparse - skipped}
        self.git.update_index("--no-skip-worktree", paths=entered)
        return skipped

    def _scan(self, limit: int | None = None) -> _Scan:
        """Look at every file. This is most of the cost of a comparison, so it is done in one go."""
        found = _Scan([], [], [], [], [])
        for path, state in self.git.status("all", limit).items():
            if state == b"!!":
                found.ignored.append(path)
            elif state == b"??":
                (found.repositories if path.endswith(b"/") else found.untracked).append(path)
            elif not state.endswith(b" "):
                (found.deleted if state.endswith(b"D") else found.modified).append(path)
        return found

    def _was_ignored(self, path: bytes) -> bool:
        return not self._ignored_at_start.isdisjoint([path, *parent_folders(path)])

    def _stats(self, paths: Iterable[bytes]) -> dict[bytes, _FileStat]:
        """Stat the paths, leaving out any that is neither a regular file nor a symlink."""
        stats = {}
        for path in paths:
            self.git.checkout.tick()
            try:
                found = os.lstat(self._root + path)
            except OSError:
                continue
            if stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode):
                identity = found.st_dev, found.st_ino
                stats[path] = _FileStat(found.st_size, found.st_mode, found.st_mtime_ns, identity)
        return stats

    def _add(self, stats: dict[bytes, _FileStat], limit: int | None) -> list[bytes]:
        """Add the files to the index as git would store them, and return those that are unread."""
        filtered = self.git.filtered([p for p, s in stats.items() if stat.S_ISREG(s.mode)])
        plain = [p for p in stats.keys() - filtered if self._can_read(p, stats[p], limit)]
        self.git.update_index("--add", "--remove", "--replace", paths=plain)
        ids = {}
        if self._confined and (ids := store_filtered(self.git.checkout, filtered, self._confined)):
            lines = (b"%s %s\t%s" % (self._mode(stats[path]), ids[path], path) for path in ids)
            self.git.run("update-index", "-z", "--index-info", stdin=nul_ended(lines))
        return list(stats.keys() - plain - ids.keys())

    def _can_read(self, path: bytes, file_stat: _FileStat, limit: int | None) -> bool:
        is_small = limit is None or file_stat.size <= limit
        return is_small and (stat.S_ISLNK(file_stat.mode) or os.access(self._root + path, os.R_OK))

    def _mode(self, file_stat: _FileStat) -> bytes:
        has_modes = self.git.checkout.settings.get("core.filemode") != "false"
        return b"100755" if has_modes and file_stat.mode & stat.S_IXUSR else b"100644"

    def _write_tree(self) -> str:
        return self.git.object_id("write-tree", "--missing-ok")

    def _patch(self, before: str, after: str) -> bytes:
        prefix = os.fsdecode(self.prefix)
        sides = f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}"
        return self.git.without_index("diff-tree", "--binary", *sides, *_DIFF, before, after)

    def _file_change(self, path: bytes, numbers: list[bytes]) -> FileChange:
        added, removed = (None if number == b"-" else int(number) for number in numbers)
        return FileChange(self.display_path(path), added, removed)


def parent_folders(path: bytes) -> list[bytes]:
    """Return the folders on the way to a path, each with a slash at its end."""
    return [path[: slash.end()] for slash in re.finditer(b"/(?=.)", path, re.DOTALL)]


def _over_copy_limit(stats: dict[bytes, _FileStat], untracked: list[bytes]) -> list[bytes]:
    """Return the untracked files that do not fit the copy limits, which are the largest."""
    by_size = sorted(stats.keys() & untracked, key=lambda path: (stats[path].size, path))
    total = 0
    for count, path in enumerate(by_size):
        total += stats[path].size
        if total > _UNTRACKED_BYTES or count >= _UNTRACKED_FILES:
            return by_size[count:]
    return []
