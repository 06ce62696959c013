"""Prepare the folder that the model works in, and find out afterwards what changed."""

import contextlib
import os
import shlex
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from roba.claude.launch import Session
from roba.claude.observer import Observer, Supervisor
from roba.config.settings import Settings
from roba.config.source import DEFAULT, Source
from roba.errors import PolicyError, RobaError
from roba.policy import tools
from roba.policy.decision import ToolCall
from roba.policy.policy import Policy
from roba.run.checks import run_check
from roba.run.confining import is_turned_off
from roba.run.plan import RunPlan, can_write
from roba.run.work import Work, is_secret
from roba.sandbox.grants import Grants
from roba.system.files import real
from roba.system.git import GitError, find_root, git
from roba.system.process import Tick

if TYPE_CHECKING:  # a plain run does not load it
    from roba.run.worktree import RunWorktree


class Workspace(Supervisor):
    """Makes a new worktree ready, runs `--setup`, and has `work` keep track of the changes."""

    def __init__(
        self,
        plan: RunPlan,
        observer: Observer,
        tick: Tick,
        opened: contextlib.ExitStack,
        supervisors: Sequence[Supervisor],
        since: str | None,
    ) -> None:
        """Note what is there before claude starts. What needs closing is added to `opened`."""
        self._config, self._launch = plan.config, plan.launch
        self._settings, self._environ = plan.config.settings, plan.config.environ
        self._observer, self._tick, self._supervisors = observer, tick, supervisors
        self._policy, self._has_arrived = plan.launch.policy, False
        self._opened, self._is_confined = opened, bool(plan.grants)
        self.worktree: RunWorktree | None = None
        self.work = Work(plan, observer, tick, opened, since)
        self._written: set[Path] = set()
        self.commands: list[ToolCall] = []
        """The model's commands that succeeded."""
        self._until_arrival = opened.enter_context(contextlib.ExitStack())
        self._worktree_existed = plan.launch.session.in_worktree
        if (wanted := plan.launch.worktree) and (root := self._policy.checkout):
            self._await_worktree(root, wanted)

    def arrived(self, policy: Policy) -> None:
        if self._has_arrived:
            return
        self._has_arrived, self._policy = True, policy
        self._until_arrival.close()
        try:
            with _reporting_disk_errors():
                if self._launch.may_move:
                    self._enter_worktree()
                self._set_up()
        except RobaError:
            if can_write(policy):  # so that the envelope names the folder and the branch
                self.work.observe(policy)
            raise
        finally:
            if self.worktree:
                with contextlib.suppress(OSError):
                    self.worktree.note_activity()

    def ready(self) -> None:
        if can_write(self._policy):
            from roba.worktrees.filters import CommandPrefix

            prefix = CommandPrefix(lambda: self._filter_prefix, self._environ)
            self.work.begin(self._policy, self.worktree, prefix)

    def in_session(self, session_id: str) -> None:
        self.work.in_session(session_id)

    def tool_ended(self, call: ToolCall, failed: bool, output: str) -> None:
        if not failed and call.tool in tools.SHELLS:
            self.commands.append(call)
        elif not failed and call.tool in tools.WRITING:
            self._written.add(
                real(call.cwd / str(call.input.get(tools.main_input(call.tool) or "")))
            )

    def check_prefix(self) -> Sequence[str]:
        return self.worktree.check_prefix() if self.worktree else ()

    def folder_for(self, source: Source) -> Path:
        """Return where a setup or a check from this source runs.

        In a worktree, that is its copy of the folder of the project's file, or else of the user's.
        """
        policy = self._policy
        if not (policy.worktree and policy.checkout):
            return policy.cwd
        folders = (real(each) for each in (source.base, self._settings.cwd) if each)
        copies = (policy.worktree_copy(f) for f in folders if f.is_relative_to(policy.checkout))
        return next(filter(os.path.isdir, copies), policy.cwd)

    def has_changed(self, tick: Tick, if_unknown: bool) -> bool:
        """Return whether the model changed a file or made a commit, in any folder of the run.

        `if_unknown` is the answer for a folder that cannot be compared.
        """
        if any(path.exists() and not self._is_compared(path) for path in self._written):
            return True
        found = [self.work.changes, *self.work.changes_in_added_folders(tick)]
        return any(if_unknown if each is None else each or each.commits for each in found)

    @cached_property
    def _filter_prefix(self) -> Sequence[str] | None:
        """The words that confine git's filters. None if nothing here can confine them.

        A run that only edits files has no confinement, so it gets one when a filter first runs.
        """
        if self._is_confined or is_turned_off(self._settings, self._policy):
            return [word for each in self._supervisors for word in each.check_prefix()]
        from roba.run.sandboxing import confined

        launch = self._launch._replace(worktree=False, session=Session())
        with contextlib.suppress(PolicyError):
            hooks = self._opened.enter_context(confined(launch, Grants(None, DEFAULT), Observer()))
            hooks.arrived(self._policy)
            return hooks.check_prefix()
        return None

    def _await_worktree(self, root: Path, wanted: bool | str) -> None:
        """Note whether the worktree exists, and guard the config while claude makes it."""
        from roba.run.worktree import folder_of_worktree, keeping_hooks_path
        from roba.worktrees.checkout import Checkout

        checkout = Checkout(root, self._environ, self._tick)
        named = isinstance(wanted, str) and folder_of_worktree(checkout, wanted)
        self._worktree_existed = bool(named and (named / ".git").exists())
        self._until_arrival.enter_context(keeping_hooks_path(checkout, self._environ))

    def _enter_worktree(self) -> None:
        """Make the worktree ready, if claude has gone to one or resumes in one."""
        from roba.run.worktree import RunWorktree
        from roba.worktrees.checkout import Checkout
        from roba.worktrees.listing import claudes_branch

        root = find_root(self._policy.cwd)
        if not (root and (root == self._policy.worktree or claudes_branch(root))):
            return
        checkout = Checkout(root, self._environ, self._tick)
        self._observer.in_worktree(root, checkout.branch())
        self.worktree = RunWorktree(
            checkout,
            self._config,
            self._worktree_existed,
            lambda path: is_secret(self._policy, path),
            self._observer.warning,
        )
        if (hook := self.worktree.prepare()) and (head := checkout.head()):
            command = shlex.join([str(hook), "0" * len(head), head, "1"])
            if problem := self._run("post-checkout hook", command, root):
                self._observer.warning(problem)

    def _set_up(self) -> None:
        """Run `--setup`, unless a model has worked here and could have planted what it runs."""
        wanted = self._settings.setup
        done = self.worktree.done_setup if self.worktree else None
        if done is not None:
            if skipped := [command for command in wanted if command not in done]:
                self._observer.warning(
                    f"the setup `{skipped[0]}` did not run, since a model has worked in this "
                    "worktree; run it there yourself, or use a new worktree"
                )
        elif self.worktree or not self._launch.session.resume:
            for command, source in self._settings.entries(Settings.setup):
                if problem := self._run("setup", command, self.folder_for(source)):
                    raise RobaError(problem)
            if self.worktree and (wanted or can_write(self._policy)):
                self.worktree.note_setup(wanted)

    def _run(self, kind: str, command: str, cwd: Path) -> str | None:
        """Run one of the user's commands, unconfined. Return a message if it fails."""
        self._observer.status(f"{kind}: {command}")
        done = run_check(command, 0, cwd, self._environ, self._tick)
        if not done.exit_code:
            return None
        output = f":\n{done.output}" if done.output else ""
        return f"the {kind} `{command}` failed with status {done.exit_code}{output}"

    def _is_compared(self, file: Path) -> bool:
        """Return whether `changes` would list the file, as it does not list an ignored one."""
        changes = self.work.changes
        if changes is None or find_root(file.parent) != changes.folder:
            return False
        try:
            arguments = ("check-ignore", "--no-index", "--quiet", str(file))
            git(changes.folder, *arguments, environ=self._environ)
        except GitError:
            return True
        return False


@contextlib.contextmanager
def _reporting_disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as cause:
        problem = f"{cause.strerror}: {cause.filename}"
        raise RobaError(f"the worktree cannot be made ready: {problem}") from None
