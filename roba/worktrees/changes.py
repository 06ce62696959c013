"""Report what a run changed, by comparing its folder with a baseline taken before it."""

import contextlib
import fcntl
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from roba.system.files import MIB, real
from roba.system.git import GitError, TooMuchOutput, find_root
from roba.system.process import Tick
from roba.system.scratch import scratch_folder
from roba.text import counted, printable
from roba.worktrees.checkout import Checkout, IsolatedGit
from roba.worktrees.comparison import Comparison, Difference, FileChange

# Limits for a folder outside any repository, which could be as large as a home folder.
_PLAIN_FOLDER_LISTING_BYTES, _PLAIN_FOLDER_REPOSITORIES = MIB, 20


class Changes(NamedTuple):
    """The files and commits that a run changed. It is falsy if no file's content differs."""

    folder: Path
    """The root of the checkout. The paths in `files` are relative to it."""
    branch: str | None
    base: str | None
    commits: list[str]
    files: list[FileChange]
    patch: bytes = b""
    not_in_patch: tuple[str, ...] = ()
    """Changed files that the patch omits, since they were too large or unreadable."""
    commits_change_files: bool = False

    def __bool__(self) -> bool:
        return bool(self.files) or self.commits_change_files

    def as_json(self) -> dict[str, Any]:
        return {
            "folder": str(self.folder),
            "branch": self.branch,
            "base": self.base,
            "commits": self.commits,
            "files": [file._asdict() for file in self.files],
        }

    def summary(self) -> str:
        """Return one line such as `2 files changed (+5 -1), 1 commit on main`."""
        if not (self.files or self.commits):
            return "no changes"
        added = sum(file.added or 0 for file in self.files)
        removed = sum(file.removed or 0 for file in self.files)
        line = f"{counted(len(self.files), 'file')} changed (+{added} -{removed})"
        if self.commits:
            line += f", {counted(len(self.commits), 'commit')}"
        return printable(f"{line} on {self.branch}" if self.branch else line)


class Baseline:
    """A snapshot of a folder, and of the repositories nested in it, taken before a run."""

    def __init__(
        self, root: Path, environ: Mapping[str, str], tick: Tick, scratch: Path, since: str | None
    ) -> None:
        self._root, self._environ, self._tick, self._scratch = root, environ, tick, scratch
        self._comparisons: list[Comparison] = []
        self._start(b"", since)
        self._checkout = self._comparisons[0].git.checkout
        self.base = since or self._checkout.head()
        self._environ = self._checkout.environ

    def changes(self, tick: Tick, with_patch: bool = False) -> Changes:
        """Compare the folder with the snapshot.

        Files that this process has open for writing, such as a trace, are left out.
        """
        self._tick = tick
        with _reporting_disk_errors():
            for comparison in self._comparisons:
                comparison.git.recreate_git_dir()
            commits = self._checkout.commits_since(self.base)
            outermost, *inner = self._comparisons
            committed = outermost.paths_between(self.base, commits[-1]) if commits else []
            parts = list(self._finish(outermost, committed, with_patch))
            for comparison in inner:
                parts += self._finish(comparison, [], with_patch)
        return Changes(
            folder=self._root,
            branch=self._checkout.branch(),
            base=self.base,
            commits=commits,
            files=sorted((file for part in parts for file in part.files), key=lambda f: f.path),
            patch=b"".join(part.patch for part in parts),
            not_in_patch=tuple(sorted(path for part in parts for path in part.unread)),
            commits_change_files=bool(committed),
        )

    def _start(self, prefix: bytes, since: str | None = None) -> None:
        """Snapshot the checkout at `prefix`, and then each repository nested in it."""
        comparison = self._new_comparison(prefix)
        self._comparisons.append(comparison)
        is_plain_folder = not comparison.git.checkout.git_folder
        try:
            nested = comparison.start(
                _PLAIN_FOLDER_LISTING_BYTES if is_plain_folder else None, since
            )
        except TooMuchOutput:
            nested = None
        if nested is None or (is_plain_folder and len(nested) > _PLAIN_FOLDER_REPOSITORIES):
            raise GitError(f"{self._root} is no git repository, and is too large to compare")
        for path in nested:
            self._start(prefix + path)

    def _finish(
        self, comparison: Comparison, committed: list[bytes], with_patch: bool
    ) -> Iterator[Difference]:
        """Yield the difference of one checkout, and of each repository newly made in it."""
        difference = comparison.finish(committed, _files_being_written(), with_patch)
        yield difference
        for path in difference.new_repositories:
            made = self._new_comparison(comparison.prefix + path, as_plain_folder=True)
            yield from self._finish(made, [], with_patch)

    def _new_comparison(self, prefix: bytes, as_plain_folder: bool = False) -> Comparison:
        root = self._root / os.fsdecode(prefix)
        checkout = Checkout(root, self._environ, lambda: self._tick(), as_plain_folder)
        return Comparison(IsolatedGit(checkout, self._scratch), prefix)


@contextlib.contextmanager
def take_baseline(
    folder: Path, environ: Mapping[str, str], tick: Tick, since: str | None = None
) -> Iterator[Baseline]:
    """Snapshot the checkout that holds `folder`, or the folder alone outside a repository.

    For work that has already begun, `since` names a commit to use in place of the snapshot.
    """
    root = find_root(real(folder)) or real(folder)
    with scratch_folder(environ) as scratch:
        with _reporting_disk_errors():
            baseline = Baseline(root, environ, tick, scratch, since)
        yield baseline


@contextlib.contextmanager
def _reporting_disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as cause:
        raise GitError(f"cannot compare files: {cause.strerror}: {cause.filename}") from None


def _files_being_written() -> set[tuple[int, int]]:
    """Return the (device, inode) of each file that this process has open for writing."""
    identities = set()
    for descriptor in map(int, os.listdir("/dev/fd")):
        with contextlib.suppress(OSError):  # closed since it was listed
            if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY:
                found = os.fstat(descriptor)
                identities.add((found.st_dev, found.st_ino))
    return identities
