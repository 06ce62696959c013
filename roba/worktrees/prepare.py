"""Finish a worktree that claude has just made, so that it is ready to use.

Claude runs `git worktree add` without the repository's own filters and without hooks. Git itself
leaves submodules empty, and copies no ignored file, such as a hook that husky generated.
"""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from roba.system.files import real
from roba.system.git import GitError, git_with_limits, without_git_variables
from roba.worktrees.checkout import Checkout, nul_ended

PYTHON_PATH = Path(__file__).with_name("python_path")
"""The folder that a command in a worktree has on its PYTHONPATH."""
_GIT_CRYPT_KEYS = "git-crypt"
_PACKAGES = "node_modules"


class NewWorktree:
    """A worktree in which no model has worked yet, so that its git config is the user's own."""

    def __init__(
        self,
        worktree: Checkout,
        source: Path,
        environ: Mapping[str, str],
        warn: Callable[[str], None],
    ) -> None:
        """`source` is the checkout from which the worktree was made."""
        self._environ, self._tick, self._warn = without_git_variables(environ), worktree.tick, warn
        self._worktree, self._source = worktree, Checkout(source, environ, worktree.tick)

    def prepare(self) -> None:
        self._copy_hooks()  # first, or git-lfs installs its own in their place
        self._share_keys()
        self._run_filters()
        self._fill_submodules(self._worktree, self._source.root)

    def hook(self, name: str) -> Path | None:
        """Return one of the worktree's git hooks, if it has that one."""
        answer = self._worktree.git("rev-parse", "--git-path", f"hooks/{name}")
        path = self._worktree.root / os.fsdecode(answer.removesuffix(b"\n"))
        return path if path.is_file() and os.access(path, os.X_OK) else None

    def _share_keys(self) -> None:
        """Link git-crypt's keys, which it looks for in each worktree's own git folder."""
        own, source = self._worktree.git_folder, self._source.git_folder
        if not (own and source) or os.path.lexists(own / _GIT_CRYPT_KEYS):
            return
        if (keys := source / _GIT_CRYPT_KEYS).is_dir():
            (own / _GIT_CRYPT_KEYS).symlink_to(os.path.relpath(real(keys), own))

    def _run_filters(self) -> None:
        """Check out again each file whose filter is set in the repository's own config."""
        worktree = self._worktree
        rows = os.fsdecode(worktree.git("config", "--list", "--name-only", "--show-scope"))
        own = (row.split("\t", 1) for row in rows.splitlines() if row.startswith(("local", "work")))
        names = {
            key[len("filter.") : key.rindex(".")] for _, key in own if key.startswith("filter.")
        }
        if not names:
            return
        paths = set(worktree.git("ls-files", "-z").split(b"\0")[:-1]) - {*worktree.index().skipped}
        listed = worktree.git("check-attr", "-z", "--stdin", "filter", stdin=nul_ended(paths))
        fields = listed.split(b"\0")[:-1]
        pairs = zip(fields[::3], map(os.fsdecode, fields[2::3]), strict=True)
        files = {path: worktree.root / os.fsdecode(path) for path, name in pairs if name in names}
        files = {path: file for path, file in files.items() if not file.is_dir()}
        for file in files.values():
            file.unlink(missing_ok=True)  # git would take it for up to date
        self._git(worktree.root, "checkout-index", "-uz", "--stdin", stdin=nul_ended(files))

    def _fill_submodules(self, checkout: Checkout, source: Path) -> None:
        """Clone each submodule that is filled in `source`, sharing its objects."""
        if not (checkout.root / ".gitmodules").exists():
            return
        for name, commit in checkout.index().submodules.items():
            folder, original = checkout.root / os.fsdecode(name), source / os.fsdecode(name)
            is_empty = folder.is_dir() and real(folder) == folder and not any(folder.iterdir())
            if not (is_empty and (original / ".git").exists()):
                continue
            theirs = Checkout(original, self._environ, self._tick)
            if not theirs.commit(commit):
                self._warn(f"the submodule {folder} is empty, since {original} lacks its commit")
                continue
            self._git(folder, "clone", "-q", "--shared", "--no-checkout", "--", str(original), ".")
            if url := theirs.settings.get("remote.origin.url"):
                self._git(folder, "config", "--", "remote.origin.url", url)
            self._git(folder, "checkout", "-q", "--detach", commit)
            self._fill_submodules(Checkout(folder, self._environ, self._tick), original)

    def _copy_hooks(self) -> None:
        """Copy the files that the worktree lacks under a relative `core.hooksPath`."""
        named = self._worktree.settings.get("core.hookspath", "")
        source, own = real(self._source.root / named), real(self._worktree.root / named)
        is_inside = self._worktree.root in own.parents and self._source.root in source.parents
        if os.path.isabs(named) or ".git" in Path(named).parts or not is_inside:
            return
        tracked = self._source.git("ls-files", "-z", "--", str(source)).split(b"\0")
        for file in source.rglob("*"):
            copy = own / file.relative_to(source)
            is_tracked = os.fsencode(file.relative_to(self._source.root)) in tracked
            if file.is_file() and not (is_tracked or os.path.lexists(copy)):
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file, copy)

    def _git(self, folder: Path, *arguments: str, stdin: bytes = b"") -> None:
        try:
            git_with_limits(folder, *arguments, tick=self._tick, environ=self._environ, stdin=stdin)
        except GitError as problem:
            raise GitError(f"the worktree cannot be made ready: {problem}") from None


def python_variables(root: Path, source: Path, python_path: str) -> dict[str, str]:
    """Return the variables that make Python import a worktree's code in place of its source's."""
    return {
        "ROBA_CHECKOUT_ROOT": str(source),
        "ROBA_WORKTREE_ROOT": str(root),
        "PYTHONPATH": os.pathsep.join(filter(None, (str(PYTHON_PATH), python_path))),
    }


def link_workspace_packages(root: Path, source: Path) -> None:
    """Make Node find the worktree's own packages, in place of their copies in the checkout.

    A worktree lies inside the checkout, so Node falls back on the checkout's `node_modules`. In a
    monorepo, that holds links to the checkout's packages.
    """
    own, shared = root / _PACKAGES, source / _PACKAGES
    is_linked = own.is_symlink() and real(own) == real(shared)
    if not shared.is_dir() or (os.path.lexists(own) and not is_linked):
        return
    targets = {entry.relative_to(shared): real(entry) for entry in _packages_in(shared)}
    workspace = {
        name: root / target.relative_to(source)
        for name, target in targets.items()
        if target.is_relative_to(source) and _PACKAGES not in target.relative_to(source).parts
    }
    if not workspace:
        return
    if is_linked:
        own.unlink()
    for name, target in (targets | workspace if is_linked else workspace).items():
        (own / name).parent.mkdir(parents=True, exist_ok=True)
        (own / name).symlink_to(target)


def _packages_in(folder: Path) -> Iterator[Path]:
    for entry in folder.iterdir():
        yield from entry.iterdir() if entry.name.startswith("@") and entry.is_dir() else [entry]
