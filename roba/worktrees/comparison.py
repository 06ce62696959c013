"""The files of one checkout, before a run and after it."""

import os
import re
import stat
from collections.abc import Collection, Iterable
from typing import NamedTuple

from roba.system.files import MIB
from roba.worktrees.checkout import IsolatedGit

FILE_LIMIT = 16 * MIB
"""A larger file is known by its size and times, and is read only for a patch."""
_UNTRACKED_BYTES, _UNTRACKED_FILES = 32 * MIB, 2000
"""How much of what git has no copy of is copied before a run, smallest first."""

_UNTRACKED = ("ls-files", "--others", "--exclude-standard")
# The second is roba's scratch folders, for a run in the temporary folder itself.
_NEVER_COUNTED = ("--exclude=**/.claude/worktrees/", f"--exclude=roba-{'[0-9a-f]' * 12}/")
# Git would run itself inside a submodule, under that one's config.
_DIFF = ("--no-renames", "--ignore-submodules=all")
_SUBMODULE = re.compile(rb"\x00160000 \w+ \d\t([^\0]+)")
_CONFLICT = re.compile(rb" [123]\t([^\0]+)")


class FileChange(NamedTuple):
    """Counts of lines, which are None for a file that is binary or was not read."""

    path: str
    added: int | None
    removed: int | None


class Difference(NamedTuple):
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
    """The state before is empty, until `start` records it."""

    def __init__(self, git: IsolatedGit, prefix: bytes) -> None:
        """`prefix` leads from the outermost checkout to this one."""
        self.git, self.prefix = git, prefix
        self._root = os.fsencode(git.checkout.root) + b"/"
        self._unread: dict[bytes, _FileStat] = {}
        self._ignored_at_start: set[bytes] = set()
        self._before = ""

    def start(self, listing_limit: int | None, since: str | None) -> list[bytes]:
        """Returns the repositories inside this one, which need comparisons of their own."""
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
            self._record(untracked, _CONFLICT.findall(index))
        self.git.keep_index()
        return list(dict.fromkeys(nested))

    def _record(self, untracked: list[bytes], conflicts: list[bytes]) -> None:
        gone, tracked = self._touched()
        stats = self._stats([*tracked, *conflicts, *untracked])
        readable = {path: s for path, s in stats.items() if self._can_read(path, s, FILE_LIMIT)}
        taken = readable.keys() - _over_copy_limit(readable, untracked)
        self._unread = {path: stats[path] for path in stats.keys() - taken}
        self._before = self._tree([*gone, *conflicts, *self._unread], taken)

    def finish(
        self, committed: Collection[bytes], own: Collection[tuple[int, int]], with_patch: bool
    ) -> Difference:
        """`committed` paths count even if ignored. `own` identifies files that never count."""
        if self.git.checkout.is_deleted:
            folder = self._name(b"").removesuffix("/")
            return Difference([FileChange(folder, None, None)], b"", [folder], [])
        before = self._before or self.git.run("mktree").decode().strip()
        untracked, nested = self._untracked()
        gone, tracked = self._touched()
        new = [path for path in untracked if not self._was_ignored(path)]
        stats = self._stats({*tracked, *new, *committed, *self._unread}.difference(gone))
        unread = [path for path, file_stat in self._unread.items() if stats.get(path) != file_stat]
        taken: list[bytes] = []
        for path, file_stat in stats.items():
            if path not in self._unread and file_stat.identity not in own:
                is_read = self._can_read(path, file_stat, None if with_patch else FILE_LIMIT)
                (taken if is_read else unread).append(path)
        unread = [path for path in unread if path not in stats or stats[path].identity not in own]
        trees = before, self._tree([*gone, *set(tracked).difference(stats)], taken)
        counts = self.git.fields("diff-tree", "-r", "--numstat", *_DIFF, *trees)
        names = list(map(self._name, unread))
        return Difference(
            [*map(self._counted, counts), *(FileChange(name, None, None) for name in names)],
            self._patch(*trees) if with_patch and counts else b"",
            names,
            [path for path in nested if not self._was_ignored(path)],
        )

    def paths_between(self, base: str | None, head: str) -> list[bytes]:
        if not base:
            return self.git.fields("ls-tree", "-r", "--name-only", head)
        return self.git.fields("diff-tree", "-r", "--name-only", "--no-renames", base, head)

    def _untracked(self, limit: int | None = None) -> tuple[list[bytes], list[bytes]]:
        """Files, and repositories."""
        paths = self.git.fields(*_UNTRACKED, *_NEVER_COUNTED, limit=limit)
        return [p for p in paths if p[-1:] != b"/"], [p for p in paths if p[-1:] == b"/"]

    def _ignored(self) -> list[bytes]:
        listed = self.git.fields(*_UNTRACKED, *_NEVER_COUNTED, "--ignored", "--directory")
        # A folder is listed too if it merely holds nothing else, but then so are its contents.
        return list(set(listed).difference(*map(_folders_of, listed)))

    def _touched(self) -> tuple[list[bytes], list[bytes]]:
        """The files of the index that are gone, and those that may differ."""
        fields = self.git.fields("diff-files", "--name-status", *_DIFF)
        states = dict(zip(fields[1::2], fields[::2], strict=True))
        return [p for p in states if states[p] == b"D"], [p for p in states if states[p] != b"D"]

    def _was_ignored(self, path: bytes) -> bool:
        return not self._ignored_at_start.isdisjoint([path, *_folders_of(path)])

    def _stats(self, paths: Iterable[bytes]) -> dict[bytes, _FileStat]:
        """Of those that are files or links."""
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

    def _tree(self, dropped: Collection[bytes], taken: Collection[bytes]) -> str:
        for flags, paths in (("--force-remove",), dropped), (("--add", "--remove"), taken):
            if paths:
                update = ("update-index", *flags, "--replace", "-z", "--stdin")
                self.git.run(*update, paths=sorted(paths))
        return self.git.run("write-tree", "--missing-ok").decode().strip()

    def _patch(self, before: str, after: str) -> bytes:
        prefix = os.fsdecode(self.prefix)
        sides = f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}"
        return self.git.run("diff-tree", "--binary", *sides, *_DIFF, before, after)

    def _counted(self, line: bytes) -> FileChange:
        *counts, path = line.split(b"\t", 2)
        return FileChange(self._name(path), *(None if n == b"-" else int(n) for n in counts))

    def _name(self, path: bytes) -> str:
        return (self.prefix + path).decode(errors="backslashreplace")


def _folders_of(path: bytes) -> list[bytes]:
    return [path[: slash.end()] for slash in re.finditer(b"/(?=.)", path, re.DOTALL)]


def _over_copy_limit(stats: dict[bytes, _FileStat], untracked: list[bytes]) -> list[bytes]:
    by_size = sorted(stats.keys() & untracked, key=lambda path: (stats[path].size, path))
    total = 0
    for count, path in enumerate(by_size):
        total += stats[path].size
        if total > _UNTRACKED_BYTES or count >= _UNTRACKED_FILES:
            return by_size[count:]
    return []
