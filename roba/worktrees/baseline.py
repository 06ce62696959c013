"""Find what a run changed, by comparing its folder with a baseline taken before it.

1. `take_baseline` snapshots the files as git trees, in a scratch object store.
2. `back_up` copies the uncommitted part of that into the repository, as the way back.
3. `continue_from` moves the baseline of the files that earlier runs changed to where they began.
4. `changes` snapshots the files again, and compares the trees.
"""

import contextlib
import fcntl
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from roba.system.files import MIB, real
from roba.system.git import GitError, TooMuchOutput, find_root
from roba.system.process import Tick
from roba.system.scratch import scratch_folder
from roba.worktrees.backup import Backup, back_up
from roba.worktrees.changes import Changes
from roba.worktrees.checkout import Checkout
from roba.worktrees.comparison import Comparison, Difference
from roba.worktrees.filters import CommandPrefix
from roba.worktrees.isolated_git import IsolatedGit
from roba.worktrees.records import Start

# Limits for a folder outside any repository, which could be as large as a home folder.
_PLAIN_FOLDER_LISTING_BYTES, _PLAIN_FOLDER_REPOSITORIES = MIB, 20

_BY_PRODUCT = re.compile(rb"(^|/)(__pycache__/|node_modules/|\.coverage$|\.DS_Store$)")
"""What running the tests leaves behind. It would block the merge in a checkout that has its own."""


class Uncommitted(NamedTuple):
    """The changed files that are not committed yet, by what a commit of the work does with them."""

    included: list[bytes]
    mixed: list[bytes]
    """Those of the included files that also hold edits from before the work."""
    secrets: list[bytes]
    nested: list[bytes]
    """Files in submodules and other nested repositories."""


class Baseline:
    """A snapshot of a folder, and of the repositories nested in it, taken before a run."""

    def __init__(
        self,
        root: Path,
        environ: Mapping[str, str],
        tick: Tick,
        scratch: Path,
        confined: CommandPrefix | None,
    ) -> None:
        self._root, self._environ, self._tick, self._scratch = root, environ, tick, scratch
        self._confined = confined
        self._comparisons: list[Comparison] = []
        self._start(b"")
        self._outermost = self._comparisons[0]
        self.checkout = self._outermost.git.checkout
        self.base = self._outermost.git.head
        self.target: str | None = None
        """The commit that the work will be merged into. What that already has does not count."""
        self._environ = self.checkout.user_environ
        self._is_secret: Callable[[Path], bool] = lambda path: False
        self._backups: dict[Comparison, Backup] = {}
        self._starts: dict[Comparison, Backup] = {}
        self._latest: dict[Comparison, Difference] = {}
        self._committed: list[bytes] = []

    @property
    def has_backup(self) -> bool:
        return any(backup.commit for backup in self._backups.values())

    def back_up(self, is_secret: Callable[[Path], bool]) -> None:
        """Keep each repository's uncommitted work in that repository, except for secrets."""
        self._is_secret = is_secret
        with _reporting_disk_errors():
            for each in self._comparisons:
                if each.git.checkout.git_folder:
                    backup = self._back_up(each, each.git.head, each.snapshot, each.staged)
                    self._backups[each] = backup

    def continue_from(self, start: Start, owns_branch: bool) -> None:
        """Count the files that earlier runs changed from where their work began.

        Whatever else has changed since then is a person's. So are the commits made since the last
        run ended, unless the work `owns_branch`.
        """
        git, head, base = self._outermost.git, self.base, start.base
        paths = None if start.paths is None else set(map(os.fsencode, start.paths))
        ended = start.head or base
        has_base = not base or self.checkout.commit(base)
        is_killed = paths is None and base and head and self.checkout.is_ancestor(base, head)
        if has_base and (owns_branch or is_killed or head == ended):
            self.base = base
            if paths is not None and head:
                paths |= git.diff(git.tree_of(base), head).keys()
        else:
            committed = git.diff(
                git.tree_of(ended and self.checkout.commit(ended)), git.tree_of(head)
            )
            paths = (paths or set()) - committed.keys()
        omitted = set(map(os.fsencode, start.omitted))
        for each in self._comparisons:
            if earlier := self._earlier_tree(each, start):
                own = None if paths is None else self._paths_in(each, paths)
                each.continue_from(earlier, own, self._paths_in(each, omitted))

    def continue_from_patch(self, patch: bytes) -> None:
        """Count from before an earlier run's patch, where there is no git to keep a record."""
        self._outermost.continue_from_patch(patch)

    def start(self) -> Start:
        """Return the record from which a later run continues, after keeping what it names."""
        trees = {}
        with _reporting_disk_errors():
            for each, backup in self._backups.items():
                parent = self.base if each is self._outermost else each.git.head
                if (parent, each.before) != (each.git.head, each.snapshot):
                    backup = self._back_up(each, parent, each.before, None)
                self._starts[each] = backup
                if commit := backup.commit or parent:
                    trees[os.fsdecode(each.prefix)] = commit
        omitted = (each.prefix + p for each, kept in self._starts.items() for p in kept.omitted)
        return Start(self.base, trees, sorted(map(os.fsdecode, omitted)))

    def changes(self, tick: Tick, with_patch: bool = False) -> Changes:
        """Compare the folder with the snapshot.

        Files that this process has open for writing, such as a trace, are left out.
        """
        self._tick = tick
        with _reporting_disk_errors():
            for comparison in self._comparisons:
                comparison.git.recreate_git_dir()
            commits = self._commits()
            git = self._outermost.git
            self._committed = list(git.diff(git.tree_of(self.base), commits[-1])) if commits else []
            self._latest = {}
            for each in self._comparisons:
                self._finish(each, self._committed if each is self._outermost else [], with_patch)
            restoring = [step for each in self._backups for step in self._restore_steps(each)]
        parts = self._latest.values()
        unread = (c.display_path(p) for c, part in self._latest.items() for p in part.unread)
        backup = self._backups.get(self._outermost)
        return Changes(
            folder=self._root,
            branch=self.checkout.branch(),
            base=self.base,
            commits=commits,
            files=sorted((file for part in parts for file in part.files), key=lambda f: f.path),
            patch=b"".join(part.patch for part in parts),
            not_in_patch=tuple(sorted(path.removesuffix("/") for path in unread)),
            commits_change_files=bool(self._committed),
            before=backup.commit if backup else None,
            restore_command=" && ".join(restoring) or None,
        )

    def disregard_new_changes(self, tick: Tick) -> None:
        """Stop counting the files that have begun to differ since `changes` was last called."""
        work = self._latest
        self.changes(tick)
        for each in self._comparisons:
            if self._latest[each].tree:
                each.disregard(self._latest[each], work[each])
        self._latest = work

    def changed_paths(self) -> list[bytes]:
        """Return the files that `changes` last listed."""
        return sorted(c.prefix + path for c, part in self._latest.items() for path in part.paths)

    def deleted_without_backup(self) -> list[str]:
        """Return the uncommitted files that are gone and that no backup holds."""
        return sorted(
            each.display_path(path)
            for each, backup in self._backups.items()
            for path in backup.omitted & self._latest[each].paths
            if not os.path.lexists(each.git.checkout.root / os.fsdecode(path))
        )

    def uncommitted(self) -> Uncommitted:
        """Return what HEAD lacks of the changes that `changes` last listed."""
        git, work = self._outermost.git, self._latest[self._outermost]
        lacking = git.diff(git.tree_of(self.checkout.head()), work.tree) if work.tree else {}
        paths = {*work.paths, *self._committed}.intersection([*lacking, *work.unread])
        start = self._starts.get(self._outermost)
        earlier = {*start.files, *start.omitted} if start else set()
        is_own_edit = {p for p in paths - earlier if p in lacking and not lacking[p].is_new}
        paths -= {p for p in paths - is_own_edit if _BY_PRODUCT.search(p)}
        secrets = {p for p in paths - is_own_edit if self._is_secret(self._root / os.fsdecode(p))}
        return Uncommitted(
            included=sorted(paths - secrets),
            mixed=sorted((paths - secrets) & earlier),
            secrets=sorted(p for p in secrets if os.path.lexists(self._root / os.fsdecode(p))),
            nested=sorted(set(self.changed_paths()) - work.paths),
        )

    def _commits(self) -> list[str]:
        """Return the work's commits, after moving the base past those that the target has."""
        commits = self.checkout.commits_since(self.base)
        if not (commits and self.base and self.target):
            return commits
        fork = self.checkout.merge_base(commits[-1], self.target)
        if fork is None or fork not in commits:
            return commits
        each = self._outermost
        each.before = each.git.overlay(each.before, fork, each.git.diff(self.base, fork))
        self.base = fork
        return self.checkout.commits_since(fork)

    def _back_up(self, each: Comparison, head: str | None, tree: str, staged: str | None) -> Backup:
        def is_secret(path: bytes) -> bool:
            return self._is_secret(each.git.checkout.root / os.fsdecode(path))

        return back_up(each.git, head, tree, staged, each.unread, is_secret)

    def _restore_steps(self, each: Comparison) -> list[str]:
        backup, now = self._backups[each], self._latest[each]
        if not (backup.commit and now.tree):
            return []
        backup.renew(each.git)
        return backup.restore_steps(
            each.git, [*each.git.diff(each.snapshot, now.tree), *now.unread]
        )

    def _earlier_tree(self, each: Comparison, start: Start) -> str | None:
        """Return a repository's files at the start. If git has pruned them, use the base."""
        if not (commit := start.trees.get(os.fsdecode(each.prefix))):
            return each.git.tree_of(None)  # the work made this repository, or its first commit
        names = [commit, start.base] if each is self._outermost else [commit]
        return next(filter(None, (each.git.checkout.commit(n) for n in names if n)), None)

    def _paths_in(self, each: Comparison, paths: set[bytes]) -> set[bytes]:
        """Return the paths that lie in one repository and in none within it, starting there."""
        deeper = tuple(c.prefix for c in self._comparisons if len(c.prefix) > len(each.prefix))
        inside = (path for path in paths if path.startswith(each.prefix))
        return {path.removeprefix(each.prefix) for path in inside if not path.startswith(deeper)}

    def _start(self, prefix: bytes) -> None:
        """Snapshot the checkout at `prefix`, and then each repository nested in it."""
        comparison = self._new_comparison(prefix)
        self._comparisons.append(comparison)
        is_plain_folder = not comparison.git.checkout.git_folder
        try:
            nested = comparison.start(_PLAIN_FOLDER_LISTING_BYTES if is_plain_folder else None)
        except TooMuchOutput:
            nested = None
        if nested is None or (is_plain_folder and len(nested) > _PLAIN_FOLDER_REPOSITORIES):
            raise GitError(f"{self._root} is no git repository, and is too large to compare")
        for path in nested:
            self._start(prefix + path)

    def _finish(self, comparison: Comparison, committed: list[bytes], with_patch: bool) -> None:
        """Compare one checkout, and each repository newly made in it."""
        difference = comparison.finish(committed, files_being_written(), with_patch)
        self._latest[comparison] = difference
        for path in difference.new_repositories:
            made = self._new_comparison(comparison.prefix + path, as_plain_folder=True)
            self._finish(made, [], with_patch)

    def _new_comparison(self, prefix: bytes, as_plain_folder: bool = False) -> Comparison:
        root = self._root / os.fsdecode(prefix)
        checkout = Checkout(root, self._environ, lambda: self._tick(), as_plain_folder)
        return Comparison(IsolatedGit(checkout, self._scratch), prefix, self._confined)


@contextlib.contextmanager
def take_baseline(
    folder: Path, environ: Mapping[str, str], tick: Tick, confined: CommandPrefix | None = None
) -> Iterator[Baseline]:
    """Snapshot the checkout that holds `folder`, or the folder alone outside a repository."""
    root = find_root(real(folder)) or real(folder)
    with scratch_folder(environ) as scratch:
        with _reporting_disk_errors():
            baseline = Baseline(root, environ, tick, scratch, confined)
        yield baseline


@contextlib.contextmanager
def _reporting_disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as cause:
        raise GitError(f"cannot compare files: {cause.strerror}: {cause.filename}") from None


def files_being_written() -> set[tuple[int, int]]:
    """Return the (device, inode) of each file that this process has open for writing."""
    identities = set()
    for descriptor in map(int, os.listdir("/dev/fd")):
        with contextlib.suppress(OSError):  # closed since it was listed
            if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY:
                found = os.fstat(descriptor)
                identities.add((found.st_dev, found.st_ino))
    return identities
