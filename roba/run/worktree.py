"""What roba does round a worktree that claude makes: before it exists, and during a run in it."""

import contextlib
import fcntl
import os
import shlex
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from roba.config.option import Option
from roba.config.resolve import Config
from roba.config.settings import Settings
from roba.errors import RobaError, UsageError
from roba.policy.paths import PROTECTED_NAMES
from roba.system.files import MIB, read_bytes, real, write_bytes
from roba.system.git import GitError, git
from roba.system.process import POLL_SECONDS, Tick
from roba.system.scratch import scratch_folder
from roba.text import counted
from roba.worktrees import prepare
from roba.worktrees.baseline import files_being_written
from roba.worktrees.checkout import Checkout
from roba.worktrees.commands import Obstacle, Repository
from roba.worktrees.listing import (
    CLAUDES_BRANCH_PREFIX,
    CLAUDES_FOLDER,
    claudes_branch,
    list_worktrees,
)
from roba.worktrees.records import Records, WorktreeRecord
from roba.worktrees.status import files_of, have_same_bytes

_PATTERN = b"**/.claude/worktrees/"
_PERIODS_KEPT = 100
_OWN_FILES: list[Option[Any]] = [
    *(Settings.file, Settings.attach, Settings.prepend, Settings.append, Settings.json_schema),
    *(Settings.out, Settings.trace, Settings.patch_out),
]
_BEFORE_PATH = 'PATH="$0$PATH" exec "$@"'


def folder_of_worktree(checkout: Checkout, name: str) -> Path:
    """Return the folder in which claude keeps the worktree of this name."""
    worktrees = list_worktrees(checkout.root, checkout.user_environ)
    usual = Path(worktrees[0].path, CLAUDES_FOLDER, name.replace("/", "+"))
    listed = (Path(each.path) for each in worktrees if each.claudes_branch == claudes_branch(usual))
    return next(listed, usual)


def require_no_lost_commits(root: Path, name: str, environ: Mapping[str, str], tick: Tick) -> None:
    """Raise if making this worktree would drop commits: claude resets a branch of its name."""
    checkout = Checkout(root, environ, tick)
    folder = folder_of_worktree(checkout, name)
    branch = CLAUDES_BRANCH_PREFIX + folder.name
    if not (folder / ".git").exists() and (commits := checkout.commits_only_on(branch)):
        again = shlex.join(["git", "worktree", "add", "-f", "-f", str(folder), branch])
        raise UsageError(
            f"the worktree {folder.name} is gone, and a new one would drop "
            f"{counted(len(commits), 'unmerged commit')} of the branch {branch}. "
            f"Choose another name, delete the branch, or go on with it after `{again}`."
        )


@contextlib.contextmanager
def keeping_hooks_path(checkout: Checkout, environ: Mapping[str, str]) -> Iterator[None]:
    """Put a relative `core.hooksPath` back afterwards, even if roba is killed.

    Claude makes it absolute, in the config that all worktrees share, when it makes a worktree. Runs
    take turns meanwhile, or one would take that value for the user's.
    """
    if not (checkout.common_folder and "core.hookspath" in checkout.settings):
        yield
        return
    with contextlib.ExitStack() as held:
        held.enter_context(_locked(checkout.common_folder, checkout.tick))
        config = "config", f"--file={checkout.common_folder / 'config'}"
        value = os.fsdecode(checkout.git(*config, "--default=", "core.hooksPath"))[:-1]
        if value and not os.path.isabs(value):
            setting = shlex.join([str(checkout.program), *config, "core.hooksPath"])
            wanted = shlex.quote(value)
            attempt = f'[ "$({setting})" = {wanted} ] || {setting} {wanted}'
            script = (
                f"for _ in 1 2 3 4 5; do {attempt} && break; sleep 0.2; done"  # it may be locked
            )
            held.enter_context(scratch_folder(environ, before_removal=script))
        else:
            held.close()
        yield


@contextlib.contextmanager
def _locked(folder: Path, tick: Tick) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        while not _try_lock(descriptor):
            tick()
            time.sleep(POLL_SECONDS / 2)
        yield
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as cause:
        return not isinstance(cause, BlockingIOError)  # a file system without locks stops no run
    return True


class RunWorktree:
    """The worktree that a run works in, with roba's record of it."""

    def __init__(
        self,
        checkout: Checkout,
        config: Config,
        existed: bool,
        is_secret: Callable[[Path], bool],
        warn: Callable[[str], None],
    ) -> None:
        """`existed` is whether the worktree was there before claude started."""
        assert checkout.git_folder
        self.checkout, self.root = checkout, checkout.root
        self._config, self._is_secret, self._warn = config, is_secret, warn
        self.records = Records(checkout.git_folder)
        record = self.records.worktree()
        self.is_older_than_record = existed and not record
        self._record = record or self._first_record(existed)
        self.source = Path(self._record.checkout)
        """The checkout from which the worktree was made."""
        self._began = time.time_ns() if existed else 0
        self._earlier_periods = self._record.periods[-_PERIODS_KEPT:]

    @property
    def done_setup(self) -> Sequence[str] | None:
        """The setup commands that ran here. None if no model has been let in yet."""
        return self._record.setup

    def prepare(self) -> Path | None:
        """Finish a new worktree, and return the `post-checkout` hook that git would now run."""
        _keep_out_of_git(self.source, self._config.environ, self._warn)
        self.records.save_worktree(self._record)
        if self._record.is_prepared:
            return None
        new = prepare.NewWorktree(self.checkout, self.source, self._config.environ, self._warn)
        new.prepare()
        self._save(self._record._replace(is_prepared=True))
        hook = new.hook("post-checkout")
        is_users = hook and real(hook).parent.parent == self.checkout.common_folder
        return hook if is_users or not self._config.trust.untrusted else None

    def note_setup(self, commands: Sequence[str]) -> None:
        """Finish what depends on the setup, and record that no other setup may follow."""
        prepare.link_workspace_packages(self.root, self.source)
        self._record = self._record._replace(setup=list(commands))

    def note_activity(self) -> None:
        """Record that whatever was written here from the run's start until now was the run's."""
        periods = (*self._earlier_periods, (self._began, time.time_ns()))
        self._save(self._record._replace(periods=periods))

    def target_commit(self) -> str | None:
        """Return the tip of the branch on which the work began."""
        target = self._record.target
        return self.checkout.commit(f"refs/heads/{target}") if target else None

    def merge_command(self, work: Sequence[bytes], message: str) -> str | None:
        """Return the command that commits `work` and merges the worktree, or warn of why not."""
        try:
            repository = self._repository()
            return repository.merge(repository.worktree_at(self.root), work, message)
        except RobaError as problem:
            self._warn(f"there is no command to merge the worktree, since {problem}")
            return None

    def edits_left_in_checkout(self) -> list[str]:
        """Return the checkout's uncommitted files that the worktree lacks or has otherwise.

        The run's own inputs and outputs are not among them, nor are settings and secrets.
        """
        settings, outputs = self._config.settings, files_being_written()
        named = (path for option in _OWN_FILES for path, _ in settings.paths(option))
        own = set(map(real, (*named, *self._config.input_lists)))

        def is_lacking(path: str) -> bool:
            file, copy = self.source / path, self.root / path
            if not os.path.lexists(file):
                return os.path.lexists(copy)
            found = file.lstat()
            if real(file) in own or (found.st_dev, found.st_ino) in outputs or file.is_dir():
                return False
            is_setting = not PROTECTED_NAMES.isdisjoint(Path(path).parts)
            return not (is_setting or self._is_secret(file) or have_same_bytes(file, copy))

        with contextlib.suppress(GitError, OSError):
            source = Checkout(self.source, self.checkout.user_environ, self.checkout.tick)
            paths = files_of(source, self._config.environ).uncommitted
            return list(filter(is_lacking, map(os.fsdecode, paths)))
        return []

    def check_prefix(self) -> list[str]:
        """Return the words that lead a check from the checkout's code to the worktree's."""
        programs = (real(Path(each)) for each in os.get_exec_path(self._config.environ))
        inside = (each for each in programs if each.is_relative_to(self.source))
        copies = (self.root / each.relative_to(self.source) for each in inside)
        ahead = "".join(f"{each}{os.pathsep}" for each in copies if each.is_dir())
        python_path = self._config.environ.get("PYTHONPATH", "")
        variables = prepare.python_variables(self.root, self.source, python_path).items()
        assignments = (f"{name}={value}" for name, value in variables)
        return ["/usr/bin/env", *assignments, "/bin/sh", "-c", _BEFORE_PATH, ahead]

    def _first_record(self, existed: bool) -> WorktreeRecord:
        repository, base = self._repository(), self.records.first_head()
        here = self._config.pool.root
        source = repository.worktrees[0]
        with contextlib.suppress(Obstacle):
            source = repository.worktree_at(here) if here and real(here) != self.root else source
        is_claudes = bool(claudes_branch(self.root) and self.records.claudes_base())
        return WorktreeRecord(
            checkout=os.path.realpath(source.path),
            target=repository.branch_holding(base, source, self.checkout.branch()),
            is_prepared=existed or not is_claudes,
            setup=[] if existed and is_claudes else None,
        )

    def _repository(self) -> Repository:
        cwd = self._config.pool.root or self.root  # the model can rewrite the worktree's `.git`
        return Repository(cwd, self.checkout.user_environ, self.checkout.tick, self._is_secret)

    def _save(self, record: WorktreeRecord) -> None:
        self._record = record
        self.records.save_worktree(record)


def _keep_out_of_git(
    checkout: Path, environ: Mapping[str, str], warn: Callable[[str], None]
) -> None:
    """Add claude's worktrees to `info/exclude`, or `git add -A` would stage them as submodules."""
    try:
        named = git(checkout, "rev-parse", "--git-path", "info/exclude", environ=environ)
        path = checkout / named.removesuffix("\n")
        old = read_bytes(path, MIB) if os.path.exists(path) else b""
        if _PATTERN not in old.splitlines():
            write_bytes(path, b"\n".join([*old.splitlines(), _PATTERN, b""]))
    except RobaError as problem:
        warn(f"`git add -A` would stage .claude/worktrees, so add it to .gitignore: {problem}")
