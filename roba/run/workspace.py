"""Prepare the folder that the model works in, and find out afterwards what changed."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from roba.claude.observer import Observer, Supervisor
from roba.config.resolve import Config
from roba.config.settings import Settings
from roba.errors import RobaError
from roba.policy import tools
from roba.policy.decision import ToolCall
from roba.policy.policy import Policy
from roba.run.checks import run_check
from roba.run.plan import can_write
from roba.system.files import real, write_bytes
from roba.system.git import GitError, find_root, git
from roba.system.process import Tick

if TYPE_CHECKING:
    from roba.worktrees.changes import Baseline, Changes


class Workspace(Supervisor):
    """Runs `--setup`, takes a baseline of the working folders, and compares them with it."""

    def __init__(
        self,
        config: Config,
        observer: Observer,
        tick: Tick,
        opened: contextlib.ExitStack,
        since: str | None,
    ) -> None:
        """Create nothing yet. The baselines are added to `opened`, which closes them."""
        self._settings, self._environ = config.settings, config.environ
        self._observer, self._tick, self._opened = observer, tick, opened
        self._since, self._is_ready = since, False
        self._baseline: Baseline | None = None
        self._added_folders: list[Baseline | None] = []
        self._written: set[Path] = set()
        self.commands: list[ToolCall] = []
        """The model's commands that succeeded."""
        self.changes: Changes | None = None
        """As last measured. None for a run that cannot write."""

    def arrived(self, policy: Policy) -> None:
        if self._is_ready:
            return
        self._is_ready = True
        if policy.worktree and policy.checkout:
            from roba.run.worktree import keep_out_of_git

            keep_out_of_git(policy.checkout, self._environ, self._observer.warning)
        failure = self._set_up(policy.cwd)
        if can_write(policy):
            from roba.worktrees.changes import take_baseline

            with self._if_comparable():
                baseline = take_baseline(policy.cwd, self._environ, self._tick, self._since)
                self._baseline = self._opened.enter_context(baseline)
                self._observer.based_on(self._baseline.base)
            self._added_folders = [self._baseline_of(each.path) for each in policy.folders[1:]]
        if failure:  # only now, so that its envelope names the folder and the branch
            raise RobaError(failure)

    def tool_ended(self, call: ToolCall, failed: bool, output: str) -> None:
        if not failed and call.tool in tools.SHELLS:
            self.commands.append(call)
        elif not failed and call.tool in tools.WRITING:
            self._written.add(
                real(call.cwd / str(call.input.get(tools.main_input(call.tool) or "")))
            )

    def has_changed(self, tick: Tick, if_unknown: bool) -> bool:
        """Return whether the model changed a file or made a commit, in any folder of the run.

        `if_unknown` is the answer for a folder that cannot be compared.
        """
        if any(path.exists() and not self._is_compared(path) for path in self._written):
            return True
        found = [self.changes, *(_changes_since(each, tick) for each in self._added_folders)]
        return any(if_unknown if each is None else each or each.commits for each in found)

    def measure(self, tick: Tick) -> None:
        """Compare the folder with its baseline, set `changes`, and write `--patch-out`."""
        if not self._baseline:
            return
        patch_file = self._settings.path(Settings.patch_out)
        with self._if_comparable():
            self.changes = changes = self._baseline.changes(tick, with_patch=bool(patch_file))
            if patch_file:
                write_bytes(patch_file, changes.patch)
                if left_out := ", ".join(changes.not_in_patch[:10]):
                    self._observer.warning(
                        f"the patch lacks {left_out}, of which no copy was taken"
                    )

    def _baseline_of(self, folder: Path) -> "Baseline | None":
        from roba.worktrees.changes import take_baseline

        with contextlib.suppress(GitError):
            return self._opened.enter_context(take_baseline(folder, self._environ, self._tick))
        return None

    def _is_compared(self, file: Path) -> bool:
        """Return whether `changes` would list the file, as it does not list an ignored one."""
        if self.changes is None or find_root(file.parent) != self.changes.folder:
            return False
        try:
            arguments = ("check-ignore", "--no-index", "--quiet", str(file))
            git(self.changes.folder, *arguments, environ=self._environ)
        except GitError:
            return True
        return False

    def _set_up(self, cwd: Path) -> str | None:
        """Run the `--setup` commands. Return a message if one fails."""
        for command in self._settings.setup:
            self._observer.status(f"setup: {command}")
            done = run_check(command, 0, cwd, self._environ, self._tick)
            if done.exit_code:
                output = f":\n{done.output}" if done.output else ""
                return f"the setup `{command}` failed with status {done.exit_code}{output}"
        return None

    @contextlib.contextmanager
    def _if_comparable(self) -> Iterator[None]:
        """Turn a failure of git into a warning, unless the run needs its changes."""
        try:
            yield
        except GitError as problem:
            if self._settings.require_changes or self._settings.patch_out:
                raise
            self._observer.warning(f"the run's changes are not known: {problem}")


def _changes_since(baseline: "Baseline | None", tick: Tick) -> "Changes | None":
    with contextlib.suppress(GitError):
        return baseline.changes(tick) if baseline else None
    return None
