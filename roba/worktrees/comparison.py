"""Compare the files of one checkout before and after a run, as two git trees."""

import os
import re
import stat
from collections.abc import Collection, Iterable
from typing import NamedTuple

from roba.system.files import MIB
from roba.worktrees.checkout import IsolatedGit

FILE_LIMIT = 16 * MIB
"""A larger file is compared by size and mtime, and is read only to make a patch."""
_UNTRACKED_BYTES, _UNTRACKED_FILES = 32 * MIB, 2000
"""Limits on the untracked files that are copied before a run, smallest first."""

_UNTRACKED = ("ls-files", "--others", "--exclude-standard")
# The second pattern matches roba's scratch folders, in case the run works in the temporary folder.
_NEVER_COUNTED = ("--exclude=**/.claude/worktrees/", f"--exclude=roba-{'[0-9a-f]' * 12}/")
# Submodules are skipped, because git would inspect each under the submodule's own config.
_DIFF = ("--no-renames", "--ignore-submodules=all")
_SUBMODULE = re.compile(rb"\x00160000 \w+ \d\t([^\0]+)")
_CONFLICT = re.compile(rb" [123]\t([^\0]+)")


class FileChange(NamedTuple):
    """A changed file with its line counts, which are None if it is binary or was not read."""

    path: str
    added: int | None
    removed: int | None


class Difference(NamedTuple):
    """What changed in one checkout. `unread` lists the changed files that the patch omits."""

    files: list[FileChange]
    patch: bytes
    unread: list[str]
    new_repositories: list[bytes]


class _FileStat(NamedTuple):
    size: int
    mode: int
    modified: int
    identity: tuple[int, int]


class Comparison:
    """Compares one checkout between `start` and `finish`. Without `start`, every file is new."""

    def __init__(self, git: IsolatedGit, prefix: bytes) -> None:
        """Set up a comparison. `prefix` is this checkout's path within the outermost one."""
        self.git, self.prefix = git, prefix
        self._root = os.fsencode(git.checkout.root) + b"/"
        self._unread: dict[bytes, _FileStat] = {}
        self._ignored_at_start: set[bytes] = set()
        self._before = ""

    def start(self, listing_limit: int | None, since: str | None) -> list[bytes]:
        """Record the state before the run, and return the paths of the nested repositories.

        Each of those needs its own comparison. With `since`, that commit is the state before.
        """
        index = b"\0" + self.git.run("ls-files", "--stage", "-z")
        untracked, nested = self._untracked(listing_limit)
        submodules = [path + b"/" for path in _SUBMODULE.findall(index)]
        nested += [path for path in submodules if os.path.lexists(self._root + path + b".git")]
        # What is ignored now does not become new if the model edits a `.gitignore`.
        self._ignored_at_start = {*nested, *self._ignored()}
        if since:
            self.git.run("read-tree", "--reset", "-i", since)
            self._before = since
        else:
            self._snapshot(untracked, _CONFLICT.findall(index))
        self.git.keep_index()
        return list(dict.fromkeys(nested))

    def _snapshot(self, untracked: list[bytes], conflicts: list[bytes]) -> None:
        """Write the present files as a tree. Of those over the limits, keep only the stat."""
        deleted, tracked = self._deleted_and_modified()
        stats = self._stats([*tracked, *conflicts, *untracked])
        readable = {path: s for path, s in stats.items() if self._can_read(path, s, FILE_LIMIT)}
        taken = readable.keys() - _over_copy_limit(readable, untracked)
        self._unread = {path: stats[path] for path in stats.keys() - taken}
        self._before = self._write_tree([*deleted, *conflicts, *self._unread], taken)

    def finish(
        self, committed: Collection[bytes], excluded: Collection[tuple[int, int]], with_patch: bool
    ) -> Difference:
        """Return what has changed since `start`.

        Paths in `committed` count even if git ignores them. Files whose (device, inode) is in
        `excluded` never count.
        """
        if self.git.checkout.is_deleted:
            folder = self._display_path(b"").removesuffix("/")
            return Difference([FileChange(folder, None, None)], b"", [folder], [])
        before = self._before or self.git.run("mktree").decode().strip()
        untracked, nested = self._untracked()
        deleted, tracked = self._deleted_and_modified()
        new = [path for path in untracked if not self._was_ignored(path)]
        stats = self._stats({*tracked, *new, *committed, *self._unread}.difference(deleted))
        unread = [path for path, file_stat in self._unread.items() if stats.get(path) != file_stat]
        taken: list[bytes] = []
        for path, file_stat in stats.items():
            if path not in self._unread and file_stat.identity not in excluded:
                is_read = self._can_read(path, file_stat, None if with_patch else FILE_LIMIT)
                (taken if is_read else unread).append(path)
        unread = [
            path for path in unread if path not in stats or stats[path].identity not in excluded
        ]
        trees = before, self._write_tree([*deleted, *set(tracked).difference(stats)], taken)
        counts = self.git.fields("diff-tree", "-r", "--numstat", *_DIFF, *trees)
        names = list(map(self._display_path, unread))
        return Difference(
            [*map(self._parse_numstat, counts), *(FileChange(name, None, None) for name in names)],
            self._patch(*trees) if with_patch and counts else b"",
            names,
            [path for path in nested if not self._was_ignored(path)],
        )

    def paths_between(self, base: str | None, head: str) -> list[bytes]:
        """Return the paths that differ between two commits, or all in `head` if `base` is None."""
        if not base:
            return self.git.fields("ls-tree", "-r", "--name-only", head)
        return self.git.fields("diff-tree", "-r", "--name-only", "--no-renames", base, head)

    def _untracked(self, limit: int | None = None) -> tuple[list[bytes], list[bytes]]:
        """Return the untracked files, and the untracked nested repositories."""
        paths = self.git.fields(*_UNTRACKED, *_NEVER_COUNTED, limit=limit)
        return [p for p in paths if p[-1:] != b"/"], [p for p in paths if p[-1:] == b"/"]

    def _ignored(self) -> list[bytes]:
        """Return the ignored files and folders. A folder's path ends in a slash."""
        listed = self.git.fields(*_UNTRACKED, *_NEVER_COUNTED, "--ignored", "--directory")
        # Git also lists a folder that is not ignored but holds only ignored files. Drop those.
        return list(set(listed).difference(*map(_parent_folders, listed)))

    def _deleted_and_modified(self) -> tuple[list[bytes], list[bytes]]:
        """Return the indexed files that are deleted, and those that may be modified."""
        fields = self.git.fields("diff-files", "--name-status", *_DIFF)
        states = dict(zip(fields[1::2], fields[::2], strict=True))
        return [p for p in states if states[p] == b"D"], [p for p in states if states[p] != b"D"]

    def _was_ignored(self, path: bytes) -> bool:
        return not self._ignored_at_start.isdisjoint([path, *_parent_folders(path)])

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

    def _can_read(self, path: bytes, file_stat: _FileStat, limit: int | None) -> bool:
        is_small = limit is None or file_stat.size <= limit
        return is_small and (stat.S_ISLNK(file_stat.mode) or os.access(self._root + path, os.R_OK))

    def _write_tree(self, dropped: Collection[bytes], taken: Collection[bytes]) -> str:
        """Remove `dropped` from the index, add `taken`, and return the id of the tree."""
        for flags, paths in (("--force-remove",), dropped), (("--add", "--remove"), taken):
            if paths:
                update = ("update-index", *flags, "--replace", "-z", "--stdin")
                self.git.run(*update, paths=sorted(paths))
        return self.git.run("write-tree", "--missing-ok").decode().strip()

    def _patch(self, before: str, after: str) -> bytes:
        prefix = os.fsdecode(self.prefix)
        sides = f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}"
        return self.git.run("diff-tree", "--binary", *sides, *_DIFF, before, after)

    def _parse_numstat(self, line: bytes) -> FileChange:
        *counts, path = line.split(b"\t", 2)
        return FileChange(
            self._display_path(path), *(None if n == b"-" else int(n) for n in counts)
        )

    def _display_path(self, path: bytes) -> str:
        return (self.prefix + path).decode(errors="backslashreplace")


def _parent_folders(path: bytes) -> list[bytes]:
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
