"""Keep track of a run's changes: from where they count, how to undo them, and what to commit."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from roba.claude.observer import Observer
from roba.config.settings import Settings
from roba.errors import RobaError
from roba.policy.policy import Policy
from roba.policy.secret_names import is_secret_name
from roba.run.plan import RunPlan
from roba.run.policy import is_withheld
from roba.system.files import MIB, is_stream, read_bytes, write_bytes
from roba.system.git import GitError, find_root
from roba.system.process import Tick
from roba.text import listing
from roba.worktrees.records import Records, Start

if TYPE_CHECKING:  # a read-only run loads none of these
    from roba.run.worktree import RunWorktree
    from roba.worktrees.baseline import Baseline
    from roba.worktrees.changes import Changes
    from roba.worktrees.filters import CommandPrefix

_PATCH_LIMIT = 1024 * MIB


class Work:
    """The changes of a run that can write, with those of the runs that it continues."""

    def __init__(
        self,
        plan: RunPlan,
        observer: Observer,
        tick: Tick,
        opened: contextlib.ExitStack,
        since: str | None,
    ) -> None:
        """`since` is the commit that changes count from, in a worktree that has no record."""
        self._settings, self._environ = plan.config.settings, plan.config.environ
        self._observer, self._tick, self._opened = observer, tick, opened
        self._policy, self._resumed, self._since = (
            plan.launch.policy,
            plan.launch.session.resume,
            since,
        )
        self._worktree: RunWorktree | None = None
        self._baseline: Baseline | None = None
        self._added_folders: list[Baseline | None] = []
        self._start: Start | None = None
        self._session: str | None = None
        self._has_begun = False
        self.subject = ""
        """What to call the work in a commit. A failed run passes it on to the next."""
        self.is_measured = False
        """Whether `changes` has all that the model did."""
        self.changes: Changes | None = None
        """As last measured. None for a run that cannot write."""

    def observe(self, policy: Policy, confined: CommandPrefix | None = None) -> None:
        """Take the baseline of the working folder, and keep nothing yet."""
        self._policy = policy
        with self._if_comparable():
            self._baseline = self._take_baseline(policy.cwd, confined)

    def begin(self, policy: Policy, worktree: RunWorktree | None, confined: CommandPrefix) -> None:
        """Before the first request, take the baselines and back up the uncommitted work."""
        self.is_measured = False
        if self._has_begun:
            return
        self._has_begun, self._worktree = True, worktree
        self.observe(policy, confined)
        if baseline := self._baseline:
            self._back_up(baseline)
            with self._if_comparable():
                self._continue(baseline)
            with self._warning_of("a later run will not know where this work began"):
                self._start = baseline.start()._replace(subject=self.subject)
                self._save(self._start)
            self._opened.callback(self._end)
            self._observer.based_on(baseline.base)
        own = self._baseline and self._baseline.checkout.root
        folders = (
            each.path for each in policy.folders[1:] if find_root(each.path) != own or not own
        )
        self._added_folders = [self._added_baseline(each, confined) for each in folders]

    def in_session(self, session_id: str) -> None:
        """Save the record of work in a checkout, which is found again by its session."""
        if self._session or self._worktree or self._settings.no_session_persistence:
            return
        self._session = session_id
        if self._start:
            with contextlib.suppress(OSError):  # a read-only git folder stops no run
                self._save(self._start)

    def measure(self, tick: Tick) -> None:
        """Compare the folder with its baseline, set `changes`, and write `--patch-out`."""
        if not self._baseline:
            return
        patch_file = self._settings.path(Settings.patch_out)
        with self._if_comparable():
            changes = self._baseline.changes(tick, with_patch=bool(patch_file))
            backed_up = (each for each in self._added_folders if each and each.has_backup)
            found = [changes, *(_changes_in(each, tick) for each in backed_up)]
            restoring = (each.restore_command for each in found if each is not None)
            restore_command = " && ".join(filter(None, restoring)) or None
            self.changes = changes._replace(restore_command=restore_command)
            self.is_measured = True
            if lost := self._baseline.deleted_without_backup():
                self._warn(
                    f"the run deleted {listing(lost)}, of which there is no backup, since secrets "
                    "and large files get none"
                )
            if patch_file:
                write_bytes(patch_file, changes.patch)
                if left_out := listing(changes.not_in_patch, 10):
                    self._warn(f"the patch lacks {left_out}, of which no copy was taken")

    def disregard_by_products(self, tick: Tick) -> None:
        """Leave out of the work what checks and hooks have made since it was last measured."""
        if self._baseline and self.is_measured:
            with self._if_comparable():
                self._baseline.disregard_new_changes(tick)

    def changes_in_added_folders(self, tick: Tick) -> list[Changes | None]:
        return [_changes_in(each, tick) if each else None for each in self._added_folders]

    def files_to_commit(self) -> Sequence[bytes]:
        """Return the work's uncommitted files, and warn of those that a commit cannot take."""
        if not (self._baseline and self.is_measured):
            return []
        files = self._baseline.uncommitted()
        for paths, remark in (
            (files.secrets, "is not committed with the work, since it may hold a secret"),
            (files.nested, "is not committed with the work, since it is in another repository"),
            ([] if self._worktree else files.mixed, "is committed with your earlier edits in it"),
        ):
            if paths:
                self._warn(f"{listing(list(map(os.fsdecode, paths)))} {remark}")
        return files.included

    def succeeded(self, uncommitted: Sequence[bytes]) -> None:
        """Give the changes of a worktree the command that commits `uncommitted` and merges it."""
        if self._worktree and self.changes is not None:
            message = self._settings.commit_message or self.subject
            command = self._worktree.merge_command(uncommitted, message)
            self.changes = self.changes._replace(merge_command=command)
        self.subject = ""

    def _continue(self, baseline: Baseline) -> None:
        """Move the baseline to where the work began, if this run is not its first."""
        git_folder, start = baseline.checkout.git_folder, None
        patch = self._settings.path(Settings.patch_out)
        if worktree := self._worktree:
            baseline.target = worktree.target_commit()
            start = worktree.records.start(None)
            base = self._since or worktree.records.claudes_base()
            if not start and base and worktree.is_older_than_record:
                start = Start(base, {"": base}, [])
        elif self._resumed and git_folder:
            start = Records(git_folder).start(self._resumed)
        elif self._resumed and patch and patch.is_file() and not is_stream(patch):
            baseline.continue_from_patch(read_bytes(patch, _PATCH_LIMIT))
        if start:
            baseline.continue_from(start, owns_branch=bool(worktree))
            self.subject = start.subject or self.subject

    def _end(self) -> None:
        """Record which files are the work's. Without that, the next run takes all that differ."""
        if not (self._baseline and self._start and self.is_measured):
            return
        with contextlib.suppress(RobaError, OSError):
            paths = list(map(os.fsdecode, self._baseline.changed_paths()))
            commits = [] if self.changes is None else self.changes.commits
            head = commits[-1] if commits else None
            self._save(self._start._replace(paths=paths, head=head, subject=self.subject))
            if self._worktree:
                self._worktree.note_activity()

    def _save(self, start: Start) -> None:
        git_folder = self._baseline.checkout.git_folder if self._baseline else None
        if git_folder and (self._worktree or self._session):
            Records(git_folder).save_start(self._session, start)

    def _take_baseline(self, folder: Path, confined: CommandPrefix | None) -> Baseline:
        from roba.worktrees.baseline import take_baseline

        taking = take_baseline(folder, self._environ, self._tick, confined)
        return self._opened.enter_context(taking)

    def _added_baseline(self, folder: Path, confined: CommandPrefix) -> Baseline | None:
        with contextlib.suppress(GitError):
            self._back_up(baseline := self._take_baseline(folder, confined))
            return baseline
        return None

    def _back_up(self, baseline: Baseline) -> None:
        with self._warning_of("your uncommitted work has no backup"):
            baseline.back_up(partial(is_secret, self._policy))

    def _warn(self, message: str) -> None:
        if message not in self._observer.warnings:
            self._observer.warning(message)

    @contextlib.contextmanager
    def _warning_of(self, consequence: str) -> Iterator[None]:
        try:
            yield
        except (GitError, OSError) as problem:
            self._warn(f"{consequence}: {problem}")

    @contextlib.contextmanager
    def _if_comparable(self) -> Iterator[None]:
        """Turn a failure of git into a warning, unless the run needs its changes."""
        try:
            yield
        except GitError as problem:
            settings = self._settings
            if settings.require_changes or settings.patch_out or settings.commit:
                raise
            self._warn(f"the run's changes are not known: {problem}")


def is_secret(policy: Policy, file: Path) -> bool:
    """Return whether a file must stay out of the git objects that roba makes, under any policy."""
    return is_secret_name(str(file)) or is_withheld(policy, file)


def _changes_in(baseline: Baseline, tick: Tick) -> Changes | None:
    with contextlib.suppress(GitError):
        return baseline.changes(tick)
    return None
